"""Hold new rows to the formats of the training table, and refuse a table that they would misread."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from catbench.base.errors import CatbenchError
from catbench.base.settings import Settings
from catbench.data.duration_text import TIME_UNITS
from catbench.data.formats import DATE_ORDER, DECIMAL, Doubt, agreed, doubt_of, weigh
from catbench.data.scan import Cells, Scan
from catbench.data.schema import Column
from catbench.data.values import ValueReader, gaps_among_values
from catbench.io.table import Table

# Fewer cells that are written the other way are slips. This many, if they are the majority, are the table's format.
_FEWEST_CONTRARY_ROWS = 3
_DATE_EXAMPLES = {"dmy": "31/01/2024", "mdy": "01/31/2024", None: "2024-01-31"}


@dataclass
class _Tally:
    """What one column's cells have shown so far."""

    only: Counter[str] = field(default_factory=Counter)  # As Evidence.only.
    ambiguous: str = ""  # An example, as is the next.
    unreadable: str = ""
    readable: bool = False


class NewFormats:
    """Training decides how a cell is read, so that no other row bears on it.

    Training cannot speak for a format that it never showed, nor for a table that was saved with another separator.
    A doubtful cell is then read in the one way that the whole table shows, and refused if it shows none or both.
    """

    def __init__(self, columns: list[Column], separator: str | None, table: Table, settings: Settings) -> None:
        self._columns, self._separator, self._table, self._settings = columns, separator, table, settings
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)

    def settled(self, reader: ValueReader, cells: Cells, column: Column) -> Column:
        """The column, with the format in which to read these cells."""
        if (doubt := doubt_of(column)) is None:
            return column
        way = self._given(column, doubt)
        if way is None:
            evidence, tally = weigh(cells, doubt), self._tallies[column.name]
            example = "" if evidence.ambiguous is None else reader.example(cells, evidence.ambiguous)
            if not self._is_open(column, doubt):
                way = getattr(column, doubt.field)
                tally.only.update(evidence.only)
                tally.ambiguous = tally.ambiguous or example
            elif example:
                way = self._shown_way(reader, cells, column, doubt, example)
        return replace(column, **{doubt.field: way})

    def note(self, reader: ValueReader, cells: Cells, column: Column, values: np.ndarray) -> None:
        """`values` are what was read from the cells."""
        tally = self._tallies[column.name]
        # A zero reads the same in any unit.
        tally.readable |= column.kind == "ordinal" or bool((np.abs(values) > 0).any())
        tally.readable |= column.kind == "boolean" and not np.isnan(values).all()
        if not tally.readable and not tally.unreadable:
            unread = np.isnan(values) & ~cells.per_row(gaps_among_values(cells, column))
            tally.unreadable = reader.example(cells, cells.codes[unread.argmax()]) if unread.any() else ""

    def check(self) -> None:
        """Once every row has been read."""
        for column in self._columns:
            tally, where = self._tallies[column.name], f"Column {column.name} of {self._table.name}"
            if tally.unreadable and not tally.readable:
                raise CatbenchError(
                    f"{where} cannot be read: it has {tally.unreadable}, where training had {_written(column)}. "
                    "Write it as in training, or leave its cells empty."
                )
            if tally.ambiguous and (doubt := doubt_of(column)):
                usual = tally.only[getattr(column, doubt.field)]
                if tally.only.total() - usual >= max(_FEWEST_CONTRARY_ROWS, usual + 1):
                    raise CatbenchError(
                        f"{where} is not written as in training, which had {_written(column)}, "
                        f"so {tally.ambiguous} {doubt.question}. {doubt.remedy}"
                    )

    def _given(self, column: Column, doubt: Doubt) -> str | None:
        typed = doubt is DECIMAL and column.name in self._table.typed_numbers
        return "." if typed else getattr(self._settings, doubt.field)

    def _is_open(self, column: Column, doubt: Doubt) -> bool:
        separators = {self._separator or ",", self._table.separator or ","}
        # Semicolons come with another country's habits. Tabs do so often enough to matter for a factor of 1,000.
        resaved = len(separators) > 1 and (doubt is DECIMAL or ";" in separators)
        return resaved or getattr(column, doubt.field) is None

    def _shown_way(self, reader: ValueReader, cells: Cells, column: Column, doubt: Doubt, example: str) -> str | None:
        ways = self._ways_shown[column.name] or {
            way for other in self._columns if doubt_of(other) is doubt for way in self._ways_shown[other.name]
        }
        if way := agreed(ways):
            return way
        usual = getattr(column, doubt.field)
        customary = self._table.separator == ";" and usual in ("dmy", ",")
        if not ways and usual and (customary or self._separator is None):
            return str(usual)
        if not ways and doubt is DECIMAL:
            return reader.decimal(cells, column.name, None)
        raise CatbenchError(
            f"In column {column.name} of {self._table.name}, {example} {doubt.question}. {doubt.remedy}"
        )

    @cached_property
    def _ways_shown(self) -> dict[str, set[str]]:
        """Per column, the ways that some cell needs. Reads the table once more."""
        doubts = {c.name: doubt for c in self._columns if (doubt := doubt_of(c)) and not self._given(c, doubt)}
        shown: dict[str, set[str]] = defaultdict(set)
        for part in self._table.parts():
            scan = Scan([part].copy, list(doubts))
            for name, doubt in doubts.items():
                shown[name] |= {way for way, rows in weigh(scan.take(name), doubt).only.items() if rows}
        return shown


def _written(column: Column) -> str:
    """The column's format, by example."""
    if column.kind == "boolean":
        return " and ".join(f"'{word}'" for word in column.levels or "01")
    if doubt_of(column) is DATE_ORDER:
        return f"dates such as '{_DATE_EXAMPLES[column.date_order]}'"
    if column.unit in TIME_UNITS:
        return "times such as '1:30:00'"
    number = f"12{column.decimal}5" if column.decimal else "12"
    return f"numbers such as '{number}{' ' if column.unit.isalpha() else ''}{column.unit}'"
