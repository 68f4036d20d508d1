"""Weights from out-of-fold predictions. They are never negative and sum to one."""

from dataclasses import dataclass

import numpy as np

from catbench.base.metrics import row_shares
from catbench.base.settings import Strategy
from catbench.base.weights import of_rows
from catbench.models.calibration import Calibration, fit_calibration
from catbench.models.decisions import score_as_used
from catbench.models.objective import Objective, blend, to_blend_scale

_SMALLEST_WEIGHT = 0.02  # Less than this is not worth a member's time and size.
# Pulls towards equal weights with the force of this many rows, which matters only on small tables.
_PRIOR_ROWS = 100
_MOST_ROWS = 50_000
_MOST_CALIBRATED = 60_000  # Rows × classes.
_STEPS = 60
_KNEE = 3.0  # Root mean squares. Larger errors count by their size, so that a few freak rows cannot set the weights.
_PULL_ROWS = 3  # As _PRIOR_ROWS, for losses that are minimised directly.


@dataclass(frozen=True)
class OutOfFold:
    """Members' predictions for rows that they were not fitted on."""

    predictions: np.ndarray  # Members × rows, then classes if there are any.
    truth: np.ndarray
    constant: np.ndarray  # What a constant prediction gives these rows.
    objective: Objective
    row_weights: np.ndarray | None = None

    def of_rows(self, rows: np.ndarray | slice) -> OutOfFold:
        weights = of_rows(self.row_weights, rows)
        return OutOfFold(self.predictions[:, rows], self.truth[rows], self.constant[rows], self.objective, weights)

    def score(self, predictions: np.ndarray) -> float:
        return score_as_used(self.objective.metric, self.truth, predictions, self.row_weights)

    def blended(self, weights: np.ndarray) -> np.ndarray:
        used = ((weight, own) for weight, own in zip(weights, self.predictions, strict=True) if weight)
        return blend(used, self.objective.log_target)


@dataclass(frozen=True)
class Mix:
    """How members' predictions become one."""

    weights: np.ndarray
    calibration: Calibration | None = None

    def predict(self, evidence: OutOfFold) -> np.ndarray:
        blended = evidence.blended(self.weights)
        return self.calibration.apply(blended) if self.calibration else blended


def fit_mix(strategy: Strategy, evidence: OutOfFold) -> Mix:
    weights = fit_weights(strategy, evidence)
    if strategy != "stack" or evidence.predictions.ndim == 2:
        return Mix(weights)
    evidence = evidence.of_rows(slice(None, None, evidence.predictions[0].size // _MOST_CALIBRATED + 1))
    counted = row_shares(len(evidence.truth), evidence.row_weights) * len(evidence.truth)
    return Mix(weights, fit_calibration(evidence.blended(weights), evidence.truth, counted))


def fit_weights(strategy: Strategy, evidence: OutOfFold) -> np.ndarray:
    count = len(evidence.predictions)
    if strategy == "mean" or count == 1:
        return np.full(count, 1 / count)
    return _by_error(evidence) if strategy == "weighted" else _stacked(evidence)


def _by_error(evidence: OutOfFold) -> np.ndarray:
    """The dense-binary paper's rule: w ∝ 1 − min(ε, 1)."""
    metric = evidence.objective.metric
    errors = np.array([metric.loss(evidence.score(own)) for own in evidence.predictions])
    if metric.rewards != "log mean":
        errors /= metric.loss_of(evidence.truth, evidence.constant, evidence.row_weights) or 1
    merit = 1 - np.minimum(errors, 1)
    return merit / merit.sum() if merit.any() else np.full(len(merit), 1 / len(merit))


def _stacked(evidence: OutOfFold) -> np.ndarray:
    evidence = evidence.of_rows(slice(None, None, len(evidence.truth) // _MOST_ROWS + 1))
    predictions, truth, log = evidence.predictions, evidence.truth, evidence.objective.log_target
    metric, counted = evidence.objective.metric, row_shares(len(truth), evidence.row_weights) * len(truth)
    if predictions.ndim == 3:
        weights = _most_likely(np.maximum(predictions[:, np.arange(len(truth)), truth], 1e-15), counted)
    elif metric.power or metric.rewards == "quantile":
        weights = _least_loss(evidence)
    else:
        errors = to_blend_scale(predictions, log) - to_blend_scale(truth, log)
        size = np.abs(_least_squares(errors * np.sqrt(counted)) @ errors)
        size = np.maximum(size / (np.sqrt(np.mean(counted * size**2)) or 1), _KNEE)
        weights = _least_squares(errors * np.sqrt(counted / size))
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


def _least_loss(evidence: OutOfFold) -> np.ndarray:
    """By the metric itself, for those that squared errors are no guide to."""
    from scipy.optimize import minimize

    metric, (count, rows) = evidence.objective.metric, evidence.predictions.shape
    own = np.array([metric.loss(evidence.score(predictions)) for predictions in evidence.predictions])
    best = 1.0 * (np.arange(count) == own.argmin())
    if own.min() <= 0:
        return best

    def loss(weights: np.ndarray) -> float:
        blended = evidence.blended(weights / weights.sum())
        return metric.loss(evidence.score(blended)) / own.min() + _PULL_ROWS * weights @ weights / rows

    whole = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    found = minimize(loss, best, bounds=[(0, 1)] * count, constraints=whole, options={"maxiter": _STEPS, "eps": 1e-4})
    return found.x if found.fun < loss(best) else best


def _most_likely(chances: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """`chances` is what each member gave each row's true class. The rows' weights, `counted`, average one."""
    from scipy.optimize import minimize

    count, rows = chances.shape

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # Adding the weights' sum puts the free minimum on the simplex.
        mixed, pull = weights @ chances + 1e-15, _PULL_ROWS * weights / rows
        value = weights.sum() - (counted * np.log(mixed)).mean() + weights @ pull
        return value, 1 - chances @ (counted / mixed) / rows + 2 * pull

    start, bounds = np.full(count, 1 / count), [(1e-9, 1)] * count
    weights = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": _STEPS}).x
    return weights / weights.sum()
