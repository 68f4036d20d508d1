"""Conformal prediction intervals, from a model's errors on rows that it had not seen.

An error is counted in units of the size that errors usually have for such a row. The ranks of those scaled errors
give the coverage, and the sizes make an interval wider where the model is less sure.
"""

import math

import numpy as np
from msgspec import Struct, structs

from catbench.base.errors import CatbenchError
from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset

_MOST_ROWS = 40_000  # More would move a coverage by a tenth of a point.
_KEPT_ERRORS = 1999  # Enough for a level of 0.999.
_MOST_BINS, _BIN_ROWS = 10, 40  # A size from fewer rows is mostly noise.
_MOST_FACTORS = 8  # Later ones narrowed no interval in trials.
_CHANCE_LIMIT = 4.0  # Standard deviations. Hundreds of columns may be tried, and none should pass by luck.
_FREAK_SHARE = 0.02  # The largest errors count as the next largest, so that a few rows cannot set a size.
_SMALLEST_FACTOR = 0.1  # Rows that were all predicted exactly still get some room.
_BOUND_SHARE, _BOUND_ROWS = 0.02, 5  # So many targets at the lowest or highest value show an end of the scale.
_USUAL_LEVEL = 0.9
_SHARES_BELOW = [tenths / 10 for tenths in range(11)]
# Covering the few wildest rows in full can cost more width than all the others save. The sizes are then evened out
# by a power below one, until intervals are on average this much narrower than one width for all rows would be.
_POWERS, _WANTED_SAVING = (1.0, 0.85, 0.7, 0.5), 0.05
_CLEAR_GAIN = 0.5  # Over the root of the rows: the share of width that uneven tails must save to be more than luck.
_PREDICTION = -1


class Factor(Struct, frozen=True):
    """How one column scales the usual error."""

    column: int  # A place among the numbers and then the categories, or _PREDICTION.
    marks: np.ndarray  # Ascending: the edges of a number's bins, or the codes of a category's common levels.
    scales: np.ndarray  # One for each bin.

    def of(self, rows: Dataset, predictions: np.ndarray) -> np.ndarray:
        return self.scales[_bins(self.column, self.marks, rows, predictions)]


class Intervals(Struct, frozen=True):
    relative: bool  # Before any factor, errors grow with the prediction.
    factors: list[Factor]
    power: float  # Of the size that the factors give.
    errors: np.ndarray  # Scaled, and evenly spaced in rank.
    share_below: float  # Of the rows that an interval misses.
    floor: float | None
    ceiling: float | None

    def around(self, rows: Dataset, predictions: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        if _misses(len(self.errors), level) < 2:
            most = math.floor(1000 * (1 - 2 / (len(self.errors) + 1))) / 1000
            raise CatbenchError(
                f"The model keeps {len(self.errors):,} held-out errors, which support an interval of at most {most:g}. "
                "Ask for that or less."
            )
        return self._ends(predictions, _sizes(self.relative, self.factors, rows, predictions), level)

    def _ends(self, predictions: np.ndarray, sizes: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        misses = max(_misses(len(self.errors), level), 2)
        below = min(max(round(misses * self.share_below), 1), misses - 1)
        low, high = (
            np.clip(predictions + sizes**self.power * self.errors[rank], self.floor, self.ceiling)
            for rank in (below - 1, below - misses)
        )
        return np.minimum(low, predictions), np.maximum(high, predictions)

    def is_sound(self, numbers: int, categories: int) -> bool:
        return (
            self.errors.ndim == 1
            and len(self.errors) > 0
            and bool(np.isfinite(self.errors).all() and (self.errors[1:] >= self.errors[:-1]).all())
            and 0 <= self.share_below <= 1
            and 0 <= self.power <= 1
            and len(self.factors) <= _MOST_FACTORS
            and all(
                _PREDICTION <= factor.column < numbers + categories
                and factor.marks.shape == (factor.marks.size,)
                and factor.scales.shape == (factor.marks.size + 2,)
                and (np.isfinite(factor.scales) & (factor.scales > 0)).all()
                for factor in self.factors
            )
        )


def fit_intervals(rows: Dataset, predictions: np.ndarray, relative: bool) -> Intervals:
    """`predictions` come from models that did not train on `rows`."""
    floor, ceiling = _bound(rows.y, rows.y.min()), _bound(rows.y, rows.y.max())
    floor = 0.0 if floor is None and rows.y.min() >= 0 else floor
    stream = random_stream("intervals")
    kept = stream.permutation(len(rows))[:_MOST_ROWS]
    rows, predictions = rows.take(kept), predictions[kept]

    # Each half is scaled by factors from the other, as a new row is by factors that never saw it.
    units = np.arange(len(rows)) if rows.units is None else np.unique(rows.units, return_inverse=True)[1]
    half, sizes = (stream.random(len(rows)) < 0.5)[units], np.empty(len(rows))
    for own in (half, ~half):
        factors = _fit_factors(rows.take(~own), predictions[~own], relative)
        sizes[own] = _sizes(relative, factors, rows.take(own), predictions[own])
    factors, count = _fit_factors(rows, predictions, relative), min(len(rows), _KEPT_ERRORS)
    ranks = np.arange(1, count + 1) * (len(rows) + 1) // (count + 1) - 1

    def width(intervals: Intervals) -> float:
        low, high = intervals._ends(predictions, sizes, _USUAL_LEVEL)
        return float(np.mean(high - low))

    tried, one_width = [], 2 * np.quantile(np.abs(rows.y - predictions), _USUAL_LEVEL)
    for power in _POWERS:
        errors = np.sort((rows.y - predictions) / sizes**power)[ranks]
        even = Intervals(relative, factors, power, errors, 0.5, floor, ceiling)
        uneven = min((structs.replace(even, share_below=share) for share in _SHARES_BELOW), key=width)
        tried.append(uneven if width(uneven) < width(even) * (1 - _CLEAR_GAIN / math.sqrt(len(rows))) else even)
        if width(tried[-1]) <= (1 - _WANTED_SAVING) * one_width:
            break
    return min(tried, key=width)


def _misses(errors: int, level: float) -> int:
    """A new error is as likely to fall in any gap between the sorted errors. An interval leaves out this many."""
    return math.floor((errors + 1) * (1 - level) + 1e-9)


def _bound(targets: np.ndarray, end: float) -> float | None:
    return float(end) if np.count_nonzero(targets == end) >= max(_BOUND_SHARE * len(targets), _BOUND_ROWS) else None


def _sizes(relative: bool, factors: list[Factor], rows: Dataset, predictions: np.ndarray) -> np.ndarray:
    start = 1 + np.abs(predictions) if relative else np.ones(len(rows))
    return math.prod((factor.of(rows, predictions) for factor in factors), start=start)


def _fit_factors(rows: Dataset, predictions: np.ndarray, relative: bool) -> list[Factor]:
    """Add the column that says most about the size of the errors, while one says more than chance would."""
    if len(rows) < 2 * _BIN_ROWS:
        return []
    numbers = [place for place, number in enumerate(rows.schema.numbers) if number.column.kind != "text"]
    categories = range(rows.numbers.shape[1], rows.numbers.shape[1] + rows.codes.shape[1])
    marks = {column: _marks(column, rows, predictions) for column in (_PREDICTION, *numbers, *categories)}
    bins = {column: _bins(column, marks[column], rows, predictions).astype(np.int16) for column in marks}
    errors, factors = np.abs(rows.y - predictions) / _sizes(relative, [], rows, predictions), list[Factor]()
    while len(factors) < _MOST_FACTORS:
        tamed = np.minimum(errors, np.quantile(errors, 1 - _FREAK_SHARE))
        if not np.ptp(tamed):
            break
        tamed = tamed / tamed.mean() - 1
        noise = float(tamed.var())
        found = {column: _scales(bins[column], len(marks[column]) + 2, tamed, noise) for column in bins}
        column = max(found, key=lambda column: found[column][0])
        gain, scales = found[column]
        if gain <= 0:
            break
        factors.append(Factor(column, marks[column], scales))
        errors = errors / scales[bins[column]]
    return factors


def _scales(bins: np.ndarray, count: int, errors: np.ndarray, noise: float) -> tuple[float, np.ndarray]:
    """What the bins explain beyond chance, and their means shrunk by as much as is noise. `errors` average zero."""
    rows, sums = np.bincount(bins, minlength=count), np.bincount(bins, errors, count)
    freedom = np.count_nonzero(rows) - 1
    excess = float((sums**2 / np.maximum(rows, 1)).sum()) / noise - freedom
    if excess <= _CHANCE_LIMIT * math.sqrt(2 * freedom + 4):
        return 0.0, np.ones(count)
    prior_rows = (len(bins) - (rows**2).sum() / len(bins)) / excess
    return excess, np.maximum(1 + sums / (rows + prior_rows), _SMALLEST_FACTOR)


def _values(column: int, rows: Dataset, predictions: np.ndarray) -> np.ndarray:
    if column == _PREDICTION:
        return predictions
    numbers = rows.numbers.shape[1]
    return rows.numbers[:, column] if column < numbers else rows.codes[:, column - numbers]


def _marks(column: int, rows: Dataset, predictions: np.ndarray) -> np.ndarray:
    values = _values(column, rows, predictions)
    if column >= rows.numbers.shape[1]:
        return np.flatnonzero(np.bincount(values) >= _BIN_ROWS)
    values = np.sort(values[np.isfinite(values)])
    count = min(_MOST_BINS, len(values) // _BIN_ROWS)
    return np.unique(values[np.arange(1, count) * len(values) // max(count, 1)])


def _bins(column: int, marks: np.ndarray, rows: Dataset, predictions: np.ndarray) -> np.ndarray:
    """The last bin is for gaps, and for rare and unseen levels."""
    values = _values(column, rows, predictions)
    known = np.isin(values, marks) if column >= rows.numbers.shape[1] else np.isfinite(values)
    return np.where(known, np.searchsorted(marks, values), len(marks) + 1)
