"""Gradient-boosted trees from scikit-learn, XGBoost and LightGBM.

How long to boost depends on how noisy the target is. So on all but small tables, a tenth of the training rows is set
aside and boosting stops once `patience` rounds have not helped them.
"""

from functools import partial
from typing import Any

import numpy as np

from catbench.base.errors import CatbenchError, KnownLimitError
from catbench.base.specs import Range
from catbench.base.weights import of_rows
from catbench.models.base import (
    MANY_CLASSES,
    SMALL_ROWS,
    Family,
    Knobs,
    ParameterRules,
    Recipe,
    Shape,
    between,
    feature_share,
    fit_weighted,
)
from catbench.models.booster_rules import LIGHTGBM_RULES, XGBOOST_RULES
from catbench.models.parameters import fault_in
from catbench.models.paths import ROUNDS
from catbench.models.trees import PRUNING

_ANY_NUMBER = 2**24  # Codes are held as float32, which counts exactly this far.
_LONG_ROWS = 30_000  # From here on, larger steps cost no accuracy, and LightGBM is faster row by row.
_WATCHED_SHARE, _MOST_WATCHED_ROWS = 0.1, 10_000  # Enough to see when the loss turns.
# Unwatched, so kept short. Probabilities overfit sooner than values.
_SMALL_RATE, _SMALL_ROUNDS, _SMALL_CLASS_ROUNDS = 0.1, 100, 50
_RATE, _LONG_RATE, _ROUNDS, _PATIENCE = 0.15, 0.2, 200, 12  # Large steps keep a comparison quick.
_MANY_CLASS_RATE, _MANY_CLASS_PATIENCE = 0.25, 4  # Each round is dear, and their mean loss moves smoothly.
_SMALL_GBR_ROUNDS, _GBR_ROUNDS = 80, 100  # scikit-learn's rounds are the slowest.
_SMALL_COLUMN_SHARE, _COLUMN_SHARE, _UNSAMPLED_COLUMNS = 0.4, 0.6, 10
_ROW_SHARE, _MOST_ROWS_PER_TREE = 0.7, 20_000  # For classic boosting, which sorts the rows at every split.
_ROWS_PER_HISTOGRAM = 20  # With fewer rows to a column, building histograms costs more than sorting.
_WIDE = 1_000  # Sparse columns, past which trees try fewer of them.
_PENALTY_PER_NOISE = 20  # In rows. Where most targets are zero, one large claim must not make a leaf.
_MANY_CLASS_PENALTY = 10.0  # With less, a step for a rare class can overshoot wildly.
_ROWS_PAST_QUANTILE = 3
_LEAVES_AT_MOST = 50  # The smallest leaf shrinks on a tiny table, to leave room for this many.

# Trees are smaller, and bins fewer, where there are few rows to fill them.
_ROWS_PER_CLASS = 1_000
_SMALL_XGBOOST, _XGBOOST = {"max_depth": 4, "max_bin": 64}, {"max_depth": 7, "max_bin": 256}
_SMALL_LIGHTGBM, _LIGHTGBM = {"num_leaves": 12, "max_bin": 63}, {"num_leaves": 31, "max_bin": 255}
_WITH_SHARED_TREES = {
    *("n_estimators", "learning_rate", "patience", "max_depth", "max_bin", "colsample_bytree", "subsample"),
    *("min_child_weight", "reg_lambda"),
}
# A split that may pick any of many levels fits their noise, so each takes only a few, or one where there are few.
_XGBOOST_LEVELS = {"max_cat_threshold": 3, "max_cat_to_onehot": 16}
# That guard replaces LightGBM's own, which bars groups under 100 rows and levels under 10: all, on a small table.
_LIGHTGBM_LEVELS = {
    "max_cat_threshold": 3,
    "max_cat_to_onehot": 8,
    "min_data_per_group": 3,
    "cat_smooth": 3,
    "cat_l2": 2,
}


def _watched_apart(x: Any, y: np.ndarray, weights: np.ndarray | None, shape: Shape) -> list[tuple[Any, Any, Any]]:
    """The x, y and weights to train on, then those to watch."""
    watched = np.random.default_rng(shape.seed).random(len(y)) < min(_WATCHED_SHARE, _MOST_WATCHED_ROWS / len(y))
    watched[0] = True
    if y.dtype.kind == "i":
        watched[len(y) - 1 - np.unique(y[::-1], return_index=True)[1]] = False  # Every class must train.
    if shape.power:
        watched[y.argmax()] = False  # Zeros alone cannot be fitted.
    return [(x[rows], y[rows], of_rows(weights, rows)) for rows in (~watched, watched)]


def _fits_loss(shape: Shape, patience: int) -> bool:
    """Unwatched, a booster learns the extreme rows by heart, and only a median is none the worse for it."""
    return bool(patience) or shape.quantile == 0.5


def _smallest_leaf(shape: Shape, usual: int) -> int:
    """A leaf's quantile needs rows on both sides of it."""
    if not shape.quantile:
        return usual
    return between(usual, _ROWS_PAST_QUANTILE / min(shape.quantile, 1 - shape.quantile), max(usual, shape.rows / 10))


def _leaf_penalty(shape: Shape, least: float) -> float:
    least = _MANY_CLASS_PENALTY if shape.classes > MANY_CLASSES else least
    return round(least + _PENALTY_PER_NOISE * shape.noise, 1)


def _rounds(shape: Shape, usual: int) -> int:
    """A quantile is learned from the errors' signs alone, which takes longer."""
    return 2 * usual if shape.quantile else usual


def _schedule(shape: Shape) -> Knobs:
    if shape.rows < SMALL_ROWS:
        rounds = _SMALL_CLASS_ROUNDS if shape.classes else _rounds(shape, _SMALL_ROUNDS)
        return {"n_estimators": rounds, "learning_rate": _SMALL_RATE, "patience": 0}
    # Such a booster's first rounds are not a model of their own, so there is none to go back to.
    whole = shape.given.get("booster", shape.given.get("boosting_type")) in ("dart", "gblinear")
    whole |= any(shape.given.get(name) for name in ("rate_drop", "one_drop"))
    rate, patience = _RATE if shape.rows < _LONG_ROWS else _LONG_RATE, _PATIENCE
    if shape.classes > MANY_CLASSES:
        rate, patience = _MANY_CLASS_RATE, _MANY_CLASS_PATIENCE
    return {"n_estimators": _rounds(shape, _ROUNDS), "learning_rate": rate, "patience": 0 if whole else patience}


def _wants_small_trees(shape: Shape) -> bool:
    return shape.rows < SMALL_ROWS or (shape.classes > MANY_CLASSES and shape.rows < _ROWS_PER_CLASS * shape.classes)


def _column_share(shape: Shape) -> float:
    """Columns per tree. A tree can learn how columns interact only if it has them all, so a few are never sampled."""
    share = _SMALL_COLUMN_SHARE if shape.rows < SMALL_ROWS else _COLUMN_SHARE
    return round(min(1.0, max(share, _UNSAMPLED_COLUMNS / shape.filled)), 2)


def _classic(shape: Shape, **params: Any) -> Recipe:
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    kind = GradientBoostingClassifier if shape.classes else GradientBoostingRegressor
    return Recipe(kind(random_state=shape.seed, **params), shape.mostly_zeros, fewest_per_class=1 + bool(params))


def _histogram(shape: Shape, **params: Any) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if shape.classes else HistGradientBoostingRegressor
    return kind(random_state=shape.seed, **params)


def _uses_histograms(shape: Shape) -> bool:
    """The faster class for the table, unless only the other takes the parameters given."""
    given = {
        name: value for name, value in shape.given.items() if name not in ("histogram", "n_estimators", "patience")
    }
    estimators = {False: _classic(shape).estimator, True: _histogram(shape)}

    def refused(histogram: bool) -> list[str]:
        estimator, known = estimators[histogram], estimators[histogram].get_params()
        unfit = [name for name in given if name not in known or fault_in(type(estimator)(**{name: given[name]}))]
        # Only the classic class has a default quantile.
        return ["loss"] if histogram and given.get("loss") == "quantile" and "quantile" not in given else unfit

    for_classic, for_histograms = (sorted({*refused(other)} - {*refused(not other)}) for other in (True, False))
    if "histogram" in shape.given:
        (for_histograms if shape.given["histogram"] else for_classic).insert(0, "histogram")
    if for_classic and for_histograms:
        raise CatbenchError(f"No class of gbr takes both this {for_classic[0]} and this {for_histograms[0]}. Drop one.")
    if for_classic and shape.native:
        raise KnownLimitError(f"has no categorical splits of its own with this {for_classic[0]}")
    if for_classic or for_histograms or shape.native:
        return not for_classic
    # Only histograms have a deviance and a penalty on leaves, and they find quantiles far faster.
    if shape.power or shape.quantile or shape.classes > MANY_CLASSES:
        return not shape.mostly_zeros
    return not (shape.rows < SMALL_ROWS or shape.mostly_zeros or shape.width > shape.rows / _ROWS_PER_HISTOGRAM)


def _gbr_knobs(shape: Shape) -> Knobs:
    small, schedule = shape.rows < SMALL_ROWS, _schedule(shape)
    return schedule | {
        "n_estimators": min(schedule["n_estimators"], _rounds(shape, _SMALL_GBR_ROUNDS if small else _GBR_ROUNDS)),
        "patience": shape.given.get("n_iter_no_change", schedule["patience"]) or 0,
        "histogram": _uses_histograms(shape),
        "max_depth": 4 if _wants_small_trees(shape) else 5,
        "max_features": feature_share(shape, 1.5 if not shape.mostly_zeros else 1 if shape.width < _WIDE else 0.5),
        "min_samples_leaf": _smallest_leaf(shape, between(1, shape.rows / _LEAVES_AT_MOST, 5)),
    }


def _gbr(shape: Shape, knobs: Knobs) -> Recipe:
    params = {name: knobs[name] for name in ("learning_rate", "max_depth", "max_features", "min_samples_leaf")}
    rounds, patience = knobs["n_estimators"], knobs["patience"]
    # scikit-learn needs room for every class among the rows that it watches, and among the others.
    params["validation_fraction"] = min(0.5, max(_WATCHED_SHARE, 2 * shape.classes / shape.rows))
    if not knobs["histogram"]:
        share = min(_ROW_SHARE, _MOST_ROWS_PER_TREE / shape.rows)
        params |= {"loss": "quantile", "alpha": shape.quantile} if shape.quantile else {}
        recipe = _classic(shape, n_estimators=rounds, n_iter_no_change=patience or None, subsample=share, **params)
        recipe.fits_loss = bool(shape.quantile) and _fits_loss(shape, patience)
        return recipe
    if shape.quantile:
        params |= {"loss": "quantile", "quantile": shape.quantile}
    elif shape.power:
        params["loss"] = "poisson" if shape.power < 2 else "gamma"
    estimator = _histogram(
        shape,
        max_iter=rounds,
        early_stopping=bool(patience),
        n_iter_no_change=patience or 1,
        l2_regularization=_leaf_penalty(shape, 1.0),
        categorical_features=list(shape.native) or None,
        **params,
    )
    return Recipe(estimator, fewest_per_class=2, fits_loss=_fits_loss(shape, patience))


def _xgboost_loss(shape: Shape) -> Knobs:
    if shape.quantile and shape.given.get("booster") != "gblinear":
        return {"objective": "reg:quantileerror", "quantile_alpha": shape.quantile}
    if 1 < shape.power < 2:
        return {"objective": "reg:tweedie", "tweedie_variance_power": shape.power}
    return {"objective": "count:poisson" if shape.power == 1 else "reg:gamma"} if shape.power else {}


def _xgboost(shape: Shape, patience: int = 0, **params: Any) -> Recipe:
    from xgboost import XGBClassifier, XGBRegressor

    patience = shape.given.get("early_stopping_rounds", patience)
    if shape.native:
        types = ["c" if column in shape.native else "q" for column in range(shape.width)]
        params |= {"enable_categorical": True, "feature_types": types}
    kind = XGBClassifier if shape.classes else XGBRegressor
    loss = _xgboost_loss(shape)
    estimator = kind(n_jobs=1, random_state=shape.seed, early_stopping_rounds=patience or None, **params, **loss)
    # Its sparse path is the faster one at any width.
    sparse = shape.sparse if params.get("max_bin") else shape.mostly_zeros
    fit = partial(_fit_xgboost, shape=shape) if patience else None
    return Recipe(estimator, sparse, fit=fit, fits_loss=bool(loss or shape.classes) and _fits_loss(shape, patience))


def _fit_xgboost(estimator: Any, x: Any, y: np.ndarray, weights: np.ndarray | None, shape: Shape) -> int:
    """Not through estimator.fit, which takes ten times as long to watch sparse rows."""
    from xgboost import DMatrix, train

    params = estimator.get_xgb_params()
    if y.dtype.kind == "i" and y.max() > 1:
        params |= {"objective": "multi:softprob", "num_class": int(y.max()) + 1}
    types = {"feature_types": estimator.feature_types, "enable_categorical": True, "nthread": 1}
    trained, watched = (DMatrix(x, y, weight=own, **types) for x, y, own in _watched_apart(x, y, weights, shape))
    booster = train(
        params,
        trained,
        estimator.n_estimators,
        evals=[(watched, "watched")],
        early_stopping_rounds=estimator.early_stopping_rounds,
        verbose_eval=False,
    )
    rounds = booster.best_iteration + 1
    estimator.load_model(booster[:rounds].save_raw())
    return rounds


def _xgboost_knobs(shape: Shape) -> Knobs:
    if shape.given.get("booster") == "gblinear":
        return _schedule(shape)
    trees: Knobs = dict(_SMALL_XGBOOST if _wants_small_trees(shape) else _XGBOOST)
    trees |= _XGBOOST_LEVELS if shape.native else {}
    # One tree for all classes is quicker and steadier than one for each, but lacks some of XGBoost's features.
    if shape.classes > MANY_CLASSES and not shape.native and shape.given.keys() <= _WITH_SHARED_TREES:
        trees |= {"multi_strategy": "multi_output_tree", "max_depth": trees["max_depth"] + 1}
    penalty = {"reg_lambda": _leaf_penalty(shape, 1.0)} if shape.power else {}
    leaves = {"min_child_weight": _smallest_leaf(shape, 1)} if shape.quantile else {}
    return _schedule(shape) | trees | penalty | leaves | {"colsample_bytree": _column_share(shape)}


def _lightgbm_loss(shape: Shape) -> Knobs:
    if shape.quantile:
        return {"objective": "quantile", "alpha": shape.quantile}
    if 1 < shape.power < 2:
        return {"objective": "tweedie", "tweedie_variance_power": shape.power}
    return {"objective": "poisson" if shape.power == 1 else "gamma"} if shape.power else {}


def _lightgbm(shape: Shape, patience: int = 0, **params: Any) -> Recipe:
    from lightgbm import LGBMClassifier, LGBMRegressor

    fixed: Knobs = {"n_jobs": 1, "verbose": -1, "deterministic": True}
    if "alpha_scale" in params:  # Huber's alpha, in standard deviations: the units that the target has here.
        params["alpha"] = params.pop("alpha_scale")
    # Left to itself it times both layouts, and then results would not repeat.
    fixed["force_row_wise" if shape.rows > _LONG_ROWS else "force_col_wise"] = True
    params |= _lightgbm_loss(shape)
    estimator = (LGBMClassifier if shape.classes else LGBMRegressor)(random_state=shape.seed, **fixed, **params)
    fit = partial(_fit_lightgbm, shape=shape, patience=patience)
    return Recipe(estimator, shape.mostly_zeros, fit=fit, fits_loss=_fits_loss(shape, patience))


def _fit_lightgbm(
    estimator: Any, x: Any, y: np.ndarray, weights: np.ndarray | None, shape: Shape, patience: int
) -> int | None:
    from lightgbm import early_stopping

    options: Knobs = {"categorical_feature": list(shape.native) or "auto"}
    if patience:
        (x, y, weights), (options["eval_X"], options["eval_y"], watched) = _watched_apart(x, y, weights, shape)
        options["eval_sample_weight"] = None if watched is None else [watched]
        options["callbacks"] = [early_stopping(patience, verbose=False)]
    return fit_weighted(estimator, x, y, weights, **options).best_iteration_ or None


def _lightgbm_knobs(shape: Shape) -> Knobs:
    small = shape.rows < SMALL_ROWS
    return {
        **_schedule(shape),
        **(_SMALL_LIGHTGBM if _wants_small_trees(shape) else _LIGHTGBM),
        **(_LIGHTGBM_LEVELS if shape.native else {}),
        **{name: shape.given[name] for name in ("alpha_scale",) if name in shape.given},
        "colsample_bytree": _column_share(shape),
        "min_child_samples": _smallest_leaf(shape, between(2, shape.rows / _LEAVES_AT_MOST, 10 if small else 5)),
        "reg_lambda": _leaf_penalty(shape, 2.0),  # Keeps leaves of a few rows modest.
        "subsample_freq": 1,  # Without it, a subsample that users set does nothing.
    }


_RATES = {"learning_rate": Range(0.025, 0.2)}
GBR = Family(
    "gbr",
    ("sklearn.ensemble",),
    _classic,
    _gbr_knobs,
    _gbr,
    _RATES | {"max_depth": Range(2, 10), "max_features": Range(0.05, 1.0), "min_samples_leaf": Range(1, 50)},
    starts=({"learning_rate": 0.08}, {"learning_rate": 0.1, "max_depth": 3}),
    path=ROUNDS,
    column_use="splits",
    native_levels=255,
    library_is_native=False,
    rules=ParameterRules(
        overrides={"max_iter": "n_estimators", "n_iter_no_change": "patience"}, in_target_units=(*PRUNING, "tol")
    ),
)
XGBOOST = Family(
    "xgboost",
    ("xgboost",),
    _xgboost,
    _xgboost_knobs,
    lambda shape, knobs: _xgboost(shape, **knobs),
    _RATES
    | {
        "max_depth": Range(2, 10),
        "colsample_bytree": Range(0.1, 1.0),
        "min_child_weight": Range(0.5, 30.0, unset=1.0),
        "subsample": Range(0.5, 1.0, log=False, unset=1.0),
    },
    starts=(
        {"learning_rate": 0.06, "colsample_bytree": 0.3, "subsample": 0.8},
        {"learning_rate": 0.08, "max_depth": 3, "colsample_bytree": 0.5},
    ),
    path=ROUNDS,
    column_use="splits",
    native_levels=_ANY_NUMBER,
    rules=XGBOOST_RULES,
)
LIGHTGBM = Family(
    "lightgbm",
    ("lightgbm",),
    _lightgbm,
    _lightgbm_knobs,
    lambda shape, knobs: _lightgbm(shape, **knobs),
    _RATES
    | {
        "num_leaves": Range(3, 127),
        "colsample_bytree": Range(0.1, 1.0),
        "min_child_samples": Range(2, 100),
        "reg_lambda": Range(0.1, 100.0),
        "extra_trees": Range(False, True, log=False, unset=False),
    },
    starts=(
        {"learning_rate": 0.06, "colsample_bytree": 0.3},
        {"learning_rate": 0.07, "num_leaves": 40, "colsample_bytree": 0.5, "extra_trees": True},
        {"learning_rate": 0.06, "num_leaves": 4, "colsample_bytree": 0.5},
    ),
    path=ROUNDS,
    column_use="splits",
    native_levels=_ANY_NUMBER,
    rules=LIGHTGBM_RULES,
)
