"""What an encoder is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np

from catbench.base.seeds import random_stream
from catbench.base.specs import Range

FOLDS = 5  # For cross-fitting. With fewer, training rows get much noisier values than new rows do.

# What an output column means, which decides how models that add or measure distances scale it. A number or a rank may
# have any scale, and is standardised. A flag or a component keeps its own. An effect is in the target's units, and is
# divided by the target's spread. A native column holds codes, and an indicator column the one place that is set.
Role = Literal["number", "flag", "rank", "effect", "native", "indicator", "component"]


@runtime_checkable
class LevelReader(Protocol):
    """Encodes levels that training never saw, from their spelling."""

    def rows(self, levels: list[str]) -> np.ndarray: ...


@dataclass
class Training:
    """All that an encoder may learn from: one split's training rows."""

    numbers: np.ndarray  # Filled and standardised.
    # Rows × outputs: the target as models fit it, the second class's indicator, or every class's indicator.
    response: np.ndarray | None
    classes: list[str]  # Empty for regression.
    units: np.ndarray | None  # Rows with the same value must share a fold.
    identity: tuple[object, ...]
    weights: np.ndarray | None = None  # Of the response, on the scale of rows.
    quantile: float | None = None  # The one that the metric rewards, if not a mean.
    categories: list[Category] = field(default_factory=list)
    shared: dict[str, Any] = field(default_factory=dict)  # For work that one method does once for all columns.

    @cached_property
    def folds(self) -> np.ndarray:
        """Each row's fold for cross-fitting."""
        stream = random_stream(*self.identity, "folds")
        if self.units is None:
            return (stream.permutation(len(self.numbers)) % FOLDS).astype(np.int8)
        distinct, unit = np.unique(self.units, return_inverse=True)
        return (stream.permutation(len(distinct)) % FOLDS).astype(np.int8)[unit]


@dataclass
class Category:
    """One unordered column on the training rows. Every level here occurs at least once."""

    name: str
    levels: list[str]
    codes: np.ndarray
    counts: np.ndarray
    training: Training

    @property
    def response(self) -> np.ndarray:
        assert self.training.response is not None
        return self.training.response

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each level's weight. Without weights, its rows."""
        return self.counts if self.training.weights is None else np.bincount(self.codes, self.training.weights)

    def support(self) -> np.ndarray:
        """Rows per level, where rows that must share a fold count once."""
        if (units := self.training.units) is None:
            return self.counts
        pairs = np.unique(units.astype(np.int64) * len(self.levels) + self.codes)
        return np.bincount(pairs % len(self.levels))

    def stream(self) -> np.random.Generator:
        return random_stream(*self.training.identity, self.name.casefold())

    def with_mean_row(self, table: np.ndarray) -> np.ndarray:
        """Append the training mean, as the row for unseen levels."""
        return np.vstack([table, self.sizes @ table / self.sizes.sum()])


@dataclass
class Code:
    """An encoder's answer for one column."""

    role: Role
    labels: list[str]  # One suffix per output column; "" keeps the column's own name.
    # A row per level, then one for unseen levels. For indicators, the one output column to set, or -1.
    table: np.ndarray
    cross_fitted: np.ndarray | None = None  # Per training row, used in the table's place while fitting.
    reader: LevelReader | None = None


@dataclass(frozen=True)
class Deferred:
    """A yes or no that takes users' code to find, so it is found only where it is read."""

    find: Callable[[], bool]

    def __bool__(self) -> bool:
        return self.find()


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    fit: Callable[..., Code]  # Takes a Category, then the method's parameters as keywords with defaults.
    needs_target: bool | Deferred = False
    looks_across: bool = False  # Learns from the numbers and the other categories too.
    dense: bool = False  # Indicators are held dense.
    space: dict[str, Range] = field(default_factory=dict)  # Where `tune` looks.
