"""Hold a table's cells compactly: as codes into one vocabulary, or as floats where a column is plain numbers."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property

import numpy as np
import polars as pl

from catbench.data.date_text import COMPACT_DATE
from catbench.data.number_text import DIGIT_LABEL
from catbench.data.vocabulary import NumberVocabulary, Vocabulary
from catbench.io.table import MISSING_WORDS, Batch, select

# A column is held as floats if this many rows show plain numbers, and more than so many different ones.
TRIAL_ROWS, _TRIAL_VALUES = 4000, 1000
# Sharing a vocabulary saves calls. Past this size it costs more to sort one column's ids for another's levels.
_LARGEST_SHARED = 300_000
_SURELY_A_POINT = r"\.(?:[0-9]{1,2}|[0-9]{4,})$|^-?0\."
# Among whole numbers, these could be read in another way than as floats.
_NOT_PLAINLY_WHOLE = rf"{DIGIT_LABEL}|\.[0-9]"
# Counting codes needs a slot for each possible one. Past this many per row, sorting is quicker.
_MOST_SLOTS_PER_ROW = 20


class Cells:
    """One column. Its entries are its distinct cells, and whatever is judged or read is so once per entry."""

    def __init__(self, vocabulary: Vocabulary, entries: np.ndarray, counts: np.ndarray, codes: np.ndarray) -> None:
        self.vocabulary = vocabulary
        self.entries = entries  # Places in the vocabulary.
        self.counts = counts  # Rows per entry.
        self.codes = codes  # Each row's entry.

    def __len__(self) -> int:
        return len(self.codes)

    def of(self, per_text: np.ndarray) -> np.ndarray:
        """Per entry. Not to be written to."""
        return per_text[self.entries]

    def per_row(self, per_entry: np.ndarray) -> np.ndarray:
        return per_entry.take(self.codes)

    def rows(self, chosen: np.ndarray) -> int:
        return int(self.counts[chosen].sum())

    def text(self, entry: int | np.integer) -> str:
        return self.vocabulary.text(int(self.entries[entry]))

    def distinct(self) -> int:
        return len(self.entries)

    def without_repeats(self) -> Cells:
        return self


class _NumberCells(Cells):
    """Many different plain numbers. Finding the repeats would cost more than it saves, so each row is an entry."""

    def __init__(self, vocabulary: NumberVocabulary) -> None:
        self.vocabulary, self.counts = vocabulary, np.broadcast_to(1, len(vocabulary))

    def __len__(self) -> int:
        return len(self.vocabulary)

    @cached_property
    def codes(self) -> np.ndarray:  # type: ignore[override]
        return np.arange(len(self), dtype=np.int32)

    @property
    def entries(self) -> np.ndarray:  # type: ignore[override]
        return self.codes

    def of(self, per_text: np.ndarray) -> np.ndarray:
        return per_text

    def per_row(self, per_entry: np.ndarray) -> np.ndarray:
        return per_entry

    def rows(self, chosen: np.ndarray) -> int:
        return int(np.count_nonzero(chosen))

    def distinct(self) -> int:
        return pl.Series(self.vocabulary.amounts.by_decimal["."]).n_unique()

    def without_repeats(self) -> Cells:
        values, codes, counts = np.unique(
            self.vocabulary.amounts.by_decimal["."], return_inverse=True, return_counts=True
        )
        texts = NumberVocabulary(values, has_points=False).texts
        return Cells(Vocabulary(texts), np.arange(len(values)), counts, codes)


class Scan:
    """Reads those of the named columns that the parts have. Each can then be taken once, which frees its memory."""

    def __init__(
        self,
        parts: Callable[[], Iterable[Batch]],
        names: list[str],
        may_be_measured: Collection[str] = (),
    ) -> None:
        # Keeps the vocabulary's categories alive, and makes the empty cell the first.
        self._anchor = pl.Series([""]).cast(pl.Categorical(pl.Categories.random()))
        self._last_code = 0
        # These grow in place and go back to the system at once; a list of arrays would do neither.
        self._held = {name: bytearray() for name in names}
        self._measured: dict[str, bool] = {}  # Whether each has fractions.
        lines: list[np.ndarray] = []
        spoiled: list[str] = []
        for part in parts():
            if not lines:
                present = set(part.cells.columns)
                names = self.names = [name for name in names if name in present]
                self._measured = _plainly_measured(select(part.cells, [n for n in names if n in may_be_measured]))
            lines.append(part.lines.astype(np.uint32))
            self._add_texts(part.cells, [name for name in names if name not in self._measured and name not in spoiled])
            spoiled += self._add_numbers(part.cells)
        if spoiled:
            for part in parts():
                self._add_texts(part.cells, spoiled)
        self.lines = np.concatenate(lines)

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        codes = pl.int_range(self._last_code + 1, dtype=pl.UInt32, eager=True)
        return Vocabulary(codes.cat.to(self._anchor.dtype).cast(pl.String))

    def take(self, name: str) -> Cells:
        values = np.frombuffer(self._held.pop(name), np.float64 if name in self._measured else np.uint32)
        if name in self._measured:
            return _NumberCells(NumberVocabulary(values, has_points=self._measured[name]))
        entries, counts, codes = _distinct(values, len(self.vocabulary))
        if len(self.vocabulary) <= _LARGEST_SHARED:
            return Cells(self.vocabulary, entries, counts, codes)
        return Cells(Vocabulary(self.vocabulary.texts.gather(entries)), np.arange(len(entries)), counts, codes)

    def _add_texts(self, cells: pl.DataFrame, names: list[str]) -> None:
        if names:
            codes = select(cells, names).select(pl.all().cast(self._anchor.dtype).to_physical().fill_null(0))
            for name, column in zip(names, codes, strict=True):
                values = column.to_numpy()
                self._held[name] += values.data
                self._last_code = max(self._last_code, int(values.max()))

    def _add_numbers(self, cells: pl.DataFrame) -> list[str]:
        """Return the columns that turn out to hold something else, and so must be read again as text."""
        if not self._measured:
            return []
        texts = select(cells, list(self._measured))
        spoiled = []
        for name, text, numbers in zip(list(self._measured), texts, texts.cast(pl.Float64, strict=False), strict=True):
            values = numbers.to_numpy()
            gaps = ~np.isfinite(values)
            words = gaps.any() and not text.filter(gaps).str.to_lowercase().is_in(MISSING_WORDS).all()
            if words or (not self._measured[name] and text.str.contains(_NOT_PLAINLY_WHOLE).any()):
                spoiled.append(name)
                del self._measured[name]
                self._held[name] = bytearray()
            else:
                self._held[name] += values.data
        return spoiled


def _distinct(values: np.ndarray, possible: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values, their counts, and each row's place among them."""
    if possible > _MOST_SLOTS_PER_ROW * len(values):
        entries, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        return entries, counts, codes
    counts = np.bincount(values)
    entries = np.flatnonzero(counts)
    place = np.zeros(len(counts), np.min_scalar_type(len(entries)))
    place[entries] = np.arange(len(entries))
    return entries, counts[entries], place.take(values)


def _plainly_measured(cells: pl.DataFrame) -> dict[str, bool]:
    if len(cells) < TRIAL_ROWS:
        return {}
    trial, text = cells.head(TRIAL_ROWS), pl.all()
    tests = (
        text.filter(~text.str.contains(f"^{COMPACT_DATE}$")).cast(pl.Float64, strict=False).n_unique() > _TRIAL_VALUES,
        (text.cast(pl.Float64, strict=False).is_not_null() | text.str.to_lowercase().is_in(MISSING_WORDS)).all(),
        text.str.contains(_SURELY_A_POINT).any(),
        text.str.contains(".", literal=True).any(),
    )
    answers = zip(cells.columns, *(trial.select(test).row(0) for test in tests), strict=True)
    return {name: point for name, varied, plain, point, dots in answers if varied and plain and point == dots}
