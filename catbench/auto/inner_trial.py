"""Try encodings on one model, inside a split's training rows."""

from dataclasses import replace

import numpy as np

from catbench.auto.width_cap import Methods
from catbench.base.errors import CatbenchError, KnownLimitError
from catbench.base.metrics import METRICS
from catbench.base.weights import linearised, of_rows
from catbench.data.dataset import Dataset
from catbench.data.splits import folds
from catbench.encoders.features import FeaturePlan, response_of
from catbench.models.fitting import Encoded
from catbench.models.objective import Objective
from catbench.models.pipeline import Pipeline
from catbench.models.registry import Candidate

_FOLDS = 4  # Only the last is held out, which under a time column is the latest.
_BLOCKS = 16  # Held-out rows are scored in blocks, whose spread gives any metric a standard error.
_FEWEST_BLOCKS = 4  # The spread of fewer says nothing.
_EVIDENCE = 1.5  # Standard errors. Low, because a change that is kept by luck costs little.
_MEASURED_ROWS = 50_000  # Bounds the time that `matters` takes on long tables.
_PRIOR_ROWS = 5  # Shrinks the mean error of a small level, which is mostly noise.


class InnerTrial:
    def __init__(
        self, rows: Dataset, plan: FeaturePlan, candidate: Candidate, objective: Objective, split_index: int
    ) -> None:
        self._plan, self._candidate, self._objective, self._index = plan, candidate, objective, split_index
        self._predictions: dict[tuple[str, ...], np.ndarray | None] = {}
        try:
            inner = folds(rows, np.arange(len(rows)), _FOLDS, objective.seed + split_index)[-1]
            self.training, self.held_out = rows.take(inner.train), rows.take(inner.test)
        except CatbenchError:
            self.training, self.held_out = rows, rows.take(np.arange(0))
        # A group's rows err together, so they count as one piece of evidence.
        units = self.held_out.units
        block = (np.arange(len(self.held_out)) if units is None else np.unique(units, return_inverse=True)[1]) % _BLOCKS
        self._blocks = [np.flatnonzero(block == number) for number in np.unique(block)]

    def prefers(self, challenger: Methods, holder: Methods) -> bool:
        """Whether the challenger's loss is lower by more than chance would explain."""
        if challenger == holder or (new := self._predict(challenger)) is None:
            return False
        if (old := self._predict(holder)) is None:
            return True
        # Accuracy and AUC move in steps on a few rows, and log loss does not.
        metric = METRICS["logloss"] if self.training.schema.classes else self._objective.metric
        loss, y = (METRICS["rmse"] if metric.needs_spread else metric).loss_of, self.held_out.y
        parts = [(rows, of_rows(self.held_out.weights, rows)) for rows in self._blocks]
        gains = np.array([loss(y[rows], old[rows], own) - loss(y[rows], new[rows], own) for rows, own in parts])
        return bool(gains.mean() > _EVIDENCE * gains.std(ddof=1) / np.sqrt(len(gains)))

    def recoverable_shares(self, places: dict[str, int]) -> dict[str, float]:
        """Per column, the share of the loss under arbitrary codes that correcting for its levels removes."""
        if (pipeline := self._fit(dict.fromkeys(places, "numeric"))) is None:
            return {}
        known = self.training.take(np.arange(0, len(self.training), len(self.training) // _MEASURED_ROWS + 1))
        known_errors, errors = self._errors(pipeline, known), self._errors(pipeline, self.held_out)
        shares = {}
        for name, place in places.items():
            share = _correctable(known.codes[:, place], known_errors, self.held_out.codes[:, place], errors)
            # Losses on numbers are on the scale of the errors, and log loss is nearer that of their squares.
            shares[name] = share if self.training.schema.classes else 1 - (1 - share) ** 0.5
        return shares

    def _errors(self, pipeline: Pipeline, rows: Dataset) -> np.ndarray:
        """Rows × outputs, centred, on the scale that the model fits."""
        predicted, truth = (
            pipeline.predict(replace(rows, exposures=None)),
            response_of(rows, self._objective.log_target),
        )
        assert truth is not None
        if self._objective.log_target:
            predicted = np.log1p(np.maximum(predicted, 0))
        errors = truth - predicted.reshape(len(rows), -1)[:, -truth.shape[1] :]
        errors = linearised(errors, rows.rate_weights)
        return errors - errors.mean(axis=0)

    def _predict(self, methods: Methods) -> np.ndarray | None:
        if (key := tuple(methods.values())) not in self._predictions:
            pipeline = self._fit(methods)
            self._predictions[key] = None if pipeline is None else pipeline.predict(self.held_out)
        return self._predictions[key]

    def _fit(self, methods: Methods) -> Pipeline | None:
        """None if too few rows are held out to judge by, or the encoding is past a known limit."""
        if len(self._blocks) < _FEWEST_BLOCKS:
            return None
        plan = replace(self._plan, per_column=self._plan.per_column | methods)
        try:
            encoded = Encoded(self.training, plan, self._objective, (self._index, "inner"))
            return Pipeline(encoded.features, encoded.fit(self._candidate).learner)
        except KnownLimitError:
            return None


def _correctable(known_codes: np.ndarray, known_errors: np.ndarray, codes: np.ndarray, errors: np.ndarray) -> float:
    """The share of the squared errors that the mean error of each level's other rows accounts for."""
    every, size = np.concatenate([known_codes, codes]), int(codes.max()) + 1
    sums = np.column_stack([np.bincount(every, output) for output in np.vstack([known_errors, errors]).T])
    correction = (sums[codes] - errors) / (np.bincount(every)[codes, None] - 1 + _PRIOR_ROWS)
    # No encoding can help with a level that training lacks.
    correction[np.bincount(known_codes, minlength=size)[codes] == 0] = 0
    if (agreement := float((correction * errors).sum())) <= 0:
        return 0.0
    return float(np.clip(agreement**2 / (correction**2).sum() / (errors**2).sum() - 1 / len(codes), 0, 1))
