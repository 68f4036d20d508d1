"""Gradient-boosted trees from scikit-learn, XGBoost and LightGBM.

How long to boost depends on how noisy the target is. So on all but small tables, a tenth of the training rows is set
aside and boosting stops once `patience` rounds have not helped them.
"""

from functools import partial
from typing import Any

import numpy as np

from catbench.models.base import Family, Knobs, Range, Recipe, Shape, between, feature_share
from catbench.models.paths import ROUNDS

_ANY_NUMBER = 2**24  # Codes are held as float32, which counts exactly this far.
SMALL_ROWS = 2_000
_WATCHED_SHARE, _MOST_WATCHED_ROWS = 0.1, 10_000


def _watched_apart(x: Any, y: np.ndarray, seed: int) -> tuple[Any, np.ndarray, Any, np.ndarray]:
    watched = np.random.default_rng(seed).random(len(y)) < min(_WATCHED_SHARE, _MOST_WATCHED_ROWS / len(y))
    watched[0] = True
    if y.dtype.kind == "i":
        watched[len(y) - 1 - np.unique(y[::-1], return_index=True)[1]] = False  # Every class must train.
    return x[~watched], y[~watched], x[watched], y[watched]


def _schedule(shape: Shape) -> Knobs:
    if shape.rows < SMALL_ROWS:
        return {"n_estimators": 50 if shape.classes else 100, "learning_rate": 0.1, "patience": 0}
    return {"n_estimators": 200, "learning_rate": 0.15 if shape.rows < 30_000 else 0.2, "patience": 12}


def _column_share(shape: Shape) -> float:
    """Columns per tree. A tree can learn how columns interact only if it has them all, so a few are never sampled."""
    return round(min(1.0, max(0.4 if shape.rows < SMALL_ROWS else 0.6, 10 / shape.filled)), 2)


def _classic(shape: Shape, **params: Any) -> Recipe:
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    kind = GradientBoostingClassifier if shape.classes else GradientBoostingRegressor
    return Recipe(kind(random_state=shape.seed, **params), shape.mostly_zeros, fewest_per_class=1 + bool(params))


def _gbr_knobs(shape: Shape) -> Knobs:
    small = shape.rows < SMALL_ROWS
    return _schedule(shape) | {
        "n_estimators": (50 if shape.classes else 80) if small else 100,
        "histogram": bool(shape.native) or not (small or shape.mostly_zeros or shape.width > shape.rows / 20),
        "max_depth": 4 if small else 5,
        "max_features": feature_share(shape, 1.5 if not shape.mostly_zeros else 1 if shape.width < 1000 else 0.5),
        "min_samples_leaf": between(1, shape.rows / 50, 5),
    }


def _gbr(shape: Shape, knobs: Knobs) -> Recipe:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    params = {name: knobs[name] for name in ("learning_rate", "max_depth", "max_features", "min_samples_leaf")}
    rounds, patience = knobs["n_estimators"], knobs["patience"]
    if not (knobs["histogram"] or shape.native):
        share = min(0.7, 20_000 / shape.rows)
        return _classic(shape, n_estimators=rounds, n_iter_no_change=patience or None, subsample=share, **params)
    estimator = (HistGradientBoostingClassifier if shape.classes else HistGradientBoostingRegressor)(
        max_iter=rounds,
        early_stopping=bool(patience),
        n_iter_no_change=patience or 1,
        l2_regularization=1.0,
        categorical_features=list(shape.native) or None,
        random_state=shape.seed,
        **params,
    )
    return Recipe(estimator, fewest_per_class=2)


def _xgboost(shape: Shape, patience: int = 0, **params: Any) -> Recipe:
    from xgboost import XGBClassifier, XGBRegressor

    if shape.native:
        types = ["c" if column in shape.native else "q" for column in range(shape.width)]
        params |= {"enable_categorical": True, "feature_types": types}
    kind = XGBClassifier if shape.classes else XGBRegressor
    estimator = kind(n_jobs=1, random_state=shape.seed, early_stopping_rounds=patience or None, **params)
    # Its sparse path is the faster one at any width.
    sparse = shape.sparse if params.get("max_bin") else shape.mostly_zeros
    return Recipe(estimator, sparse, fit=partial(_fit_xgboost, seed=shape.seed) if patience else None)


def _fit_xgboost(estimator: Any, x: Any, y: np.ndarray, seed: int) -> int:
    """Not through estimator.fit, which takes ten times as long to watch sparse rows."""
    from xgboost import DMatrix, train

    params = estimator.get_xgb_params()
    if y.dtype.kind == "i" and y.max() > 1:
        params |= {"objective": "multi:softprob", "num_class": int(y.max()) + 1}
    x, y, watched_x, watched_y = _watched_apart(x, y, seed)
    types = {"feature_types": estimator.feature_types, "enable_categorical": True, "nthread": 1}
    booster = train(
        params,
        DMatrix(x, y, **types),
        estimator.n_estimators,
        evals=[(DMatrix(watched_x, watched_y, **types), "watched")],
        early_stopping_rounds=estimator.early_stopping_rounds,
        verbose_eval=False,
    )
    rounds = booster.best_iteration + 1
    estimator.load_model(booster[:rounds].save_raw())
    return rounds


def _xgboost_knobs(shape: Shape) -> Knobs:
    small = shape.rows < SMALL_ROWS
    return _schedule(shape) | {
        "max_depth": 4 if small else 7,
        "colsample_bytree": _column_share(shape),
        "max_bin": 64 if small else 256,
    }


def _lightgbm(shape: Shape, patience: int = 0, **params: Any) -> Recipe:
    from lightgbm import LGBMClassifier, LGBMRegressor

    fixed: Knobs = {"n_jobs": 1, "verbose": -1, "deterministic": True}
    # Left to itself it times both layouts, and then results would not repeat.
    fixed["force_row_wise" if shape.rows > 30_000 else "force_col_wise"] = True
    estimator = (LGBMClassifier if shape.classes else LGBMRegressor)(random_state=shape.seed, **fixed, **params)
    return Recipe(estimator, shape.mostly_zeros, fit=partial(_fit_lightgbm, shape=shape, patience=patience))


def _fit_lightgbm(estimator: Any, x: Any, y: np.ndarray, shape: Shape, patience: int) -> int | None:
    from lightgbm import early_stopping

    options: Knobs = {"categorical_feature": list(shape.native) or "auto"}
    if patience:
        x, y, options["eval_X"], options["eval_y"] = _watched_apart(x, y, shape.seed)
        options["callbacks"] = [early_stopping(patience, verbose=False)]
    return estimator.fit(x, y, **options).best_iteration_ or None


def _lightgbm_knobs(shape: Shape) -> Knobs:
    small = shape.rows < SMALL_ROWS
    return _schedule(shape) | {
        "num_leaves": 12 if small else 31,
        "colsample_bytree": _column_share(shape),
        "max_bin": 63 if small else 255,
        "min_child_samples": between(2, shape.rows / 50, 10 if small else 5),
        "reg_lambda": 2.0,
        "subsample_freq": 1,  # Without it, a subsample that users set does nothing.
    }


_RATE = {"learning_rate": Range(0.025, 0.2)}
GBR = Family(
    "gbr",
    ("sklearn.ensemble",),
    _classic,
    _gbr_knobs,
    _gbr,
    _RATE | {"max_depth": Range(2, 10), "max_features": Range(0.05, 1.0), "min_samples_leaf": Range(1, 50)},
    path=ROUNDS,
    native_levels=255,
    library_is_native=False,
)
XGBOOST = Family(
    "xgboost",
    ("xgboost",),
    _xgboost,
    _xgboost_knobs,
    lambda shape, knobs: _xgboost(shape, **knobs),
    _RATE
    | {
        "max_depth": Range(2, 10),
        "colsample_bytree": Range(0.1, 1.0),
        "min_child_weight": Range(0.5, 30.0),
        "subsample": Range(0.5, 1.0, log=False),
    },
    path=ROUNDS,
    native_levels=_ANY_NUMBER,
)
LIGHTGBM = Family(
    "lightgbm",
    ("lightgbm",),
    _lightgbm,
    _lightgbm_knobs,
    lambda shape, knobs: _lightgbm(shape, **knobs),
    _RATE
    | {
        "num_leaves": Range(3, 127),
        "colsample_bytree": Range(0.1, 1.0),
        "min_child_samples": Range(2, 100),
        "reg_lambda": Range(0.1, 100.0),
    },
    path=ROUNDS,
    native_levels=_ANY_NUMBER,
    further_parameters=(
        "extra_trees",
        "cat_smooth",
        "cat_l2",
        "min_data_per_group",
        "max_cat_threshold",
        "max_cat_to_onehot",
        "path_smooth",
        "feature_fraction_bynode",
        "max_bin",
        "monotone_constraints",
    ),
)
