"""Tables that are a plain grid of cells: which row names the columns, and which rows are data."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from statistics import mode
from typing import NamedTuple

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.base.text import counted, listed
from catbench.io.names import check_names, numbered_names, unique_names
from catbench.io.source import Source
from catbench.io.table import MISSING_WORDS, PADDING, Batch, Table

JUDGED_ROWS = 300  # Past the longest usual preamble, and enough to see which values recur.
_LONGEST_TITLE = 30  # In rows, not counting comments.
_NUMBER = re.compile(r"[-+(]?[$€£]?[\d.,' ]*\d(?:[eE][-+]?\d+)?[%)]?")


class Row(NamedTuple):
    line: int
    next_line: int
    cells: list[str]


class GridTable(Table):
    has_header = True  # If not, its names only say where each column stands.
    _writes_row_names = False  # Whether a header may be one cell short, as R leaves it.

    def __init__(self, source: Source, keep_empty_rows: bool) -> None:
        self.name, self._source, self._keep_empty_rows, self.notices = source.name, source, keep_empty_rows, []

    @cached_property
    def sha256(self) -> str:
        return self._source.sha256()

    @abstractmethod
    def _blocks(self, skipped: list[int]) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        """The cells from `_first_line` on, and their lines. Adds the lines of comments to `skipped`."""

    def _lay_out(self, rows: list[Row], given: int | None) -> None:
        rows = [row._replace(cells=[cell.strip(PADDING) for cell in row.cells]) for row in rows]
        if not (rows := [row for row in rows if any(row.cells)]):
            raise CatbenchError(f"{self.name} is empty{f' from --header-line {given} on' if given else ''}.")
        typical, word = _Typical(rows), self.line_word
        at = typical.header_place() if given is None else 0
        (line, self._first_line, names), body = rows[at], rows[at + 1 :]
        notes = [f"Skipped {counted(at, word)} above the header on {word} {line} of {self.name}."] if at else []
        if given == 0 or (given is None and body and typical.is_data(rows[at])):
            names, self._first_line, line, self.has_header = numbered_names(typical.width), line, 0, False
            notes = [] if given == 0 else [f"{self.name} seems to have no header, so its columns are column_1 and on."]
        elif given is None and len(body) > 3 and typical.is_units(body[0]):
            notes.append(f"Skipped the units or second header on {word} {body[0].line} of {self.name}.")
            self._first_line = body.pop(0).next_line
        elif given is None and not typical.numeric and typical.recurring(rows[at]):
            notes.append(f"A column name of {self.name} is also a value. If it has no header, give --header-line 0.")
        if self._writes_row_names and typical.width == len(names) + 1 and typical.values[-1]:
            names = ["", *names] if len(typical.values[0]) == len(typical.lower) > 1 else names
        self._places = [p for p, name in enumerate(names) if name or any(any(r.cells[p : p + 1]) for r in body)]
        self.unnamed = unique_names((f"column_{place + 1}" for place in self._places if not names[place]), names)
        made_up = iter(self.unnamed)
        self.columns = [names[place] or next(made_up) for place in self._places]
        check_names(self.columns, self.name)
        self.decisions["header-line"] = str(line)
        self.notices += [f"{note} --header-line N takes the names from {word} N." for note in notes]
        self._width, self._opening_notices = max(typical.width, self._places[-1] + 1), self.notices

    def name_columns(self, names: list[str], notice: str) -> None:
        """For a table with no header, before its rows are read."""
        self.columns, self.has_header = names, True
        self._opening_notices.append(notice)

    def _parts(self) -> Iterator[Batch]:
        skipped: list[int] = []
        blank: list[int] = []
        for grid, lines in self._blocks(skipped):
            for spare in grid.drop(grid[:, self._places].columns):
                if len(stray := spare.is_not_null().arg_true()):
                    raise self._fault(lines[stray[0]], f"has a cell under no column name ('{spare[stray[0]][:30]}')")
            cells = grid[:, self._places]
            cells.columns = self.columns
            if cells.width > 1 and (cells.to_series() == self.columns[0]).fill_null(True).any():
                same = [pl.nth(place) == name for place, name in enumerate(self.columns) if name not in self.unnamed]
                # With numbers for names, a row of data could equal the header.
                repeated = pl.all_horizontal(same).fill_null(False) & (not self.columns[-1].isdecimal())
                empty = cells.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
                filler = cells.select(repeated).to_series().to_numpy() | (empty & (not self._keep_empty_rows))
                blank += lines[empty & ~filler].tolist()
                skipped += lines[filler].tolist()
                cells, lines = cells.filter(~filler), lines[~filler]
            yield Batch(cells, lines, cells)
        told = (
            (skipped, "Skipped {} with no values, a comment or the header again ({})."),
            (blank, "Kept {} with no values ({}), as every row gets an answer. Delete them if they are not cases."),
        )
        self.notices = self._opening_notices + [
            text.format(f"{counted(len(own), 'row')} of {self.name}", f"{self.line_word} {listed(sorted(own), 3)}")
            for own, text in told
            if own
        ]

    def _fault(self, line: int, problem: str, remedy: str = "") -> CatbenchError:
        remedy = remedy or "Mend it, quoting any value that holds the separator, or check --separator and --header-line"
        return CatbenchError(f"{self.line_word.title()} {line} of {self.name} {problem}. {remedy}.")


class _Typical:
    """What the data looks like, going by the lower rows, and how the top rows differ from it."""

    def __init__(self, rows: list[Row]) -> None:
        plain = [row for row in rows if not _is_comment(row)] or rows
        self.top = [row for row in rows if row.line <= plain[:_LONGEST_TITLE][-1].line]
        lower = plain[min(len(plain) // 2, _LONGEST_TITLE) :]
        self.width = mode(len(row.cells) for row in lower)
        self.lower = [row for row in lower if len(row.cells) == self.width and row.cells != rows[0].cells]
        self.values = [Counter(row.cells[place] for row in self.lower) for place in range(self.width)]
        self.values = [Counter({cell: n for cell, n in cells.items() if _is_value(cell)}) for cells in self.values]
        # Most and not all, or one stray word would hide a column of numbers.
        numbers = [sum(n for cell, n in cells.items() if _NUMBER.fullmatch(cell)) for cells in self.values]
        self.numeric = {place for place, cells in enumerate(self.values) if numbers[place] > 0.75 * cells.total()}

    def header_place(self) -> int:
        """A row takes over from a title above it on two signs: it is fuller, set apart, or has words over numbers."""
        best, data_rows = 0, 0
        for at, (above, row) in enumerate(pairwise(self.top), 1):
            data_rows = data_rows + 1 if self.is_data(row) else 0
            if data_rows == 3:  # One or two may be details of an export, such as "Rows,120".
                break
            filled, title = (sum(map(bool, one.cells)) for one in (row, self.top[best]))
            apart = (row.line > above.next_line and self.width > 1) or title == 1 < filled
            signs = (filled > title) + apart + bool(self._words(row))
            could_be_names = not data_rows and 2 * filled > sum(map(bool, self.values))
            if best == at - 1 and _is_comment(above):
                # One as wide as the table may hold the names, as NumPy writes them.
                best += len(above.cells) != self.width or not (data_rows or self.recurring(row) or self.width == 1)
            elif could_be_names and signs >= 2:
                best = at
        return best

    def is_data(self, row: Row) -> bool:
        if len(row.cells) != self.width or self._words(row):
            return False
        numbers = [row.cells[place] for place in sorted(self.numeric) if _is_value(row.cells[place])]
        whole = [int(cell) for cell in row.cells if cell.isdecimal() and len(cell) < 5]
        # Years, and the 0, 1, 2 of pandas, can be names.
        named = all(1900 <= n < 2100 for n in whole) or (len(whole) > 1 and np.all(np.diff(whole) == 1))
        if any(map(_NUMBER.fullmatch, numbers)) and not (named and len(whole) >= len(numbers)):
            return True
        return 2 * self.recurring(row) > self.width - len(self.numeric)

    def is_units(self, row: Row) -> bool:
        words, ruled = len(self._words(row)), re.fullmatch(r"[-=–—]+", "".join(row.cells))
        # One word among real values is only a slip in that cell.
        worded = words > 1 or words == sum(map(_is_value, row.cells)) == 1
        return self.width > 1 and (bool(ruled) or (worded and not self.recurring(row)))

    def _words(self, row: Row) -> list[str]:
        """Its cells where the data has numbers, unless one of them starts like a number."""
        cells = [cell for place, cell in enumerate(row.cells) if place in self.numeric and _is_value(cell)]
        return [] if any(re.match(r"\W*\d", cell) for cell in cells) else cells

    def recurring(self, row: Row) -> int:
        """How many of its cells of text occur in other rows."""
        texts = [(place, cell) for place, cell in enumerate(row.cells[: self.width]) if place not in self.numeric]
        own = row in self.lower
        return sum(self.values[place][cell] > own for place, cell in texts)


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("# " if any(row.cells[1:]) else "#")


def _is_value(cell: str) -> bool:
    return cell.lower() not in MISSING_WORDS
