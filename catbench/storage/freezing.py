"""Copy a library's fitted estimator into the arrays of `predictors`. Runs in the worker that fitted it."""

import json
from collections.abc import Callable
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np
from msgspec import structs

from catbench.base.errors import KnownLimitError
from catbench.base.text import listed
from catbench.encoders.features import Features
from catbench.encoders.matrix import Matrix
from catbench.models.neighbours import Rows, as_dense
from catbench.models.pipeline import FittedEstimator, Inputs, Pipeline, Predictor
from catbench.models.registry import MODELS, Candidate, main_estimator
from catbench.storage.boosters import Booster
from catbench.storage.foreign import ForeignModel, storable
from catbench.storage.predictors import CalibratedKernel, Kernel, Layers, Link, Trees
from catbench.storage.xgboost_trees import EXPONENTIAL

_CHECKED_ROWS = 64
_ODD_SHARE = 0.2  # Of a made-up row's cells are zeros, as many are gaps, and as many are unseen levels.
_TOLERANCE = 1e-3  # Of the predictions' spread. The libraries' float32 arithmetic stays well within it.
_AGREEING_SHARE = 0.98  # A support vector machine's vote on a margin of about zero may fall either way.


def freeze(pipeline: Pipeline, candidate: Candidate) -> Pipeline:
    """As arrays where they predict what the estimator does, and otherwise as a foreign part."""
    predictor = pipeline.learner.predictor
    if isinstance(predictor, FittedEstimator) and candidate.name not in MODELS:
        predictor = _as_foreign(predictor, candidate.name)
    elif isinstance(predictor, FittedEstimator):
        made_up = Inputs(_odd_rows(pipeline.features)).formatted(pipeline.learner.form)
        predictor = _as_arrays(predictor, candidate, made_up)
    return Pipeline(storable(pipeline.features), structs.replace(pipeline.learner, predictor=predictor))


def _as_arrays(fitted: FittedEstimator, candidate: Candidate, made_up: Any) -> Predictor:
    estimator = fitted.estimator
    copy = next((copy for attribute, copy in _COPIERS.items() if hasattr(estimator, attribute)), None)
    # An estimator of another build may have the attribute, and lack the rest.
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        if copy and (predictor := copy(fitted)) and _agrees(predictor, fitted, _sample(fitted), made_up):
            return predictor
    if copy and candidate.params:
        kind = type(main_estimator(estimator))
        raise KnownLimitError(
            f"it cannot be saved as arrays with {listed(list(candidate.params))}; "
            f"name its class by import path, as {kind.__module__.partition('._')[0]}:{kind.__name__}"
        )
    return _as_foreign(fitted, f"{type(estimator).__module__}:{type(estimator).__name__}")


def _as_foreign(fitted: FittedEstimator, path: str) -> Predictor:
    try:
        predictor = ForeignModel.of(fitted.estimator, path, fitted.classifies)
        if _agrees(predictor, fitted, _sample(fitted)):
            return predictor
        cause = "its stored copy predicts differently"
    except Exception as error:
        cause = str(error)[:120]
    raise KnownLimitError(f"it cannot be saved without pickle ({cause})")


def _sample(fitted: FittedEstimator) -> Any:
    return fitted.x[:: max(1, fitted.x.shape[0] // _CHECKED_ROWS)]


def _odd_rows(features: Features) -> Matrix:
    """Made-up rows, with the zeros, gaps and unseen levels that the training rows may lack."""
    random, scaling = np.random.default_rng(0), features.scaling
    values = random.normal(scaling.centre, scaling.scale, (_CHECKED_ROWS, len(scaling.kept)))
    lot = random.random(values.shape)
    numbers = np.zeros((_CHECKED_ROWS, scaling.kept.max(initial=-1) + 1))
    numbers[:, scaling.kept] = np.select([lot < _ODD_SHARE, lot > 1 - _ODD_SHARE], [0, np.nan], values)

    def block(table: np.ndarray) -> np.ndarray:
        unseen = random.random(_CHECKED_ROWS) < _ODD_SHARE
        return table[np.where(unseen, -1, random.integers(len(table), size=_CHECKED_ROWS))]

    texts = random.normal(size=(_CHECKED_ROWS, len(features.number_roles) - len(scaling.kept)))
    return features.assemble(
        np.hstack([scaling.apply(numbers), texts]), (block(book.table) for book in features.codebooks)
    )


def _agrees(predictor: Predictor, fitted: FittedEstimator, *samples: Any) -> bool:
    expected, copied = (
        np.vstack([np.reshape(one.predict(x), (x.shape[0], -1)) for x in samples]) for one in (fitted, predictor)
    )
    close = np.isclose(copied, expected, rtol=_TOLERANCE, atol=_TOLERANCE * expected.std() + 1e-6).all(axis=1)
    return close.mean() >= (_AGREEING_SHARE if isinstance(predictor, CalibratedKernel) else 1)


def _link(fitted: FittedEstimator, outputs: int) -> Link:
    if fitted.classifies:
        return "logistic" if outputs == 1 else "softmax"
    return "exp" if getattr(fitted.estimator, "loss", None) in ("poisson", "gamma") else "identity"


def _linear(fitted: FittedEstimator) -> Layers:
    weights = np.atleast_2d(as_dense(fitted.estimator.coef_)).T
    return Layers(
        [weights], [np.zeros(weights.shape[1]) + fitted.estimator.intercept_], _link(fitted, weights.shape[1])
    )


def _network(fitted: FittedEstimator) -> Layers:
    model = fitted.estimator
    return Layers(model.coefs_, model.intercepts_, _link(fitted, model.n_outputs_), model.activation)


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
    weights = np.atleast_2d(model.coef_).T.astype(np.float64)
    count = features.whitening_.shape[1]
    return Kernel(
        Rows.of(features.rows_),
        features.gamma_,
        features.whitening_ @ weights[:count],
        np.zeros(weights.shape[1]) + model.intercept_,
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
    children, feature = children.astype(np.int32), np.where(leaf, 0, feature).astype(np.int32)
    values = np.where(leaf[:, None], values, 0).astype(np.float32)
    return Trees(roots, children, feature, threshold, values, bias, link, turns=len(bias))


def _nodes(estimator: Any, values: np.ndarray) -> tuple[np.ndarray, ...]:
    tree = estimator.tree_
    return tree.children_left, tree.children_right, tree.feature, tree.threshold, values


def _forest(fitted: FittedEstimator) -> Trees:
    trees = getattr(fitted.estimator, "estimators_", [fitted.estimator])
    return _joined([_nodes(tree, tree.tree_.value[:, 0] / len(trees)) for tree in trees], np.zeros(1), "identity")


def _classic_boosting(fitted: FittedEstimator) -> Trees:
    model = fitted.estimator
    odds = 2 if model.loss == "exponential" else 1  # That loss models half the log odds.
    trees = [_nodes(tree, tree.tree_.value[:, 0] * model.learning_rate * odds) for tree in model.estimators_.flat]
    bias = model._raw_predict_init(fitted.x[:1])[0] * odds
    return _joined(trees, bias, _link(fitted, len(bias)))


def _histogram_boosting(fitted: FittedEstimator) -> Trees:
    model = fitted.estimator
    native = np.zeros(model.n_features_in_, bool) if model.is_categorical_ is None else model.is_categorical_
    column = np.argsort(~native, kind="stable")  # It moves the categorical columns to the front.
    trees: list[tuple[np.ndarray, ...]] = []
    level_set: list[np.ndarray] = []
    left_levels: list[np.ndarray] = []
    for stage in model._predictors:
        for tree in stage:
            nodes = tree.nodes
            left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
            values = nodes["value"][:, None]
            trees.append((left, nodes["right"], column[nodes["feature_idx"]], nodes["num_threshold"], values))
            level_set.append(np.full(len(nodes), -1, np.int32))
            for node in np.flatnonzero(nodes["is_categorical"] & (left >= 0)):
                bitset = tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]].astype("<u4").view(np.uint8)
                level_set[-1][node] = len(left_levels)
                left_levels.append(
                    np.append(np.unpackbits(bitset, bitorder="little"), nodes["missing_go_to_left"][node])
                )
    frozen = _joined(trees, model._baseline_prediction.ravel(), _link(fitted, model.n_trees_per_iteration_))
    if left_levels:
        frozen.level_set, frozen.left_levels = np.concatenate(level_set), np.array(left_levels, bool)
    return frozen


def _is_binary(fitted: FittedEstimator) -> bool:
    return fitted.classifies and len(fitted.estimator.classes_) == 2


def _xgboost(fitted: FittedEstimator) -> Booster | Layers:
    model, booster = fitted.estimator, fitted.estimator.get_booster()
    if model.booster != "gblinear":
        return Booster("xgboost", np.frombuffer(booster.save_raw("ubj"), np.uint8), _is_binary(fitted))
    bias = model.predict(np.zeros((1, fitted.x.shape[1])), output_margin=True).ravel()
    weights = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["weights"]
    link = "exp" if model.objective in EXPONENTIAL else _link(fitted, len(bias))
    return Layers([np.reshape(weights, (-1, len(bias)))[:-1]], [bias], link)


def _lightgbm(fitted: FittedEstimator) -> Booster:
    text = fitted.estimator.booster_.model_to_string()
    return Booster("lightgbm", np.frombuffer(text.encode(), np.uint8), _is_binary(fitted))


# By the first of these attributes that the estimator has, so any linear model, tree or forest is covered.
_COPIERS: dict[str, Callable[[FittedEstimator], Predictor | None]] = {
    "get_booster": _xgboost,
    "booster_": _lightgbm,
    "coef_": _linear,
    "coefs_": _network,
    "support_": _support_vectors,
    "calibrated_classifiers_": _calibrated,
    "steps": _landmarks,
    "_predictors": _histogram_boosting,
    "init_": _classic_boosting,
    "estimators_": _forest,
    "tree_": _forest,
    "effective_metric_": lambda fitted: None,  # Euclidean neighbours are arrays from the start, and no others can be.
}
