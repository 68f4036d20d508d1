"""What `inspect` finds, and how it is shown. Its JSON is the Inspection, field for field."""

import shutil
import textwrap

import msgspec
from msgspec import Struct
from rich.cells import cell_len

from catbench.base.settings import Format, Kind, Task
from catbench.base.text import counted, listed, printable
from catbench.report.document import Sentence, TextTable
from catbench.report.exports import csv_text, markdown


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
        return render(self, "table")


_GAP = "  "
_NARROWEST_NAME = 16
_DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}


def render(found: Inspection, format: Format) -> str:
    if format == "json":
        return msgspec.json.format(msgspec.json.encode(found)).decode() + "\n"
    return {"table": _table, "csv": _csv, "markdown": _markdown}[format](found)


def _table(found: Inspection) -> str:
    """Laid out by hand: a Rich table of a few hundred columns takes longer than reading them."""
    rows, screen = [[printable(cell) for cell in row] for row in _cells(found)], shutil.get_terminal_size().columns
    widths = [max(cell_len(row[place]) for row in rows) for place in range(len(rows[0]))]
    room = max(screen - sum(widths[1:]) - len(_GAP) * (len(widths) - 1), _NARROWEST_NAME)
    widths[0] = max(width for row in rows if (width := cell_len(row[0])) <= room)
    lines = []
    for name, *cells in rows:
        # A long name gets a line of its own.
        above, name = (f"{name}\n", "") if cell_len(name) > room else ("", name)
        padded = (_padded(cell, widths[at], left=at in (0, 1, len(cells))) for at, cell in enumerate([name, *cells]))
        lines.append(above + _GAP.join(padded).rstrip())
    rule = "-" * min(sum(widths) + len(_GAP) * (len(widths) - 1), screen)
    heading = [textwrap.fill(printable(line), screen, subsequent_indent="  ") for line in _heading(found)]
    return "\n".join([*heading, "", lines[0], rule, *lines[1:-1], rule, lines[-1], ""])


def _markdown(found: Inspection) -> str:
    header, *rows = _cells(found)
    return markdown([*map(Sentence, _heading(found)), TextTable("", header, [[*row] for row in rows], numeric_from=2)])


def _csv(found: Inspection) -> str:
    rows = (
        [
            column.name,
            column.kind,
            column.levels,
            round(column.missing_share, 6),
            *column.widths.values(),
            _note(column),
        ]
        for column in found.columns
    )
    return csv_text(["column", "kind", "levels", "missing_share", *found.widths, "note"], rows)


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


def _cells(found: Inspection) -> list[list[str]]:
    rows = [["Column", "Kind", "Levels", "Missing", *found.widths, "Note"]]
    for column in found.columns:
        widths = ["" if column.left_out else f"{width:,}" for width in column.widths.values()]
        levels = f"{column.levels:,}" if column.levels else ""
        rows.append([column.name, column.kind, levels, _percent(column.missing_share), *widths, _note(column)])
    rows.append(["Encoded width", "", "", "", *(f"{width:,}" for width in found.widths.values()), ""])
    return rows


def _note(column: ColumnSummary) -> str:
    if column.left_out:
        return f"left out: {column.left_out}"
    remarks = (
        "looks like codes" if column.looks_like_codes else None,
        column.unit and f"in {column.unit}",
        "decimal comma" if column.decimal == "," else None,
        _DATE_ORDERS.get(column.date_order or ""),
    )
    return ", ".join(filter(None, remarks))


def _percent(share: float) -> str:
    if share in (0, 1):
        return "100%" if share else ""
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def _padded(cell: str, width: int, left: bool) -> str:
    padding = " " * (width - cell_len(cell))
    return cell + padding if left else padding + cell
