"""How a text table is written: its encoding, separator, quotes and gaps."""

import csv
import re
from collections.abc import Iterable
from typing import Any

import polars as pl

from catbench.base.errors import CatbenchError
from catbench.base.settings import Settings
from catbench.io.source import Source

MAX_CELL_LENGTH = 1_000_000  # Anything longer is a quote left open.
_SAMPLE_BYTES = 1 << 18  # Enough accents to judge by.
_SNIFFED_LINES = 60  # The sniffer is slow, and more lines seldom change its answer.
# The strictest first: nearly any bytes pass for Windows-1252.
_ENCODINGS = {"utf_8": "utf-8", "utf_32": "utf-32", "utf_16": "utf-16", "cp1252": "windows-1252"}
_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|", "none": "", "": ""}


def guess_encoding(source: Source) -> str:
    """Judged on the first lines that are not plain ASCII, however far down they are."""
    with source.unpacked() as stream:
        while (sample := stream.read(_SAMPLE_BYTES) + stream.readline()).isascii():
            if not sample:
                return "utf-8"
    from charset_normalizer import from_bytes

    whole = sample + bytes(-len(sample) % 4)  # A line of UTF-16 or UTF-32 ends in zeros that readline leaves behind.
    fits = from_bytes(whole, cp_isolation=list(_ENCODINGS), threshold=100, preemptive_behaviour=False)
    possible = {name for fit in fits for name in fit.could_be_from_charset}
    return next((label for name, label in _ENCODINGS.items() if name in possible), "utf-8")


class Dialect:
    def __init__(self, lines: list[str], settings: Settings, separators: str) -> None:
        separator, quote, self.comment = (_given(settings, name) for name in ("separator", "quote", "comment"))
        sample = "".join(line for line in lines if not line.startswith(self.comment or "# ")) or "".join(lines)
        sniffed = _sniff("".join(sample.splitlines(True)[:_SNIFFED_LINES]), separator or separators)
        self.separator, self.quote = separator or sniffed[0], sniffed[1] if quote is None else quote
        if self.separator == self.quote:
            raise CatbenchError("--separator and --quote must be different characters.")
        between = re.escape(self.separator)
        # A backslash before a quote that cannot close its cell. With no such quotes to go by, MySQL's mark of a gap.
        escape = rf'"[^"\n]*\\"([^"{between}\r\n]|"({between}|\r?$))' if '\\"' in sample else rf"\\N({between}|\r?$)"
        self.escaped = re.search(rf"(^|{between}) *{escape}", sample, re.MULTILINE) is not None
        self._backslash = re.compile(rf"(\\[\\{between}{re.escape(self.quote)}\r\n])|(\\)")
        self._padding = re.compile(rf" +(?={between}|[\r\n]|$)")
        bare = re.sub(r'"[^"]*("|\Z)|\b(NA|NaN|Inf|TRUE|FALSE)\b|\d[eE]', "", sample)
        self.quotes_all_text = self.quote == '"' and '"' in sample and not re.search(r"[^\W\d]", bare)
        self.gaps = ["NA", "\\N"] if self.quotes_all_text else ["\\N"]

    def prepared(self, text: str) -> str:
        """Protect what the parsers would lose: the quotes that make "NA" text, and backslashes that escape nothing."""
        if self.quotes_all_text:
            text = re.sub('"NA"(?!")', '"NA "', text)
        return self._backslash.sub(r"\1\2\2", text) if self.escaped else text

    def is_plain(self, block: str) -> bool:
        """Whether quotes only surround whole cells, lines end in a line feed, and nothing is escaped or a comment."""
        special = (self.escaped and "\\" in block) or (self.comment and self.comment in block)
        if special or self.separator == " " or not (self.separator + self.quote).isascii():
            return False
        if not self.quote or self.quote not in block:
            return "\r" not in block or not pl.select(pl.lit(block).str.contains(r"\r([^\n]|$)")).item()
        between, mark = (rf"\x{ord(character):02x}" for character in (self.separator, self.quote))
        cell = rf"(?:(?:{mark}[^{mark}]*{mark})+|[^{mark}{between}\r\n]*)"
        return pl.select(pl.lit(block).str.contains(rf"\A{cell}(?:(?:{between}|\r?\n){cell})*\z")).item()

    def is_comment(self, line: str) -> bool:
        """Undeclared comments are told by their number of cells, unless a stray quote keeps them from having one."""
        if self.comment is None:
            return line.startswith("# ") and self.is_misquoted(line)
        return bool(self.comment) and line.startswith(self.comment)

    def is_misquoted(self, row: str) -> bool:
        """A quote left open would swallow the rows after it, and text after a closing quote would lose the quotes."""
        try:
            if self.quote and self.quote in row:
                next(self.reader([self._padding.sub("", row)], strict=True))
        except csv.Error:
            return True
        return False

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        csv.field_size_limit(max(MAX_CELL_LENGTH, csv.field_size_limit()))
        marks: dict[str, Any] = {"quotechar": self.quote or None, "escapechar": "\\" if self.escaped else None}
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict, **marks)


def _sniff(sample: str, separators: str) -> tuple[str, str]:
    """A mark that is in neither the first line nor most others is text, and a file with only such is one column."""
    lines = [line for line in re.sub(r'"[^"]*"', "x", sample).splitlines() if line.strip()] or [""]
    shares = {mark: sum(mark in line for line in lines) / len(lines) for mark in f"{separators}'"}
    likely = [mark for mark in separators if mark in lines[0] or shares[mark] >= 0.5] or [
        min(separators, key=sample.count)
    ]
    # Apostrophes are text, unless they pair up and are needed or usual.
    between = f"[{re.escape(''.join(likely))}]"
    needed = re.search(rf"(^|{between}) *'[^'\n]*{between}", sample, re.MULTILINE)
    single = (needed or shares["'"] >= 0.5) and all(line.count("'") % 2 == 0 for line in lines)
    if len(likely) == 1 and not single:
        return likely[0], '"'
    from clevercsv import Detector

    found = Detector().detect(sample.replace("\0", ""), delimiters=likely)
    return (found and found.delimiter) or likely[0], "'" if single and found and found.quotechar == "'" else '"'


def _given(settings: Settings, option: str) -> str | None:
    if (text := getattr(settings, option)) is None:
        return None
    if len(character := _NAMES.get(text.lower(), text)) > 1 or character in ("\r", "\n", "\0"):
        raise CatbenchError(f"--{option} takes one character, not '{text}'.")
    return character
