"""Decide each column's kind, over the whole table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from catbench.base.errors import CatbenchError
from catbench.base.numbers import is_whole
from catbench.base.settings import Kind
from catbench.data.date_text import first_year
from catbench.data.duration_text import HOURS_MINUTES, MINUTES_SECONDS
from catbench.data.findings import quoted
from catbench.data.formats import DATE_ORDER, DECIMAL, Doubt, agreed, read_one_way, weigh
from catbench.data.free_text import Words
from catbench.data.identifiers import (
    has_code_name,
    has_date_name,
    has_id_name,
    is_all_different,
    is_named_as_id,
    is_row_number,
)
from catbench.data.integer_codes import may_be_codes, sign_of_codes
from catbench.data.levels import category_levels
from catbench.data.number_text import is_currency
from catbench.data.rules import Rules
from catbench.data.scan import Cells
from catbench.data.schema import CODE_REASONS, Column, Reason
from catbench.data.subjects import once_per_subject, repeated_ids
from catbench.data.values import ValueReader, in_unit, serials
from catbench.data.vocabulary import level_keys

# Numbers or dates may hold this share of other cells, which become gaps.
_STRAY_SHARE = 0.1
# More different strays than this are codes, not slips.
_STRAY_KINDS, _STRAY_KINDS_SHARE = 10, 0.01
# From this many rows on, one stray is always allowed.
_FEWEST_ROWS_FOR_A_STRAY = 5
# Text with this share of numbers is worth a notice.
_NEARLY_NUMBERS = 0.8
# Among this many values or fewer, 3.1 beside 3.10 are two versions and not one number written carelessly.
_FEW_VERSIONS = 30
# Up to this many values lose nothing as levels, so `3+` and `4G` are kept as they are.
_FEW_VALUES = 10
_LETTERED_CODE = r"^[A-Za-z]+-?[0-9]+[A-Za-z0-9]*$"
_LONG_CODE = 1000  # A postcode with a word among its cells looks just like a salary, so there the name decides.
_SECONDS_A_DAY = 86_400
_MOST_TRUTH_SPELLINGS = 100  # Only saves looking at a long column.


@dataclass
class KindJudge:
    reader: ValueReader
    rules: Rules
    cells: dict[str, Cells]

    def column(self, name: str) -> Column:
        """The kind and the way it is written. Levels of a category are found later, if it is used."""
        column = self._with_kind(name)
        cells, kind = self.cells[name], column.kind
        marked, present = _marked_and_present(cells, column.missing)
        gaps = marked if kind in ("unordered", "ordinal", "id") else ~present
        column = replace(column, missing_share=cells.rows(gaps) / len(cells))
        if name in self.rules.dropped and name != self.rules.time:
            return column
        if kind == "numeric":
            if unit := _time_unit(cells, present):
                return replace(column, unit=unit)
            self._require(cells, name, present, _numbers(cells), "numbers")
            decimal = self.reader.decimal(cells, name, self._usual[DECIMAL])
            return replace(column, decimal=decimal, unit=_main_unit(cells, present), reads_limits=True)
        if kind == "date":
            return self._date_column(cells, column, present)
        if kind == "boolean":
            self._require(cells, name, present, ~np.isnan(cells.of(cells.vocabulary.truth)), "yes or no values")
            return replace(column, levels=_truth_words(cells, present))
        return replace(column, levels=self._order(cells, column, present)) if kind == "ordinal" else column

    def _date_column(self, cells: Cells, column: Column, present: np.ndarray) -> Column:
        order = self.reader.date_order(cells, column.name, self._usual[DATE_ORDER])
        days = read_one_way(cells, DATE_ORDER, order)[0]
        days = np.where(np.isnan(days), serials(cells), days)
        self._require(cells, column.name, present, ~np.isnan(days), "dates")
        times = days[present & ~np.isnan(days)] % 1
        return replace(
            column,
            date_order=order,
            has_times=bool(len(times) and np.ptp(times) > 0),
            first_year=first_year(cells.of(cells.vocabulary.dates.short_year)[present]),
        )

    def _with_kind(self, name: str) -> Column:
        """A kind that is given keeps the values' reason if they agree, so that a written config changes nothing."""
        rule, missing = self.rules.of(name), self.rules.missing(name)
        found, reason = self._detect(self.cells[name], name, *_marked_and_present(self.cells[name], missing))
        whole = reason in ("counts", *CODE_REASONS)
        kind, doubtful = found, whole
        if name in self.rules.kinds:
            self.reader.findings.forget(name)
            kind = self.rules.kinds[name]
            doubtful &= name in self.rules.doubtful and kind in ("numeric", "unordered")
        elif self.rules.all_categorical and name != self.rules.target and kind != "id" and reason != "empty":
            kind, doubtful = "unordered", False
        if kind != found or doubtful != whole:
            reason = "given"
        if kind == "unordered":
            self.cells[name] = self.cells[name].without_repeats()
        return Column(name=name, kind=kind, reason=reason, doubtful=doubtful, missing=missing, method=rule.method)

    def _detect(self, cells: Cells, name: str, marked: np.ndarray, present: np.ndarray) -> tuple[Kind, Reason]:
        is_target = name == self.rules.target
        if not present.any():
            return ("unordered", "labels") if np.count_nonzero(~marked) > 1 else ("numeric", "empty")
        if _is_boolean(cells, present):
            return "boolean", "yes or no"
        if _time_unit(cells, present):
            return "numeric", "times"
        # 20240131 is a date, unless it is to be predicted or is called an id and never repeats.
        as_written = is_target or (has_id_name(name) and is_all_different(len(present), len(cells), named=True))
        if _is_date(cells, present, named=has_date_name(name) and not is_target, from_numbers=not as_written):
            return "date", "dates"
        if self._is_numeric(cells, name, present):
            return ("numeric", "numbers") if is_target else self._kind_of_numbers(cells, name, present)
        return (
            ("unordered", "labels")
            if is_target
            else Words.of(cells, ~marked).kind(is_named_as_id(name, self.reader.table))
        )

    def _kind_of_numbers(self, cells: Cells, name: str, present: np.ndarray) -> tuple[Kind, Reason]:
        values = self.numbers(name)
        # A 1 that ticks some rows says something only as a level.
        if not present.all() and (values[present] == 1).all():
            return "unordered", "ticks"
        if name == self.rules.time or not is_whole(values) or _main_unit(cells, present):
            return "numeric", "numbers"
        bare = not cells.of(cells.vocabulary.amounts.unit).any()
        if (
            bare
            and 2 * len(values) > len(cells)
            and is_row_number(name, cells.per_row(values), is_named_as_id(name, self.reader.table))
        ):
            return "id", "row numbers"
        known = present & ~np.isnan(values)
        distinct, counts = np.unique(np.repeat(values[known], cells.counts[known]), return_counts=True)
        if not may_be_codes(distinct, counts):
            return "numeric", "numbers"
        if (sign := sign_of_codes(distinct, counts)) and _are_plain_digits(cells, known):
            # A patient's age comes once a visit, which makes it repeat and jump as codes do.
            is_label = has_code_name(name) or name in self.repeated_ids
            for ids in [] if is_label else self.repeated_ids.values():
                subjects = once_per_subject(cells.per_row(np.where(known, values, np.nan)), ids)
                if subjects is not None and not sign_of_codes(distinct, subjects):
                    return "numeric", "counts"
            return "unordered", sign
        return "numeric", "counts"

    def numbers(self, name: str) -> np.ndarray:
        """Per entry, under the likeliest decimal mark. An id has no decimals, whichever mark it is written with."""
        cells, mark = self.cells[name], "."
        evidence = weigh(cells, DECIMAL)
        if evidence.ambiguous is not None and name not in self.reader.table.typed_numbers:
            as_whole = "," if "." in cells.text(evidence.ambiguous) else "."
            usual = as_whole if has_id_name(name) else self._usual[DECIMAL]
            mark = self.reader.settings.decimal or evidence.favoured or usual or mark
        return read_one_way(cells, DECIMAL, mark)[0]

    @cached_property
    def repeated_ids(self) -> dict[str, Cells]:
        others = {name: cells for name, cells in self.cells.items() if name != self.rules.target}
        return dict(repeated_ids(others, self.rules.group))

    def _is_numeric(self, cells: Cells, name: str, present: np.ndarray) -> bool:
        vocabulary = cells.vocabulary
        numbers = present & _numbers(cells)
        if 2 * cells.rows(numbers) < cells.rows(present):
            return False
        if (labels := self._labels(cells, name, numbers)).any():
            if not (name in self.rules.dropped or self.rules.all_categorical):
                self.reader.report("digits", cells, name, labels)
            return False
        limits = numbers & cells.of(vocabulary.amounts.limit)
        few = np.count_nonzero(numbers & ~limits) <= _FEW_VALUES
        if few and (cells.rows(limits) > 1 or (numbers & cells.of(vocabulary.amounts.glued)).any()):
            return False
        unit = _main_unit(cells, present)
        alike = numbers & in_unit(cells, unit)
        strays = present & ~alike
        if not strays.any():
            return True
        if not unit and _are_codes(cells, name, strays, numbers):
            return False
        rare_units = (
            unit and _mostly(cells, present, numbers) and cells.rows(strays) <= _STRAY_SHARE * cells.rows(present)
        )
        if (rare_units or _mostly(cells, present, alike)) and not (few and cells.rows(strays) > 1):
            return True
        if name not in self.rules.dropped and not few:
            if _mostly(cells, present, numbers):
                self.reader.report("mixed", cells, name, strays & numbers)
            elif cells.rows(alike) >= _NEARLY_NUMBERS * cells.rows(present):
                self.reader.report("nearly", cells, name, strays)
        return False

    def _labels(self, cells: Cells, name: str, numbers: np.ndarray) -> np.ndarray:
        """The entries whose spelling says more than their value."""
        values = cells.of(cells.vocabulary.amounts.by_decimal["."])
        labels = numbers & cells.of(cells.vocabulary.is_digit_label)
        if labels.any() and is_whole(values[numbers]):
            return labels
        labels = np.zeros_like(numbers)
        is_quantity = name == self.rules.target and self.reader.settings.task == "regression"
        if np.count_nonzero(numbers) <= _FEW_VERSIONS and not is_quantity:
            recurring = np.flatnonzero(numbers & (cells.counts > 1) & (values % 1 > 0))
            texts = {cells.text(entry): entry for entry in recurring}
            labels[[entry for text, entry in texts.items() if text.endswith("0") and text[:-1] in texts]] = True
        return labels

    @cached_property
    def _usual(self) -> dict[Doubt, str | None]:
        """The decimal mark and date order on which the columns that show them agree."""
        written = [cells for name, cells in self.cells.items() if name not in self.reader.table.typed_numbers]
        return {doubt: agreed(_shown(cells, doubt) for cells in written) for doubt in (DECIMAL, DATE_ORDER)}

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


def _marked_and_present(cells: Cells, markers: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The entries that are gaps in any kind of column, and those that are not even a word such as NA."""
    marked = cells.of(cells.vocabulary.marked_missing(markers))
    return marked, ~marked & ~cells.of(cells.vocabulary.is_missing_word)


def _are_plain_digits(cells: Cells, entries: np.ndarray) -> bool:
    """Nobody writes a code as 12,500. A spreadsheet may have made it 12500.0."""
    return cells.vocabulary.texts.gather(cells.entries[entries]).str.contains(r"^-?[0-9]+(?:\.0)?$").all()


def _shown(cells: Cells, doubt: Doubt) -> str | None:
    evidence, present = weigh(cells, doubt), ~cells.of(cells.vocabulary.is_missing_word)
    return evidence.favoured if evidence.favoured and _mostly(cells, present, evidence.readable) else None


def _readable(cells: Cells, readings: dict[str, np.ndarray]) -> np.ndarray:
    one, other = (np.isnan(cells.of(values)) for values in readings.values())
    return ~(one & other)


def _numbers(cells: Cells) -> np.ndarray:
    return _readable(cells, cells.vocabulary.amounts.by_decimal)


def _is_date(cells: Cells, present: np.ndarray, named: bool, from_numbers: bool) -> bool:
    """A spreadsheet's count of days looks like any number, so it takes written dates or a name to tell."""
    dates = _readable(cells, cells.vocabulary.dates.by_order)
    dates = dates if from_numbers else dates & ~_numbers(cells)
    if not named and cells.rows(present & dates) <= _STRAY_SHARE * cells.rows(present):
        return False
    return _mostly(cells, present, dates | ~np.isnan(serials(cells)))


def _time_unit(cells: Cells, present: np.ndarray) -> str | None:
    """For clock times and durations. Numbers that all have one unit, such as minutes, need no converting."""
    vocabulary = cells.vocabulary
    units, numbers = cells.of(vocabulary.amounts.unit), present & _numbers(cells)
    if 2 * cells.rows(numbers & (units == 0)) >= cells.rows(present):
        return None
    as_hours, as_minutes = (cells.of(vocabulary.seconds[unit]) for unit in (HOURS_MINUTES, MINUTES_SECONDS))
    times = present & ~np.isnan(as_hours)
    mixed = np.count_nonzero(times) > _FEW_VALUES and len(np.unique(units[times])) > 1
    if not (mixed or (times & ~numbers).any()) or not _mostly(cells, present, times):
        return None
    # Beside 1:02:03, 59:30 is minutes and seconds.
    short = times & (as_hours != as_minutes)
    return MINUTES_SECONDS if (times & ~short).any() and (as_hours[short] > _SECONDS_A_DAY).any() else HOURS_MINUTES


def _are_codes(cells: Cells, name: str, strays: np.ndarray, numbers: np.ndarray) -> bool:
    """For whole numbers with other cells among them: several such as C536379, or long ones that are called codes."""
    values = cells.of(cells.vocabulary.amounts.by_decimal["."])[numbers]
    lettered = cells.vocabulary.texts.gather(cells.entries[strays]).str.contains(_LETTERED_CODE).sum()
    return is_whole(values) and bool(lettered > 1 or (has_code_name(name) and np.median(values) >= _LONG_CODE))


def _mostly(cells: Cells, present: np.ndarray, readable: np.ndarray) -> bool:
    strays, rows = present & ~readable, cells.rows(present)
    few_rows = cells.rows(strays) <= max(_STRAY_SHARE * rows, rows >= _FEWEST_ROWS_FOR_A_STRAY)
    return few_rows and bool(strays.sum() <= max(_STRAY_KINDS, _STRAY_KINDS_SHARE * (present & readable).sum()))


def _main_unit(cells: Cells, present: np.ndarray) -> str:
    amounts, numbers = cells.vocabulary.amounts, present & _numbers(cells)
    if not (units := cells.of(amounts.unit)).any():
        return ""
    rows = np.bincount(units[numbers], cells.counts[numbers], minlength=1)
    found = [amounts.units[place] for place in np.argsort(-rows, kind="stable")[: np.count_nonzero(rows)]]
    # Bare numbers can be in one currency, not in several.
    if found and not found[0] and len(currencies := list(filter(is_currency, found))) > 1:
        return str(currencies[0])
    return found[0] if found else ""


def _is_boolean(cells: Cells, present: np.ndarray) -> bool:
    if np.count_nonzero(present) > _MOST_TRUTH_SPELLINGS:
        return False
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
