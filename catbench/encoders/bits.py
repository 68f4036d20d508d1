"""Methods that write a level's number in binary."""

import numpy as np

from catbench.encoders.base import Category, Code
from catbench.encoders.numbers import numeric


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
