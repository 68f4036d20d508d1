"""Tell whole numbers that label things from whole numbers that measure them."""

import re
from collections.abc import Collection

import numpy as np

from catbench.io.table import Table

# With fewer rows, any column can happen to be all different.
_FEWEST_ROWS = 20
_FEWEST_NAMED_ROWS = 3
_DISTINCT_SHARE = 0.95
_YEARS = (1700, 2100)
# Row numbers fill at least this share of their range, even after rows were held out.
_FILLED_SHARE = 0.5
# Values are all different on purpose if chance would have made this many pairs equal. None are, once in 8,000 times.
_EXPECTED_TIES = 9
# A counter under one of these names measures something.
_MEASURE_WORDS = frozenset(
    {"time", "t", "second", "sec", "minute", "min", "hour", "day", "week", "month", "quarter", "year", "date", "doy"}
    | {"period", "step", "timestep", "epoch", "cycle", "round", "iteration", "generation", "age", "tenure", "rank"}
    | {"size", "length", "height", "depth", "distance", "weight", "dose", "temperature", "speed", "floor", "count"}
)
_DATE_WORDS = frozenset({"date", "datetime", "timestamp", "dob", "datum", "fecha"})
_ID_WORDS = {"id", "idx", "key", "uid", "uuid", "guid", "row", "rowid", "rownames", "serial"}
_SUBJECT_WORDS = {
    "patient",
    "subject",
    "participant",
    "respondent",
    "person",
    "household",
    "customer",
    "client",
    "user",
}
_NUMBER_WORDS = {"no", "nr", "num", "number"}
_CODE_ENDINGS = ("code", "zip", "class", "type", "category", "sku")


def is_saved_index(name: str, unnamed: Collection[str]) -> bool:
    """Whether the name is what pandas, R or a spreadsheet leaves above row numbers."""
    return name in unnamed or re.fullmatch(r"Unnamed: [\d.]+|\.\.\.1|__index_level_\d+__", name) is not None


def has_id_name(name: str) -> bool:
    words = _words(name)
    # Index counts only on its own: a price index is a measurement.
    return name.lower() in ("#", "index") or (bool(words) and (words[-1] in _ID_WORDS or words[0] == "id"))


def names_subjects(name: str) -> bool:
    """Whether the column, by its name, says whom or what each row is about."""
    words = [word for word in _words(name) if word not in _NUMBER_WORDS]
    return has_id_name(name) or (len(words) == 1 and words[0] in _SUBJECT_WORDS)


def is_named_as_id(name: str, table: Table) -> bool:
    return has_id_name(name) or is_saved_index(name, table.unnamed if name == table.columns[0] else [])


def has_code_name(name: str) -> bool:
    words = _words(name)
    return has_id_name(name) or "zip" in words or (bool(words) and words[-1].endswith(_CODE_ENDINGS))


def is_all_different(distinct: int, rows: int, named: bool) -> bool:
    return rows >= (_FEWEST_NAMED_ROWS if named else _FEWEST_ROWS) and distinct >= _DISTINCT_SHARE * rows


def has_date_name(name: str) -> bool:
    return not has_id_name(name) and bool(_DATE_WORDS.intersection(_words(name)))


def is_row_number(name: str, values: np.ndarray, named: bool) -> bool:
    """For whole numbers, in any order. `named` says that the column is called an id."""
    if named:
        return is_all_different(len(np.unique(values[~np.isnan(values)])), len(values), named)
    return _is_counter(values) and not any(word.removesuffix("s") in _MEASURE_WORDS for word in _words(name))


def _is_counter(values: np.ndarray) -> bool:
    rows, low, high = len(values), values.min(), values.max()
    span = high - low + 1
    if rows < _FEWEST_ROWS or not _FILLED_SHARE * span <= rows <= span or (_YEARS[0] <= low and high <= _YEARS[1]):
        return False
    used = np.bincount((values - low).astype(np.int64))
    # Steps of two are a scale, not a count.
    return bool(used.max() == 1 and used[1::2].any() and rows * (rows - 1) / 2 / span >= _EXPECTED_TIES)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
