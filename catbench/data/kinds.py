"""Decide each column's kind, over the whole table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from catbench.base.errors import CatbenchError
from catbench.base.settings import Kind
from catbench.data.findings import quoted
from catbench.data.identifiers import has_code_name, has_id_name, is_all_different, is_row_counter, is_saved_index
from catbench.data.levels import category_levels
from catbench.data.rules import Rules
from catbench.data.scan import Cells, Measured
from catbench.data.schema import Column
from catbench.data.values import ValueReader, in_unit, measured_values, weigh
from catbench.data.vocabulary import level_keys

# Numbers or dates may hold this share of other cells, which become gaps.
_STRAY_SHARE = 0.1
# More different strays than this are codes, not slips.
_STRAY_KINDS = 10
# Up to this many values lose nothing as levels, so `3+` and `4G` are kept as they are.
_FEW_VALUES = 10


@dataclass
class KindJudge:
    reader: ValueReader
    rules: Rules
    cells: dict[str, Cells | Measured]

    def column(self, name: str) -> Column:
        """The kind and the way it is written. Levels of a category are found later, if it is used."""
        cells, given = self.cells[name], self.rules.kinds.get(name)
        column = Column(name=name, kind="numeric", missing=self.rules.missing(name), method=self.rules.of(name).method)
        if isinstance(cells, Measured):
            values = measured_values(cells, column.missing)
            column = replace(column, decimal=None if is_whole(values) else ".", missing_share=_share(np.isnan(values)))
            return replace(column, kind=given or ("id" if self._counts_rows(name, values) else "numeric"))
        marked = cells.of(cells.vocabulary.marked_missing(column.missing))
        present = ~marked & ~cells.of(cells.vocabulary.is_missing_word)
        kind = given or self._detect(cells, name, present, marked)
        gaps = marked if kind in ("unordered", "ordinal", "id") else ~present
        column = replace(column, kind=kind, missing_share=cells.rows(gaps) / len(cells.codes))
        if name in self.rules.dropped and name != self.rules.time:
            return column
        if kind == "numeric":
            self._require(cells, name, present, _numbers(cells), "numbers")
            decimal = self.reader.decimal(cells, name, self._usual["decimal"])
            return replace(column, decimal=decimal, unit=_main_unit(cells, present))
        if kind == "date":
            self._require(cells, name, present, _dates(cells), "dates")
            order = self.reader.date_order(cells, name, self._usual["date_order"])
            times = np.nan_to_num(cells.of(cells.vocabulary.dates[order or "dmy"])) % 1
            return replace(
                column, date_order=order, has_times=bool(np.ptp(times[present]) > 0) if present.any() else False
            )
        if kind == "boolean":
            self._require(cells, name, present, ~np.isnan(cells.of(cells.vocabulary.truth)), "yes or no values")
            return replace(column, levels=_truth_words(cells, present))
        return replace(column, levels=self._order(cells, column, present)) if kind == "ordinal" else column

    def _detect(self, cells: Cells, name: str, present: np.ndarray, marked: np.ndarray) -> Kind:
        is_target = name == self.rules.target
        as_category = self.rules.all_categorical and not is_target
        if not present.any():
            return "unordered" if cells.rows(~marked) and np.count_nonzero(~marked) > 1 else "numeric"
        if _is_boolean(cells, present):
            return "unordered" if as_category else "boolean"
        if self._is_numeric(cells, name, present):
            values = np.where(present, cells.of(cells.vocabulary.amounts.by_decimal["."]), np.nan)
            bare = not cells.of(cells.vocabulary.amounts.unit).any()
            if bare and 2 * len(values) > len(cells.codes) and self._counts_rows(name, values[cells.codes]):
                return "id"
            # A 1 that ticks some rows says something only as a level.
            flag = not is_target and not present.all() and (values[present] == 1).all()
            return "unordered" if as_category or flag else "numeric"
        if _mostly(cells, present, _dates(cells)):
            return "unordered" if as_category else "date"
        different = is_all_different(int(np.count_nonzero(~marked)), len(cells.codes), self._named_as_id(name))
        return "id" if different and not is_target else "unordered"

    def _is_numeric(self, cells: Cells, name: str, present: np.ndarray) -> bool:
        vocabulary = cells.vocabulary
        numbers = present & _numbers(cells)
        if 2 * cells.rows(numbers) < cells.rows(present):
            return False
        labels = numbers & cells.of(vocabulary.is_digit_label)
        if labels.any() and is_whole(cells.of(vocabulary.amounts.by_decimal["."])[numbers]):
            if not (has_code_name(name) or name in self.rules.dropped or self.rules.all_categorical):
                self.reader.report("digits", cells, name, labels)
            return False
        few = np.count_nonzero(numbers) <= _FEW_VALUES
        if few and (numbers & cells.of(vocabulary.amounts.glued)).any():
            return False
        unit = _main_unit(cells, present)
        alike = numbers & in_unit(cells, unit)
        strays = present & ~alike
        if strays.any() and has_code_name(name):
            return False
        rare_units = (
            unit and _mostly(cells, present, numbers) and cells.rows(strays) <= _STRAY_SHARE * cells.rows(present)
        )
        if (rare_units or _mostly(cells, present, alike)) and not (few and cells.rows(strays) > 1):
            return True
        if name not in self.rules.dropped and not few:
            if _mostly(cells, present, numbers) and not _mostly(cells, present, _dates(cells)):
                self.reader.report("mixed", cells, name, strays & numbers)
            elif cells.rows(alike) >= 0.8 * cells.rows(present):
                self.reader.report("nearly", cells, name, strays)
        return False

    def _counts_rows(self, name: str, values: np.ndarray) -> bool:
        in_use = name in (self.rules.target, self.rules.time)
        return not in_use and is_whole(values) and is_row_counter(values, self._named_as_id(name))

    def _named_as_id(self, name: str) -> bool:
        first = name == self.reader.table.columns[0]
        return has_id_name(name) or is_saved_index(name, self.reader.table.unnamed if first else [])

    @cached_property
    def _usual(self) -> dict[str, str | None]:
        """The decimal mark and date order on which the columns that show them agree."""
        shown: dict[str, set[str | None]] = {"decimal": set(), "date_order": set()}
        for name, cells in self.cells.items():
            if isinstance(cells, Measured):
                shown["decimal"].add(None if is_whole(cells.values) or name in self.reader.table.typed_numbers else ".")
            elif name not in self.reader.table.typed_numbers:
                present = ~cells.of(cells.vocabulary.is_missing_word)
                for way, readings in (
                    ("decimal", cells.vocabulary.amounts.by_decimal),
                    ("date_order", cells.vocabulary.dates),
                ):
                    evidence = weigh(cells, readings)
                    if evidence.favoured and _mostly(cells, present, evidence.readable):
                        shown[way].add(evidence.favoured)
        return {way: found.pop() if len(found := (marks - {None})) == 1 else None for way, marks in shown.items()}

    def _require(self, cells: Cells, name: str, present: np.ndarray, readable: np.ndarray, what: str) -> None:
        if present.any() and not (present & readable).any():
            raise CatbenchError(
                f"Column {name} holds no {what}, but values such as {quoted(cells.text(int(present.argmax())))}. "
                "Give it another kind, or leave it out with --drop."
            )

    def _order(self, cells: Cells, column: Column, present: np.ndarray) -> list[str]:
        order = self.rules.of(column.name).order
        if not order and present.any() and _numbers(cells)[present].all():
            return [level for level in category_levels(cells, column.missing, False)[0] if level]
        if not order:
            raise CatbenchError(f"The ordinal column {column.name} needs its levels in the config: order = [...].")
        if level_keys(order).is_duplicated().any():
            raise CatbenchError(f"The order of column {column.name} names a level twice. Name each once.")
        return order


def is_whole(values: np.ndarray) -> bool:
    return not (values[:100] % 1 > 0).any() and not (np.floor(values) < values).any()


def _share(chosen: np.ndarray) -> float:
    return int(np.count_nonzero(chosen)) / len(chosen)


def _numbers(cells: Cells) -> np.ndarray:
    return weigh(cells, cells.vocabulary.amounts.by_decimal).readable


def _dates(cells: Cells) -> np.ndarray:
    return weigh(cells, cells.vocabulary.dates).readable


def _mostly(cells: Cells, present: np.ndarray, readable: np.ndarray) -> bool:
    strays, rows = present & ~readable, cells.rows(present)
    few_rows = cells.rows(strays) <= max(_STRAY_SHARE * rows, rows >= 5)
    return few_rows and bool(strays.sum() <= max(_STRAY_KINDS, 0.01 * (present & readable).sum()))


def _main_unit(cells: Cells, present: np.ndarray) -> str:
    amounts, numbers = cells.vocabulary.amounts, present & _numbers(cells)
    return amounts.units[np.bincount(cells.of(amounts.unit)[numbers], cells.counts[numbers], minlength=1).argmax()]


def _is_boolean(cells: Cells, present: np.ndarray) -> bool:
    truth = cells.of(cells.vocabulary.truth)[present]
    if np.isnan(truth).any() or truth.min() == truth.max():
        return False
    # T and N, or F and Y, are initials of something else.
    words = {cells.text(entry).lower() for entry in np.flatnonzero(present)}
    return not (words & {"t", "f"} and words - {"t", "f", "true", "false"})


def _truth_words(cells: Cells, present: np.ndarray) -> list[str]:
    if _numbers(cells)[present].all():
        return []
    truth = cells.of(cells.vocabulary.truth)
    commonest = np.lexsort((cells.of(cells.vocabulary.rank), -cells.counts))
    return [
        next((cells.text(entry) for entry in commonest if truth[entry] == value), word)
        for value, word in enumerate(("false", "true"))
    ]
