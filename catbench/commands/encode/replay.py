"""Spare `encode` its second reading of a file, where the cells that it copies fit in memory."""

import math
from collections.abc import Iterable, Iterator

import polars as pl

from catbench.io.table import Batch, Table, select

_MOST_KEPT_BYTES = 300_000_000  # A million rows of most tables, and little beside the rest at ten million.
_BYTES_PER_CELL = 16  # Besides its text.
_TRIAL_ROWS = 1000


class Replay:
    def __init__(self, table: Table) -> None:
        self.table = table
        self._kept: list[Batch] = []

    def record(self) -> Iterator[Batch]:
        kept: list[Batch] = []
        names, size = None, 0.0
        for part in self.table.parts():
            names = _likely_copied(part.cells) if names is None else names
            copies = select(part.cells, names)
            size += copies.estimated_size() + _BYTES_PER_CELL * len(names) * len(part.lines)
            if size <= _MOST_KEPT_BYTES and part.original is part.cells:
                kept.append(Batch(copies, part.lines, copies))
            else:
                kept, size = [], math.inf
            yield part
        self._kept = kept

    def parts(self, needed: Iterable[str]) -> Iterable[Batch]:
        """Every row again, with at least the needed columns."""
        return self._kept if self._kept and {*needed} <= {*self._kept[0].cells.columns} else self.table.parts()


def _likely_copied(cells: pl.DataFrame) -> list[str]:
    """All but the columns that start like categories. A wrong guess only costs the second reading."""
    if len(cells) < 10 * _TRIAL_ROWS:
        return cells.columns
    text = pl.all()
    likely = (text.n_unique() > 0.9 * _TRIAL_ROWS) | text.str.contains(r"^\W*\d").fill_null(True).any()
    return [name for name, keep in cells.head(_TRIAL_ROWS).select(likely).row(0, named=True).items() if keep]
