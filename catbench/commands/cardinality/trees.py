"""The study's one tree: how it is set up, and what is read from it once fitted."""

import json
from typing import Any

import numpy as np

from catbench.base.study import TREE, Node
from catbench.data.dataset import Dataset
from catbench.encoders.features import Codebook
from catbench.models.objective import Objective
from catbench.models.pipeline import FittedEstimator, Pipeline
from catbench.models.registry import Candidate


def study_tree(native: bool, depth: int, levels: int) -> Candidate:
    if not native:
        return Candidate(TREE, "tree", "library", {"criterion": "entropy", "max_depth": depth})
    # scikit-learn's tree has no categorical splits. One unregularised XGBoost tree stands in for it.
    one_tree = {"n_estimators": 1, "learning_rate": 1.0, "base_score": 0.5, "reg_lambda": 0, "min_child_weight": 0}
    any_subset = {"max_cat_threshold": levels, "max_cat_to_onehot": 1}
    return Candidate(TREE, "xgboost", "library", one_tree | any_subset | {"max_depth": depth})


def tree_size(pipeline: Pipeline, rows: Dataset, objective: Objective) -> tuple[int, int]:
    """Leaves and depth."""
    if not isinstance(predictor := pipeline.learner.predictor, FittedEstimator):
        return 1, 0
    if hasattr(predictor.estimator, "tree_"):
        return int(predictor.estimator.get_n_leaves()), int(predictor.estimator.get_depth())
    # XGBoost writes a node per line, indented by a tab for each step of depth.
    lines = predictor.estimator.get_booster().get_dump()[0].splitlines()
    return (len(lines) + 1) // 2, max(line.count("\t") for line in lines)


def tree_nodes(pipeline: Pipeline, rows: Dataset, objective: Objective) -> Node:
    predictor = pipeline.learner.predictor
    if not isinstance(predictor, FittedEstimator):
        return Node(positive=bool(pipeline.predict(rows)[0].argmax()))
    columns = [(book, label) for book in pipeline.features.in_matrix_order for label in book.labels]
    if hasattr(predictor.estimator, "tree_"):
        return _from_scikit_learn(predictor.estimator.tree_, 0, columns)
    dump = json.loads(predictor.estimator.get_booster().get_dump(dump_format="json")[0])
    return _from_xgboost(dump, columns, rows.levels[0])


def _from_scikit_learn(tree: Any, node: int, columns: list[tuple[Codebook, str]]) -> Node:
    if tree.children_left[node] < 0:
        return Node(positive=bool(tree.value[node].argmax()))
    low, high = (_from_scikit_learn(tree, side[node], columns) for side in (tree.children_left, tree.children_right))
    book, label = columns[tree.feature[node]]
    return _threshold(book, label, tree.threshold[node], low, high)


def _from_xgboost(node: dict[str, Any], columns: list[tuple[Codebook, str]], names: list[str]) -> Node:
    if "leaf" in node:
        return Node(positive=node["leaf"] > 0)
    children = {child["nodeid"]: _from_xgboost(child, columns, names) for child in node["children"]}
    yes, no = children[node["yes"]], children[node["no"]]
    book, label = columns[int(node["split"].removeprefix("f"))]
    if book.role != "native":
        return _threshold(book, label, node["split_condition"], yes, no)
    inside = np.isin(book.table[book.places(np.arange(len(names))), 0], node["split_condition"])
    if inside.mean() > 0.5:
        inside, yes, no = ~inside, no, yes
    return Node(question=f"in {', '.join(names[level] for level in np.flatnonzero(inside))}", branches=(yes, no))


def _threshold(book: Codebook, label: str, threshold: float, low: Node, high: Node) -> Node:
    if book.role in ("indicator", "flag"):
        return Node(question=f"{'is' if book.role == 'indicator' else 'bit'} {label}", branches=(high, low))
    return Node(question=f"≤ {threshold:.3g}", branches=(low, high))
