"""Read delimited text in blocks.

Polars reads a block that is provably regular. It pads short rows and misplaces stray quotes without a word, so any
other block goes to the `csv` module, which can also name the line at fault.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.base.settings import Settings
from catbench.base.text import counted
from catbench.io.dialect import MAX_CELL_LENGTH, Dialect, guess_encoding
from catbench.io.header import JUDGED_ROWS, GridTable, Row
from catbench.io.source import Source
from catbench.io.table import PADDING, without_padding

BLOCK_CHARACTERS = 8_000_000  # Large enough for Polars's speed, and small beside the encoded table.
_QUOTE = "Close the quote and double any inside, or give --quote none if quotes are ordinary text"
_ENCODING = "Name the file's encoding with --encoding, such as utf-16 or cp1250, or save it as UTF-8"
_Block = tuple[pl.DataFrame, np.ndarray, int]  # The cells, their lines and the next line.


class DelimitedTable(GridTable):
    line_word = "line"

    def __init__(self, source: Source, settings: Settings, keep_empty_rows: bool) -> None:
        super().__init__(source, keep_empty_rows)
        self._encoding, line = settings.encoding or guess_encoding(source), settings.header_line or 1
        with self._text(line) as stream:
            lines = [text.removeprefix("\ufeff") for text in islice(stream, JUDGED_ROWS)]
        if re.match(r'\s*(\[\s*\{|\{\s*"|<\?xml|<!doctype|<html)', "".join(lines), re.IGNORECASE):
            raise CatbenchError(f"{self.name} is JSON, XML or a web page, not a table. Export it as CSV.")
        if b"\0" in self._encoded("".join(lines), line).partition(b"\n")[0]:
            raise CatbenchError(f"{self.name} is not a text table. If it is UTF-16, give --encoding utf-16-le.")
        hint = re.match(r'"?sep=(.)"?[,;\t ]*[\r\n]', "".join(lines[:1]), re.IGNORECASE)  # As Excel understands it.
        lines, line = (lines[1:], line + 1) if hint else (lines, line)
        self._dialect = dialect = Dialect(lines, settings, hint[1] if hint else ",;\t|")
        self.separator, self._writes_row_names = dialect.separator, dialect.quotes_all_text or dialect.separator != ","
        self.gap_marks = dialect.gaps
        shown = {"\t": "tab", " ": "space"}.get(self.separator, self.separator)
        self.decisions = {"encoding": self._encoding, "separator": shown, "quote": dialect.quote or "none"}
        self._lay_out([row for row, _ in self._rows(lines, (), line, [])], settings.header_line)
        if len(self.columns) == 1 and not settings.separator and re.search(r"[:~^]|( .+){2}", self.columns[0]):
            self.notices.append(f"Read {self.name} as one column. If it has more, give --separator.")
        if self._encoding == "windows-1252" and not settings.encoding:
            self.notices.append(f"Read {self.name} as Windows-1252. If letters look wrong, give --encoding.")

    def _blocks(self, skipped: list[int]) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        line = self._first_line
        with self._text(line) as stream:
            while block := stream.read(BLOCK_CHARACTERS):
                block = block + stream.readline() if len(block) == BLOCK_CHARACTERS else block.rstrip("\r\n\x1a")
                block = block.removeprefix("\ufeff")
                cells, lines, line = self._regular(block, line) or self._irregular(block, line, stream, skipped)
                yield cells, lines

    def _regular(self, block: str, line: int) -> _Block | None:
        """None unless every row has the usual cells, properly quoted."""
        dialect, raw = self._dialect, self._encoded(self._dialect.prepared(block), line)
        if self._width == 1 or not block or not dialect.is_plain(block):
            return None
        separator, quote = dialect.separator, dialect.quote if dialect.quote and dialect.quote in block else None
        # A header of our own fixes the width, and keeps Polars from taking the first bytes for compression.
        top = separator.join(map(str, range(self._width))).encode() + b"\n"
        gaps = [gap for gap in dialect.gaps if gap[0] in block] or None
        try:
            cells = pl.read_csv(top + raw, separator=separator, quote_char=quote, null_values=gaps, infer_schema=False)
        except pl.exceptions.PolarsError:
            return None
        separators, spans = np.count_nonzero(np.frombuffer(raw, np.uint8) == ord(separator)), np.ones(len(cells), int)
        if quote:
            separators -= sum(cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
            if block.count("\n") > len(cells) - (not block.endswith("\n")):
                spans += cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n"))).to_series().to_numpy()
        longest = max(cells.select(pl.all().str.len_bytes().max().fill_null(0)).row(0))
        if separators != len(cells) * (self._width - 1) or longest > MAX_CELL_LENGTH:
            return None
        padded, ends = quote or any(mark in block for mark in PADDING if mark != separator), line + np.cumsum(spans)
        return without_padding(cells) if padded else cells, ends - spans, int(ends[-1])

    def _irregular(self, block: str, first: int, rest: IO[str], skipped: list[int]) -> _Block:
        """For any block. A quoted cell may run on into the rest of the file."""
        texts, width, rows, lines = io.StringIO(block, newline="").readlines(), self._width, [], []
        end = first + len(texts)
        for (line, next_line, cells), text in self._rows(texts, iter(rest.readline, ""), first, skipped):
            end, fits = max(end, next_line), len(cells) > self._places[-1] and _is_blank(cells[width:])
            if not fits and text.startswith("#") and self._dialect.comment is None and next_line == line + 1:
                skipped.append(line)
            elif self._dialect.is_misquoted(text):
                raise self._fault(line, "has a quote that does not close at the end of its cell", _QUOTE)
            elif not fits and not _is_blank(cells):
                found = f"{counted(len(cells), 'cell')} ('{cells[0][:30]}' to '{cells[-1][:30]}')"
                raise self._fault(line, f"has {found}, but the header has {self._places[-1] + 1}")
            elif fits or width == 1 or len(cells) > 1:
                rows.append(cells[:width] + [""] * (width - len(cells)))
                lines.append(line)
        grid = pl.DataFrame(rows, {str(place): pl.String for place in range(width)}, orient="row")
        return without_padding(grid.select(pl.all().replace(self._dialect.gaps, None))), np.array(lines, int), end

    def _rows(self, texts: list[str], rest: Iterable[str], line: int, skipped: list[int]) -> Iterator[tuple[Row, str]]:
        """Each row that starts in `texts`, and how it was written."""
        end, taken = line + len(texts), list[str]()

        def feed() -> Iterator[str]:
            for text in chain(texts, rest):
                taken.append(text)
                yield "\n" if self._dialect.is_comment(taken[0]) else self._dialect.prepared(text)

        reader = self._dialect.reader(feed())
        while line < end:
            try:
                row = Row(line=line, cells=next(reader), next_line=line + len(taken))
            except csv.Error:
                raise self._fault(line, f"starts a cell of over {MAX_CELL_LENGTH:,} characters", _QUOTE) from None
            if self._dialect.is_comment(taken[0]):
                skipped.append(line)
            else:
                yield row, self._encoded("".join(taken), line).decode()
            line, taken[:] = row.next_line, []

    @contextmanager
    def _text(self, line: int) -> Iterator[IO[str]]:
        """From that line on. Bytes that do not fit the encoding come as surrogates, so that their line can be named."""
        with self._source.unpacked() as raw:
            try:
                stream = io.TextIOWrapper(raw, self._encoding, errors="surrogateescape", newline="")
                deque(islice(stream, line - 1), maxlen=0)
                yield stream
            except LookupError, UnicodeError:
                raise CatbenchError(f"Cannot read {self.name} as '{self._encoding}' text. {_ENCODING}.") from None

    def _encoded(self, text: str, line: int) -> bytes:
        try:
            return text.encode()
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            raise self._fault(line, f"is not {self._encoding} text", _ENCODING) from None


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(PADDING)
