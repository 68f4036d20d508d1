"""Read delimited text in blocks.

Polars reads a block that is provably regular. It pads short rows and misplaces stray quotes without a word, so any
other block goes to the `csv` module, which can also name the line at fault.
"""

import csv
import io
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import IO

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.base.settings import Settings
from catbench.base.text import counted, listed
from catbench.io.dialect import MAX_CELL_LENGTH, sniff_dialect
from catbench.io.header import find_header
from catbench.io.source import Source
from catbench.io.table import PADDING, Batch, Table, without_padding

BLOCK_CHARACTERS = 8_000_000
_SAMPLE_CHARACTERS = 100_000
_SAMPLE_LINES = 40


class DelimitedTable(Table):
    line_word = "line"

    def __init__(self, source: Source, settings: Settings, keep_empty_rows: bool) -> None:
        self._keep_empty_rows = keep_empty_rows
        self.name, self._source = source.name, source
        self._encoding = settings.encoding or source.guess_encoding()
        with source.text(self._encoding) as stream:
            lines = [*islice(stream, _SAMPLE_LINES + (settings.header_line or 0))]
            sample = "".join(lines + stream.readlines(_SAMPLE_CHARACTERS)).removeprefix("\ufeff")
        self._encoded(sample, 1)
        if re.match(r'\s*(\[\s*\{|\{\s*"|<\?xml|<!doctype|<html)', sample, re.IGNORECASE):
            raise CatbenchError(f"{self.name} is JSON, XML or a web page, not a table. Export it as CSV.")
        self._dialect = sniff_dialect(sample, settings)
        self._header = header = find_header(sample, self._dialect, self.name, settings.header_line)
        self.columns, self.unnamed, self.separator = header.names, header.unnamed, self._dialect.separator
        self.decisions = {
            "encoding": self._encoding,
            "separator": {"\t": "tab", " ": "space"}.get(self.separator, self.separator),
            "quote": self._dialect.quote or "none",
            "header-line": str(header.line),
        }
        self._opening_notices = []
        if header.titles:
            self._opening_notices.append(
                f"Skipped {counted(header.titles, 'line')} above the header on line {header.line} of {self.name}. "
                "--header-line picks another."
            )
        if len(self.columns) == 1 and not settings.separator and re.search(r"[:~^]|( .+){2}", self.columns[0]):
            self._opening_notices.append(f"Read {self.name} as one column. If it has more, give --separator.")
        if self._encoding == "windows-1252" and not settings.encoding:
            self._opening_notices.append(f"Read {self.name} as Windows-1252. If letters look wrong, give --encoding.")
        self.notices = list(self._opening_notices)

    @cached_property
    def sha256(self) -> str:
        return self._source.sha256()

    def _parts(self) -> Iterator[Batch]:
        skipped: list[int] = []
        with self._source.text(self._encoding) as stream:
            line = 1 + sum(1 for _ in islice(stream, self._header.last_line))
            while block := stream.read(BLOCK_CHARACTERS):
                block = block + stream.readline() if len(block) == BLOCK_CHARACTERS else _trimmed(block)
                cells, lines, line = self._regular(block, line) or self._irregular(block, line, stream)
                if (filler := self._filler_rows(cells)).any():
                    skipped += lines[filler].tolist()
                    cells, lines = cells.filter(~filler), lines[~filler]
                cells.columns = self.columns
                yield Batch(cells, lines, cells)
        self.notices = list(self._opening_notices)
        if skipped:
            self.notices.append(
                f"Skipped {counted(len(skipped), 'row')} of {self.name} with no values, or with the header again "
                f"(line {listed(skipped, 3)})."
            )

    def _regular(self, block: str, line: int) -> tuple[pl.DataFrame, np.ndarray, int] | None:
        """The cells, their lines and the next line; None unless every row has the usual cells, properly quoted."""
        separator, quote, width = self._dialect.separator, self._dialect.quote, self._header.width
        quote = quote if quote and quote in block else None
        raw = self._encoded(block, line)
        if width == 1 or self._dialect.escape or not f"{separator}{quote}".isascii() or separator == " ":
            return None
        if not pl.select(_is_well_formed(block, separator, quote)).item():
            return None
        # A header of our own fixes the width, and keeps Polars from taking the first bytes for compression.
        top = separator.join(str(place) for place in range(width)).encode() + b"\n"
        try:
            cells = pl.read_csv(top + raw, separator=separator, quote_char=quote, infer_schema=False)
        except pl.exceptions.PolarsError:
            return None
        separators = np.count_nonzero(np.frombuffer(raw, np.uint8) == ord(separator))
        spans = np.ones(len(cells), np.int64)
        if quote:
            separators -= cells.select(
                pl.sum_horizontal(pl.all().str.count_matches(separator, literal=True).sum())
            ).item()
            if block.count("\n") > len(cells) - (not block.endswith("\n")):
                spans += cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n"))).to_series().to_numpy()
        if separators != len(cells) * (width - 1) or _may_hold_long_cell(block, cells, quote):
            return None
        if quote or any(mark in block for mark in PADDING if mark != separator):
            cells = without_padding(cells)
        named = cells[:, self._header.places] if width > len(self.columns) else cells
        if sum(cells.count().row(0)) != sum(named.count().row(0)):
            return None
        ends = line + np.cumsum(spans)
        return named, ends - spans, int(ends[-1])

    def _irregular(self, block: str, line: int, rest: IO[str]) -> tuple[pl.DataFrame, np.ndarray, int]:
        """As _regular, for any block. A quoted cell may run on into the rest of the file."""
        texts = io.StringIO(block, newline="").readlines()
        in_block, first = len(texts), line

        def more() -> Iterator[str]:
            while text := rest.readline():
                self._encoded(text, first + len(texts))
                texts.append(text)
                yield text

        reader = self._dialect.reader(chain(texts[:], more()))
        rows, lines = [], []
        while reader.line_num < in_block:
            try:
                cells = next(reader)
            except csv.Error:
                raise self._too_long(line) from None
            if self._dialect.quote:
                self._check_quotes("".join(texts[line - first : reader.line_num]), line)
            if len(self.columns) == 1 or len(cells) > 1 or "".join(cells).strip(PADDING):
                rows.append(self._fitted(cells, line))
                lines.append(line)
            line = first + reader.line_num
        schema = {str(place): pl.String for place in self._header.places}
        return without_padding(pl.DataFrame(rows, schema, orient="row")), np.array(lines, np.int64), line

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        places = self._header.places
        if max(map(len, cells), default=0) > MAX_CELL_LENGTH:
            raise self._too_long(line)
        if len(cells) == len(places) == places[-1] + 1:
            return cells
        filled = [place for place, cell in enumerate(cells) if cell.strip(PADDING)]
        if not filled:
            return [""] * len(places)
        if len(cells) <= places[-1]:
            raise CatbenchError(
                f"Line {line} of {self.name} has {counted(len(cells), 'cell')} ('{cells[0][:30]}'…), but the header "
                f"has {places[-1] + 1}. Complete or remove the line, or check --separator and --header-line."
            )
        if stray := set(filled).difference(places):
            raise CatbenchError(
                f"Line {line} of {self.name} has a cell under no column name ('{cells[min(stray)][:30]}'). Put quotes "
                f"around any value that contains '{self.separator}', or check --separator and --header-line."
            )
        return [cells[place] for place in places]

    def _check_quotes(self, record: str, line: int) -> None:
        """A quote left open would swallow the rows after it, and text after a closing quote would lose the quotes."""
        if str(self._dialect.quote) in record and not self._properly_quoted.fullmatch(record):
            raise CatbenchError(
                f"Line {line} of {self.name} has a quote that does not close at the end of its cell. "
                "Close it and double any quote inside, or give --quote none if quotes are ordinary text."
            )

    @cached_property
    def _properly_quoted(self) -> re.Pattern[str]:
        separator, quote = re.escape(self._dialect.separator), re.escape(str(self._dialect.quote))
        inside = rf"[^{quote}\\]++|\\.|{quote}{quote}" if self._dialect.escape else rf"[^{quote}]++|{quote}{quote}"
        cell = rf"(?: *+{quote}(?:{inside})*+{quote}(?:(?!{separator})[ \t])*| *+(?!{quote})[^{separator}\r\n]*+)"
        return re.compile(rf"{cell}(?:{separator}{cell})*+[\r\n]*", re.DOTALL)

    def _filler_rows(self, cells: pl.DataFrame) -> np.ndarray:
        """Rows of bare separators, and the header again, as joined files have it."""
        first = cells.to_series()
        if cells.width == 1 or not (first.has_nulls() or (first == self.columns[0]).any()):
            return np.zeros(len(cells), bool)
        named = [pl.nth(place) == name for place, name in enumerate(self.columns) if name not in self.unnamed]
        # With numbers for names, a row of data could equal the header.
        repeated = pl.all_horizontal(named).fill_null(False) & (not self.columns[-1].isdecimal())
        empty = pl.all_horizontal(pl.all().is_null()) & (not self._keep_empty_rows)
        return cells.select(empty | repeated).to_series().to_numpy()

    def _encoded(self, text: str, line: int) -> bytes:
        try:
            return text.encode()
        except UnicodeEncodeError as error:
            line += text.count("\n", 0, error.start)
            raise CatbenchError(
                f"Line {line} of {self.name} is not {self._encoding} text. "
                "Name the file's encoding with --encoding, or save it as UTF-8."
            ) from None

    def _too_long(self, line: int) -> CatbenchError:
        return CatbenchError(
            f"Line {line} of {self.name} starts a cell of more than {MAX_CELL_LENGTH:,} characters, which is the "
            "limit. Shorten it, or close its quote; --quote none reads quotes as ordinary text."
        )


def _trimmed(last_block: str) -> str:
    """Without the empty lines at the end of the file."""
    return last_block.rstrip("\r\n\x1a")


def _is_well_formed(block: str, separator: str, quote: str | None) -> pl.Expr:
    """Whether quotes only surround whole cells, and every line ends in a line feed."""
    if quote is None:
        return ~pl.lit(block).str.contains(r"\r([^\n]|$)") if "\r" in block else pl.lit(bool(block))
    between, mark = (rf"\x{ord(character):02x}" for character in (separator, quote))
    cell = rf"(?:(?:{mark}[^{mark}]*{mark})+|[^{mark}{between}\r\n]*)"
    return pl.lit(block).str.contains(rf"\A{cell}(?:(?:{between}|\r?\n){cell})*\z")


def _may_hold_long_cell(block: str, cells: pl.DataFrame, quote: str | None) -> bool:
    step = MAX_CELL_LENGTH // 2
    if not quote and all(block.find("\n", at, at + step) >= 0 for at in range(0, len(block) - step, step)):
        return False
    return (cells.select(pl.max_horizontal(pl.all().str.len_bytes().max())).item() or 0) > MAX_CELL_LENGTH
