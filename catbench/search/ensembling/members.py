"""A pipeline that is being tried for an ensemble, and what its folds have shown."""

from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np

from catbench.base.weights import of_rows
from catbench.data.splits import Split
from catbench.models.base import Knobs
from catbench.models.registry import Candidate
from catbench.runner.experiment import Experiment
from catbench.runner.records import Record
from catbench.search.ensembling.weights import OutOfFold


@dataclass(eq=False)
class Contender:
    method: str
    base: Candidate  # Its parameters are the user's, and no search changes them.
    settings: Knobs = field(default_factory=dict)
    records: dict[int, Record] = field(default_factory=dict)  # By fold.

    @property
    def key(self) -> tuple[str, str]:
        return self.method, self.base.label

    @property
    def candidate(self) -> Candidate:
        params = self.settings | self.base.params
        rounds = self.records[0].params.get("stopped_at") if 0 in self.records else None
        if rounds and not self.base.params.keys() & {"n_estimators", "patience"}:
            # The first fold found how long to boost, so later fits need set no rows aside.
            params |= {"n_estimators": round(1.1 * rounds) + 5, "patience": 0}
        return replace(self.base, params=params)

    @property
    def fit_seconds(self) -> float:
        return fmean(record.seconds for record in self.records.values())

    def is_complete(self, folds: list[Split]) -> bool:
        return len(self.records) == len(folds) and all(record.status == "ok" for record in self.records.values())


def out_of_fold(experiment: Experiment, contenders: list[Contender], folds: list[Split]) -> OutOfFold:
    """The folds' held-out rows, one fold after another."""
    predictions = [np.concatenate([own.records[fold.index].predictions for fold in folds]) for own in contenders]
    rows = np.concatenate([fold.test for fold in folds])
    dataset, objective = experiment.dataset, experiment.objective
    constant = dataset.totals(objective.constant(dataset, len(dataset)))[rows]
    return OutOfFold(np.array(predictions), dataset.y[rows], constant, objective, of_rows(dataset.weights, rows))
