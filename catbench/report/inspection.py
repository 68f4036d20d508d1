"""What `inspect` finds, and how it is shown. Its JSON is the Inspection, field for field."""

import re

import msgspec
from msgspec import Struct

from catbench.base.settings import Format, Kind, Task
from catbench.base.text import counted, listed
from catbench.data.schema import Column, Reason
from catbench.report.document import Block, Entry, Sentence, TextTable
from catbench.report.exports import csv_text, markdown
from catbench.report.terminal import blocks_text


class ColumnSummary(Struct, kw_only=True, frozen=True):
    name: str
    kind: Kind
    reason: str
    flag: str  # Give it with the column's name to change the kind.
    doubtful: bool  # Whole numbers that training rows may show to be codes, or measurements.
    looks_like_codes: bool  # Whole numbers that were made a category by their values alone.
    levels: int | None  # For categories, ordinals and booleans that are features.
    missing_share: float
    widths: dict[str, int]  # Columns in the models' matrix, by method.
    left_out: str | None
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
        return render(self, "table")


_DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}
_REASONS: dict[Reason, str] = {
    "given": "set by a flag, the config or the DataFrame's type",
    "empty": "no values",
    "yes or no": "two values that mean yes and no",
    "times": "clock times or durations",
    "dates": "dates",
    "numbers": "numbers",
    "counts": "whole numbers that repeat; also a category where training rows show that",
    "long codes": "codes: scattered whole numbers of one length that repeat",
    "uneven codes": "codes: whole numbers that are far commoner or rarer than their neighbours",
    "ticks": "a 1 in some rows and nothing in the others",
    "row numbers": "a different whole number for each row",
    "all different": "a different label for nearly every row",
    "labels": "labels that repeat",
    "free text": "several words a cell, and few cells alike",
}
_SHOWN_NAMES = 12
_NUMBER = re.compile(r"\W*[\d.,]+(?: \w+|\W*)")


def explained(column: Column) -> tuple[str, str]:
    """Why the column has its kind, and the flag that gives it the likeliest other one."""
    flag = "--categorical"
    if column.reason == "row numbers":
        flag = "--numeric"
    elif column.kind == "unordered":
        numbers = sum(_NUMBER.fullmatch(level) is not None for level in column.levels[:_SHOWN_NAMES])
        flag = "--numeric" if 2 * numbers > min(len(column.levels), _SHOWN_NAMES) else "--text"
    return _REASONS[column.reason], flag


def render(found: Inspection, format: Format) -> str:
    if format == "json":
        return msgspec.json.format(msgspec.json.encode(found)).decode() + "\n"
    if format == "csv":
        return _csv(found)
    return (markdown if format == "markdown" else blocks_text)(inspection_blocks(found))


def inspection_blocks(found: Inspection) -> list[Block]:
    return [*map(Sentence, _heading(found)), _columns_table(found), _reasons_table(found)]


def _csv(found: Inspection) -> str:
    rows = (
        [c.name, c.kind, c.levels, round(c.missing_share, 6), *c.widths.values(), _note(c), c.reason, c.flag]
        for c in found.columns
    )
    return csv_text(["column", "kind", "levels", "missing_share", *found.widths, "note", "reason", "flag"], rows)


def _heading(found: Inspection) -> list[str]:
    dataset = found.dataset
    repeats = f" ({dataset.duplicate_rows:,} repeat an earlier row)" if dataset.duplicate_rows else ""
    columns = counted(len(found.columns) + (dataset.target is not None), "column")
    lines = [f"{dataset.name}: {counted(dataset.rows, 'row')}{repeats}, {columns}"]
    if found.reading:
        choices = (
            f"{flag} {value if len(value) > 1 or value.isdigit() else repr(value)}"
            for flag, value in found.reading.items()
        )
        lines.append(f"Read with {', '.join(choices)}")
    if dataset.target is not None:
        classes = f" into {listed(dataset.classes, 5)}" if dataset.classes else ""
        lines.append(f"Target: {dataset.target} ({dataset.task}{classes})")
    return lines


def _columns_table(found: Inspection) -> TextTable:
    rows: list[list[str | Entry]] = []
    for column in found.columns:
        widths = ["" if column.left_out else f"{width:,}" for width in column.widths.values()]
        levels = f"{column.levels:,}" if column.levels else ""
        rows.append([column.name, column.kind, _note(column), levels, _percent(column.missing_share), *widths])
    total: list[str | Entry] = ["Encoded width", "", "", "", "", *(f"{width:,}" for width in found.widths.values())]
    return TextTable("", ["Column", "Kind", "Note", "Levels", "Missing", *found.widths], rows, [total], numeric_from=3)


def _reasons_table(found: Inspection) -> TextTable:
    """Columns with one reason share a row, so that a wide table's are read at a glance."""
    names: dict[tuple[str, str, str], list[str]] = {}
    for column in found.columns:
        names.setdefault((column.kind, column.reason, column.flag), []).append(column.name)
    rows: list[list[str | Entry]] = [[listed(own, _SHOWN_NAMES), *why] for why, own in sorted(names.items())]
    return TextTable("", ["Columns", "Kind", "Why", "To change"], rows, numeric_from=None)


def _note(column: ColumnSummary) -> str:
    if column.left_out:
        return f"left out: {column.left_out}"
    remarks = (
        column.unit and f"in {column.unit}",
        "decimal comma" if column.decimal == "," else None,
        _DATE_ORDERS.get(column.date_order or ""),
    )
    return ", ".join(filter(None, remarks))


def _percent(share: float) -> str:
    if share in (0, 1):
        return "100%" if share else ""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"
