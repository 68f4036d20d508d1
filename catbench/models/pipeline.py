"""Fit and predict. Every command takes this one path from rows to predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Protocol, runtime_checkable

import numpy as np
from msgspec import Struct

from catbench.base.errors import KnownLimitError
from catbench.data.dataset import Dataset
from catbench.encoders.features import FeaturePlan, Features, fit_features, response_of
from catbench.encoders.matrix import Matrix
from catbench.models.base import Knobs, Path, Recipe, Shape
from catbench.models.conditioning import Conditioner, fit_conditioner
from catbench.models.objective import Objective
from catbench.models.registry import MODELS, Candidate, main_estimator

_LARGEST_LOG = 300.0  # Keeps a wild prediction finite.
# A loss such as Poisson's needs the target to stay positive, and centring would be an intercept by another name.
_UNCENTRED = ("objective", "criterion", "loss", "fit_intercept")
_PRIOR_ROWS = 0.5  # Probabilities are mixed with this many rows' worth of the class frequencies.
_EVEN_SHARE = 0.01  # A class that training lacked still gets a little, so that one such row cannot decide a log loss.
# Past this many, most classes get too few rows in any leaf or neighbourhood, and no fixed smoothing suits all tables.
_MANY_CLASSES, _TRIAL_SHARE = 15, 0.2
_SMOOTHINGS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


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

    def apply(self, raw: np.ndarray) -> np.ndarray:
        raw = np.asarray(raw, np.float64)
        if self.prior is None:
            values = raw.reshape(-1) * self.scale + self.centre
            return np.expm1(np.minimum(values, _LARGEST_LOG)) if self.log else values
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

    def predict(self, x: Any) -> np.ndarray:
        return self.estimator.predict_proba(x) if self.classifies else self.estimator.predict(x)


class Learner(Struct, frozen=True):
    form: InputFormat
    predictor: Predictor
    output: TargetTransform

    def predict(self, inputs: Inputs) -> np.ndarray:
        return self.output.apply(self.predictor.predict(inputs.formatted(self.form)))

    def along(self, path: Path, inputs: Inputs) -> Iterator[tuple[float, np.ndarray]]:
        """Predictions for each value on the path."""
        if isinstance(fitted := self.predictor, FittedEstimator):
            for value, raw in path.follow(fitted.estimator, fitted.x, fitted.y, inputs.formatted(self.form)):
                yield value, self.output.apply(raw)


class Pipeline(Struct, frozen=True):
    features: Features
    learner: Learner

    def predict(self, rows: Dataset) -> np.ndarray:
        return self.learner.predict(Inputs(self.features.transform(rows)))


@dataclass(frozen=True)
class Fitted:
    """A learner, and what results record about it."""

    learner: Learner
    estimator: str
    params: Knobs = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Encoded:
    """Training rows, encoded once for any number of models."""

    def __init__(self, rows: Dataset, plan: FeaturePlan, objective: Objective, identity: tuple[object, ...]) -> None:
        fitted = fit_features(rows, plan, objective.log_target, (objective.seed, *identity))
        self.rows, self.objective = rows, objective
        self.features, self.inputs = fitted.features, Inputs(fitted.matrix())

    @cached_property
    def conditioner(self) -> Conditioner:
        response = response_of(self.rows, self.objective.log_target)
        assert response is not None
        return fit_conditioner(self.inputs.matrix, response)

    def fit(self, candidate: Candidate) -> Fitted:
        matrix, ours = self.inputs.matrix, candidate.preset == "default"
        y, output = self._target(candidate)
        classes = 0 if output.prior is None else int(np.count_nonzero(output.prior))
        if matrix.width == 0 or np.ptp(y) == 0:
            return self._constant(output, smoothing=1 / len(y) if ours else 0.0)

        native = tuple(np.flatnonzero(matrix.roles == "native").tolist())
        filled = matrix.values.shape[1] + matrix.hot.shape[1]
        shape = Shape(
            len(y), matrix.width, filled, matrix.is_sparse, classes, native, self.objective.seed, output.scale
        )
        check_native(candidate, bool(native))
        labels = self.rows.schema.classes
        trained = [] if output.prior is None else list(compress(labels, output.prior))
        recipe, knobs = candidate.recipe(shape, labels, trained)
        levels = candidate.native_levels
        form = InputFormat(self.conditioner if recipe.conditioned else None, recipe.sparse, recipe.double, levels)
        x = self.inputs.formatted(form)
        predictor, rounds = _fitted(recipe, x, y, bool(classes))
        knobs = knobs | {"stopped_at": rounds} if rounds else knobs

        notes = [recipe.note] if recipe.note else []
        if native and np.nanmax(matrix.values[:, native]) >= levels:
            notes.append(f"takes {levels} levels natively, so the rarest were pooled")
        smoothing = max(recipe.smoothing, _PRIOR_ROWS / len(y) if ours else 0.0)
        if ours and classes > _MANY_CLASSES and candidate.name in MODELS:
            smoothing = max(smoothing, self._tried_smoothing(candidate.recipe(shape, labels, trained)[0], x, y))
        output = output if output.prior is None else TargetTransform(prior=output.prior, smoothing=smoothing)
        learner = Learner(form, predictor, output)
        return Fitted(learner, type(main_estimator(recipe.estimator)).__name__, knobs, notes)

    def _tried_smoothing(self, recipe: Recipe, x: Any, y: np.ndarray) -> float:
        """The share of the class frequencies that best mends a trial fit's probabilities, on rows that it left out."""
        units = np.arange(len(y)) if self.rows.units is None else np.unique(self.rows.units, return_inverse=True)[1]
        left_out = (np.random.default_rng(self.objective.seed).random(len(y)) < _TRIAL_SHARE)[units]
        left_out[np.unique(y, return_index=True)[1]] = False  # Every class must train.
        if not left_out.any():
            return 0.0
        predictor, _ = _fitted(recipe, x[~left_out], y[~left_out], classifies=True)
        truth = y[left_out]
        own = predictor.predict(x[left_out])[np.arange(len(truth)), truth]
        # Each row's own label is taken out of the frequencies, as a new row's would be.
        prior = (np.bincount(y)[truth] - 1) / (len(y) - 1)
        return max(_SMOOTHINGS, key=lambda share: np.log((1 - share) * own + share * prior).sum())

    def _target(self, candidate: Candidate) -> tuple[np.ndarray, TargetTransform]:
        y = self.rows.y
        if classes := len(self.rows.schema.classes):
            counts = np.bincount(y, minlength=classes)
            return (np.cumsum(counts > 0) - 1)[y], TargetTransform(prior=counts / len(y))
        y = np.log1p(y) if self.objective.log_target else y
        centre, scale = 0.0, 1.0
        words = {*candidate.params, *(value for value in candidate.params.values() if isinstance(value, str))}
        as_it_is = not words.isdisjoint(candidate.model.rules.in_target_units)
        if candidate.preset == "default" and candidate.name in MODELS and not as_it_is:
            centre = float(y.mean()) if words.isdisjoint(_UNCENTRED) else 0.0
            scale = float(y.std()) or 1.0
        return (y - centre) / scale, TargetTransform(self.objective.log_target, centre, scale)

    def _constant(self, output: TargetTransform, smoothing: float) -> Fitted:
        value = self.objective.constant(self.rows, 1).reshape(-1)
        if output.prior is None:
            output = TargetTransform()
        else:
            value, output = (
                value[value > 0],
                TargetTransform(prior=output.prior, smoothing=smoothing * (value == 0).any()),
            )
        return Fitted(Learner(InputFormat(sparse=self.inputs.matrix.is_sparse), Constant(value), output), "constant")


def _fitted(recipe: Recipe, x: Any, y: np.ndarray, classifies: bool) -> tuple[Predictor, int | None]:
    """With the rounds at which boosting stopped, if it stopped early."""
    if classifies and (counts := np.bincount(y)).min() < recipe.fewest_per_class:
        repeated = np.repeat(np.arange(len(y)), -(-recipe.fewest_per_class // counts)[y])
        x, y = x[repeated], y[repeated]
    rounds = None
    if recipe.fit:
        rounds = recipe.fit(recipe.estimator, x, y)
    else:
        recipe.estimator.fit(x, y)
    stand_in = recipe.stand_in(recipe.estimator) if recipe.stand_in else None
    return stand_in or FittedEstimator(recipe.estimator, classifies, x, y), rounds


def check_native(candidate: Candidate, needed: bool) -> None:
    if needed and not candidate.native_levels:
        raise KnownLimitError("has no categorical splits of its own")
