"""How a model is defined. Libraries are imported inside the functions that build estimators."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Knobs = dict[str, Any]


@dataclass(frozen=True)
class Shape:
    """What a model may know about its training matrix when it picks its settings."""

    rows: int
    width: int
    filled: int  # Stored entries per row.
    sparse: bool
    classes: int  # 0 for regression.
    native: tuple[int, ...]  # Places of the columns that hold category codes.
    seed: int

    @property
    def mostly_zeros(self) -> bool:
        """Whether sparse arithmetic beats dense BLAS, or a dense copy would be large."""
        return self.sparse and (self.width > 12 * self.filled or self.rows * self.width > 5e7)

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1


@dataclass
class Recipe:
    """An unfitted estimator, and how to feed it."""

    estimator: Any
    sparse: bool = False
    conditioned: bool = False  # See models.conditioning.
    double: bool = False  # Needs float64.
    # The share of the class frequencies mixed into probabilities that could otherwise be exactly 0 or 1.
    smoothing: float = 0.0
    fewest_per_class: int = 1  # Rarer classes have their rows repeated.
    # Takes (estimator, x, y), in place of estimator.fit. A booster that stopped early returns its rounds.
    fit: Callable[..., int | None] | None = None
    note: str | None = None  # Shown with the results; says when the model is an approximation.


@dataclass(frozen=True)
class Range:
    """Where `tune` looks for one knob. Whole-number ends give whole numbers."""

    low: float
    high: float
    log: bool = True


@dataclass(frozen=True)
class Path:
    knob: str
    # Takes a fitted estimator, its training x and y, and held-out x. Yields each value with its raw predictions.
    follow: Callable[..., Iterator[tuple[float, Any]]]


@dataclass(frozen=True)
class Family:
    name: str
    modules: tuple[str, ...]  # Imported before the clock starts.
    library: Callable[[Shape], Recipe]
    knobs: Callable[[Shape], Knobs]  # Our settings for data of this shape.
    build: Callable[[Shape, Knobs], Recipe]
    space: dict[str, Range] = field(default_factory=dict)
    path: Path | None = None
    native_levels: int = 0  # The most levels that its own categorical splits take; 0 if it has none.
    library_is_native: bool = True  # False if only our choice of class has such splits.
    further_parameters: tuple[str, ...] = ()  # Accepted by the library, though get_params leaves them out.


def between(low: float, value: float, high: float) -> int:
    return round(min(max(value, low), high))


def feature_share(shape: Shape, multiple: float) -> float:
    """The share of columns that a tree tries at each split: a multiple of their square root."""
    return round(min(1.0, multiple / shape.filled**0.5), 3)
