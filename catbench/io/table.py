"""What every kind of input looks like once it is open."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.base.text import listed

# Spaces, and what fixed-width exports, joined files and DOS leave behind.
PADDING = " \t\xa0\0\ufeff\x1a"
# These mean "missing" among numbers, dates and booleans. In a text column they are ordinary levels.
MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "<na>", "null", "(null)", "\\n", "none", "nil", "missing"}
    | {"?", "-", "--", "---", "–", "—", ".", "..", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
    | {"#null!"}
)


class Batch(NamedTuple):
    """Some consecutive rows."""

    cells: pl.DataFrame  # Text without padding. An empty cell is null.
    lines: np.ndarray  # Where each row starts, from 1.
    original: pl.DataFrame  # The same rows in the input's own types.

    def slice(self, start: int, length: int) -> Batch:
        return Batch(
            self.cells.slice(start, length), self.lines[start : start + length], self.original.slice(start, length)
        )


class Declared(NamedTuple):
    """A categorical type that the input itself gives a column."""

    levels: list[str]  # In the type's order, spelled as the cells are. Some may not occur.
    ordered: bool


class Table(ABC):
    name: str
    columns: list[str]
    notices: list[str]  # Complete once every row has been read.
    decisions: dict[str, str]  # How the input is being read, by the name of the option that changes it.
    line_word = "row"
    separator: str | None = None
    unnamed: list[str] = []  # Columns whose names were made up.
    typed_numbers: frozenset[str] = frozenset()  # Columns that the input itself holds as numbers.
    gap_marks: list[str] = []  # Words that this file writes for a gap, and that come out as empty cells.
    declared: dict[str, Declared] = {}
    nested: frozenset[str] = frozenset()  # Columns of lists, records or bytes.

    def refuse_nested(self, needed: Iterable[str]) -> None:
        if found := [name for name in needed if name in self.nested]:
            raise CatbenchError(
                f"{self.name} has lists, records or bytes in {listed(found)}. Flatten them, or name them in --drop."
            )

    def parts(self) -> Iterator[Batch]:
        """Every row, in order. Can be called again."""
        empty = True
        for part in self._parts():
            if len(part.lines):
                empty = False
                yield part
        if empty:
            raise CatbenchError(f"{self.name} has column names but no rows. Check that it was saved in full.")

    def batches(self) -> Iterator[pl.DataFrame]:
        return (part.cells for part in self.parts())

    @property
    @abstractmethod
    def sha256(self) -> str: ...

    @abstractmethod
    def _parts(self) -> Iterator[Batch]: ...


def without_padding(cells: pl.DataFrame) -> pl.DataFrame:
    stripped = pl.all().str.strip_chars(PADDING)
    return cells.select(pl.when(stripped != "").then(stripped))


def select(cells: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Polars would read a name such as `^a$` or `*` as a pattern."""
    return pl.DataFrame([cells.get_column(name) for name in names])


def one_ahead[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Make each item while the caller works on the one before. No item may be None."""
    source = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, source, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, source, None)
            yield item
