"""A network with one or two hidden layers."""

from typing import Any

import numpy as np

from catbench.models.base import Family, Knobs, Range, Recipe, Shape, between


def _network(shape: Shape, **params: Any) -> Any:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    return (MLPClassifier if shape.classes else MLPRegressor)(random_state=shape.seed, **params)


def _library(shape: Shape) -> Recipe:
    return Recipe(_network(shape), sparse=shape.mostly_zeros, double=True)


def _knobs(shape: Shape) -> Knobs:
    return {
        "units": 32 if shape.rows < 2000 else 64,
        "layers": 1,
        "alpha": float(f"{min(3.0, 20 * shape.filled / shape.rows):.3g}"),
        "learning_rate_init": 0.01,
        "max_iter": between(4, max(20_000 / shape.rows, 70 / shape.rows**0.2), 200),
    }


def _build(shape: Shape, knobs: Knobs) -> Recipe:
    estimator = _network(
        shape,
        hidden_layer_sizes=(knobs["units"],) * knobs["layers"],
        alpha=knobs["alpha"],
        learning_rate_init=knobs["learning_rate_init"],
        max_iter=knobs["max_iter"],
        batch_size=min(shape.rows, between(256 if shape.mostly_zeros else 128, shape.rows / 100, 2048)),
    )
    return Recipe(estimator, shape.mostly_zeros, conditioned=True, fit=_fit_then_settle)


def _fit_then_settle(estimator: Any, x: Any, y: np.ndarray) -> None:
    """Large steps learn fast but end at a noisy spot. The last quarter of the epochs takes small ones."""
    epochs, rate = estimator.max_iter, estimator.learning_rate_init
    settling = max(1, epochs // 4)
    estimator.set_params(max_iter=max(1, epochs - settling), n_iter_no_change=epochs).fit(x, y)
    estimator.set_params(max_iter=settling, learning_rate_init=rate / 8, warm_start=True).fit(x, y)


_SPACE = {
    "units": Range(16, 256),
    "alpha": Range(1e-4, 10.0),
    "learning_rate_init": Range(5e-4, 0.02),
    "max_iter": Range(3, 150),
}
MLP = Family("mlp", ("sklearn.neural_network",), _library, _knobs, _build, _SPACE)
