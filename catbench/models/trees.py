"""One decision tree, and forests of them."""

from typing import Any

from catbench.models.base import Family, Knobs, Range, Recipe, Shape, between, feature_share

_MOST_ROWS_PER_TREE = 30_000


def _tree(shape: Shape, **params: Any) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    return (DecisionTreeClassifier if shape.classes else DecisionTreeRegressor)(random_state=shape.seed, **params)


def _tree_knobs(shape: Shape) -> Knobs:
    return {"min_samples_leaf": between(2, shape.rows**0.5 / (2 if shape.classes else 6), 200), "max_depth": 40}


def _forest(shape: Shape, extra_trees: bool = False, **params: Any) -> Any:
    from sklearn import ensemble

    if extra_trees:
        kind = ensemble.ExtraTreesClassifier if shape.classes else ensemble.ExtraTreesRegressor
        params |= {"bootstrap": True} if params["max_samples"] < 1 else {"max_samples": None}
    else:
        kind = ensemble.RandomForestClassifier if shape.classes else ensemble.RandomForestRegressor
    return kind(random_state=shape.seed, **params)


def _forest_knobs(shape: Shape) -> Knobs:
    # Trees on sparse rows grow very deep and cost several times as much.
    cost = min(shape.rows, _MOST_ROWS_PER_TREE) * shape.filled**0.5 * (4 if shape.mostly_zeros else 1)
    return {
        "n_estimators": between(16 if shape.mostly_zeros else 25, 250_000 / cost, 100),
        "max_features": feature_share(shape, 1 if shape.mostly_zeros or shape.classes else 2),
        "min_samples_split": 8 if shape.classes else 4,
        "min_samples_leaf": 1,
        "extra_trees": False,
        "max_samples": min(1.0, round(_MOST_ROWS_PER_TREE / shape.rows, 4)),
    }


TREE = Family(
    "tree",
    ("sklearn.tree",),
    lambda shape: Recipe(_tree(shape), shape.mostly_zeros),
    _tree_knobs,
    lambda shape, knobs: Recipe(_tree(shape, **knobs), shape.mostly_zeros, smoothing=0.05),
    {"min_samples_leaf": Range(1, 200), "max_depth": Range(2, 60)},
)
FOREST = Family(
    "rf",
    ("sklearn.ensemble",),
    lambda shape: Recipe(_forest(shape), shape.mostly_zeros),
    _forest_knobs,
    lambda shape, knobs: Recipe(_forest(shape, **knobs), shape.mostly_zeros, smoothing=0.03),
    {"n_estimators": Range(20, 200), "max_features": Range(0.03, 1.0), "min_samples_leaf": Range(1, 30)},
)
