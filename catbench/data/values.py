"""Turn a column's cells into numbers, the same way for training tables and for new ones."""

from dataclasses import dataclass, field

import numpy as np

from catbench.base.errors import CatbenchError
from catbench.base.settings import Settings
from catbench.data.dataset import UNSEEN_ORDINAL
from catbench.data.date_text import century_shift, date_part, serial_days
from catbench.data.duration_text import TIME_UNITS
from catbench.data.findings import Findings, quoted
from catbench.data.formats import DATE_ORDER, DECIMAL, Doubt, read_one_way, weigh
from catbench.data.levels import match_levels
from catbench.data.number_text import is_currency
from catbench.data.scan import Cells
from catbench.data.schema import Column
from catbench.data.texts import Texts
from catbench.io.table import Table

# Beside these, a bare number is on another scale, and not just a value whose unit was left off.
_SCALES = frozenset({"%", "‰", "k", "m", "b", "bn", "mn", "million", "billion", "lakh", "cr", "crore"})
_MILLISECONDS_A_DAY = 86_400_000


@dataclass
class ValueReader:
    table: Table
    settings: Settings
    lines: np.ndarray
    findings: Findings = field(default_factory=Findings)
    texts: Texts = field(default_factory=Texts)

    def values(self, cells: Cells, column: Column) -> np.ndarray:
        """One per row, with NaN for a gap."""
        vocabulary = cells.vocabulary
        if column.kind == "ordinal":
            places = match_levels(cells, column.levels)
            values = np.where(places < 0, np.nan, places)
        elif column.kind == "boolean":
            values = cells.of(vocabulary.truth).astype(np.float64)
        elif column.kind == "date":
            values = self._days(cells, column)
        elif column.kind == "text":
            keys = self.texts.add(vocabulary.texts.gather(cells.entries))
            values = _without(keys, gaps_among_values(cells, column))
        elif column.unit in TIME_UNITS:
            values = cells.of(vocabulary.seconds[column.unit])
        else:
            values = self._amounts(cells, column)
        values = _without(values, cells.of(vocabulary.marked_missing(column.missing)))
        unread = np.isnan(values) & ~gaps_among_values(cells, column)
        if column.kind == "ordinal":
            values = np.where(unread, UNSEEN_ORDINAL, values)
            self.report("unordered", cells, column.name, unread)
        elif unread.any():
            other_unit = unread & (column.kind == "numeric") & (cells.of(vocabulary.amounts.unit) > 0)
            self.report("units", cells, column.name, other_unit)
            self.report("words", cells, column.name, unread & ~other_unit)
        return cells.per_row(values)

    def instants(self, cells: Cells, column: Column) -> np.ndarray:
        """As `values`, but with times in one zone, so that they sort as they happened."""
        values = self.values(cells, column)
        if column.kind != "date":
            return values
        offsets = cells.per_row(np.nan_to_num(cells.of(cells.vocabulary.dates.offset)))
        # Rounded, so that one instant is one number in whichever zone it was written.
        return np.round((values - offsets) * _MILLISECONDS_A_DAY) / _MILLISECONDS_A_DAY if offsets.any() else values

    def decimal(self, cells: Cells, name: str, usual: str | None) -> str | None:
        """The option, or what the cells show, or else `usual`. None if it makes no difference."""
        if name in self.table.typed_numbers:
            return "."
        evidence = weigh(cells, DECIMAL)
        if (mark := self.settings.decimal or evidence.favoured or usual) or evidence.ambiguous is None:
            return mark
        text = cells.text(evidence.ambiguous)
        if self.table.separator == ";" or ("," in text and self.table.separator not in (",", None)):
            raise CatbenchError(
                f"In column {name} of {self.table.name}, {self.example(cells, evidence.ambiguous)} "
                f"{DECIMAL.question}. {DECIMAL.remedy}"
            )
        if "," in text:
            self.findings.add("thousands", name, quoted(text))
        return "."

    def date_order(self, cells: Cells, name: str, usual: str | None) -> str | None:
        """As `decimal`, for the order of day and month."""
        evidence = weigh(cells, DATE_ORDER)
        if (order := self.settings.date_order or evidence.favoured or usual) or evidence.ambiguous is None:
            return order
        text = cells.text(evidence.ambiguous)
        order = "mdy" if "/" in text and self.table.separator != ";" else "dmy"
        self.findings.add("dates", name, f"{quoted(text)} is read {'month' if order == 'mdy' else 'day'} first")
        return order

    def report(self, topic: str, cells: Cells, name: str, entries: np.ndarray) -> None:
        if entries.any():
            first = cells.codes[entries[cells.codes].argmax()]
            self.findings.add(topic, name, self.example(cells, first), cells.rows(entries))

    def example(self, cells: Cells, entry: int) -> str:
        return f"{quoted(cells.text(entry))} on {self.table.line_word} {self.lines[(cells.codes == entry).argmax()]}"

    def _amounts(self, cells: Cells, column: Column) -> np.ndarray:
        values = _without(self._read(cells, column, DECIMAL), ~in_unit(cells, column.unit))
        limits = cells.of(cells.vocabulary.amounts.limit)
        if not column.reads_limits:
            return _without(values, limits)
        self.report("limits", cells, column.name, limits & ~np.isnan(values) & ~gaps_among_values(cells, column))
        return values

    def _days(self, cells: Cells, column: Column) -> np.ndarray:
        shift = century_shift(cells.of(cells.vocabulary.dates.short_year), column.first_year)
        days = self._read(cells, column, DATE_ORDER) + shift
        return np.where(np.isnan(days), serials(cells), days)

    def _read(self, cells: Cells, column: Column, doubt: Doubt) -> np.ndarray:
        way = getattr(column, doubt.field)
        values, odd = read_one_way(cells, doubt, way)
        if way:
            self.report("other_way", cells, column.name, odd)
        return values


def number_features(values: np.ndarray, column: Column) -> list[np.ndarray]:
    """The column's part of a Dataset's block of numbers."""
    if column.kind == "date":
        return [date_part(values, part) for part in column.date_parts]
    flags = [values == code for code in column.sentinels]
    return [_without(values, np.any(flags, axis=0)) if flags else values, *flags]


def gaps_among_values(cells: Cells, column: Column) -> np.ndarray:
    """Which entries mean "missing" in a column of numbers, dates or booleans."""
    return cells.of(cells.vocabulary.marked_missing(column.missing)) | cells.of(cells.vocabulary.is_missing_word)


def serials(cells: Cells) -> np.ndarray:
    """Each entry's days since 1970, if it could be a spreadsheet's count of days."""
    amounts = cells.vocabulary.amounts
    dressed = (cells.of(amounts.unit) > 0) | cells.of(amounts.limit)
    return _without(serial_days(read_one_way(cells, DECIMAL, ".")[0]), dressed)


def in_unit(cells: Cells, unit: str) -> np.ndarray:
    """Which entries can be compared with numbers in this unit."""
    amounts = cells.vocabulary.amounts
    places = cells.of(amounts.unit)
    alike = (places == 0) & (cells.of(amounts.by_decimal["."]) == 0) if unit in _SCALES else places == 0
    for place in np.unique(places[places > 0]):
        if amounts.units[place] == unit or (not unit and is_currency(amounts.units[place])):
            alike |= places == place
    return alike


def _without(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Copies only if it must."""
    return np.where(gaps, np.nan, values) if gaps.any() else values
