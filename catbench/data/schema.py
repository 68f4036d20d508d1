"""What each column is. Decided once, over the whole training table, and saved with every model."""

from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct

from catbench.base.settings import Fill, Kind, Task
from catbench.data.sentinels import spelled

MISSING_LEVEL = ""
DATE_PARTS = ("days", "year", "month", "weekday")
# Reasons for a column to be left out: the user said so, it has too many gaps, or `encode` only has to copy it.
DROPPED = "dropped"
SPARSE_PREFIX = "missing in over "
COPIED = "copied"
WEIGHT, EXPOSURE = "weight", "exposure"  # Or it has one of these parts to play.
POSIX_FIRST_YEAR = 1969  # Two-digit years run from 1969 to 2068.

# Why a column has its kind. report.inspection words them.
Reason = Literal[
    "given", "empty", "yes or no", "times", "dates", "numbers", "counts", "long codes", "uneven codes", "ticks",
    "row numbers", "all different", "labels", "free text",
]  # fmt: skip
CODE_REASONS = ("long codes", "uneven codes")


class Column(Struct, kw_only=True, frozen=True, dict=True):
    name: str
    kind: Kind
    reason: Reason = "given"
    # Unordered: sorted, with MISSING_LEVEL last. Ordinal: lowest first. A class target: its labels.
    # Boolean: the spellings of false and true, unless they are the numbers 0 and 1.
    levels: list[str] = []
    # Why models do not see the column; None for a feature.
    left_out: str | None = None
    missing: list[str] = []
    missing_share: float = 0.0
    # None on an unordered column means that missing is a level of its own.
    fill: Fill | None = None
    method: str | None = None
    # How the training table writes it, and so how new rows are read. None where no cell showed.
    decimal: str | None = None
    unit: str = ""
    date_order: str | None = None
    has_times: bool = False
    first_year: int = POSIX_FIRST_YEAR  # Of the hundred that two digits can stand for.
    reads_limits: bool = False  # Whether >90 is 90, or a gap.
    sentinels: list[float] = []  # Numbers that stand for a gap. Each has a feature that says where it was.
    # Whole numbers that may be codes or measurements. `kind` is what the values suggest; see encoders.integers.
    doubtful: bool = False

    @cached_property
    def level_places(self) -> dict[str | None, int]:
        return {level: place for place, level in enumerate(self.levels)}

    @cached_property
    def folded_levels(self) -> frozenset[str]:
        return frozenset(level.lower() for level in self.levels)

    @property
    def date_parts(self) -> tuple[str, ...]:
        return (*DATE_PARTS, "hour") if self.has_times else DATE_PARTS


class NumberFeature(NamedTuple):
    """One column of a Dataset's block of numbers."""

    name: str
    column: Column
    partner: Column | None = None  # The other column, if it comes from a pair.


class Schema(Struct, kw_only=True, frozen=True, dict=True):
    columns: list[Column]  # In the table's order, without the target.
    target: Column | None = None
    task: Task | None = None
    id: str | None = None  # The column that predictions are labelled with.
    target_place: int = 0  # How many columns stand before the target.
    separator: str | None = None  # The training table's, with a comma for one that is not text. None if unknown.

    @cached_property
    def features(self) -> list[Column]:
        return [column for column in self.columns if column.left_out is None]

    @cached_property
    def weight(self) -> Column | None:
        return next((column for column in self.columns if column.left_out == WEIGHT), None)

    @cached_property
    def exposure(self) -> Column | None:
        return next((column for column in self.columns if column.left_out == EXPOSURE), None)

    @cached_property
    def categories(self) -> list[Column]:
        """The columns that methods encode, in the order of a Dataset's codes."""
        return [column for column in self.features if column.kind == "unordered"]

    @cached_property
    def doubtful(self) -> list[Column]:
        return [column for column in self.features if column.doubtful]

    @property
    def texts(self) -> list[Column]:
        return [column for column in self.features if column.kind == "text"]

    @property
    def encodable(self) -> list[Column]:
        """All that methods may apply to: the categories, and the numbers that training rows may show to be codes."""
        return [column for column in self.features if column.kind == "unordered" or column.doubtful]

    @cached_property
    def numbers(self) -> list[NumberFeature]:
        found: list[NumberFeature] = []
        for column in self.features:
            if column.kind == "date":
                found += [NumberFeature(f"{column.name}_{part}", column) for part in column.date_parts]
            elif column.kind != "unordered":
                found.append(NumberFeature(column.name, column))
                found += [NumberFeature(f"{column.name}_is_{spelled(code)}", column) for code in column.sentinels]
        return found

    @property
    def classes(self) -> list[str]:
        """Empty for regression."""
        return self.target.levels if self.target and self.task == "classification" else []
