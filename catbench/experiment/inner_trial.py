"""Try encodings on one model, inside a split's training rows."""

from dataclasses import replace

import numpy as np

from catbench.data.dataset import Dataset
from catbench.errors import CatbenchError, KnownLimitError
from catbench.experiment.splits import folds
from catbench.experiment.width_cap import Methods
from catbench.features import FeaturePlan, response_of
from catbench.metrics import METRICS
from catbench.models.registry import Candidate
from catbench.objective import Objective
from catbench.pipeline import Encoded, Inputs

_FOLDS = 4  # Only the last is held out, which under a time column is the latest.
_BLOCKS = 16
_FEWEST_BLOCKS = 4
_EVIDENCE = 1.0  # Standard errors.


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
        units = self.held_out.groups if self.held_out.groups is not None else self.held_out.twins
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
        loss, y = (METRICS["rmse"] if metric.name == "r2" else metric).loss_of, self.held_out.y
        gains = np.array([loss(y[rows], old[rows]) - loss(y[rows], new[rows]) for rows in self._blocks])
        return bool(gains.mean() > _EVIDENCE * gains.std(ddof=1) / np.sqrt(len(gains)))

    def errors(self, methods: Methods) -> np.ndarray | None:
        """Held-out rows × outputs, on the scale that the model fits."""
        if (predicted := self._predict(methods)) is None:
            return None
        truth = response_of(self.held_out, self._objective.log_target)
        assert truth is not None
        if self.training.schema.classes:
            return truth - predicted[:, -truth.shape[1] :]
        return truth - (np.log1p(np.maximum(predicted, 0)) if self._objective.log_target else predicted)[:, None]

    def _predict(self, methods: Methods) -> np.ndarray | None:
        """None if too few rows are held out to judge by, or the encoding is past a known limit."""
        key = tuple(methods.values())
        if key not in self._predictions and len(self._blocks) >= _FEWEST_BLOCKS:
            plan = replace(self._plan, per_column=self._plan.per_column | methods)
            try:
                encoded = Encoded(self.training, plan, self._objective, (self._index, "inner"))
                inputs = Inputs(encoded.features.transform(self.held_out))
                self._predictions[key] = encoded.fit(self._candidate).learner.predict(inputs)
            except KnownLimitError:
                self._predictions[key] = None
        return self._predictions.get(key)
