"""An average of probabilities is less sure than it should be. A logistic regression on its logarithm mends that."""

import numpy as np
from msgspec import Struct

_LEAST_CHANCE = 1e-12
_PRIOR_ROWS = 10  # Pulls towards no change, which matters on small tables and for rare classes.
_STEPS = 30
SHARPNESS_RANGE = (0.25, 4.0)


class Calibration(Struct, frozen=True):
    sharpness: float
    offsets: np.ndarray  # One for each class.

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        logs = self.sharpness * np.log(np.maximum(probabilities, _LEAST_CHANCE)) + self.offsets
        powers = np.exp(logs - logs.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    def is_sound(self, classes: int) -> bool:
        low, high = SHARPNESS_RANGE
        return (
            low <= self.sharpness <= high and self.offsets.shape == (classes,) and bool(np.isfinite(self.offsets).all())
        )


def fit_calibration(probabilities: np.ndarray, truth: np.ndarray, counted: np.ndarray) -> Calibration:
    """The rows' weights, `counted`, average one. scikit-learn fits a temperature, but with no offsets."""
    from scipy.optimize import minimize

    rows, logs = np.arange(len(truth)), np.log(np.maximum(probabilities, _LEAST_CHANCE))
    unchanged = np.append(1.0, np.zeros(probabilities.shape[1]))

    def loss(terms: np.ndarray) -> tuple[float, np.ndarray]:
        errors, change = Calibration(terms[0], terms[1:]).apply(probabilities), terms - unchanged
        value = _PRIOR_ROWS * change @ change - counted @ np.log(np.maximum(errors[rows, truth], _LEAST_CHANCE))
        errors[rows, truth] -= 1
        slopes = np.append(counted @ (errors * logs).sum(axis=1), counted @ errors) + 2 * _PRIOR_ROWS * change
        return value / len(rows), slopes / len(rows)

    bounds = [SHARPNESS_RANGE, *[(None, None)] * probabilities.shape[1]]
    terms = minimize(loss, unchanged, jac=True, bounds=bounds, options={"maxiter": _STEPS}).x
    return Calibration(float(terms[0]), terms[1:])
