"""Mend a model's predictions, so that they are the statistic that the metric rewards."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from catbench.base.metrics import Metric, row_shares

# The shares of a constant that are tried in a mix with a model's predictions.
SMOOTHINGS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_FLOOR_SHARE = 0.02  # Of a small target. A lower mean could gain next to nothing, and lose without limit.
_SMALL_TARGET = 0.1  # A quantile of the targets above zero.


class Correction(Struct, frozen=True):
    floor: float | None = None
    slope: float = 1.0
    offset: float = 0.0

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values if self.floor is None else np.maximum(values, self.floor)) * self.slope + self.offset


@dataclass(frozen=True)
class Predicted:
    """Some training rows' rates, with what a model made of them."""

    truth: np.ndarray
    values: np.ndarray
    weights: np.ndarray | None

    def loss(self, metric: Metric, correction: Correction) -> float:
        return metric.loss_of(self.truth, correction.apply(self.values), self.weights)


def floor_of(rates: np.ndarray) -> float:
    """The least that is predicted under a deviance, which is infinite at zero."""
    if not rates.any():
        return _FLOOR_SHARE / len(rates)
    return _FLOOR_SHARE * float(min(rates.mean(), np.quantile(rates[rates > 0], _SMALL_TARGET)))


def balanced(trained: Predicted, floor: float) -> Correction:
    """Makes the training rows' predictions add up to their targets."""
    actual, predicted = (
        np.average(values, weights=trained.weights) for values in (trained.truth, np.maximum(trained.values, floor))
    )
    return Correction(floor, float(actual / predicted) or 1.0)


def smoothed(metric: Metric, correction: Correction, left_out: Predicted, mean: float) -> Correction:
    """Mixes in as much of the mean as suits the left-out rows. That keeps the total as it is."""
    mixes = (Correction(correction.floor, correction.slope * (1 - share), mean * share) for share in SMOOTHINGS)
    return min([correction, *mixes], key=lambda mix: left_out.loss(metric, mix))


def straightened(metric: Metric, left_out: Predicted) -> Correction | None:
    """The line from predicted means to the metric's quantile. None unless it gains more than a standard error."""
    from scipy.optimize import minimize

    truth, values, weights = left_out.truth, left_out.values, left_out.weights
    unit = float(np.abs(truth - values).mean())

    def line(point: np.ndarray) -> Correction:
        return Correction(None, float(point[0]), float(point[1]) * unit)

    start = {"initial_simplex": [[1, 0], [0.8, 0], [1, 0.5]], "xatol": 1e-3, "fatol": np.inf}
    found = minimize(lambda point: left_out.loss(metric, line(point)), [1, 0], method="Nelder-Mead", options=start)
    constant = Correction(None, 0.0, metric.best_constant(truth, weights))
    best = min(constant, line(found.x), key=lambda correction: left_out.loss(metric, correction))
    gains = metric.row_losses(truth, values, weights) - metric.row_losses(truth, best.apply(values), weights)
    shares = row_shares(len(truth), weights)
    return best if shares @ gains > np.linalg.norm(shares * (gains - shares @ gains)) else None
