"""A fitted pipeline. Every command takes this one path from rows to predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from msgspec import Struct

from catbench.data.dataset import Dataset
from catbench.encoders.features import Features
from catbench.encoders.matrix import Matrix
from catbench.models.base import KnobPath
from catbench.models.conditioning import Conditioner
from catbench.models.corrections import Correction

_LARGEST_LOG = 300.0  # Keeps a wild prediction finite.
_EVEN_SHARE = 0.01  # A class that training lacked still gets a little, so that one such row cannot decide a log loss.


class InputFormat(Struct, frozen=True):
    """How a Matrix is handed to an estimator."""

    conditioner: Conditioner | None = None
    sparse: bool = False
    double: bool = False
    native_levels: int = 0


@dataclass
class Inputs:
    """A Matrix, with the forms already made of it, so that models share them."""

    matrix: Matrix
    _made: dict[tuple[object, ...], Any] = field(default_factory=dict)

    def formatted(self, form: InputFormat) -> Any:
        native = self.matrix.roles == "native"
        key = (form.conditioner is not None, form.sparse, form.native_levels if native.any() else 0)
        if key not in self._made:
            matrix = form.conditioner.apply(self.matrix) if form.conditioner else self.matrix
            if native.any():
                capped = np.where(native, np.minimum(matrix.values, form.native_levels - 1), matrix.values)
                matrix = replace(matrix, values=capped)
            self._made[key] = matrix.sparse() if form.sparse else matrix.dense()
        return self._made[key].astype(np.float64) if form.double else self._made[key]


class TargetTransform(Struct, frozen=True):
    """From what an estimator returns to values, or to a probability for every class."""

    log: bool = False
    centre: float = 0.0
    scale: float = 1.0
    prior: np.ndarray | None = None  # Class shares in training. The estimator knows only the classes above zero.
    smoothing: float = 0.0
    log_link: bool = False  # The estimator returns the logarithm of what it was fitted to.
    correction: Correction | None = None

    def apply(self, raw: np.ndarray) -> np.ndarray:
        raw = np.asarray(raw, np.float64)
        if self.prior is None:
            raw = np.exp(np.minimum(raw, _LARGEST_LOG)) if self.log_link else raw
            values = raw.reshape(-1) * self.scale + self.centre
            values = np.expm1(np.minimum(values, _LARGEST_LOG)) if self.log else values
            return self.correction.apply(values) if self.correction else values
        probabilities = np.zeros((len(raw), len(self.prior)))
        probabilities[:, self.prior > 0] = raw / raw.sum(axis=1, keepdims=True)  # float32 sums are not quite 1.
        if self.smoothing:
            floor = (1 - _EVEN_SHARE) * self.prior + _EVEN_SHARE / len(self.prior)
            probabilities = (1 - self.smoothing) * probabilities + self.smoothing * floor
        return probabilities


@runtime_checkable
class Predictor(Protocol):
    """Constant, Neighbours, FittedEstimator, or what `storage.freezing` makes of the last."""

    def predict(self, x: Any) -> np.ndarray: ...


class Constant(Struct, frozen=True, tag="constant"):
    value: np.ndarray

    def predict(self, x: Any) -> np.ndarray:
        return np.tile(self.value, (x.shape[0], 1))


@dataclass(frozen=True)
class FittedEstimator:
    """A library's fitted estimator. `storage.freezing` turns it into plain arrays."""

    estimator: Any
    classifies: bool
    x: Any
    y: np.ndarray
    weights: np.ndarray | None = None

    def predict(self, x: Any) -> np.ndarray:
        return self.estimator.predict_proba(x) if self.classifies else self.estimator.predict(x)


class Learner(Struct, frozen=True):
    form: InputFormat
    predictor: Predictor
    output: TargetTransform

    def predict(self, inputs: Inputs) -> np.ndarray:
        """For one unit of exposure."""
        return self.output.apply(self.predictor.predict(inputs.formatted(self.form)))

    def along(self, path: KnobPath, inputs: Inputs) -> Iterator[tuple[float, np.ndarray]]:
        """Predictions for each value on the path."""
        if isinstance(fitted := self.predictor, FittedEstimator):
            for value, raw in path.follow(
                fitted.estimator, fitted.x, fitted.y, fitted.weights, inputs.formatted(self.form)
            ):
                yield value, self.output.apply(raw)


class Pipeline(Struct, frozen=True):
    features: Features
    learner: Learner

    def predict(self, rows: Dataset) -> np.ndarray:
        return rows.totals(self.learner.predict(Inputs(self.features.transform(rows))))
