"""Encodings × models, each scored on as many of the same splits as it is asked to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import structs

from catbench.base.results import Cell, Key
from catbench.data.splits import Split, sampled
from catbench.models.registry import Candidate
from catbench.runner.experiment import Experiment
from catbench.runner.jobs import Job
from catbench.runner.records import Record, losses_of, make_cell
from catbench.runner.runner import Runner
from catbench.stats.pairs import Losses

_JOBS_PER_WORKER = 2  # With fewer in a round, workers stand idle while the longest ends.


class Effort(NamedTuple):
    splits: int
    sample_rows: int | None = None  # A sample of the first split, in place of whole ones.


class OutOfTime(Exception):
    """The time budget ended a round."""


@dataclass
class Grid:
    experiment: Experiment
    methods: list[str]
    models: list[Candidate]
    splits: list[Split]
    deadline: float | None = None
    # By the rows of the sample, or None for whole splits; then by cell; then in the order of the splits.
    _records: dict[int | None, dict[Key, list[Record]]] = field(default_factory=lambda: defaultdict(dict))
    _broken: dict[Key, Record] = field(default_factory=dict)

    @property
    def keys(self) -> list[Key]:
        """The cells that have been neither skipped nor failed."""
        keys = ((method, model.label) for method in self.methods for model in self.models)
        return [key for key in keys if key not in self._broken]

    def losses(self, sample_rows: int | None = None) -> dict[Key, Losses]:
        """Of the cells that have run at this size."""
        records, metric = self._records[sample_rows], self.experiment.objective.metric
        return {key: losses_of(records[key], metric) for key in self.keys if records.get(key)}

    def records(self, key: Key) -> tuple[int | None, list[Record]]:
        """From the largest size at which the cell has run."""
        sizes = [rows for rows, records in self._records.items() if records.get(key)]
        rows = max(sizes, key=lambda rows: rows or float("inf"), default=None)
        return rows, self._records[rows].get(key, [])

    def cells(self) -> list[Cell]:
        cells, most = [], len(self.used_splits)
        for key in ((method, model.label) for method in self.methods for model in self.models):
            rows, records = self.records(key)
            cell = make_cell(
                *key, [self._broken[key]] if key in self._broken else records, self.experiment.objective.metric
            )
            if cell.status == "ok":
                cell.sample_rows, cell.stopped_early = rows, bool(rows) or len(records) < most
            cells.append(cell)
        return cells

    @property
    def used_splits(self) -> list[Split]:
        return self.splits[: max([1, *(len(self._records[None].get(key, ())) for key in self.keys)])]

    def run(self, runner: Runner, efforts: Mapping[Key, Effort]) -> None:
        """Bring each cell up to its effort. A round that is cut short keeps the splits that all its cells finished."""
        found: dict[Key, dict[int, Record]] = {
            key: dict(enumerate(self._records[effort.sample_rows].get(key, ()))) for key, effort in efforts.items()
        }
        if not self._has_scores:
            for key in efforts:
                self.experiment.watcher.cell(
                    Cell(method=key[0], model=key[1], status="skipped")
                )  # No reason: yet to run.
        total, late = sum(effort.splits for effort in efforts.values()), False
        try:
            for record in runner.run(self._jobs(efforts, runner.workers)):
                key, late = (record.method, record.model), late or record.status == "late"
                if record.status == "ok":
                    found[key][record.split] = record
                elif record.status != "late":
                    self._broken.setdefault(key, record)
                self._show(key, [record] if key in self._broken else found[key].values(), efforts[key].sample_rows)
                done = sum(efforts[key].splits if key in self._broken else len(own) for key, own in found.items())
                self.experiment.watcher.progress(done, total)
        finally:
            self._keep(efforts, found)
        if late:
            raise OutOfTime

    @property
    def _has_scores(self) -> bool:
        return any(self._records.values())

    def _show(self, key: Key, records: Iterable[Record], sample_rows: int | None) -> None:
        cell = make_cell(*key, records, self.experiment.objective.metric)
        if cell.scores or key in self._broken:
            self.experiment.watcher.cell(structs.replace(cell, sample_rows=sample_rows))

    def _keep(self, efforts: Mapping[Key, Effort], found: dict[Key, dict[int, Record]]) -> None:
        lengths = {key: next(n for n in range(len(own) + 1) if n not in own) for key, own in found.items()}
        unfinished = [lengths[key] for key in self.keys if key in efforts and lengths[key] < efforts[key].splits]
        # Before anything else is known, some cells' scores are better than none.
        limit = max(min(unfinished, default=len(self.splits)), not self._has_scores)
        for key, effort in efforts.items():
            kept = self._records[effort.sample_rows].get(key, [])
            if len(kept) < (length := min(lengths[key], limit)):
                self._records[effort.sample_rows][key] = [found[key][index] for index in range(length)]

    def _jobs(self, efforts: Mapping[Key, Effort], workers: int) -> Iterator[Job]:
        """Models that share a split and an encoding share a job, and so a matrix."""
        shared: dict[tuple[int, int | None, str], list[Candidate]] = defaultdict(list)
        for method in self.methods:
            for model in self.models:
                if effort := efforts.get(key := (method, model.label)):
                    for index in range(len(self._records[effort.sample_rows].get(key, ())), effort.splits):
                        shared[index, effort.sample_rows, method].append(self.experiment.tuned_for(method, model))
        shares = -(-_JOBS_PER_WORKER * workers // max(len(shared), 1)) if workers > 1 else 1
        for (index, rows, method), models in sorted(shared.items(), key=lambda item: item[0][0]):
            split = sampled(self.splits[index], rows, self.experiment.settings.seed) if rows else self.splits[index]
            for share in range(min(shares, len(models))):
                running = [model for model in models[share::shares] if (method, model.label) not in self._broken]
                # Whatever the budget, one pipeline is scored.
                is_first = not self._has_scores and (index, method, share) == (
                    0,
                    self.methods[0],
                    0,
                )
                if is_first and self.deadline and running:
                    yield self.experiment.job(method, split, [running.pop(0)], by_level=True)
                yield self.experiment.job(
                    method, split, running, by_level=not index, reuse=shares > 1, deadline=self.deadline
                )
