"""Predictions for many values of one knob, for little more than the cost of one fit. `tune` uses them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from catbench.models.base import KnobPath, fit_weighted, logistic_penalty

Steps = Iterator[tuple[float, np.ndarray]]
Weights = np.ndarray | None

_STEPS = 14  # About a doubling of the penalty from each to the next.


def _ridge_penalties(estimator: Any, x: Any, y: np.ndarray, weights: Weights, held_out: Any) -> Steps:
    from sklearn.base import clone

    alphas = _rounded(np.geomspace(1000, 0.03, _STEPS))
    if hasattr(estimator, "predict_proba"):
        return _warm_started(estimator, x, y, weights, held_out, alphas, logistic_penalty)
    # One copy of the target per penalty lets them all share the Gram matrix.
    together = clone(estimator).set_params(alpha=np.array(alphas))
    fit_weighted(together, x, np.tile(y[:, None], _STEPS), weights)
    return zip(alphas, together.predict(held_out).T, strict=True)


def _enet_penalties(estimator: Any, x: Any, y: np.ndarray, weights: Weights, held_out: Any) -> Steps:
    alphas, rows = _rounded(np.geomspace(0.3, 3e-5, _STEPS)), len(y) if weights is None else weights.sum()
    if hasattr(estimator, "predict_proba"):
        return _warm_started(estimator, x, y, weights, held_out, alphas, lambda alpha: logistic_penalty(alpha * rows))
    return _warm_started(estimator, x, y, weights, held_out, alphas, lambda alpha: {"alpha": alpha})


def _warm_started(
    estimator: Any, x: Any, y: np.ndarray, weights: Weights, held_out: Any, alphas: list[float], params: Any
) -> Steps:
    from sklearn.base import clone

    model = clone(estimator).set_params(warm_start=True)
    for alpha in alphas:
        yield alpha, _predict(fit_weighted(model.set_params(**params(alpha)), x, y, weights))(held_out)


def _rounds(estimator: Any, x: Any, y: np.ndarray, weights: Weights, held_out: Any) -> Steps:
    total = getattr(estimator, "n_estimators", None) or estimator.max_iter
    wanted = sorted({round(rounds) for rounds in np.geomspace(max(total / 12, 1), total, 8)})
    if hasattr(estimator, "staged_predict"):
        stages = getattr(estimator, "staged_predict_proba", estimator.staged_predict)(held_out)
        return ((rounds, stage) for rounds, stage in enumerate(stages, start=1) if rounds in wanted)
    if hasattr(estimator, "booster_"):
        return ((rounds, _predict(estimator)(held_out, num_iteration=rounds)) for rounds in wanted)
    return ((rounds, _predict(estimator)(held_out, iteration_range=(0, rounds))) for rounds in wanted)


def _predict(estimator: Any) -> Any:
    return getattr(estimator, "predict_proba", estimator.predict)


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.2g}") for value in values]


RIDGE_PENALTIES = KnobPath("alpha", _ridge_penalties)
ENET_PENALTIES = KnobPath("alpha", _enet_penalties)
ROUNDS = KnobPath("n_estimators", _rounds)
