"""Weights from out-of-fold predictions. They are never negative and sum to one."""

from dataclasses import dataclass

import numpy as np

from catbench.base.settings import Strategy
from catbench.models.decisions import score_as_used
from catbench.models.objective import Objective, blend, to_blend_scale

_SMALLEST_WEIGHT = 0.02  # Less than this is not worth a member's time and size.
# Pulls towards equal weights with the force of this many rows, which matters only on small tables.
_PRIOR_ROWS = 60
_MOST_ROWS = 50_000
_STEPS = 60


@dataclass(frozen=True)
class OutOfFold:
    """Members' predictions for rows that they were not fitted on."""

    predictions: np.ndarray  # Members × rows, then classes if there are any.
    truth: np.ndarray
    constant: np.ndarray  # What a constant prediction gives these rows.
    objective: Objective

    def of_rows(self, rows: np.ndarray | slice) -> "OutOfFold":
        return OutOfFold(self.predictions[:, rows], self.truth[rows], self.constant[rows], self.objective)

    def blended(self, weights: np.ndarray) -> np.ndarray:
        used = ((weight, own) for weight, own in zip(weights, self.predictions, strict=True) if weight)
        return blend(used, self.objective.log_target)


def fit_weights(strategy: Strategy, evidence: OutOfFold) -> np.ndarray:
    count = len(evidence.predictions)
    if strategy == "mean" or count == 1:
        return np.full(count, 1 / count)
    return _by_error(evidence) if strategy == "weighted" else _stacked(evidence)


def _by_error(evidence: OutOfFold) -> np.ndarray:
    """The dense-binary paper's rule: w ∝ 1 − min(ε, 1)."""
    metric = evidence.objective.metric
    errors = np.array([metric.loss(score_as_used(metric, evidence.truth, own)) for own in evidence.predictions])
    if metric.rewards != "log mean":
        errors /= metric.loss_of(evidence.truth, evidence.constant) or 1
    merit = 1 - np.minimum(errors, 1)
    return merit / merit.sum() if merit.any() else np.full(len(merit), 1 / len(merit))


def _stacked(evidence: OutOfFold) -> np.ndarray:
    evidence = evidence.of_rows(slice(None, None, len(evidence.truth) // _MOST_ROWS + 1))
    predictions, truth, log = evidence.predictions, evidence.truth, evidence.objective.log_target
    if predictions.ndim == 3:
        weights = _most_likely(np.maximum(predictions[:, np.arange(len(truth)), truth], 1e-15))
    else:
        errors = to_blend_scale(predictions, log) - to_blend_scale(truth, log)
        weights = _least_squares(errors)
        # Errors past `knee` count by their size and not their square, so that a few freak rows cannot set the weights.
        knee, steps = (0.1, 5) if evidence.objective.metric.rewards == "quantile" else (3.0, 1)
        for _ in range(steps):
            size = np.abs(weights @ errors)
            weights = _least_squares(errors / np.sqrt(np.maximum(size / (np.sqrt(np.mean(size**2)) or 1), knee)))
    weights = np.where(weights >= min(_SMALLEST_WEIGHT, weights.max()), weights, 0)
    return weights / weights.sum()


def _least_squares(errors: np.ndarray) -> np.ndarray:
    from scipy.optimize import nnls

    count, rows = errors.shape
    sizes = np.sqrt(np.mean(errors * errors, axis=1))
    if not sizes.all():
        return (sizes == 0) / np.count_nonzero(sizes == 0)
    # Each member is scaled by its own error, so that a wild one cannot make the system singular.
    scaled, merit = errors / sizes[:, None], sizes.min() / sizes
    root = np.linalg.cholesky((scaled @ scaled.T + _PRIOR_ROWS * np.eye(count)) / rows)
    weights = nnls(root.T, np.linalg.solve(root, merit))[0] * merit
    return weights / weights.sum()


def _most_likely(chances: np.ndarray) -> np.ndarray:
    """`chances` is what each member gave each row's true class."""
    from scipy.optimize import minimize

    count, rows = chances.shape

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # Adding the weights' sum puts the free minimum on the simplex.
        mixed, pull = weights @ chances + 1e-15, 2 * weights / rows
        value = weights.sum() - np.log(mixed).mean() + weights @ pull
        return value, 1 - chances @ (1 / mixed) / rows + 2 * pull

    start, bounds = np.full(count, 1 / count), [(1e-9, 1)] * count
    weights = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": _STEPS}).x
    return weights / weights.sum()
