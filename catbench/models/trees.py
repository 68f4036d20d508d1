"""One decision tree, and forests of them."""

from typing import Any

from catbench.base.specs import Range
from catbench.models.base import Family, Knobs, ParameterRules, Recipe, Shape, between, feature_share, refusal

PRUNING = ("min_impurity_decrease", "ccp_alpha")  # In the target's units, squared.
# A lone tree's leaves hold the square root of the rows, divided by this. Class shares need more rows than a mean.
_LEAF_DIVISOR, _CLASS_LEAF_DIVISOR, _LARGEST_LEAF = 6, 2, 200
_DEEPEST = 40  # One-hot columns would otherwise make a chain as long as there are levels.
_MOST_ROWS_PER_TREE = 30_000  # More make each tree slower, and the forest hardly better.
_FOREST_WORK = 250_000  # Trees × rows × √columns: about what the other models cost.
_SPARSE_COST = 4  # Trees on sparse rows grow very deep.
_FEWEST_SPARSE_TREES, _FEWEST_TREES, _MOST_TREES = 16, 42, 100
_FEWEST_TRIED, _MOST_TRIED_SHARE = 13, 0.85  # Columns at a split. Of a narrow table's, few may be any good.
# Smaller nodes fit noise, and on sparse rows take most of the time.
_SMALLEST_SPLIT, _SMALLEST_CLASS_SPLIT, _SMALLEST_SPARSE_SPLIT = 5, 8, 10
_LEAF_ROWS_PER_NOISE = 4  # Where most targets are zero, a leaf needs room for a few that are not.
_TREE_SMOOTHING, _FOREST_SMOOTHING = 0.05, 0.03  # Leaves often lack a class altogether.


def _criterion(shape: Shape) -> Knobs:
    return {"criterion": "poisson"} if shape.power else {}


def _tree(shape: Shape, **params: Any) -> Any:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    return (DecisionTreeClassifier if shape.classes else DecisionTreeRegressor)(random_state=shape.seed, **params)


def _tree_knobs(shape: Shape) -> Knobs:
    leaf = shape.rows**0.5 / (_CLASS_LEAF_DIVISOR if shape.classes else _LEAF_DIVISOR)
    knobs: Knobs = {"min_samples_leaf": between(2, leaf * (1 + shape.noise**0.5), _LARGEST_LEAF), "max_depth": _DEEPEST}
    if shape.weight and "min_samples_leaf" not in shape.given:  # Light rows must not make a leaf of their own.
        knobs["min_weight_fraction_leaf"] = float(f"{min(0.5, knobs['min_samples_leaf'] / shape.rows):.3g}")
    return knobs


def _forest(shape: Shape, extra_trees: bool = False, **params: Any) -> Any:
    from sklearn import ensemble

    if extra_trees:
        kind = ensemble.ExtraTreesClassifier if shape.classes else ensemble.ExtraTreesRegressor
        sampled = "max_samples" in shape.given or params["max_samples"] != 1
        params |= {"bootstrap": True} if sampled and params["max_samples"] else {"max_samples": None}
    else:
        kind = ensemble.RandomForestClassifier if shape.classes else ensemble.RandomForestRegressor
    return kind(random_state=shape.seed, **params)


def _forest_knobs(shape: Shape) -> Knobs:
    cost = min(shape.rows, _MOST_ROWS_PER_TREE) * shape.filled**0.5 * (_SPARSE_COST if shape.mostly_zeros else 1)
    share = min(1.0, round(_MOST_ROWS_PER_TREE / shape.rows, 4))
    tried = max(feature_share(shape, 2.5), round(min(_MOST_TRIED_SHARE, _FEWEST_TRIED / shape.filled), 3))
    split = _SMALLEST_CLASS_SPLIT if shape.classes else _SMALLEST_SPLIT
    fewest = _FEWEST_SPARSE_TREES if shape.mostly_zeros else _FEWEST_TREES
    return {
        "n_estimators": between(fewest, _FOREST_WORK / cost, _MOST_TREES),
        "max_features": feature_share(shape, 1) if shape.mostly_zeros or shape.classes else tried,
        "min_samples_split": _SMALLEST_SPARSE_SPLIT if shape.mostly_zeros else split,
        "min_samples_leaf": between(1, min(_LEAF_ROWS_PER_NOISE * shape.noise, shape.rows**0.5), _LARGEST_LEAF),
        "extra_trees": False,
        "max_samples": share if shape.given.get("bootstrap", True) else None,
    }


def _check_forest(shape: Shape) -> None:
    for name in ("max_samples", "oob_score"):
        if shape.given.get(name) and not shape.given.get("bootstrap", True):
            raise refusal(name, shape.given[name], "it needs bootstrap=true")


TREE = Family(
    "tree",
    ("sklearn.tree",),
    lambda shape: Recipe(_tree(shape), shape.mostly_zeros),
    _tree_knobs,
    lambda shape, knobs: Recipe(
        _tree(shape, **knobs, **_criterion(shape)), shape.mostly_zeros, smoothing=_TREE_SMOOTHING
    ),
    {"min_samples_leaf": Range(1, 200), "max_depth": Range(2, 60)},
    column_use="splits",
    rules=ParameterRules(in_target_units=PRUNING),
)
FOREST = Family(
    "rf",
    ("sklearn.ensemble",),
    lambda shape: Recipe(_forest(shape), shape.mostly_zeros),
    _forest_knobs,
    lambda shape, knobs: Recipe(
        _forest(shape, **knobs, **_criterion(shape)), shape.mostly_zeros, smoothing=_FOREST_SMOOTHING
    ),
    {"n_estimators": Range(20, 200), "max_features": Range(0.03, 1.0), "min_samples_leaf": Range(1, 30)},
    column_use="draws",
    rules=ParameterRules(in_target_units=PRUNING, check=_check_forest),
    starts=({"n_estimators": 100, "max_features": 0.33}, {"n_estimators": 100, "min_samples_leaf": 8}),
)
