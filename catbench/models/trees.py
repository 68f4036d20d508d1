"""One decision tree, and forests of them."""

from typing import Any

from catbench.models.base import Knobs, Model, Range, Recipe, Shape, between


def _tree(shape: Shape, **params: Any) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    return (DecisionTreeClassifier if shape.classes else DecisionTreeRegressor)(random_state=shape.seed, **params)


def _tree_knobs(shape: Shape) -> Knobs:
    return {"min_samples_leaf": between(2, shape.rows**0.5 / (2 if shape.classes else 6), 200), "max_depth": 40}


def _forest(shape: Shape, **params: Any) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    return (RandomForestClassifier if shape.classes else RandomForestRegressor)(random_state=shape.seed, **params)


def _forest_knobs(shape: Shape) -> Knobs:
    return {
        "n_estimators": 30,
        "max_features": 0.25,
        "min_samples_leaf": 2,
        "max_samples": min(0.8, round(30_000 / shape.rows, 3)),
    }


TREE = Model(
    "tree",
    ("sklearn.tree",),
    lambda shape: Recipe(_tree(shape), shape.mostly_zeros),
    _tree_knobs,
    lambda shape, knobs: Recipe(_tree(shape, **knobs), shape.mostly_zeros, smoothing=0.05),
    {"min_samples_leaf": Range(1, 200), "max_depth": Range(2, 60)},
)
FOREST = Model(
    "rf",
    ("sklearn.ensemble",),
    lambda shape: Recipe(_forest(shape), shape.mostly_zeros),
    _forest_knobs,
    lambda shape, knobs: Recipe(_forest(shape, **knobs), shape.mostly_zeros, smoothing=0.03),
    {"n_estimators": Range(20, 200), "max_features": Range(0.03, 1.0), "min_samples_leaf": Range(1, 30)},
)
