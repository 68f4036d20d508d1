"""Every distinct cell of a table, with each way to read it. Cells are interpreted here once, for all columns."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from catbench.data.date_text import read_dates
from catbench.data.number_text import DIGIT_LABEL, read_amounts
from catbench.io.table import MISSING_WORDS

_TRUTHS = {"yes": 1.0, "y": 1.0, "true": 1.0, "t": 1.0, "on": 1.0, "1": 1.0}
_TRUTHS |= {"no": 0.0, "n": 0.0, "false": 0.0, "f": 0.0, "off": 0.0, "0": 0.0}
_PORTION = 50_000
_NUMBER_START = r"^[^A-Za-z0-9]*(?:[A-Za-z]{1,3}[^A-Za-z0-9]+|[A-Z]{3})?[0-9０-９]"


class Amounts(NamedTuple):
    by_decimal: dict[str, np.ndarray]  # The values under each decimal mark; NaN for no number.
    unit: np.ndarray  # A place in `units`.
    units: list[str]  # The first is "", for a bare number.
    glued: np.ndarray  # Letters follow the digits with no space.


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
    def dates(self) -> dict[str, np.ndarray]:
        days = np.hstack([read_dates(texts) for texts in _portions(self.texts)])
        return {"dmy": days[0], "mdy": days[1]}

    @cached_property
    def amounts(self) -> Amounts:
        point = self.texts.cast(pl.Float64, strict=False).to_numpy(writable=True)
        dotted = self.texts.str.contains(".", literal=True).to_numpy()
        comma = np.where(dotted, np.nan, point)
        maybe_thousands = self.texts.str.contains(r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$").to_numpy()
        comma[maybe_thousands] = np.round(point[maybe_thousands] * 1000)
        unit, glued, units = np.zeros(len(self), np.int32), np.zeros(len(self), bool), [""]
        if len(dressed := np.flatnonzero(np.isnan(point) & self.texts.str.contains(_NUMBER_START).to_numpy())):
            found = pl.concat(read_amounts(texts) for texts in _portions(self.texts.gather(dressed)))
            point[dressed], comma[dressed], glued[dressed] = (found[name] for name in ("point", "comma", "glued"))
            units = sorted({"", *found["unit"].unique()})
            unit[dressed] = found["unit"].cast(pl.Enum(units)).to_physical()
        point[np.isinf(point)], comma[np.isinf(comma)] = np.nan, np.nan
        return Amounts({".": point, ",": comma}, unit, units, glued)

    @cached_property
    def _short_words(self) -> pl.Series:
        """As `folded`, with null for what is too long to be a word for missing, true or false."""
        return level_keys(self.texts.set(self.texts.str.len_bytes() > 8, None)).str.to_lowercase()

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


def _portions(texts: pl.Series) -> Iterator[pl.Series]:
    """Taking texts apart needs many times their memory."""
    return (texts.slice(start, _PORTION) for start in range(0, len(texts), _PORTION))
