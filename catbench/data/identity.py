"""When two rows are the same row, within a table and across files: when their features and targets are equal.

Ids and other columns that are left out do not count, nor does spelling, nor the order of rows or columns.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset

_MIXER = np.uint64(0x9E3779B97F4A7C15)
# Up to this share of rows may be kept together needlessly, which is safer than to split true copies.
_TOLERATED_SHARE = 0.1
# If columns shuffled apart give this share of the repeats that the table has, chance explains them.
_EXPLAINED_SHARE = 0.5


def fingerprinted_columns(dataset: Dataset) -> list[str]:
    """Fingerprints compare only between Datasets for which this is equal."""
    return sorted(f"{column.name.casefold()}:{column.kind}" for column in dataset.schema.features)


def row_fingerprints(dataset: Dataset, with_target: bool = True) -> np.ndarray:
    """A uint64 per row, from its features and, unless told not to, its target."""
    return _combined(_columns(dataset, with_target), len(dataset))


def with_values(fingerprints: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fingerprints that also cover one more column of floats."""
    return _combined([fingerprints, _bits(values)], len(values))


def _columns(dataset: Dataset, with_target: bool) -> Iterator[np.ndarray]:
    """Each column as uint64, in the order of their names. Saved files hold the result, so this must not change."""
    schema = dataset.schema
    if with_target:
        yield _checksums(schema.classes)[dataset.y] if schema.classes else _bits(dataset.y)
    numbers = [number.name for number in schema.numbers]
    names = [name.casefold() for name in (*numbers, *(column.name for column in schema.categories))]
    for place in sorted(range(len(names)), key=names.__getitem__):
        if (category := place - len(numbers)) < 0:
            yield _bits(dataset.numbers[:, place])
        else:
            yield _checksums(dataset.levels[category])[dataset.codes[:, category]]


def _combined(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    total = np.zeros(rows, np.uint64)
    for column in columns:
        total ^= column
        total *= _MIXER
        total ^= total >> np.uint64(32)
    return total


def _bits(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), -np.inf, values + 0.0).view(np.uint64)


def _checksums(levels: list[str]) -> np.ndarray:
    return np.array([zlib.crc32(level.casefold().encode()) for level in levels], np.uint64)


def twin_codes(identities: np.ndarray | None) -> np.ndarray | None:
    """Number the distinct rows in the order in which they first appear. None if all differ."""
    if identities is None or np.diff(np.sort(identities)).all():
        return None
    _, first, which = np.unique(identities, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first)).astype(np.int32)[which]


def copy_codes(rows: Dataset) -> np.ndarray | None:
    """As `Dataset.twins`, except that rows whose features also come with another target each stand alone.

    Such rows are separate draws. Keeping the equal ones together would sort them by target, so that what is learned
    from one side is wrong for the other.
    """
    if rows.twins is None:
        return None
    features = row_fingerprints(rows, with_target=False)
    _, first, kind = np.unique(features, return_index=True, return_inverse=True)
    varied = np.bincount(kind, rows.y != rows.y[first][kind]) > 0
    return np.where(varied[kind], -1 - np.arange(len(rows)), rows.twins)


def without_chance_twins(rows: Dataset) -> Dataset:
    """For splitting. Identical rows stay together, unless the table has so few distinct rows that many are chance."""
    if rows.twins is None or (codes := copy_codes(rows)) is None:
        return rows
    if _repeats_by_chance(rows):
        notice = (
            "The columns have so few values that rows are identical by chance, so they are taken for separate cases "
            "and may fall on both sides of a split. If they are copies, give --group."
        )
        return replace(rows, twins=None, notices=[*rows.notices, notice])
    by_chance = int(np.count_nonzero((codes < 0) & (np.bincount(rows.twins)[rows.twins] > 1)))
    if by_chance <= _TOLERATED_SHARE * len(rows):
        return rows
    notice = (
        f"{by_chance:,} identical rows have features that also occur with other targets, so they are taken for "
        "separate cases and may fall on both sides of a split. If they are copies, give --group."
    )
    return replace(rows, twins=twin_codes(codes), notices=[*rows.notices, notice])


def _repeats_by_chance(rows: Dataset) -> bool:
    assert rows.twins is not None
    repeats = len(rows) - len(np.unique(rows.twins))
    if repeats <= _TOLERATED_SHARE * len(rows):
        return False
    random = random_stream("chance twins")
    shuffled = _combined((random.permutation(np.sort(column)) for column in _columns(rows, True)), len(rows))
    return len(rows) - len(np.unique(shuffled)) >= _EXPLAINED_SHARE * repeats
