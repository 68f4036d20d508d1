"""Recognise rows in another file, whatever its order and whatever else it holds."""

import zlib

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
