"""Which pipelines are worth a search, judged by their defaults on a sample of the search's rows."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from itertools import accumulate

from catbench.base.results import Cell, Key
from catbench.data.splits import Split, sampled
from catbench.encoders.registry import AUTO
from catbench.models.registry import Candidate
from catbench.runner.experiment import Experiment
from catbench.runner.records import Record, make_cell
from catbench.runner.runner import Runner
from catbench.search.tuning.trials import score_pipelines

_ROWS, _BUDGET_SHARE = 2_000, 0.3
_SAFEST_MODEL = "lightgbm"  # It goes first, in case the time ends the screen, and is always searched.
# With no grid named, these are always searched. They often win on all rows, and a sample is too small to show it.
LIKELY_PIPELINES = ((AUTO, _SAFEST_MODEL), ("effect+cross", "svr"))
_MODELS, _PIPELINES, _ENCODINGS_PER_MODEL = 4, 8, 3
# If a budget cannot pay for this many fits of every contender, there are fewer of those, and then fewer rows.
_AFFORDABLE_FITS, _FEWEST_PIPELINES, _FEWEST_SEARCH_ROWS = 12, 2, 10_000


@dataclass(frozen=True)
class Screen:
    experiment: Experiment
    grid: dict[Key, Candidate]
    rows: int
    records: dict[Key, Record]

    @classmethod
    def run(
        cls, experiment: Experiment, runner: Runner, grid: dict[Key, Candidate], fold: Split, end: float | None
    ) -> Screen:
        sample = replace(sampled(fold, _ROWS, experiment.settings.seed), index=0)
        first = min(grid.values(), key=lambda model: model.name != _SAFEST_MODEL)
        # Whatever the budget, some are scored: the likely ones, or in a grid without them, one model's.
        sure = [key for key in LIKELY_PIPELINES if key in grid] or [key for key in grid if grid[key] is first]
        records = score_pipelines(experiment, runner, [(key[0], grid[key], sample) for key in sure], end)
        others = sorted((key for key in grid if key not in sure), key=lambda key: grid[key] is not first)
        last_start = end and time.time() + _BUDGET_SHARE * (end - time.time())
        pipelines = [(key[0], grid[key], sample) for key in others]
        records |= score_pipelines(experiment, runner, pipelines, end, last_start)
        return cls(experiment, grid, len(sample.train), {key: record for key, (record,) in records.items()})

    @property
    def _losses(self) -> dict[Key, float]:
        loss = self.experiment.objective.metric.loss
        return {key: loss(self.records[key].score) for key in self.grid if self.records[key].status == "ok"}

    def contenders(self, by_model: bool) -> list[Key]:
        """With `by_model`, a model goes on under all of its encodings or none."""
        ranked = sorted(losses := self._losses, key=losses.__getitem__)
        likely = [] if by_model else [key for key in LIKELY_PIPELINES if key in losses]
        ranked = list(dict.fromkeys([*likely, *ranked]))
        # Boosting gains most from more rows and from tuning, so a sample undersells it.
        safest = [model for method, model in ranked if self.grid[method, model].name == _SAFEST_MODEL]
        models = list(dict.fromkeys([*safest[:1], *(model for _, model in ranked)]))[:_MODELS]
        kept = [key for key in ranked if key[1] in models]
        if by_model:
            return kept
        seen, places = Counter[str](), {}
        for key in kept:
            places[key], seen[key[1]] = seen[key[1]], seen[key[1]] + 1
        kept.sort(key=lambda key: places[key] > 0)  # Each model's first encoding, then the others by their loss.
        return [key for key in kept if places[key] < _ENCODINGS_PER_MODEL][:_PIPELINES]

    def affordable(self, contenders: list[Key], rows: int, work_left: float) -> list[Key]:
        """The first few, if the time would be spread too thin over them all."""
        costs = accumulate(_AFFORDABLE_FITS * self.records[key].seconds * rows / self.rows for key in contenders)
        return contenders[: max(sum(cost <= work_left for cost in costs), _FEWEST_PIPELINES)]

    def affordable_rows(self, contenders: list[Key], work_left: float) -> int:
        seconds = _AFFORDABLE_FITS * sum(self.records[key].seconds for key in contenders)
        return max(round(self.rows * work_left / (seconds or 1)), _FEWEST_SEARCH_ROWS)

    def cell(self, key: Key) -> Cell:
        """Of a pipeline that got no further: its score on the sample, and its gap to the best there."""
        record, losses = self.records[key], self._losses
        cell = make_cell(*key, [record], self.experiment.objective.metric)
        if key in losses:
            cell.trials, cell.verdict, cell.behind = 0, "undecided", losses[key] - min(losses.values())
            cell.stopped_early, cell.sample_rows = True, self.rows
        elif record.status == "late":
            cell.reason = record.reason
        return cell
