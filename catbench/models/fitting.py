"""Fit a pipeline: encode the training rows, put the target as the model wants it, and correct what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from msgspec import structs

from catbench.base.errors import KnownLimitError
from catbench.base.seeds import random_stream
from catbench.base.weights import as_rows, mean_and_spread, of_rows, resampled, with_every_code
from catbench.data.dataset import Dataset
from catbench.encoders.features import FeaturePlan, fit_features, response_of
from catbench.models.base import MANY_CLASSES, Knobs, Recipe, Shape, fit_weighted
from catbench.models.conditioning import Conditioner, fit_conditioner
from catbench.models.corrections import SMOOTHINGS, Correction, Predicted, balanced, floor_of, smoothed, straightened
from catbench.models.neighbours import Neighbours
from catbench.models.objective import Objective
from catbench.models.pipeline import Constant, FittedEstimator, InputFormat, Inputs, Learner, Predictor, TargetTransform
from catbench.models.registry import Candidate, main_estimator

_PRIOR_ROWS = 0.5  # Probabilities are mixed with this many rows' worth of the class frequencies.
# With many classes no fixed smoothing suits all tables, so a trial fit leaves out this share of the rows to find one.
# Boosting that watches its loss needs none, if each class has rows enough to watch.
_TRIAL_SHARE, _WELL_WATCHED_ROWS = 0.2, 100
_TRIAL_FOLDS, _LARGEST_TRIAL_SHARE = 3, 0.5  # Large groups can make a fold too large to do without.
_FEWEST_TRIAL_ROWS, _ENOUGH_TRIAL_ROWS = 30, 400  # To learn a correction from. Zeros do not count towards enough.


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
        self.rows, self.objective = rows, objective
        fitted = fit_features(rows, plan, objective.log_target, (objective.seed, *identity), objective.quantile)
        self.features, self.inputs = fitted.features, Inputs(fitted.matrix())

    @cached_property
    def conditioner(self) -> Conditioner:
        matrix, response = self.inputs.matrix, response_of(self.rows, self.objective.log_target)
        assert response is not None
        if (weights := self.rows.rate_weights) is not None:
            drawn = resampled(weights, random_stream(self.objective.seed, "weights"))
            matrix, response = matrix.take(drawn), response[drawn]
        return fit_conditioner(matrix, response, self._noise)

    def fit(self, candidate: Candidate) -> Fitted:
        matrix, ours = self.inputs.matrix, candidate.preset == "default"
        weights = self._weights(candidate)
        y, output = self._target(candidate, weights)
        if matrix.width == 0 or np.ptp(y) == 0:
            return self._constant(output, smoothing=1 / len(y) if ours else 0.0)

        shape = self._shape(candidate, y, weights, output)
        check_native(candidate, bool(shape.native))
        labels = self.rows.schema.classes
        trained = [] if output.prior is None else list(compress(labels, output.prior))
        recipe, knobs = candidate.recipe(shape, labels, trained)
        levels = candidate.native_levels
        form = InputFormat(self.conditioner if recipe.conditioned else None, recipe.sparse, recipe.double, levels)
        examples = _Examples(self.inputs.formatted(form), y, weights, bool(shape.classes), self.objective.seed)
        predictor, rounds = examples.fitted(recipe)
        knobs = knobs | {"stopped_at": rounds} if rounds else knobs

        notes = [recipe.note] if recipe.note else []
        if shape.native and np.nanmax(matrix.values[:, shape.native]) >= levels:
            notes.append(f"takes {levels} levels natively, so the rarest were pooled")
        if weights is not None and not recipe.takes_weights:
            notes.append("takes no weights, so its training rows were resampled by them")

        def fresh() -> Recipe:
            return candidate.recipe(shape, labels, trained)[0]

        if output.prior is None:
            output = structs.replace(output, log_link=recipe.log_link)
            correction = self._correction(candidate, recipe, fresh, examples, Learner(form, predictor, output))
            output = structs.replace(output, correction=correction)
        else:
            smoothing = max(recipe.smoothing, _PRIOR_ROWS / shape.weighted_rows if ours else 0.0)
            well_watched = recipe.fits_loss and shape.rows >= _WELL_WATCHED_ROWS * shape.classes
            if candidate.is_ours and shape.classes > MANY_CLASSES and not well_watched:
                smoothing = max(smoothing, self._tried_smoothing(fresh(), examples))
            output = TargetTransform(prior=output.prior, smoothing=smoothing)
        return Fitted(Learner(form, predictor, output), type(main_estimator(recipe.estimator)).__name__, knobs, notes)

    @cached_property
    def _noise(self) -> float:
        if not (self.objective.power and self.rows.y.any()):
            return 0.0
        mean, spread = mean_and_spread(self.rows.rates, self.rows.rate_weights)
        return (spread / mean) ** 2 * float(np.average(self.rows.y == 0, weights=self.rows.rate_weights))

    def _aims(self, candidate: Candidate) -> bool:
        """Whether the model is to be made to serve the metric."""
        return candidate.is_ours and not candidate.has_own_loss

    def _weights(self, candidate: Candidate) -> np.ndarray | None:
        weights = self.objective.fitting_weights(self.rows) if self._aims(candidate) else self.rows.rate_weights
        return as_rows(weights) if weights is not None and candidate.is_ours else weights

    def _target(self, candidate: Candidate, weights: np.ndarray | None) -> tuple[np.ndarray, TargetTransform]:
        y = self.rows.rates
        if classes := len(self.rows.schema.classes):
            counts = np.bincount(y, weights, classes)
            return (np.cumsum(counts > 0) - 1)[y], TargetTransform(prior=counts / counts.sum())
        y = np.log1p(y) if self.objective.log_target else y
        centre, scale = 0.0, 1.0
        if candidate.is_ours and candidate.words.isdisjoint(candidate.family.rules.in_target_units):
            mean, spread = mean_and_spread(y, weights)
            if self._aims(candidate) and self.objective.power:
                scale = mean or 1.0
            else:
                # A loss such as Poisson's needs the target to stay positive, and a centre would be an intercept.
                centre = 0.0 if candidate.has_own_loss or "fit_intercept" in candidate.params else mean
                scale = spread or 1.0
        return (y - centre) / scale, TargetTransform(self.objective.log_target, centre, scale)

    def _shape(self, candidate: Candidate, y: np.ndarray, weights: np.ndarray | None, output: TargetTransform) -> Shape:
        matrix, objective = self.inputs.matrix, self.objective
        shape = Shape(
            rows=len(y),
            width=matrix.width,
            filled=matrix.values.shape[1] + matrix.hot.shape[1],
            sparse=matrix.is_sparse,
            classes=0 if output.prior is None else int(np.count_nonzero(output.prior)),
            native=tuple(np.flatnonzero(matrix.roles == "native").tolist()),
            seed=objective.seed,
            target_scale=output.scale,
            weight=None if weights is None else float(weights.sum()),
        )
        if not self._aims(candidate):
            return shape
        return replace(shape, power=objective.power, quantile=objective.quantile, noise=self._noise)

    def _correction(
        self, candidate: Candidate, recipe: Recipe, fresh: Callable[[], Recipe], examples: _Examples, learner: Learner
    ) -> Correction | None:
        metric, rates, weights = self.objective.metric, self.rows.rates, self.rows.rate_weights
        if not self._aims(candidate):
            return Correction(floor_of(rates)) if metric.power else None
        if not metric.power:
            needed = self.objective.quantile and (metric.relative or not recipe.fits_loss)
            left_out = self._left_out(fresh, examples, learner.output) if needed else None
            return straightened(metric, left_out) if left_out else None
        if isinstance(learner.predictor, Neighbours) and not self.objective.log_target:
            correction = Correction(floor_of(rates))  # Each training row is its own nearest neighbour.
        else:
            correction = balanced(Predicted(rates, learner.predict(self.inputs), weights), floor_of(rates))
        left_out = None if recipe.fits_loss else self._left_out(fresh, examples, learner.output)
        return smoothed(metric, correction, left_out, mean_and_spread(rates, weights)[0]) if left_out else correction

    def _lots(self) -> np.ndarray:
        """For each row a number from 0 to 1, which rows that belong together share."""
        rows, units = len(self.rows), self.rows.units
        places = np.arange(rows) if units is None else np.unique(units, return_inverse=True)[1]
        return np.random.default_rng(self.objective.seed).random(rows)[places]

    def _left_out(self, fresh: Callable[[], Recipe], examples: _Examples, output: TargetTransform) -> Predicted | None:
        """Predictions from trial fits, a fold at a time until there are enough. None if the rows are too few."""
        if len(self.rows) < _FEWEST_TRIAL_ROWS:
            return None
        folds, values = (self._lots() * _TRIAL_FOLDS).astype(int), np.full(len(self.rows), np.nan)
        for fold in range(_TRIAL_FOLDS):
            own = folds == fold
            if own.any() and own.mean() < _LARGEST_TRIAL_SHARE and np.ptp(examples.y[~own]):
                values[own] = output.apply(examples.take(~own).fitted(fresh())[0].predict(examples.x[own]))
            if np.count_nonzero(self.rows.y[np.isfinite(values)]) >= _ENOUGH_TRIAL_ROWS:
                break
        known = np.isfinite(values)
        weights = self.rows.weights if self.objective.metric.relative else self.rows.rate_weights
        return Predicted(self.rows.rates[known], values[known], of_rows(weights, known)) if known.any() else None

    def _tried_smoothing(self, recipe: Recipe, examples: _Examples) -> float:
        """The share of the class frequencies that best mends a trial fit's probabilities, on rows that it left out."""
        y, left_out = examples.y, self._lots() < _TRIAL_SHARE
        left_out[np.unique(y, return_index=True)[1]] = False  # Every class must train.
        if not left_out.any():
            return 0.0
        predictor, _ = examples.take(~left_out).fitted(recipe)
        truth, weights = y[left_out], np.ones(len(y)) if examples.weights is None else examples.weights
        own, counted = predictor.predict(examples.x[left_out])[np.arange(len(truth)), truth], weights[left_out]
        # Each row's own label is taken out of the frequencies, as a new row's would be.
        prior = (np.bincount(y, weights)[truth] - counted) / (weights.sum() - counted)
        return max(SMOOTHINGS, key=lambda share: counted @ np.log((1 - share) * own + share * prior))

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


@dataclass(frozen=True)
class _Examples:
    """Training rows as one estimator takes them."""

    x: Any
    y: np.ndarray
    weights: np.ndarray | None
    classifies: bool
    seed: int

    def take(self, rows: np.ndarray) -> _Examples:
        return replace(self, x=self.x[rows], y=self.y[rows], weights=of_rows(self.weights, rows))

    def fitted(self, recipe: Recipe) -> tuple[Predictor, int | None]:
        """With the rounds at which boosting stopped, if it stopped early."""
        rows = self
        if self.weights is not None and not recipe.takes_weights:
            drawn = resampled(self.weights, random_stream(self.seed, "weights"))
            if self.classifies:  # Every class must train.
                drawn = with_every_code(drawn, self.y)
            rows = replace(self, weights=None).take(drawn)
        if self.classifies and (counts := np.bincount(rows.y)).min() < recipe.fewest_per_class:
            rows = rows.take(np.repeat(np.arange(len(rows.y)), -(-recipe.fewest_per_class // counts)[rows.y]))
        rounds = None
        if recipe.fit:
            rounds = recipe.fit(recipe.estimator, rows.x, rows.y, rows.weights)
        else:
            fit_weighted(recipe.estimator, rows.x, rows.y, rows.weights)
        stand_in = recipe.stand_in(recipe.estimator) if recipe.stand_in else None
        return stand_in or FittedEstimator(recipe.estimator, self.classifies, rows.x, rows.y, rows.weights), rounds


def check_native(candidate: Candidate, needed: bool) -> None:
    if needed and not candidate.native_levels:
        raise KnownLimitError("has no categorical splits of its own")
