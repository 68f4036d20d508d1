"""Copy a library's fitted estimator into the arrays of `predictors`. Runs in the worker that fitted it."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from msgspec import structs

from catbench.base.errors import KnownLimitError
from catbench.models.pipeline import FittedEstimator, Pipeline, Predictor
from catbench.models.registry import MODELS, Candidate
from catbench.storage.foreign import ForeignModel, storable
from catbench.storage.predictors import (
    Booster,
    CalibratedKernel,
    Kernel,
    Layers,
    Link,
    Neighbours,
    Rows,
    Trees,
    as_dense,
)

_CHECKED_ROWS = 32


def freeze(pipeline: Pipeline, candidate: Candidate) -> Pipeline:
    pipeline = Pipeline(storable(pipeline.features), pipeline.learner)
    fitted = pipeline.learner.predictor
    if not isinstance(fitted, FittedEstimator):
        return pipeline
    predictor = _as_arrays(fitted, candidate) if candidate.name in MODELS else _as_foreign(fitted, candidate)
    return Pipeline(pipeline.features, structs.replace(pipeline.learner, predictor=predictor))


def _as_arrays(fitted: FittedEstimator, candidate: Candidate) -> Predictor:
    family = type(fitted.estimator).__name__.removesuffix("Regressor").removesuffix("Classifier")
    predictor = _FREEZERS[family](fitted)
    # Unusual parameters, or a new library version, could make the copy differ. Then it must not be saved.
    if isinstance(predictor, Neighbours):
        faithful = fitted.estimator.effective_metric_ == "euclidean"
    elif not (faithful := isinstance(predictor, Booster) and not candidate.params.get("objective")):
        faithful = _agrees(predictor, fitted)
    if not faithful:
        raise KnownLimitError("it cannot be saved as arrays with these parameters; name its class by import path")
    return predictor


def _as_foreign(fitted: FittedEstimator, candidate: Candidate) -> Predictor:
    try:
        predictor = ForeignModel.of(fitted.estimator, candidate.name, fitted.classifies)
        if _agrees(predictor, fitted):
            return predictor
        cause = "its stored copy predicts differently"
    except Exception as error:
        cause = str(error)[:120]
    raise KnownLimitError(f"it cannot be saved without pickle ({cause})")


def _agrees(predictor: Predictor, fitted: FittedEstimator) -> bool:
    sample = fitted.x[:: max(1, fitted.x.shape[0] // _CHECKED_ROWS)]
    expected, copied = np.ravel(fitted.predict(sample)), np.ravel(predictor.predict(sample))
    return np.allclose(copied, expected, rtol=1e-3, atol=0.01 * expected.std() + 1e-6)


def _link(fitted: FittedEstimator, outputs: int) -> Link:
    return "identity" if not fitted.classifies else "logistic" if outputs == 1 else "softmax"


def _linear(fitted: FittedEstimator) -> Layers:
    weights = np.atleast_2d(fitted.estimator.coef_).T
    return Layers([weights], [np.atleast_1d(fitted.estimator.intercept_)], _link(fitted, weights.shape[1]))


def _network(fitted: FittedEstimator) -> Layers:
    return Layers(fitted.estimator.coefs_, fitted.estimator.intercepts_, _link(fitted, fitted.estimator.n_outputs_))


def _neighbours(fitted: FittedEstimator) -> Neighbours:
    model = fitted.estimator
    answers = np.eye(len(model.classes_), dtype=np.float32)[model._y] if fitted.classifies else model._y[:, None]
    return Neighbours(Rows.of(model._fit_X), answers, model.n_neighbors, model.weights == "distance")


def _machine(machine: Any, x: Any, weights: np.ndarray) -> Kernel:
    gamma = machine.kernel.keywords["gamma"] if callable(machine.kernel) else machine._gamma
    return Kernel(Rows.of(x[machine.support_]), float(gamma), weights, machine.intercept_)


def _support_vectors(fitted: FittedEstimator) -> Kernel:
    return _machine(fitted.estimator, fitted.x, as_dense(fitted.estimator.dual_coef_).T)


def _calibrated(fitted: FittedEstimator) -> CalibratedKernel:
    (calibrated,) = fitted.estimator.calibrated_classifiers_
    machine = calibrated.estimator
    classes, dual = len(machine.classes_), as_dense(machine.dual_coef_)
    owner = np.repeat(np.arange(classes), machine.n_support_)
    # libsvm keeps, for a vector of one class, a coefficient against each of the other classes in order.
    pairs = [
        dual[second - 1] * (owner == first) + dual[first] * (owner == second)
        for first, second in combinations(range(classes), 2)
    ]
    slopes, offsets = np.array([(sigmoid.a_, sigmoid.b_) for sigmoid in calibrated.calibrators]).T
    return CalibratedKernel(_machine(machine, fitted.x, np.column_stack(pairs)), classes, slopes, offsets)


def _landmarks(fitted: FittedEstimator) -> Kernel:
    features, model = fitted.estimator[0], fitted.estimator[1]
    nystroem, weights = features.map_, np.atleast_2d(model.coef_).T.astype(np.float64)
    count = len(nystroem.normalization_)
    return Kernel(
        Rows.of(nystroem.components_),
        nystroem.gamma,
        nystroem.normalization_.T @ weights[:count],
        np.atleast_1d(model.intercept_),
        weights[count:] * features.linear_weight,
        _link(fitted, weights.shape[1]),
    )


def _joined(trees: list[tuple[np.ndarray, ...]], bias: np.ndarray, link: Link) -> Trees:
    """Each tree is (left, right, feature, threshold, values), with left below zero at a leaf."""
    sizes = [len(tree[0]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, feature, threshold, values = (np.concatenate(part) for part in zip(*trees, strict=True))
    leaf = left < 0
    children = np.where(leaf[:, None], -1, np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None])
    feature, values = np.where(leaf, 0, feature), np.where(leaf[:, None], values, 0)
    return Trees(
        roots, children.astype(np.int32), feature.astype(np.int32), threshold, values.astype(np.float32), bias, link
    )


def _nodes(estimator: Any, values: np.ndarray) -> tuple[np.ndarray, ...]:
    tree = estimator.tree_
    return tree.children_left, tree.children_right, tree.feature, tree.threshold, values


def _forest(fitted: FittedEstimator) -> Trees:
    trees = getattr(fitted.estimator, "estimators_", [fitted.estimator])
    return _joined([_nodes(tree, tree.tree_.value[:, 0] / len(trees)) for tree in trees], np.zeros(1), "identity")


def _classic_boosting(fitted: FittedEstimator) -> Trees:
    model = fitted.estimator
    outputs = np.eye(model.estimators_.shape[1]) * model.learning_rate
    trees = [
        _nodes(tree, tree.tree_.value[:, 0] * outputs[k]) for stage in model.estimators_ for k, tree in enumerate(stage)
    ]
    return _joined(trees, model._raw_predict_init(fitted.x[:1])[0], _link(fitted, len(outputs)))


def _histogram_boosting(fitted: FittedEstimator) -> Trees:
    model = fitted.estimator
    outputs = np.eye(model.n_trees_per_iteration_)
    native = np.zeros(model.n_features_in_, bool) if model.is_categorical_ is None else model.is_categorical_
    column = np.argsort(~native, kind="stable")  # It moves the categorical columns to the front.
    trees: list[tuple[np.ndarray, ...]] = []
    level_set: list[np.ndarray] = []
    left_levels: list[np.ndarray] = []
    for stage in model._predictors:
        for output, tree in enumerate(stage):
            nodes = tree.nodes
            left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
            values = nodes["value"][:, None] * outputs[output]
            trees.append((left, nodes["right"], column[nodes["feature_idx"]], nodes["num_threshold"], values))
            level_set.append(np.full(len(nodes), -1, np.int32))
            for node in np.flatnonzero(nodes["is_categorical"] & (left >= 0)):
                bitset = tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]].astype("<u4").view(np.uint8)
                level_set[-1][node] = len(left_levels)
                left_levels.append(
                    np.append(np.unpackbits(bitset, bitorder="little"), nodes["missing_go_to_left"][node])
                )
    frozen = _joined(trees, model._baseline_prediction.ravel(), _link(fitted, len(outputs)))
    if left_levels:
        frozen.level_set, frozen.left_levels = np.concatenate(level_set), np.array(left_levels, bool)
    return frozen


def _is_binary(fitted: FittedEstimator) -> bool:
    return fitted.classifies and len(fitted.estimator.classes_) == 2


def _xgboost(fitted: FittedEstimator) -> Booster:
    return Booster(
        "xgboost", np.frombuffer(fitted.estimator.get_booster().save_raw("ubj"), np.uint8), _is_binary(fitted)
    )


def _lightgbm(fitted: FittedEstimator) -> Booster:
    text = fitted.estimator.booster_.model_to_string()
    return Booster("lightgbm", np.frombuffer(text.encode(), np.uint8), _is_binary(fitted))


_FREEZERS: dict[str, Callable[[FittedEstimator], Predictor]] = {
    "Ridge": _linear,
    "ElasticNet": _linear,
    "LogisticRegression": _linear,
    "MLP": _network,
    "KNeighbors": _neighbours,
    "SVR": _support_vectors,
    "CalibratedClassifierCV": _calibrated,
    "Pipeline": _landmarks,
    "DecisionTree": _forest,
    "RandomForest": _forest,
    "ExtraTrees": _forest,
    "GradientBoosting": _classic_boosting,
    "HistGradientBoosting": _histogram_boosting,
    "XGB": _xgboost,
    "LGBM": _lightgbm,
}
