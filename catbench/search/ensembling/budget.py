"""How a time budget is shared between trying pipelines and fitting the chosen ones."""

import math
import time
from dataclasses import dataclass

import numpy as np

from catbench.base.seeds import random_stream
from catbench.runner.experiment import Experiment

_FITS_PER_MODEL = 14  # Bagging: the whole weight is spread over about this many fits.
_MOST_BAGS = 5
_CELLS_PER_SECOND = 25_000  # Of one worker's budget, for the table that pipelines are tried on.
_TRIAL_ROWS = (30_000, 200_000)


@dataclass(frozen=True)
class Budget:
    seconds: float
    end: float  # A time.time(), with room left to save the model.
    workers: int

    @classmethod
    def of(cls, experiment: Experiment, workers: int) -> "Budget | None":
        if (seconds := experiment.settings.time_budget) is None:
            return None
        return cls(seconds, experiment.watcher.started + 0.97 * seconds - 0.3, workers)

    def trials_end(self, weights: np.ndarray, final_seconds: np.ndarray) -> float:
        """When to stop trying, given each member's weight and the time that a fit on all rows would take."""
        needed = max(final_seconds[weights > 0].sum() / self.workers, final_seconds[weights > 0].max())
        wanted = sum(bags(weight) * seconds for weight, seconds in zip(weights, final_seconds, strict=True))
        reserve = max(1.3 * needed, min(wanted / self.workers, 0.25 * self.seconds))
        return self.end - min(reserve, 0.55 * self.seconds)

    def left(self) -> float:
        return self.end - time.time()


def bags(weight: float) -> int:
    return min(math.ceil(weight * _FITS_PER_MODEL), _MOST_BAGS)


def trial_rows(experiment: Experiment, workers: int) -> np.ndarray:
    """All rows, unless the table is so long that the time is better spent on the final fits."""
    dataset, seconds = experiment.dataset, experiment.settings.time_budget
    columns = max(dataset.numbers.shape[1] + dataset.codes.shape[1], 1)
    affordable = seconds * workers * _CELLS_PER_SECOND / columns if seconds else math.inf
    return some_rows(experiment, min(max(affordable, _TRIAL_ROWS[0]), _TRIAL_ROWS[1]))


def some_rows(experiment: Experiment, count: float) -> np.ndarray:
    total = len(experiment.dataset)
    if count >= total:
        return np.arange(total, dtype=np.int32)
    return np.sort(random_stream(experiment.settings.seed, "sample").permutation(total)[: int(count)]).astype(np.int32)
