"""Methods that set one column to 1 per row."""

import zlib

import numpy as np

from catbench.data.schema import MISSING_LEVEL
from catbench.encoders.base import Category, Code


def one_hot(category: Category) -> Code:
    labels = ["missing" if level == MISSING_LEVEL else level for level in category.levels]
    return indicator_code(np.arange(len(labels)), labels)


def hashed(category: Category, buckets: int = 32) -> Code:
    slots = np.array([zlib.crc32(level.encode()) % buckets for level in category.levels])
    return indicator_code(slots, [f"hash{bucket}" for bucket in range(buckets)])


def indicator_code(slots: np.ndarray, labels: list[str]) -> Code:
    return Code("indicator", labels, np.append(slots, -1).astype(np.int32)[:, None])
