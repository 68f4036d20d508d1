"""Methods that need only the levels and their counts: one number, indicators, or bits."""

import zlib

import numpy as np

from catbench.data.schema import MISSING_LEVEL
from catbench.encoders.base import Category, Code


def numeric(category: Category) -> Code:
    return Code("rank", [""], category.with_mean_row(np.arange(len(category.levels))[:, None]))


def count(category: Category) -> Code:
    return Code("rank", [""], np.append(category.sizes / category.sizes.sum(), 0)[:, None])


def native(category: Category) -> Code:
    # Commonest first, so a model with a limit on levels pools the rarest by capping the code.
    rank = np.argsort(np.argsort(-category.sizes, kind="stable"))
    return Code("native", [""], np.append(rank, np.nan)[:, None])


def drop(category: Category) -> Code:
    return Code("flag", [], np.empty((len(category.levels) + 1, 0)))


def one_hot(category: Category) -> Code:
    labels = ["missing" if level == MISSING_LEVEL else level for level in category.levels]
    return indicator_code(np.arange(len(labels)), labels)


def hashed(category: Category, buckets: int = 32) -> Code:
    slots = np.array([zlib.crc32(level.encode()) % buckets for level in category.levels])
    return indicator_code(slots, [f"hash{bucket}" for bucket in range(buckets)])


def indicator_code(slots: np.ndarray, labels: list[str]) -> Code:
    return Code("indicator", labels, np.append(slots, -1).astype(np.int32)[:, None])


def dense_binary(category: Category) -> Code:
    count = len(category.levels)
    width = dense_width(count)
    return bit_code(category.with_mean_row(bits(category.stream().permutation(count), width)))


def binary(category: Category) -> Code:
    count = len(category.levels)
    return bit_code(bits(np.append(np.arange(1, count + 1), 0), count.bit_length()))


def rule(category: Category, limit: int = 1000) -> Code:
    return numeric(category) if len(category.levels) < limit else binary(category)


def dense_width(levels: int) -> int:
    return (levels - 1).bit_length()


def bits(numbers: np.ndarray, width: int) -> np.ndarray:
    """Lowest bit first."""
    return ((numbers[:, None] >> np.arange(width)) & 1).astype(np.float32)


def bit_code(table: np.ndarray) -> Code:
    return Code("flag", [str(bit + 1) for bit in range(table.shape[1])], table)
