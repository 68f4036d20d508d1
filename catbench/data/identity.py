"""When two rows are the same row: within a table, and across files."""

import zlib
from dataclasses import replace

import numpy as np

from catbench.data.dataset import Dataset

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def fingerprinted_columns(dataset: Dataset) -> list[str]:
    """Fingerprints compare only between Datasets for which this is equal."""
    return sorted(f"{column.name.casefold()}:{column.kind}" for column in dataset.schema.features)


def row_fingerprints(dataset: Dataset, with_target: bool = True) -> np.ndarray:
    """A uint64 per row, from its features and, unless told not to, its target."""
    schema = dataset.schema
    parts = [(name, _bits(dataset.numbers[:, index])) for index, (name, _) in enumerate(schema.numbers)]
    parts += [
        (column.name, _checksums(dataset.levels[index])[dataset.codes[:, index]])
        for index, column in enumerate(schema.categories)
    ]
    if with_target:
        parts.append(("", _checksums(schema.classes)[dataset.y] if schema.classes else _bits(dataset.y)))
    total = np.zeros(len(dataset), np.uint64)
    for _, part in sorted(parts, key=lambda pair: pair[0].casefold()):
        total = (total ^ part) * _MIXER
        total ^= total >> np.uint64(32)
    return total


def _bits(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), -np.inf, values + 0.0).view(np.uint64)


def _checksums(levels: list[str]) -> np.ndarray:
    return np.array([zlib.crc32(level.casefold().encode()) for level in levels], np.uint64)


_TOLERATED_SHARE = 0.1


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
    by_chance = int(np.count_nonzero((codes < 0) & (np.bincount(rows.twins)[rows.twins] > 1)))
    if by_chance <= _TOLERATED_SHARE * len(rows):
        return rows
    notice = (
        f"{by_chance:,} identical rows have features that also occur with other targets, so they are taken for "
        "separate cases and may fall on both sides of a split. If they are copies, give --group."
    )
    return replace(rows, twins=twin_codes(codes), notices=[*rows.notices, notice])
