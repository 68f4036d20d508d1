"""Cut rows into groups by one column, named as the user would: its levels, or ranges of its numbers or dates."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from catbench.data.dataset import UNSEEN_ORDINAL, Dataset
from catbench.data.schema import MISSING_LEVEL, Column
from catbench.data.sentinels import spelled
from catbench.data.texts import Texts
from catbench.stats.importance import places_of

MISSING = "(missing)"
_RANGES = 10  # Enough to show a bend, with rows left in each. A number with no more values keeps them apart.
_WORDS = 40  # Of a column of text. Each costs predictions.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_CYCLES: dict[str, Callable[[float], str]] = {
    "month": lambda month: _MONTHS[int(month) - 1],
    "weekday": lambda day: _WEEKDAYS[int(day)],
    "hour": lambda hour: f"{int(hour):02}:00",
}


@dataclass(frozen=True)
class Segment:
    label: str
    rows: np.ndarray  # Their places.
    bounds: tuple[float, float] | None = None  # Of its numbers, both included. Dates count days since 1970.
    part: str | None = None  # For a further cut of the same rows: a date's month, weekday or hour, or a text's word.


def segments_of(rows: Dataset, column: Column, as_levels: bool) -> list[Segment]:
    """Levels come commonest first, and anything with an order in that order. `as_levels` is for whole numbers."""
    block, places = places_of(rows.schema, column)
    cells = getattr(rows, block)[:, places]
    values = cells[:, 0]
    if column.kind == "unordered":
        names = [MISSING if level == MISSING_LEVEL else level for level in rows.levels[places[0]]]
        return sorted(_by_value(values, names.__getitem__), key=lambda segment: -len(segment.rows))
    flags = cells[:, 1 : 1 + len(column.sentinels)] > 0
    coded = [Segment(spelled(code), np.flatnonzero(flag)) for code, flag in zip(column.sentinels, flags.T, strict=True)]
    gaps = Segment(MISSING, np.flatnonzero(np.isnan(values) & ~flags.any(axis=1)))
    if column.kind == "text":
        found = [Segment("(any text)", np.flatnonzero(~np.isnan(values))), *_by_word(values, rows.texts)]
    elif column.kind in ("ordinal", "boolean"):
        order = column.levels or ["0", "1"]
        found = _by_value(values, lambda place: "(other)" if place == UNSEEN_ORDINAL else order[int(place)])
    elif column.kind == "date":
        found = _by_range(np.floor(values), lambda days: str(np.datetime64(int(days), "D")))
        for part, own in zip(column.date_parts, cells.T, strict=True):
            if part in _CYCLES and len(cycle := _by_value(np.floor(own), _CYCLES[part], part)) > 1:
                found += cycle
    elif as_levels:
        found = sorted(_by_value(values, lambda value: f"{value:.15g}"), key=lambda segment: -len(segment.rows))
    else:
        found = _by_range(values, _short_number)
    return [segment for segment in (*found, *coded, gaps) if len(segment.rows)]


def _by_value(values: np.ndarray, name: Callable, part: str | None = None) -> list[Segment]:
    return [Segment(name(values[own[0]].item()), own, part=part) for own in _runs(values)]


def _by_word(keys: np.ndarray, texts: Texts) -> list[Segment]:
    """For the words that come nearest to halving the rows."""
    holders = defaultdict(list)
    for own in _runs(keys):
        for word in texts.words(keys[own[0]]):
            holders[word].append(own)
    sizes = {word: sum(map(len, own)) for word, own in holders.items()}
    words = sorted(
        (word for word in sizes if 1 < sizes[word] < len(keys)), key=lambda w: (abs(2 * sizes[w] - len(keys)), w)
    )
    return [Segment(f'with "{word}"', np.concatenate(holders[word]), part="word") for word in words[:_WORDS]]


def _by_range(values: np.ndarray, name: Callable[[float], str]) -> list[Segment]:
    present = np.sort(values[~np.isnan(values)])
    tops = np.unique(present)
    if len(tops) > _RANGES:
        # A value that most rows share, such as 0, gets a range of its own, and the others still get several.
        counts = np.diff(np.searchsorted(present, tops, "right"), prepend=0)
        common = counts * _RANGES > len(present)
        mass = np.minimum(counts, counts[~common].sum() / _RANGES).cumsum()
        ends = np.searchsorted(mass / mass[-1], np.arange(1, _RANGES + 1) / _RANGES - 1e-9)
        tops = tops[np.union1d(ends, np.flatnonzero(common | np.append(common[1:], False)))]
    found = []
    for own in _runs(np.where(np.isnan(values), np.nan, np.searchsorted(tops, values))):
        low, high = float(values[own].min()), float(values[own].max())
        found.append(Segment(name(low) if low == high else f"{name(low)} to {name(high)}", own, (low, high)))
    return found


def _runs(values: np.ndarray) -> list[np.ndarray]:
    """The places of each distinct value, lowest value first. Gaps are left out."""
    order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    ordered = values[order]
    return np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1) if len(order) else []


def _short_number(value: float) -> str:
    """With no separator below five digits, so that a year looks like one."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:z.5g}"
