"""How a model is defined. Libraries are imported inside the functions that build estimators."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from catbench.base.errors import CatbenchError
from catbench.base.specs import Range

Knobs = dict[str, Any]
# What a model does with columns, by which `auto` encodes them: adds them up, splits on the best, splits on the best
# of a few that it draws, or measures distances over them.
ColumnUse = Literal["adds", "splits", "draws", "measures"]

SMALL_ROWS = 2_000  # With fewer, a tenth of the rows is too few to watch, and models are kept smaller.
MANY_CLASSES = 15  # Past this, most classes get too few rows in any leaf or neighbourhood.
_SPARSE_RATIO = 12  # Columns per stored entry from which sparse arithmetic beats dense BLAS.
LARGE_CELLS = 5e7  # A dense copy of this many takes 200 MB.


@dataclass(frozen=True)
class Shape:
    """What a model may know when it picks its settings."""

    rows: int
    width: int
    filled: int  # Stored entries per row.
    sparse: bool
    classes: int  # 0 for regression.
    native: tuple[int, ...]  # Places of the columns that hold category codes.
    seed: int
    target_scale: float = 1.0  # What the target has been divided by.
    given: Knobs = field(default_factory=dict)  # The parameters that were asked for, which ours must make way for.
    weight: float | None = None  # The rows' total, on the scale of rows.
    # The loss to fit, if it is not squared error: a deviance of this power, or the pinball loss of this quantile.
    power: float = 0.0
    quantile: float | None = None
    # Under a deviance, the variance that the target's zeros bring, over its squared mean. It is large for rare claims.
    noise: float = 0.0

    @property
    def weighted_rows(self) -> float:
        return self.weight or self.rows

    @property
    def mostly_zeros(self) -> bool:
        """Whether sparse arithmetic beats dense BLAS, or a dense copy would be large."""
        return self.sparse and (self.width > _SPARSE_RATIO * self.filled or self.rows * self.width > LARGE_CELLS)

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
    # Takes (estimator, x, y, weights), in place of estimator.fit. A booster that stopped early returns its rounds.
    fit: Callable[..., int | None] | None = None
    # Takes the fitted estimator. What it returns, if anything, predicts in its place.
    stand_in: Callable[[Any], Any] | None = None
    note: str | None = None  # Shown with the results; says when the model is an approximation.
    takes_weights: bool = True  # Otherwise its rows are resampled.
    fits_loss: bool = False  # It fits the Shape's loss, and will not overfit. Otherwise trial fits correct it.
    log_link: bool = False  # The estimator predicts the logarithm of the target's mean.


@dataclass(frozen=True)
class KnobPath:
    knob: str
    # Takes a fitted estimator, its training x, y and weights, and held-out x. Yields values with raw predictions.
    follow: Callable[..., Iterator[tuple[float, Any]]]


@dataclass(frozen=True)
class ParameterRules:
    """How a user's parameters are read, where the estimator's `get_params` does not say it all."""

    further: Collection[str] = ()  # The library takes these too.
    standard_name: Callable[[str], str] = str  # From any alias.
    overrides: dict[str, str] = field(default_factory=dict)  # A parameter, and the knob of ours that it replaces.
    in_target_units: Collection[str] = ()  # Parameters and losses that need the target as it is.
    check: Callable[[Shape], None] | None = None  # Refuses what is given but cannot mean what the library says.


@dataclass(frozen=True)
class Family:
    name: str
    modules: tuple[str, ...]  # Imported before the clock starts.
    library: Callable[[Shape], Recipe]
    knobs: Callable[[Shape], Knobs]  # Our settings for data of this shape.
    build: Callable[[Shape, Knobs], Recipe]
    space: dict[str, Range] = field(default_factory=dict)
    path: KnobPath | None = None
    native_levels: int = 0  # The most levels that its own categorical splits take; 0 if it has none.
    library_is_native: bool = True  # False if only our choice of class has such splits.
    column_use: ColumnUse = "adds"
    rules: ParameterRules = ParameterRules()
    starts: tuple[Knobs, ...] = ()  # Points of `space` that are often good, for `tune`. The most cautious is last.
    is_random: bool = True  # Whether another seed gives another fit.


def fit_weighted(estimator: Any, x: Any, y: np.ndarray, weights: np.ndarray | None, **options: Any) -> Any:
    if weights is not None:
        step = f"{estimator.steps[-1][0]}__" if hasattr(estimator, "steps") else ""
        options[f"{step}sample_weight"] = weights
    return estimator.fit(x, y, **options)


def logistic_penalty(alpha: float) -> Knobs:
    """For LogisticRegression, which took its inverse before scikit-learn 1.10."""
    from sklearn.linear_model import LogisticRegression

    return {"alpha": alpha} if hasattr(LogisticRegression(), "alpha") else {"C": 1 / alpha if alpha else np.inf}


def refusal(name: str, value: object, reason: str) -> CatbenchError:
    return CatbenchError(f"Cannot use {name}={value}: {reason}.")


def between(low: float, value: float, high: float) -> int:
    return round(min(max(value, low), high))


def feature_share(shape: Shape, multiple: float) -> float:
    """The share of columns that a tree tries at each split: a multiple of their square root."""
    return round(min(1.0, multiple / shape.filled**0.5), 3)
