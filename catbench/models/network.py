"""A network with one or two hidden layers."""

from typing import Any

import numpy as np

from catbench.base.specs import Range
from catbench.models.base import SMALL_ROWS, Family, Knobs, ParameterRules, Recipe, Shape, between, fit_weighted

_SMALL_UNITS, _UNITS = 32, 64  # Wider layers cost more than they gain.
_PENALTY_PER_COLUMN, _MOST_PENALTY = 20, 3.0  # Divided by the rows: long tables need little.
_RATE = 0.01  # Ten times the library's, so that few epochs do.
# Epochs: enough to visit this many rows on a small table, and slowly fewer as tables grow.
_ROW_VISITS, _EPOCHS_AT_ONE_ROW, _FEWEST_EPOCHS, _MOST_EPOCHS = 20_000, 70, 4, 200
# Each step has a fixed cost, which is higher for sparse rows.
_STEPS_PER_EPOCH, _DENSE_BATCH, _SPARSE_BATCH, _LARGEST_BATCH = 100, 128, 256, 2048
_SETTLING_SHARE, _SETTLING_RATE = 1 / 4, 1 / 8  # Of the epochs, and of the learning rate.
_OWN_SCHEDULE = ("solver", "learning_rate", "early_stopping", "n_iter_no_change", "tol", "warm_start")


def _network(shape: Shape, **params: Any) -> Any:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    return (MLPClassifier if shape.classes else MLPRegressor)(random_state=shape.seed, **params)


def _library(shape: Shape) -> Recipe:
    return Recipe(_network(shape), sparse=shape.mostly_zeros, double=True)


def _knobs(shape: Shape) -> Knobs:
    epochs = max(_ROW_VISITS / shape.rows, _EPOCHS_AT_ONE_ROW / shape.rows**0.2)
    return {
        "units": _SMALL_UNITS if shape.rows < SMALL_ROWS else _UNITS,
        "layers": 1,
        "alpha": float(f"{min(_MOST_PENALTY, _PENALTY_PER_COLUMN * shape.filled / shape.rows):.3g}"),
        "learning_rate_init": _RATE,
        "max_iter": between(_FEWEST_EPOCHS, epochs, _MOST_EPOCHS),
    }


def _build(shape: Shape, knobs: Knobs) -> Recipe:
    loss = {"loss": "poisson"} if shape.power else {}  # Its one deviance.
    smallest_batch = _SPARSE_BATCH if shape.mostly_zeros else _DENSE_BATCH
    estimator = _network(
        shape,
        hidden_layer_sizes=(knobs["units"],) * knobs["layers"],
        alpha=knobs["alpha"],
        learning_rate_init=knobs["learning_rate_init"],
        max_iter=knobs["max_iter"],
        batch_size=min(shape.rows, between(smallest_batch, shape.rows / _STEPS_PER_EPOCH, _LARGEST_BATCH)),
        **loss,
    )
    fit = _fit_then_settle if shape.given.keys().isdisjoint(_OWN_SCHEDULE) else None
    return Recipe(estimator, shape.mostly_zeros, conditioned=True, fit=fit)


def _fit_then_settle(estimator: Any, x: Any, y: np.ndarray, weights: np.ndarray | None) -> None:
    """Large steps learn fast but end at a noisy spot. The last epochs take small ones."""
    epochs, rate = estimator.max_iter, estimator.learning_rate_init
    settling = max(1, int(epochs * _SETTLING_SHARE))
    estimator.set_params(max_iter=max(1, epochs - settling), n_iter_no_change=epochs)
    fit_weighted(estimator, x, y, weights)
    estimator.set_params(max_iter=settling, learning_rate_init=rate * _SETTLING_RATE, warm_start=True)
    fit_weighted(estimator, x, y, weights)


_SPACE = {
    "units": Range(16, 256),
    "alpha": Range(1e-4, 10.0),
    "learning_rate_init": Range(5e-4, 0.02),
    "max_iter": Range(3, 150),
}
MLP = Family(
    "mlp",
    ("sklearn.neural_network",),
    _library,
    _knobs,
    _build,
    _SPACE,
    rules=ParameterRules(overrides={"hidden_layer_sizes": "units"}),
)
