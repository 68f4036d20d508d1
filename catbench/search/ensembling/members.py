"""A pipeline that is being tried for an ensemble, and what its folds have shown."""

from dataclasses import dataclass, field, replace

import numpy as np

from catbench.base.weights import of_rows
from catbench.data.splits import Split
from catbench.models.registry import Candidate
from catbench.runner.experiment import Experiment
from catbench.runner.records import Record
from catbench.search.ensembling.weights import OutOfFold

_MORE_ROUNDS, _SPARE_ROUNDS = 1.1, 5  # The later fits have more rows than the one that found where to stop.


@dataclass(eq=False)
class Contender:
    method: str
    first: Candidate  # As its first fold is fitted.
    cost: float = 1.0  # The time that it usually takes, where default boosting takes 1.
    may_adapt: bool = True  # False where the user has said how long to boost.
    is_extra: bool = False  # Tried only with time to spare.
    sample_rows: int | None = None  # Its training rows, if it has had only a sample of its folds'.
    records: dict[int, Record] = field(default_factory=dict)  # By fold. The first holds the fitted pipeline.

    @property
    def key(self) -> tuple[str, str]:
        return self.method, self.first.label

    @property
    def name(self) -> str:
        return " + ".join(self.key)

    @property
    def candidate(self) -> Candidate:
        """The first fold finds how long to boost, on training rows, so later fits need set none aside."""
        rounds = self.records[0].params.get("stopped_at") if 0 in self.records else None
        if not (rounds and self.may_adapt):
            return self.first
        rounds = round(_MORE_ROUNDS * rounds) + _SPARE_ROUNDS
        return replace(self.first, params=self.first.params | {"n_estimators": rounds, "patience": 0})

    @property
    def seconds(self) -> float:
        """For one fold."""
        return self.records[0].seconds + self.records[0].keep_seconds

    @property
    def is_broken(self) -> bool:
        return any(record.status in ("failed", "skipped") for record in self.records.values())

    def has_run(self, folds: list[Split]) -> bool:
        return all(fold.index in self.records and self.records[fold.index].status == "ok" for fold in folds)


def out_of_fold(experiment: Experiment, contenders: list[Contender], folds: list[Split]) -> OutOfFold:
    """The folds' held-out rows, one fold after another."""
    predictions = [np.concatenate([own.records[fold.index].predictions for fold in folds]) for own in contenders]
    rows = np.concatenate([fold.test for fold in folds])
    dataset, objective = experiment.dataset, experiment.objective
    constant = dataset.take(rows).totals(objective.constant(dataset, len(rows)))
    return OutOfFold(np.array(predictions), dataset.y[rows], constant, objective, of_rows(dataset.weights, rows))
