"""Score encodings × models on the same splits."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from catbench.base.results import Cell
from catbench.data.splits import Split
from catbench.models.registry import Candidate
from catbench.runner.experiment import Experiment
from catbench.runner.jobs import Job
from catbench.runner.records import Record, make_cell
from catbench.runner.runner import Runner
from catbench.stats.verdicts import clearly_behind

_RACE_CHECKPOINTS = (4, 6, 9, 13, 20, 30, 50, 100)

Key = tuple[str, str]


@dataclass
class Grid:
    experiment: Experiment
    methods: list[str]
    models: list[Candidate]
    splits: list[Split]
    records: dict[Key, list[Record]] = field(default_factory=lambda: defaultdict(list))
    _broken: set[Key] = field(default_factory=set)
    _outrun: set[Key] = field(default_factory=set)

    def run(self, runner: Runner) -> None:
        ends = [end for end in _RACE_CHECKPOINTS if end < len(self.splits)] if self.experiment.settings.race else []
        for start, end in zip([0, *ends], [*ends, len(self.splits)], strict=True):
            if start and (running := [cell for cell in self.cells() if cell.status == "ok" and not cell.stopped_early]):
                behind = clearly_behind(running, self.experiment.objective.metric)
                self._outrun.update((cell.method, cell.model) for cell in behind)
            for record in runner.run(self._jobs(self.splits[start:end])):
                self.records[record.method, record.model].append(record)
                if record.status != "ok":
                    self._broken.add((record.method, record.model))
                self._show_progress()

    def cells(self) -> list[Cell]:
        cells = [make_cell(*key, self.records[key]) for key in self._keys()]
        for cell in cells:
            cell.stopped_early = (cell.method, cell.model) in self._outrun
        return cells

    def finished_cells(self) -> tuple[list[Cell], list[Split]]:
        """After an interruption: the cells, cut to the splits that all of them have."""
        done = [len(cell.scores) for cell in self.cells() if cell.status == "ok" and not cell.stopped_early]
        count = min(done, default=1)
        for key in self._keys():
            self.records[key] = [r for r in self.records[key] if r.split < count or r.status != "ok"]
        return self.cells(), self.splits[:count]

    def _keys(self) -> list[Key]:
        return [(method, model.label) for method in self.methods for model in self.models]

    def _is_running(self, key: Key) -> bool:
        return key not in self._broken and key not in self._outrun

    def _jobs(self, splits: list[Split]) -> Iterator[Job]:
        for split in splits:
            for method in self.methods:
                running = [model for model in self.models if self._is_running((method, model.label))]
                yield self.experiment.job(
                    method, split, [self.experiment.tuned_for(method, model) for model in running]
                )

    def _show_progress(self) -> None:
        done = sum(len(self.records[key]) if self._is_running(key) else len(self.splits) for key in self._keys())
        self.experiment.watcher.progress(done, len(self._keys()) * len(self.splits))
