"""What a column's values do to a model's predictions, and on which rows the model errs most."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from catbench.data.dataset import Dataset
from catbench.data.schema import Column
from catbench.stats.importance import Predict, with_column
from catbench.stats.segments import Segment

_FEWEST_HOSTS, _MOST_HOSTS = 2, 200  # Rows on which each segment is tried. One is exact for a model that only adds.
_FEWEST_ROWS = 20  # In a segment whose errors are judged.
_EVIDENCE = 3.0  # Standard errors, since the worst of many segments is picked.
_LEAST_RATIO = 1.2  # To the error on all rows. Less is not worth acting on, however sure.
_SAME_ROWS = 0.6  # Two segments that share this much of their rows are one finding.
_MOST_WEAK = 10


def segment_effects(
    predict: Predict, rows: Dataset, column: Column, segments: list[Segment], budget: int, stream: np.random.Generator
) -> np.ndarray:
    """Segments × outputs: the mean prediction if rows had a segment's values, less the mean of those by their rows.

    This is partial dependence. All segments are tried on the same rows, so the other columns cancel.
    `budget` is the number of predictions to spend.
    """
    count = min(max(budget // len(segments), _FEWEST_HOSTS), _MOST_HOSTS)
    hosts = _drawn(np.arange(len(rows)), count, stream)
    donors = np.concatenate([_drawn(segment.rows, count, stream) for segment in segments])
    tried = predict(with_column(rows.take(np.tile(hosts, len(segments))), column, rows, donors))
    means = tried.reshape(len(segments), count, -1).mean(axis=1)
    sizes = [0 if segment.part else len(segment.rows) for segment in segments]  # Parts count the rows again.
    return means - np.average(means, axis=0, weights=sizes)


def _drawn(places: np.ndarray, count: int, stream: np.random.Generator) -> np.ndarray:
    """None is drawn again before all have been."""
    return np.resize(stream.choice(places, min(count, len(places)), replace=False), count)


@dataclass(frozen=True)
class WeakSpot:
    column: Column
    segment: Segment
    error: float  # Its rows' mean.


def weak_spots(errors: np.ndarray, segments: Iterable[tuple[Column, list[Segment]]]) -> list[WeakSpot]:
    """The segments whose mean error is clearly above that of all rows, surest of a large error first."""
    overall, spread, candidates = errors.mean(), errors.std(), []
    for column, own in segments:
        for segment in own:
            if (size := len(segment.rows)) < _FEWEST_ROWS:
                continue
            inside = errors[segment.rows]
            # Its own spread counts too, or one freak row would condemn every segment that it belongs to.
            least = inside.mean() - _EVIDENCE * max(spread, inside.std()) * np.sqrt(1 / size - 1 / len(errors))
            if least > overall and inside.mean() > _LEAST_RATIO * overall:
                candidates.append((least, WeakSpot(column, segment, float(inside.mean()))))
    found: list[WeakSpot] = []
    for _, spot in sorted(candidates, key=lambda pair: -pair[0]):
        if len(found) < _MOST_WEAK and all(_overlap(spot.segment, other.segment) < _SAME_ROWS for other in found):
            found.append(spot)
    return sorted(found, key=lambda spot: -spot.error)


def _overlap(first: Segment, second: Segment) -> float:
    shared = len(np.intersect1d(first.rows, second.rows, assume_unique=True))
    return shared / (len(first.rows) + len(second.rows) - shared)
