"""Fit a penalised linear model to a deviance or a quantile, as a series of weighted least-squares fits.

scikit-learn's own classes for these losses have no elastic net, or solve a linear programme that takes minutes. This
way the estimator, and so every parameter of it, is the same under any metric.
"""

from functools import partial
from typing import Any

import numpy as np

from catbench.models.base import Recipe, Shape

_MOST_STEPS, _SETTLED = 10, 0.01  # Steps end once predictions move by this share of their spread.
_LOG_PRECISION = 10.0  # A column is expected to move the logarithm of a mean by about 1 / √10.
_LOG_REACH = 15.0  # No mean is e¹⁵ times the average, and a step that says so has overshot.
_SMALLEST_RESIDUAL = 0.05  # Of the average one. Smaller ones would get all the weight.


def reweighted(shape: Shape, recipe: Recipe) -> Recipe:
    """`recipe` holds a Ridge or an ElasticNet, perhaps at the end of a pipeline."""
    if shape.power or shape.quantile:
        recipe.fit, recipe.fits_loss, recipe.log_link = partial(_fit, shape=shape), True, bool(shape.power)
    return recipe


def _fit(estimator: Any, x: Any, y: np.ndarray, weights: np.ndarray | None, shape: Shape) -> None:
    if hasattr(estimator, "steps"):
        x, estimator = estimator[0].fit_transform(x, y), estimator[-1]
    weights = np.ones(len(y)) if weights is None else weights
    if shape.quantile:
        _fit_quantile(estimator, x, y, weights, shape.quantile)
    else:
        _fit_deviance(estimator, x, y, weights, shape.power)


def _fit_deviance(model: Any, x: Any, y: np.ndarray, weights: np.ndarray, power: float) -> None:
    """Fisher scoring. The model predicts the logarithm of the mean."""
    alpha, average = model.alpha, np.average(y, weights=weights)
    logs = np.log((y + average) / 2)
    for _ in range(_MOST_STEPS):
        means = np.exp(logs)
        residuals, working = y / means - 1, weights * means ** (2 - power)
        # The noisier the target, the more rows it takes to believe an effect.
        noise = np.average(residuals**2, weights=working)
        model.set_params(alpha=alpha * max(1.0, _LOG_PRECISION * noise))
        model.fit(x, logs + residuals, sample_weight=working * (weights.sum() / working.sum()))
        before, logs = logs, np.clip(model.predict(x), *(np.log(average) + _LOG_REACH * np.array([-1, 1])))
        if _has_settled(before, logs):
            return


def _fit_quantile(model: Any, x: Any, y: np.ndarray, weights: np.ndarray, quantile: float) -> None:
    fitted = model.fit(x, y, sample_weight=weights).predict(x)
    for _ in range(_MOST_STEPS):
        sizes = np.abs(y - fitted)
        smallest = _SMALLEST_RESIDUAL * np.average(sizes, weights=weights) or 1.0
        working = weights * np.where(y > fitted, quantile, 1 - quantile) / np.maximum(sizes, smallest)
        before, fitted = fitted, model.fit(x, y, sample_weight=working * (weights.sum() / working.sum())).predict(x)
        if _has_settled(before, fitted):
            break
    if model.fit_intercept:  # It is the slowest to settle, and can be had exactly.
        model.intercept_ += np.quantile(y - fitted, quantile, weights=weights, method="inverted_cdf")


def _has_settled(before: np.ndarray, after: np.ndarray) -> bool:
    return bool(np.abs(after - before).mean() <= _SETTLED * after.std())
