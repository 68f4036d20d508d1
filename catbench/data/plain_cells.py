"""A short cut for values in memory that leave nothing to interpret: a number, a date, a known level, a gap.

Spelling values as text and reading them back costs milliseconds for each column. A column with any other value still
goes that way, so every doubt, notice and refusal stays with `values`, `levels` and `new_formats`.
"""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

import numpy as np

from catbench.data.formats import doubt_of
from catbench.data.schema import MISSING_LEVEL, Column, Schema
from catbench.data.values import number_features
from catbench.data.weights import LARGEST_QUANTITY
from catbench.io.held import HeldTable

_LARGEST_WHOLE = 1e15  # Larger numbers may be spelled with an exponent.
_MOST_LOOKED_AT = 1000  # Distinct numbers or dates. Polars reads more of them faster than Python looks at them.
_OWN_KEY = re.compile(r"(?!.*\.0+$)[!-~]([ -~]*[!-~])?")  # ASCII without padding, and not a number such as 1.0.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,15})?")
_DAY, _MONTH, _YEAR = r"(?P<day>[0-9]{1,2})", r"(?P<month>[0-9]{1,2})", r"(?P<year>(?:19|20)[0-9]{2})"
_ISO_DATE = re.compile(f"{_YEAR}-{_MONTH}-{_DAY}")
_ORDERED_DATES = {"dmy": re.compile(f"{_DAY}/{_MONTH}/{_YEAR}"), "mdy": re.compile(f"{_MONTH}/{_DAY}/{_YEAR}")}
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass
class PlainCells:
    """By column: its part of a Dataset's numbers, or its codes and its levels with any new ones added."""

    numbers: dict[str, list[np.ndarray]] = field(default_factory=dict)
    codes: dict[str, tuple[np.ndarray, list[str]]] = field(default_factory=dict)
    exposures: np.ndarray | None = None
    others: list[Column] = field(default_factory=list)  # What must be read as text.


def plain_cells(table: HeldTable, schema: Schema) -> PlainCells:
    # Training's decimal mark and date order hold, unless it was saved another way or another column raises a doubt.
    if schema.separator in (None, ","):
        cells = _plain_cells(table, schema, as_trained=True)
        if not any(map(doubt_of, cells.others)):
            return cells
    return _plain_cells(table, schema, as_trained=False)


def _plain_cells(table: HeldTable, schema: Schema, as_trained: bool) -> PlainCells:
    cells = PlainCells()
    for column in schema.features:
        if column.kind == "unordered" and (codes := _codes(table, column)):
            cells.codes[column.name] = codes
        elif column.kind != "unordered" and (values := _numbers(table, column, as_trained)) is not None:
            cells.numbers[column.name] = number_features(values, column)
        else:
            cells.others.append(column)
    if schema.exposure:
        values = _numbers(table, schema.exposure, as_trained)
        if values is not None and ((values >= 0) & (values < LARGEST_QUANTITY)).all():
            cells.exposures = values
        else:
            cells.others.append(schema.exposure)
    return cells


def _numbers(table: HeldTable, column: Column, as_trained: bool) -> np.ndarray | None:
    if column.missing or column.unit or column.kind == "text":
        return None
    if column.kind == "numeric" and (numbers := table.numbers(column.name)) is not None:
        return None if np.isinf(numbers).any() else numbers
    if (entries := table.entries(column.name)) is None or len(entries.values) > _MOST_LOOKED_AT:
        return None
    values = [_number(column, value, as_trained) for value in entries.values]
    return None if None in values else entries.per_row(np.array(values, np.float64))


def _codes(table: HeldTable, column: Column) -> tuple[np.ndarray, list[str]] | None:
    if column.missing or (entries := table.entries(column.name)) is None:
        return None
    texts: list[Any] = [value if type(value) is str else _text(value) for value in entries.values]
    places, levels = list(map(column.level_places.get, texts)), column.levels
    if None in places:
        new = {text for text, place in zip(texts, places, strict=True) if place is None}
        if not all(text == MISSING_LEVEL or _is_unseen(column, text) for text in new):
            return None
        in_order = sorted(new, key=lambda text: (text == MISSING_LEVEL, text))
        added = {text: place for place, text in enumerate(in_order, len(levels))}
        places, levels = list(map(added.get, texts, places, strict=True)), levels + in_order
    return entries.per_row(np.array(places, np.int32)), levels


def _is_gap(value: Any) -> bool:
    return value is None or (type(value) is float and math.isnan(value))


def _text(value: Any) -> str | None:
    if _is_gap(value):
        return MISSING_LEVEL
    is_whole = type(value) is int or (type(value) is float and value.is_integer() and str(value) != "-0.0")
    return str(int(value)) if is_whole and abs(value) < _LARGEST_WHOLE else None


def _is_unseen(column: Column, text: str | None) -> bool:
    return text is not None and bool(_OWN_KEY.fullmatch(text)) and text.lower() not in column.folded_levels


def _number(column: Column, value: Any, as_trained: bool) -> float | None:
    kind = type(value)
    if _is_gap(value) or (kind is str and not value):
        return math.nan
    if column.kind == "numeric":
        if kind is str and _NUMBER.fullmatch(value) and ("." not in value or (as_trained and column.decimal == ".")):
            return float(value)
        return value if (kind is float or kind is int) and abs(value) < _LARGEST_WHOLE else None
    if column.kind == "date":
        return _days(value, _ORDERED_DATES.get(column.date_order or "") if as_trained else None)
    if column.kind == "boolean" and kind in (bool, int, float):
        return float(value) if value in (0, 1) else None
    return column.level_places.get(value if kind is str else _text(value))


def _days(value: Any, usual: re.Pattern[str] | None) -> int | None:
    if not isinstance(value, str | date):
        return None
    text = str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
    if parts := _ISO_DATE.fullmatch(text) or (usual and usual.fullmatch(text)):
        with suppress(ValueError):
            return date(*map(int, parts.group("year", "month", "day"))).toordinal() - _EPOCH
    return None
