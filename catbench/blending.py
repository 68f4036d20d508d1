"""Averages of predictions are taken on the scale that models were fitted on."""

from collections.abc import Iterable

import numpy as np


def to_blend_scale(predictions: np.ndarray, log_target: bool) -> np.ndarray:
    return np.log1p(np.maximum(predictions, -0.999999)) if log_target else predictions


def blend(weighted: Iterable[tuple[float, np.ndarray]], log_target: bool) -> np.ndarray:
    """The weights sum to one."""
    total = np.asarray(sum(weight * to_blend_scale(predictions, log_target) for weight, predictions in weighted))
    return np.expm1(total) if log_target else total
