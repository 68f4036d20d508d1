"""Turn a column's cells into numbers, the same way for training tables and for new ones."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.base.settings import Settings
from catbench.data.dataset import UNSEEN_ORDINAL
from catbench.data.date_text import date_part
from catbench.data.findings import Findings, quoted
from catbench.data.levels import match_levels
from catbench.data.number_text import is_currency
from catbench.data.scan import Cells, Measured
from catbench.data.schema import Column
from catbench.io.table import Table

# Beside these, a bare number is on another scale, and not just a value whose unit was left off.
_SCALES = frozenset({"%", "‰", "k", "m", "b", "bn", "mn", "million", "billion", "lakh", "cr", "crore"})


class FormatVote(NamedTuple):
    """What a column's own cells say about two ways of reading them."""

    favoured: str | None  # The way that reads more rows.
    ambiguous: int | None  # An entry that both ways read, differently.
    readable: np.ndarray  # Per entry.


def weigh(cells: Cells, readings: dict[str, np.ndarray]) -> FormatVote:
    (first, one), (second, other) = ((name, cells.of(values)) for name, values in readings.items())
    in_one, in_other = ~np.isnan(one), ~np.isnan(other)
    lead = cells.rows(in_one) - cells.rows(in_other)
    differing = np.flatnonzero(in_one & in_other & (one != other))
    favoured = None if lead == 0 else first if lead > 0 else second
    return FormatVote(favoured, int(differing[0]) if len(differing) else None, in_one | in_other)


@dataclass
class ValueReader:
    table: Table
    settings: Settings
    lines: np.ndarray
    findings: Findings = field(default_factory=Findings)

    def values(self, cells: Cells | Measured, column: Column) -> np.ndarray:
        """One per row, with NaN for a gap."""
        if isinstance(cells, Measured):
            return measured_values(cells, column.missing)
        vocabulary = cells.vocabulary
        marked = cells.of(vocabulary.marked_missing(column.missing))
        if column.kind == "ordinal":
            values = match_levels(cells, column.levels).astype(np.float64)
            values[values < 0] = np.nan
        elif column.kind == "boolean":
            values = cells.of(vocabulary.truth).astype(np.float64)
        elif column.kind == "date":
            values = _read(cells, vocabulary.dates, column.date_order, strictly=bool(self.settings.date_order))
        else:
            values = self._amounts(cells, column)
        values[marked] = np.nan
        unread = np.isnan(values) & ~marked & ~cells.of(vocabulary.is_missing_word)
        if column.kind == "ordinal":
            values[unread] = UNSEEN_ORDINAL
            self.report("unordered", cells, column.name, unread)
        elif unread.any():
            other_unit = unread & (column.kind == "numeric") & (cells.of(vocabulary.amounts.unit) > 0)
            self.report("units", cells, column.name, other_unit)
            self.report("words", cells, column.name, unread & ~other_unit)
        return values.take(cells.codes)

    def decimal(self, cells: Cells, name: str, usual: str | None) -> str | None:
        """The option, or what the cells show, or else `usual`. None if it makes no difference."""
        if name in self.table.typed_numbers:
            return "."
        evidence = weigh(cells, cells.vocabulary.amounts.by_decimal)
        if (mark := self.settings.decimal or evidence.favoured or usual) or evidence.ambiguous is None:
            return mark
        text = cells.text(evidence.ambiguous)
        if self.table.separator == ";" or ("," in text and self.table.separator not in (",", None)):
            raise CatbenchError(
                f"In column {name} of {self.table.name}, {self.example(cells, evidence.ambiguous)} could have "
                "decimals or thousands. Give the decimal mark: --decimal . or --decimal ,"
            )
        if "," in text:
            self.findings.add("thousands", name, quoted(text))
        return "."

    def date_order(self, cells: Cells, name: str, usual: str | None) -> str | None:
        """As `decimal`, for the order of day and month."""
        evidence = weigh(cells, cells.vocabulary.dates)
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
        amounts = cells.vocabulary.amounts
        values = _read(cells, amounts.by_decimal, column.decimal, strictly=bool(self.settings.decimal))
        values[~in_unit(cells, column.unit)] = np.nan
        return values


def number_features(values: np.ndarray, column: Column) -> list[np.ndarray]:
    """The column's part of a Dataset's block of numbers."""
    return [date_part(values, part) for part in column.date_parts] if column.kind == "date" else [values]


def measured_values(cells: Measured, markers: list[str]) -> np.ndarray:
    numbers = pl.Series(markers, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    gaps = np.isinf(cells.values) | np.isin(cells.values, numbers)
    return np.where(gaps, np.nan, cells.values) if gaps.any() else cells.values


def in_unit(cells: Cells, unit: str) -> np.ndarray:
    """Which entries can be compared with numbers in this unit."""
    amounts = cells.vocabulary.amounts
    places = cells.of(amounts.unit)
    present = {amounts.units[place]: place for place in np.flatnonzero(np.bincount(places)).tolist()}
    accepted = [unit] if unit in _SCALES else [unit, ""]
    if not unit and len(currencies := [name for name in present if name and is_currency(name)]) == 1:
        accepted += currencies
    alike = np.zeros(len(amounts.units), bool)
    alike[[present[name] for name in accepted if name in present]] = True
    return alike[places] | ((places == 0) & (cells.of(amounts.by_decimal["."]) == 0))


def _read(cells: Cells, readings: dict[str, np.ndarray], way: str | None, strictly: bool) -> np.ndarray:
    """If no cell is open to doubt, a cell written the other way is read too."""
    one, other = (cells.of(readings[name]) for name in sorted(readings, key=lambda name: name != way))
    doubtful = (np.abs(one - other) > 0).any()
    return one if strictly or doubtful else np.where(np.isnan(one), other, one)
