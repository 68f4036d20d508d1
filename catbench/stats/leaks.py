"""Name the features that give the target away.

Sort the rows by a feature. If neighbours then have nearly the same target, that feature alone all but determines it.
A feature that is filled in for one class only need not determine it, and is looked for apart.
"""

from collections.abc import Iterator

import numpy as np

from catbench.base.seeds import random_stream
from catbench.base.text import listed
from catbench.data.dataset import Dataset
from catbench.io.table import MISSING_WORDS

_SAMPLE_ROWS = 5000
# How far neighbours' targets may differ, as a share of how far any two rows' do. One wrong class counts in full.
_LIMIT_FOR_NUMBERS = 0.03
_LIMIT_FOR_CLASSES = 0.1
# Neighbours' agreement means nothing unless chance would have made this many pairs differ.
_FEWEST_TELLING_PAIRS = 8
# A column in which most rows have a level to themselves says little about most rows.
_FEWEST_PAIRS_PER_ROW = 0.3
_LEAST_COVERED = 0.2  # Of a class's rows. A column that is filled in for fewer lifts a score little.
_SLIPS = 0.02  # Of the filled rows that chance would give the other classes.
_CHANCE = 1e-6  # That luck puts every filled row in one class.


def leak_notices(dataset: Dataset) -> list[str]:
    assert dataset.schema.target is not None
    target, names = dataset.schema.target.name, leaking_columns(dataset)
    by_class: dict[str, list[str]] = {}
    for name, label in filled_for_one_class(dataset).items():
        if name not in names:
            by_class.setdefault(label, []).append(name)
    exact = _notice(names, ("alone gives", "each give"), f"away the target '{target}' almost exactly")
    return ([exact] if names else []) + [
        _notice(own, ("is", "are"), f"filled in only where '{target}' is {label}") for label, own in by_class.items()
    ]


def _notice(names: list[str], verbs: tuple[str, str], finding: str) -> str:
    verb, pronoun = (verbs[0], "it") if len(names) == 1 else (verbs[1], "they")
    return (
        f"{listed(repr(name) for name in names)} {verb} {finding}. "
        f"If {pronoun} would not be known when predicting, every score is too good: use --drop."
    )


def filled_for_one_class(dataset: Dataset) -> dict[str, str]:
    """Features such as a reason for leaving, which only those who left can have. With each, that class."""
    if not dataset.schema.classes:
        return {}
    rows, found = dataset.take(_distinct_sample(dataset)), {}
    sizes = np.bincount(rows.y)
    for name, filled in _filled(rows):
        counts = np.bincount(rows.y[filled], minlength=len(sizes))
        own, share = counts.max(), sizes[counts.argmax()] / len(rows)
        only = counts.sum() - own <= _SLIPS * counts.sum() * (1 - share)
        if only and own >= _LEAST_COVERED * share * len(rows) and share**own < _CHANCE:
            found[name] = dataset.schema.classes[counts.argmax()]
    return found


def _filled(rows: Dataset) -> Iterator[tuple[str, np.ndarray]]:
    for number, values in zip(rows.schema.numbers, rows.numbers.T, strict=True):
        yield number.column.name, ~np.isnan(values)
    for column, codes, levels in zip(rows.schema.categories, rows.codes.T, rows.levels, strict=True):
        used, places = np.unique(codes, return_inverse=True)
        yield column.name, np.array([levels[code].lower() not in MISSING_WORDS for code in used])[places]


def leaking_columns(dataset: Dataset) -> list[str]:
    rows = dataset.take(_distinct_sample(dataset))
    _, place, counts = np.unique(rows.y, return_inverse=True, return_counts=True)
    differing = 1 - float(((counts / len(rows)) ** 2).sum())
    # Ranks, so that a few huge values decide nothing.
    ranks = (np.cumsum(counts) - counts / 2)[place]
    found = []
    for name, first, second in _neighbours(rows):
        if len(first) * differing < _FEWEST_TELLING_PAIRS or len(first) < _FEWEST_PAIRS_PER_ROW * len(rows):
            continue
        gaps = ranks[first] - ranks[second]
        if dataset.schema.classes:
            leaks = np.mean(gaps != 0) <= _LIMIT_FOR_CLASSES * differing
        else:
            leaks = np.mean(gaps**2) <= _LIMIT_FOR_NUMBERS * 2 * ranks.var()
        if leaks:
            found.append(name)
    return list(dict.fromkeys(found))


def _distinct_sample(dataset: Dataset) -> np.ndarray:
    """In random order, or a file sorted by its target would make ties agree. Twins and groups count once."""
    sample = random_stream("leaks").choice(len(dataset), min(len(dataset), _SAMPLE_ROWS), replace=False)
    units = dataset.units
    return sample if units is None else sample[np.sort(np.unique(units[sample], return_index=True)[1])]


def _neighbours(rows: Dataset) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Per feature, the pairs of rows that are next in value, or that share a level."""
    for number, values in zip(rows.schema.numbers, rows.numbers.T, strict=True):
        # With the gaps, as being a gap may be what tells; and without, as a copy may have some.
        order, present = np.argsort(values, kind="stable"), np.count_nonzero(~np.isnan(values))
        for ordered in (order, order[:present]) if present < len(order) else (order,):
            yield number.column.name, ordered[:-1], ordered[1:]
    for column, codes in zip(rows.schema.categories, rows.codes.T, strict=True):
        order = np.argsort(codes, kind="stable")
        same = np.diff(codes[order]) == 0
        yield column.name, order[:-1][same], order[1:][same]
