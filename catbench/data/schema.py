"""What each column is. Decided once, over the whole training table, and saved with every model."""

from typing import NamedTuple

from msgspec import Struct

from catbench.settings import Fill, Kind, Task

MISSING_LEVEL = ""
DATE_PARTS = ("days", "year", "month", "weekday")


class Column(Struct, kw_only=True, frozen=True):
    name: str
    kind: Kind
    # Unordered: sorted, with MISSING_LEVEL last. Ordinal: lowest first. A class target: its labels.
    levels: list[str] = []
    # Why models do not see the column; None for a feature.
    left_out: str | None = None
    missing: list[str] = []
    missing_share: float = 0.0
    # None on an unordered column means that missing is a level of its own.
    fill: Fill | None = None
    method: str | None = None


class NumberFeature(NamedTuple):
    """One column of a Dataset's block of numbers."""

    name: str
    column: Column


class Schema(Struct, kw_only=True, frozen=True):
    columns: list[Column]  # In the table's order, without the target.
    target: Column | None = None
    task: Task | None = None
    id: str | None = None  # The column that predictions are labelled with.

    @property
    def features(self) -> list[Column]:
        return [column for column in self.columns if column.left_out is None]

    @property
    def categories(self) -> list[Column]:
        """The columns that methods encode, in the order of a Dataset's codes."""
        return [column for column in self.features if column.kind == "unordered"]

    @property
    def numbers(self) -> list[NumberFeature]:
        found: list[NumberFeature] = []
        for column in self.features:
            if column.kind == "date":
                found += [NumberFeature(f"{column.name}_{part}", column) for part in DATE_PARTS]
            elif column.kind != "unordered":
                found.append(NumberFeature(column.name, column))
        return found

    @property
    def classes(self) -> list[str]:
        """Empty for regression."""
        return self.target.levels if self.target and self.task == "classification" else []
