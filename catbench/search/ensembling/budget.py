"""The clock of an ensemble: when the work must end, and how many rows a first fit may risk."""

import math
import time
from dataclasses import dataclass

from catbench.data.dataset import Dataset
from catbench.runner.experiment import Experiment

# What is kept for checking and saving the model: these seconds, a share of the budget, and one of the time to read.
_CLOSING_SECONDS, _CLOSING_SHARE, _CLOSING_PER_READING = 0.3, 0.025, 0.25
# Before any fit has been timed: the cells that a tenth of each second of budget is likely to be enough for.
_BLIND_CELLS_PER_SECOND = 40_000
_FEWEST_BLIND_ROWS = 500


@dataclass(frozen=True)
class Budget:
    """Without --time-budget it never ends, and so no decision depends on the clock."""

    seconds: float
    end: float  # A time.time(), with room left to save the model.
    workers: int

    @classmethod
    def of(cls, experiment: Experiment, workers: int) -> Budget:
        seconds, started = experiment.settings.time_budget, experiment.watcher.started
        if seconds is None:
            return cls(math.inf, math.inf, workers)
        closing = _CLOSING_SECONDS + _CLOSING_SHARE * seconds + _CLOSING_PER_READING * (time.time() - started)
        return cls(seconds, started + seconds - closing, workers)

    @property
    def is_set(self) -> bool:
        return self.seconds < math.inf

    def left(self) -> float:
        return max(self.end - time.time(), 0)

    def work_left(self) -> float:
        """In seconds of one worker."""
        return self.left() * self.workers

    def deadline(self, within: float = math.inf) -> float | None:
        return min(self.end, time.time() + within) if self.is_set else None

    def blind_rows(self, dataset: Dataset) -> float:
        classes = len(dataset.schema.classes)
        cells = max(dataset.numbers.shape[1] + dataset.codes.shape[1], 1) * (classes if classes > 2 else 1)
        return max(self.left() * _BLIND_CELLS_PER_SECOND / cells, _FEWEST_BLIND_ROWS)
