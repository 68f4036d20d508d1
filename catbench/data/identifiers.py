"""Tell whole numbers that label things from whole numbers that measure them."""

import re

import numpy as np

# With fewer rows, any column can happen to be all different.
_FEWEST_ROWS = 20
_FEWEST_NAMED_ROWS = 3
_DISTINCT_SHARE = 0.95
_YEARS = (1700, 2100)
_ID_WORDS = {"id", "idx", "key", "uid", "uuid", "guid", "row", "rowid", "rownames", "serial"}
_CODE_ENDINGS = ("code", "zip", "class", "type", "category", "sku")


def is_saved_index(name: str, unnamed: list[str]) -> bool:
    """Whether the name is what pandas, R or a spreadsheet leaves above row numbers."""
    return name in unnamed or re.fullmatch(r"Unnamed: [\d.]+|\.\.\.1|__index_level_\d+__", name) is not None


def has_id_name(name: str) -> bool:
    words = _words(name)
    # Index counts only on its own: a price index is a measurement.
    return name.lower() in ("#", "index") or (bool(words) and (words[-1] in _ID_WORDS or words[0] == "id"))


def has_code_name(name: str) -> bool:
    words = _words(name)
    return has_id_name(name) or "zip" in words or (bool(words) and words[-1].endswith(_CODE_ENDINGS))


def is_all_different(distinct: int, rows: int, named: bool) -> bool:
    return rows >= (_FEWEST_NAMED_ROWS if named else _FEWEST_ROWS) and distinct >= _DISTINCT_SHARE * rows


def is_row_counter(values: np.ndarray, named: bool) -> bool:
    """For whole numbers. Unless the name says so, only counting up by one makes an id: a sorted feature also rises."""
    if named:
        return is_all_different(len(np.unique(values[~np.isnan(values)])), len(values), named)
    if len(values) < _FEWEST_ROWS or values[-1] - values[0] != len(values) - 1:
        return False
    return not (_YEARS[0] <= values[0] and values[-1] <= _YEARS[1]) and bool((np.diff(values) == 1).all())


def looks_like_codes(name: str, values: np.ndarray) -> bool:
    """For whole numbers: named like codes, or large with counts that jump about, as no measurement's do."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 3 or distinct[0] < 0 or len(distinct) > counts.sum() / 2:
        return False
    if has_code_name(name):
        return True
    if len(distinct) < 10 or np.median(distinct) < 10_000 or len(distinct) > counts.sum() / 4:
        return False
    rounded = np.mean(distinct % 5 == 0) > 0.4
    return not rounded and bool(np.abs(np.diff(counts)).sum() > 0.8 * counts.sum())


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
