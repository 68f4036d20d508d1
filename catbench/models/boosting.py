"""Gradient-boosted trees from scikit-learn, XGBoost and LightGBM."""

from typing import Any

from catbench.models.base import Knobs, Model, Range, Recipe, Shape, between

_ANY_NUMBER = 2**24  # Codes are held as float32, which counts exactly this far.


def _classic(shape: Shape, **params: Any) -> Any:
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    kind = GradientBoostingClassifier if shape.classes else GradientBoostingRegressor
    return kind(random_state=shape.seed, **params)


def _xgboost(shape: Shape, **params: Any) -> Recipe:
    from xgboost import XGBClassifier, XGBRegressor

    if shape.native:
        types = ["c" if column in shape.native else "q" for column in range(shape.width)]
        params |= {"enable_categorical": True, "feature_types": types}
    kind = XGBClassifier if shape.classes else XGBRegressor
    return Recipe(kind(n_jobs=1, random_state=shape.seed, **params), shape.mostly_zeros)


def _lightgbm(shape: Shape, **params: Any) -> Recipe:
    from lightgbm import LGBMClassifier, LGBMRegressor

    fixed: Knobs = {
        "n_jobs": 1,
        "verbose": -1,
        "deterministic": True,
        "force_col_wise": True,
        "random_state": shape.seed,
    }
    estimator = (LGBMClassifier if shape.classes else LGBMRegressor)(**fixed, **params)
    native = list(shape.native) or "auto"
    return Recipe(estimator, shape.mostly_zeros, fit=lambda model, x, y: model.fit(x, y, categorical_feature=native))


def _gbr_knobs(shape: Shape) -> Knobs:
    return {
        "n_estimators": 100,
        "learning_rate": 0.1,
        "max_depth": 4,
        "max_features": 0.15,
        "min_samples_leaf": between(2, shape.rows / 50, 5),
        "subsample": 0.7,
    }


def _gbr(shape: Shape, knobs: Knobs) -> Recipe:
    return Recipe(_classic(shape, **knobs), shape.mostly_zeros)


def _xgboost_knobs(shape: Shape) -> Knobs:
    return {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 4, "colsample_bytree": 0.4, "max_bin": 64}


def _lightgbm_knobs(shape: Shape) -> Knobs:
    return {
        "n_estimators": 100,
        "learning_rate": 0.1,
        "num_leaves": 15,
        "colsample_bytree": 0.4,
        "max_bin": 63,
        "min_child_samples": between(2, shape.rows / 50, 10),
    }


_ROUNDS = {"n_estimators": Range(30, 800), "learning_rate": Range(0.01, 0.4)}
GBR = Model(
    "gbr",
    ("sklearn.ensemble",),
    lambda shape: Recipe(_classic(shape), shape.mostly_zeros),
    _gbr_knobs,
    _gbr,
    _ROUNDS | {"max_depth": Range(2, 10)},
)
XGBOOST = Model(
    "xgboost",
    ("xgboost",),
    _xgboost,
    _xgboost_knobs,
    lambda shape, knobs: _xgboost(shape, **knobs),
    _ROUNDS | {"max_depth": Range(2, 10)},
    native_levels=_ANY_NUMBER,
)
LIGHTGBM = Model(
    "lightgbm",
    ("lightgbm",),
    _lightgbm,
    _lightgbm_knobs,
    lambda shape, knobs: _lightgbm(shape, **knobs),
    _ROUNDS | {"num_leaves": Range(3, 255)},
    native_levels=_ANY_NUMBER,
)
