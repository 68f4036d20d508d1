"""`cross`: what each pair of values adds, in the pairs of columns that say more together than apart."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from catbench.base.seeds import random_stream
from catbench.base.weights import linearised
from catbench.encoders.additive import AdditiveFit
from catbench.encoders.base import FOLDS, Category, Code, Training
from catbench.encoders.effects import steadied
from catbench.encoders.target import estimated_smoothing, shrunk_means, smoothing_for
from catbench.encoders.unsupervised import drop

MOST_PAIRS = 36  # For several classes, output columns.
_BINS = 8  # A number takes part by its eighths.
_MOST_TESTED_ROWS, _MOST_TESTED_CELLS = 30_000, 10_000_000  # The second is rows × outputs × pairs: about 0.3 s.
_GROUPED_COST = 3
_EVIDENCE = 3.5  # Standard errors. Of a thousand idle pairs, about one passes.
_LEAST_SHARE = 0.001  # Of the unexplained variance. Less is not worth a column.
# The test misses pairs whose cells hold few rows. Where this many pairs of categories pass it, the others are kept too.
_WIDESPREAD_SHARE, _WIDESPREAD_PAIRS = 0.25, 4
_CELL_PRIOR_ROWS = 3  # In the test, a cell with few rows counts for less.
_PASSES = 3  # Of fitting each column's own effect in turn. Columns that overlap need more than one.
_MOST_SMOOTHING = 30.0  # In rows. The pair has passed a test of its own, so it is never taken for noise.
_KEY_BASE = 2**31


class Side(Struct, frozen=True):
    """A category, or with `edges` one of the scaled numbers."""

    place: int
    edges: np.ndarray | None = None

    def codes(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        found = codes[:, self.place] if self.edges is None else np.searchsorted(self.edges, numbers[:, self.place])
        return found.astype(np.int64)


class Cross(Struct, frozen=True):
    category: int
    partner: Side
    keys: np.ndarray  # Sorted: the pairs of values that training had.
    table: np.ndarray  # A row per key, then one for any other pair.
    labels: list[str]

    def apply(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        keys = _keys(self.category, self.partner, numbers, codes)
        places = np.searchsorted(self.keys, keys)
        return self.table[np.where(self.keys.take(places, mode="clip") == keys, places, -1)]


def cross(category: Category, pairs: int = MOST_PAIRS) -> Code:
    """A column alone gets nothing. `fit_crosses` does the work, for all of them at once."""
    return drop(category)


def fit_crosses(codes: np.ndarray, crossed: list[int], training: Training, most: int) -> list[tuple[Cross, np.ndarray]]:
    """With the training rows' cross-fitted values. `crossed` are the categories that may take part."""
    assert training.response is not None
    found, outputs = [], training.response.shape[1]
    labels = training.classes if outputs > 1 else [""]
    for category, partner in _telling_pairs(codes, crossed, training)[: -(-most // outputs)]:
        keys, cells, counts = np.unique(
            _keys(category, partner, training.numbers, codes), return_inverse=True, return_counts=True
        )
        pair = Category("", [""] * len(keys), cells, counts, training)
        table, cross_fitted = shrunk_means(pair) if outputs > 1 else _interaction(pair)
        # Thirty rows do not steady the share of a rare class.
        values = cross_fitted if training.classes else steadied(pair, table, cross_fitted)
        found.append((Cross(category, partner, keys, table.astype(np.float32), labels), values))
    return found


def _interaction(pair: Category) -> tuple[np.ndarray, np.ndarray]:
    """As `shrunk_means`, of what the columns' own effects leave. A fold's residuals are from the fit without it."""
    training, residuals = pair.training, AdditiveFit.of(pair.training).residuals
    weights = np.ones(len(pair.codes)) if training.weights is None else training.weights
    totals = np.bincount(pair.codes, residuals[-1] * weights)
    smoothing = min(smoothing_for(pair, residuals[-1], totals), _MOST_SMOOTHING * weights.mean())
    others = np.empty((FOLDS, len(pair.levels)))
    for fold in range(FOLDS):
        known = weights * (training.folds != fold)
        others[fold] = np.bincount(pair.codes, residuals[fold] * known) / (np.bincount(pair.codes, known) + smoothing)
    return np.append(totals / (pair.sizes + smoothing), 0)[:, None], others[training.folds, pair.codes, None]


def _keys(category: int, partner: Side, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return partner.codes(numbers, codes) * _KEY_BASE + codes[:, category]


class _Tested(NamedTuple):
    side: Side
    codes: np.ndarray  # From 0, without gaps.
    counts: np.ndarray


def _telling_pairs(codes: np.ndarray, crossed: list[int], training: Training) -> list[tuple[int, Side]]:
    """The pairs whose cells share what the columns leave unexplained one by one, the most telling first."""
    assert training.response is not None
    rows, units = _tested_rows(training)
    numbers, codes = training.numbers[rows], codes[rows]
    binned = (Side(place, _edges(values)) for place, values in enumerate(numbers.T))
    sides = [
        _Tested(side, *np.unique(side.codes(numbers, codes), return_inverse=True, return_counts=True)[1:])
        for side in (*map(Side, crossed), *binned)
    ]
    sides = [own for own in sides if len(own.counts) > 1]
    residuals, strengths = _beyond_each(sides, linearised(training.response, training.weights)[rows])
    # If there are too many pairs to test, the columns that matter most alone go first.
    ranked = [sides[place] for place in np.argsort(-strengths, kind="stable")]
    pairs = (
        sorted((first, second), key=lambda own: own.side.edges is not None)
        for place, second in enumerate(ranked)
        for first in ranked[:place]
        if first.side.edges is None or second.side.edges is None
    )
    work = residuals.size * (1 if units is None else _GROUPED_COST)
    shares = [
        (_shared(first, second, residuals, units), first.side.place, second.side)
        for first, second in islice(pairs, max(_MOST_TESTED_CELLS // work, 1))
    ]
    of_categories = [share > _LEAST_SHARE for share, _, second in shares if second.edges is None]
    widespread = sum(of_categories) >= max(_WIDESPREAD_SHARE * len(of_categories), _WIDESPREAD_PAIRS)
    shares.sort(key=lambda own: -own[0])
    return [(a, b) for share, a, b in shares if share > _LEAST_SHARE or (widespread and b.edges is None)]


def _tested_rows(training: Training) -> tuple[np.ndarray, np.ndarray | None]:
    """Copies, or the rows of one group, agree with each other whatever the columns mean.

    So each gives one row if that leaves enough. Otherwise the rows come with their units.
    """
    stream, rows, units = random_stream(*training.identity, "cross"), np.arange(len(training.numbers)), None
    if training.units is not None:
        _, firsts, units = np.unique(training.units, return_index=True, return_inverse=True)
        if 2 * len(firsts) >= min(len(rows), _MOST_TESTED_ROWS):
            rows, units = firsts, None
    rows = stream.permutation(rows)[:_MOST_TESTED_ROWS]
    return rows, None if units is None else units[rows]


def _edges(values: np.ndarray) -> np.ndarray:
    return np.unique(np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower"))


def _beyond_each(sides: list[_Tested], response: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Outputs × rows: what is left after adding up each column's own effect. Then the size of those effects."""
    residuals = np.ascontiguousarray((response - response.mean(axis=0)).T)
    strengths = np.zeros(len(sides))
    for left in residuals:
        effects = [np.zeros(len(own.counts)) for own in sides]
        for place, own in [*enumerate(sides)] * _PASSES:
            left += effects[place][own.codes]
            totals = np.bincount(own.codes, left)
            effects[place] = totals / (own.counts + estimated_smoothing(own.counts, totals, left))
            left -= effects[place][own.codes]
        strengths += [own.counts @ effect**2 for own, effect in zip(sides, effects, strict=True)]
    return residuals, strengths


def _shared(first: _Tested, second: _Tested, residuals: np.ndarray, units: np.ndarray | None) -> float:
    """The share of the residuals' variance that rows of one cell have in common; 0 if chance could give as much."""
    cells = first.codes * len(second.counts) + second.codes
    if len(first.counts) * len(second.counts) > 4 * len(cells):
        cells = np.unique(cells, return_inverse=True)[1]
    weights = 1 / (np.bincount(cells) + _CELL_PRIOR_ROWS)
    products, variance, total = 0.0, 0.0, float(np.vdot(residuals, residuals))
    if units is not None:  # A unit's rows in one cell are one observation.
        _, firsts, together = np.unique(cells * _KEY_BASE + units, return_index=True, return_inverse=True)
        cells, residuals = cells[firsts], np.array([np.bincount(together, left) for left in residuals])
    for left in residuals:
        squared = left * left
        sums, squares, fourths = (np.bincount(cells, power) for power in (left, squared, squared * squared))
        products += float(weights @ (sums**2 - squares))
        variance += 2 * float(weights**2 @ (squares**2 - fourths))
    return products / total if products > _EVIDENCE * max(variance, 0) ** 0.5 and products > 0 else 0.0
