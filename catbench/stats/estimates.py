"""Tests for scores from overlapping splits."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    """A mean with its standard error."""

    mean: float
    error: float
    freedom: float

    @property
    def p_value(self) -> float:
        if self.error == 0:
            return float(self.mean == 0)
        return float(2 * stdtr(self.freedom, -abs(self.mean) / self.error))

    def reach(self, alpha: float = ALPHA) -> float:
        """Half the width of the interval."""
        return float(stdtrit(self.freedom, 1 - alpha / 2)) * self.error

    @property
    def interval(self) -> tuple[float, float]:
        return self.mean - self.reach(), self.mean + self.reach()


def corrected(values: np.ndarray, overlap: float) -> Estimate:
    """Nadeau and Bengio's estimate from one value per split. `overlap` is held-out rows over training rows."""
    variance = (1 / len(values) + overlap) * values.var(ddof=1)
    return Estimate(float(values.mean()), float(np.sqrt(variance)), len(values) - 1)


def unpaired_difference(first: Estimate, second: Estimate) -> Estimate:
    return Estimate(
        first.mean - second.mean, float(np.hypot(first.error, second.error)), min(first.freedom, second.freedom)
    )


def paired(first: np.ndarray, second: np.ndarray, overlap: float) -> Estimate | None:
    """First minus second, on the splits that both have."""
    shared = min(len(first), len(second))
    return corrected(first[:shared] - second[:shared], overlap) if shared > 1 else None


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
