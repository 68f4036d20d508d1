"""Every distinct cell of a table, with each way to read it. Cells are interpreted here once, for all columns."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from catbench.data.date_text import read_dates
from catbench.data.duration_text import TIME_UNITS, read_durations
from catbench.data.number_text import DIGIT_LABEL, read_amounts
from catbench.io.table import MISSING_WORDS

_TRUTHS = {"yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0, "on": 1.0, "1": 1.0}
_TRUTHS |= {"no": 0.0, "n": 0.0, "false": 0.0, "f": 0.0, "off": 0.0, "0": 0.0}
_PORTION = 50_000  # Texts taken apart at once, which needs many times their memory.
_LONGEST_WORD = 8  # Bytes in a word for missing, true or false.
_NUMBER_START = r"^[^A-Za-z0-9]*(?:[A-Za-z]{1,3}[^A-Za-z0-9]+|[A-Z]{3})?[0-9０-９]"


class Amounts(NamedTuple):
    by_decimal: dict[str, np.ndarray]  # The values under each decimal mark; NaN for no number.
    unit: np.ndarray  # A place in `units`.
    units: list[str]  # The first is "", for a bare number.
    glued: np.ndarray  # Letters follow the digits with no space.
    limit: np.ndarray  # Written as >90 or 90+.


class Dates(NamedTuple):
    by_order: dict[str, np.ndarray]  # Days since 1970, with the time as written; NaN for no date.
    offset: np.ndarray  # Days ahead of UTC; NaN if not given.
    short_year: np.ndarray  # The year, if it has only two digits; otherwise NaN.


def level_keys(texts: Iterable[str] | pl.Series) -> pl.Series:
    """Cells with the same key are the same level: accents however stored, and 1.0 as 1."""
    series = texts if isinstance(texts, pl.Series) else pl.Series(list(texts), dtype=pl.String)
    return series.str.normalize("NFC").str.replace(r"^(-?[0-9]+)\.0+$", "${1}")


class Vocabulary:
    """Every array has one entry per text."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        self._marked: dict[tuple[str, ...], np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.texts)

    def text(self, place: int) -> str:
        return str(self.texts[place])

    @cached_property
    def keys(self) -> pl.Series:
        return level_keys(self.texts)

    @cached_property
    def folded(self) -> pl.Series:
        return self.keys.str.to_lowercase()

    @cached_property
    def rank(self) -> np.ndarray:
        """Sorted place, shared by texts with the same key."""
        return self.keys.rank("dense").to_numpy()

    @cached_property
    def folded_hash(self) -> np.ndarray:
        return self.folded.hash().to_numpy()

    @cached_property
    def is_missing_word(self) -> np.ndarray:
        return self._short_words.is_in(MISSING_WORDS).fill_null(False).to_numpy()

    @cached_property
    def is_digit_label(self) -> np.ndarray:
        return self.texts.str.contains(DIGIT_LABEL).to_numpy()

    @cached_property
    def truth(self) -> np.ndarray:
        return self._short_words.replace_strict(_TRUTHS, default=None, return_dtype=pl.Float32).to_numpy()

    @cached_property
    def dates(self) -> Dates:
        day_first, month_first, offset, short_year = _readings(read_dates, self.texts)
        return Dates({"dmy": day_first, "mdy": month_first}, offset, short_year)

    @cached_property
    def seconds(self) -> dict[str, np.ndarray]:
        """Clock times and durations, under each of TIME_UNITS."""
        return dict(zip(TIME_UNITS, _readings(read_durations, self.texts), strict=True))

    @cached_property
    def amounts(self) -> Amounts:
        point = self.texts.cast(pl.Float64, strict=False).to_numpy(writable=True)
        dotted = self.texts.str.contains(".", literal=True).to_numpy()
        comma = np.where(dotted, np.nan, point)
        maybe_thousands = self.texts.str.contains(r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$").to_numpy()
        comma[maybe_thousands] = np.round(point[maybe_thousands] * 1000)
        unit, (glued, limit), units = np.zeros(len(self), np.int32), np.zeros((2, len(self)), bool), [""]
        if len(dressed := np.flatnonzero(np.isnan(point) & self.texts.str.contains(_NUMBER_START).to_numpy())):
            found = pl.concat(read_amounts(texts) for texts in _portions(self.texts.gather(dressed)))
            for name, array in {"point": point, "comma": comma, "glued": glued, "limit": limit}.items():
                array[dressed] = found[name]
            units = sorted({"", *found["unit"].unique()})
            unit[dressed] = found["unit"].cast(pl.Enum(units)).to_physical()
        point[np.isinf(point)], comma[np.isinf(comma)] = np.nan, np.nan
        return Amounts({".": point, ",": comma}, unit, units, glued, limit)

    @cached_property
    def _short_words(self) -> pl.Series:
        """As `folded`, with null for what is too long to be a word for missing, true or false."""
        return level_keys(self.texts.set(self.texts.str.len_bytes() > _LONGEST_WORD, None)).str.to_lowercase()

    @cached_property
    def _is_empty(self) -> np.ndarray:
        return (self.texts == "").to_numpy()

    def marked_missing(self, markers: list[str]) -> np.ndarray:
        """Which texts are empty, or one of the user's own markers."""
        if not markers:
            return self._is_empty
        if (known := tuple(markers)) not in self._marked:
            self._marked[known] = self.keys.is_in(level_keys(["", *markers]).to_list()).to_numpy()
        return self._marked[known]


class NumberVocabulary(Vocabulary):
    """Plain numbers and gaps. It answers as their texts would, but spells them out only if it is asked for them."""

    def __init__(self, values: np.ndarray, has_points: bool) -> None:
        self._values, self._has_points = values, has_points
        self._marked = {}

    def __len__(self) -> int:
        return len(self._values)

    def text(self, place: int) -> str:
        return str(_spelled(self._values[place : place + 1]).item())

    @cached_property
    def texts(self) -> pl.Series:  # type: ignore[override]
        return _spelled(self._values)

    @cached_property
    def is_missing_word(self) -> np.ndarray:
        return np.isnan(self._values)

    @cached_property
    def is_digit_label(self) -> np.ndarray:
        return np.zeros(len(self), bool)

    @cached_property
    def truth(self) -> np.ndarray:
        return np.where((self._values == 0) | (self._values == 1), self._values, np.nan)

    @cached_property
    def dates(self) -> Dates:
        return Dates(dict.fromkeys(("dmy", "mdy"), self._nothing), self._nothing, self._nothing)

    @cached_property
    def seconds(self) -> dict[str, np.ndarray]:
        return dict.fromkeys(TIME_UNITS, self._nothing)

    @cached_property
    def amounts(self) -> Amounts:
        by_decimal = {".": self._values, ",": self._nothing if self._has_points else self._values}
        return Amounts(by_decimal, self.is_digit_label.view(np.int8), [""], self.is_digit_label, self.is_digit_label)

    def marked_missing(self, markers: list[str]) -> np.ndarray:
        numbers = pl.Series(markers, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
        return self.is_missing_word | np.isin(self._values, numbers) if len(numbers) else self.is_missing_word

    @property
    def _nothing(self) -> np.ndarray:
        return np.broadcast_to(np.nan, len(self))


def _spelled(values: np.ndarray) -> pl.Series:
    return pl.Series(values, nan_to_null=True).cast(pl.String).str.strip_suffix(".0").fill_null("")


def _readings(read: Callable[[pl.Series], np.ndarray], texts: pl.Series) -> list[np.ndarray]:
    """The rows that `read` gives. Most are all NaN, and those take no memory."""
    found: dict[int, np.ndarray] = {}
    for number, portion in enumerate(_portions(texts)):
        rows = read(portion)
        for place in np.flatnonzero(~np.isnan(rows).all(axis=1)).tolist():
            if place not in found:
                found[place] = np.full(len(texts), np.nan)
            found[place][number * _PORTION : (number + 1) * _PORTION] = rows[place]
    return [found.get(place, np.broadcast_to(np.nan, len(texts))) for place in range(len(rows))]


def _portions(texts: pl.Series) -> Iterator[pl.Series]:
    return (texts.slice(start, _PORTION) for start in range(0, len(texts), _PORTION))
