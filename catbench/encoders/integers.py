"""Let the training rows decide whether a column of whole numbers is a number, a category or both.

A trend across its values speaks for the number. Level means that differ beyond any smooth trend speak for the category.
"""

from dataclasses import replace

import numpy as np
from msgspec import Struct, structs

from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset
from catbench.data.schema import MISSING_LEVEL, Column, Schema
from catbench.encoders.target import estimated_smoothing

_CHANCE = 0.005  # Of a wrong finding, per column. Among 200 counts, about one gets levels that it does not need.
_SMALLEST_SHARE = 0.005  # Of the unexplained variance. Levels that hold less move a loss by under 0.3%.
_LEAST_ROUGHNESS = 0.1  # Of the variance between levels. A curve misses less than this of a sharp bend or a step.
_MOST_ROWS = 200_000  # Enough to see that share.
_TAIL = 4.0  # Standard deviations. Further out, a freak row or one special value (0 for "none") counts for no more.
_LEVELS_PER_BEND = 3  # A trend is a polynomial in the levels' order, with one more degree for this many levels,
_MOST_BENDS = 8  # up to this degree.
_PRIOR_ROWS = 4  # How much the spread within all levels counts towards one level's own.
_NEIGHBOURS = 15  # Levels on each side. A rare class is far more variable where a number makes it likely.
_TINY = 1e-18  # A variance that is only rounding error. The target's is 1.


class AddedLevels(Struct, frozen=True):
    """A number that is also read as a category."""

    number: int  # Place in schema.numbers.
    whole_numbers: np.ndarray  # Sorted, with NaN last if training had gaps.

    def column(self, schema: Schema) -> Column:
        source = schema.numbers[self.number].column
        return Column(name=source.name, kind="unordered", levels=_spelled(self.whole_numbers), method=source.method)

    def unseen(self, rows: Dataset) -> int:
        values = rows.numbers[:, self.number]
        return int(np.count_nonzero(~np.isnan(values) & ~np.isin(values, self.whole_numbers)))

    def codes(self, rows: Dataset) -> tuple[np.ndarray, list[str]]:
        """As in a Dataset: values that training lacked come after the known ones."""
        distinct, which = np.unique(rows.numbers[:, self.number], return_inverse=True)
        places = np.searchsorted(self.whole_numbers, distinct)
        new = places == np.searchsorted(self.whole_numbers, distinct, side="right")
        places[new] = len(self.whole_numbers) + np.arange(np.count_nonzero(new))
        return places.astype(np.int32)[which], _spelled(np.append(self.whole_numbers, distinct[new]))


class IntegerViews(Struct, frozen=True):
    """What the training rows made of the doubtful columns. Added views come last, so the others keep their places."""

    added_levels: list[AddedLevels] = []
    added_numbers: list[int] = []  # Categories that are also read as numbers, by place in schema.categories.
    idle_levels: list[int] = []  # Those of them that are read as numbers alone.

    def schema(self, schema: Schema) -> Schema:
        added = [view.column(schema) for view in self.added_levels]
        added += [Column(name=schema.categories[place].name, kind="numeric") for place in self.added_numbers]
        settled = [structs.replace(column, doubtful=False) if column.doubtful else column for column in schema.columns]
        for place in self.idle_levels:
            at = schema.columns.index(schema.categories[place])
            settled[at] = structs.replace(settled[at], method="drop")
        return structs.replace(schema, columns=[*settled, *added])

    def apply(self, rows: Dataset) -> Dataset:
        if not rows.schema.doubtful:
            return rows
        added = [view.codes(rows) for view in self.added_levels]
        numbers = [_as_numbers(rows, place) for place in self.added_numbers]
        return replace(
            rows,
            schema=self.schema(rows.schema),
            numbers=np.column_stack([rows.numbers, *numbers]) if numbers else rows.numbers,
            codes=np.column_stack([rows.codes, *(codes for codes, _ in added)]) if added else rows.codes,
            levels=[*rows.levels, *(levels for _, levels in added)],
        )


def fit_integer_views(rows: Dataset, response: np.ndarray | None) -> IntegerViews:
    """Without a target, each column stays what its values made it."""
    if response is None or not rows.schema.doubtful:
        return IntegerViews()
    return rows.once("integers", lambda: _fit(rows, response), response)


def _fit(rows: Dataset, response: np.ndarray) -> IntegerViews:
    schema, views, sample = rows.schema, IntegerViews(), rows
    if len(rows) > _MOST_ROWS:
        chosen = random_stream("integers").choice(len(rows), _MOST_ROWS, replace=False)
        sample, response = rows.take(chosen), response[chosen]
    response = response / (response.std() or 1)
    codes = {place: _as_numbers(sample, place) for place, column in enumerate(schema.categories) if column.doubtful}
    measured = [number.column.kind != "text" for number in schema.numbers]
    residuals = _unexplained(sample, np.column_stack([sample.numbers[:, measured], *codes.values()]), response)
    for place, (_, column, _) in enumerate(schema.numbers):
        if column.doubtful and _LevelMeans(sample.numbers[:, place], residuals, sample.units).differ_beyond_trend():
            views.added_levels.append(AddedLevels(place, np.unique(rows.numbers[:, place])))
    for place, values in codes.items():
        alone, among_others = (_LevelMeans(values, outputs, sample.units) for outputs in (response, residuals))
        if alone.follow_trend():
            views.added_numbers.append(place)
            if alone.lie_on_trend() and not among_others.differ_beyond_trend():
                views.idle_levels.append(place)
    return views


class _LevelMeans:
    """The mean of each output at each value of one column, and a smooth curve through them."""

    def __init__(self, values: np.ndarray, outputs: np.ndarray, units: np.ndarray | None) -> None:
        rows = np.flatnonzero(~np.isnan(values))
        distinct, codes = np.unique(values[rows], return_inverse=True)
        if units is not None:
            # Copies, or the rows of one group, agree with each other whatever the column means.
            first = np.unique(units[rows].astype(np.int64) * len(distinct) + codes, return_index=True)[1]
            rows, codes = rows[first], codes[first]
        counts, outputs = np.bincount(codes)[:, None], outputs[rows]
        means = np.column_stack([np.bincount(codes, output) for output in outputs.T]) / counts
        squares = np.column_stack([np.bincount(codes, output**2) for output in (outputs - means[codes]).T])
        self.values, self.counts, self.means, self.squares = distinct, counts, means, squares

    def differ_beyond_trend(self) -> bool:
        from scipy.special import fdtrc

        # A lone row cannot show that its level differs, and rare values often belong to odd rows.
        repeated = self.counts[:, 0] > 1
        if np.count_nonzero(repeated) <= 2:
            return False
        counts, squares = self.counts[repeated], self.squares[repeated]
        off, total, spare = _off_trend(self.values[repeated], self.means[repeated], counts)
        freedom = int(counts.sum()) - len(counts)
        within = np.maximum(squares.sum(axis=0) / freedom, _TINY)
        # The mean of a level whose rows disagree says less, as does one among neighbours whose rows do.
        nearby = np.maximum(within, _nearby_sums(squares) / _nearby_sums(counts - 1))
        noise = np.maximum(nearby, (squares + _PRIOR_ROWS * nearby) / (counts - 1 + _PRIOR_ROWS))
        ratio = np.minimum(off / noise, _TAIL**2).sum(axis=0) / spare
        beyond_chance = off.sum() - spare * within.sum()
        least = max(_SMALLEST_SHARE * self.counts.sum() * within.sum(), _LEAST_ROUGHNESS * total.sum())
        return bool(beyond_chance > least) and _is_finding(fdtrc(spare, freedom, ratio))

    def follow_trend(self) -> bool:
        """Judged against how far levels stray from the curve, since a few large levels can lie on any line by luck."""
        from scipy.special import fdtrc

        if len(self.values) <= 2:
            return False
        weights = np.sqrt(self.counts)  # Between equal, as level effects would have it, and by rows, as noise would.
        off, total, spare = _off_trend(self.values, self.means, weights)
        left, bends = np.maximum(off.sum(axis=0), _TINY), len(self.values) - spare - 1
        return _is_finding(fdtrc(bends, spare, np.maximum(total - left, 0) / bends / (left / spare)))

    def lie_on_trend(self) -> bool:
        """Not the mere lack of a finding, which thin levels give whatever their effects."""
        off, total, spare = _off_trend(self.values, self.means, self.counts)
        chance = self.squares.sum() / max(self.counts.sum() - len(self.counts), 1)
        return bool(off.sum() - spare * chance < _LEAST_ROUGHNESS * (total.sum() - off.sum()))


def _off_trend(values: np.ndarray, means: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Weighted squares: each level's from the curve, and all levels' from their mean. Then the freedom that is left."""
    degree = min((len(values) - 1) // _LEVELS_PER_BEND, _MOST_BENDS)
    curves = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(values)), degree)
    basis = np.column_stack([curves, (values - values[0]) / np.ptp(values)]) * np.sqrt(weights)
    scaled = (means - np.average(means, 0, weights[:, 0])) * np.sqrt(weights)
    coefficients, _, rank, _ = np.linalg.lstsq(basis, scaled)
    return (scaled - basis @ coefficients) ** 2, (scaled**2).sum(axis=0), len(values) - int(rank)


def _nearby_sums(by_level: np.ndarray) -> np.ndarray:
    places, sums = np.arange(len(by_level)), np.cumsum(np.insert(by_level, 0, 0, axis=0), axis=0)
    return sums[np.minimum(places + _NEIGHBOURS + 1, len(places))] - sums[np.maximum(places - _NEIGHBOURS, 0)]


def _is_finding(chances: np.ndarray) -> bool:
    return bool(chances.min() * len(chances) < _CHANCE)


def _unexplained(rows: Dataset, numbers: np.ndarray, response: np.ndarray) -> np.ndarray:
    """What a quick additive fit leaves. In it, a weak code stands out, and a count that mirrors a category does not."""
    known = np.isfinite(numbers)
    x = np.where(known, numbers, 0)
    x = np.where(known, x - x.sum(axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    x = np.clip(x / np.maximum(x.std(axis=0), 1e-300), -_TAIL, _TAIL)
    x -= x.mean(axis=0)
    # A penalty of one row per column keeps a wide table from being fitted exactly.
    gram = x.T @ x + x.shape[1] * np.eye(x.shape[1])
    residuals = response - response.mean(axis=0)
    residuals -= x @ np.linalg.solve(gram, x.T @ residuals)
    for column, codes in zip(rows.schema.categories, rows.codes.T, strict=True):
        counts = np.bincount(codes)
        seen = np.flatnonzero(counts)
        for output in [] if column.doubtful else residuals.T:
            totals = np.bincount(codes, output)
            output -= totals[codes] / (counts[codes] + estimated_smoothing(counts[seen], totals[seen], output))
    residuals -= x @ np.linalg.solve(gram, x.T @ residuals)
    if rows.schema.classes:
        return residuals
    return np.clip(residuals, -_TAIL * residuals.std(), _TAIL * residuals.std())


def _as_numbers(rows: Dataset, category: int) -> np.ndarray:
    levels = rows.levels[category]
    values = np.array([float(level) if level.removeprefix("-").isdecimal() else np.nan for level in levels])
    return values[rows.codes[:, category]]


def _spelled(values: np.ndarray) -> list[str]:
    return [f"{value:.15g}" if value == value else MISSING_LEVEL for value in values.tolist()]
