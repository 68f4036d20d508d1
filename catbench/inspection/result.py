"""What `inspect` finds. Its JSON is this, field for field."""

from msgspec import Struct

from catbench.settings import Kind, Task


class ColumnSummary(Struct, kw_only=True, frozen=True):
    name: str
    kind: Kind
    levels: int | None  # For categories, ordinals and booleans that are features.
    missing_share: float
    widths: dict[str, int]  # Columns in the models' matrix, by method.
    left_out: str | None
    looks_like_codes: bool
    decimal: str | None
    unit: str | None
    date_order: str | None


class DatasetSummary(Struct, kw_only=True, frozen=True):
    name: str
    sha256: str
    rows: int
    duplicate_rows: int  # Rows that repeat an earlier one.
    target: str | None
    task: Task | None
    classes: list[str]
    id: str | None


class Inspection(Struct, kw_only=True, frozen=True):
    format: int = 1
    dataset: DatasetSummary
    reading: dict[str, str]  # By the name of the flag that changes it.
    columns: list[ColumnSummary]  # Without the target.
    widths: dict[str, int]
    notices: list[str]

    def __str__(self) -> str:
        from catbench.inspection.rendering import render

        return render(self, "table")
