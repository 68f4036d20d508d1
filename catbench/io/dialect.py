"""How cells are separated and quoted."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from catbench.base.errors import CatbenchError
from catbench.base.settings import Settings

MAX_CELL_LENGTH = 1_000_000
_SEPARATORS = ",;\t|"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_HINT = re.compile(r'"?sep=(.)"?[,;\t ]*(?:\r\n|\r|\n)', re.IGNORECASE)
_SNIFFED_LINES = 60


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str | None = '"'
    escape: str | None = None

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        csv.field_size_limit(max(MAX_CELL_LENGTH, csv.field_size_limit()))
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )


def has_hint(sample: str) -> bool:
    """Whether the first line is the `sep=;` that Excel understands."""
    return _HINT.match(sample) is not None


def sniff_dialect(sample: str, settings: Settings) -> Dialect:
    hint = _HINT.match(sample)
    lines = io.StringIO(sample, newline="").readlines()[(settings.header_line or 1) - 1 :]
    sample = "".join(lines[:_SNIFFED_LINES])
    if settings.separator is not None:
        separators = [_character("separator", _SEPARATOR_NAMES.get(settings.separator.lower(), settings.separator))]
    else:
        separators = [hint[1]] if hint else _likely_separators(sample)
    candidates = [Dialect(separator, quote) for separator in separators for quote in _quotes(sample, settings)]
    candidates = [dialect for dialect in candidates if dialect.separator != dialect.quote]
    if not candidates:
        raise CatbenchError("--separator and --quote must be different characters.")
    dialect = candidates[0] if len(candidates) == 1 else _most_consistent(sample, candidates)
    escaped = replace(dialect, escape="\\")
    whole = "".join(lines)
    if f"\\{dialect.quote}" in whole and _well_quoted_rows(whole, escaped) > _well_quoted_rows(whole, dialect):
        return escaped
    return dialect


def _likely_separators(sample: str) -> list[str]:
    """Those that split the most lines. One that is missing from the header loses to one that is not."""
    lines = [line for line in re.sub(r'"[^"]*"', "x", sample).splitlines() if line.strip()]
    split = {separator: sum(separator in line for line in lines) for separator in _SEPARATORS}
    most = max(split.values())
    if lines and 2 * most < len(lines) and not any(separator in lines[0] for separator in _SEPARATORS):
        return [min(split, key=split.__getitem__)]
    return [separator for separator, count in split.items() if count == most] if most else [","]


def _quotes(sample: str, settings: Settings) -> Iterator[str | None]:
    if settings.quote is not None:
        yield None if settings.quote.lower() in ("none", "") else _character("quote", settings.quote)
    else:
        cell = rf"(?:^|[{_SEPARATORS}]) ?{{0}}[^{{0}}\n]*{{0}}(?:[{_SEPARATORS}\r]|$)"
        single, double = (len(re.findall(cell.format(mark), sample, re.MULTILINE)) for mark in "'\"")
        yield "'" if single > double and not re.search(rf'(?:^|[{_SEPARATORS}])"', sample, re.MULTILINE) else '"'


def _most_consistent(sample: str, candidates: list[Dialect]) -> Dialect:
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    theirs = {dialect: SimpleDialect(dialect.separator, dialect.quote or "", "") for dialect in candidates}
    scores = ConsistencyDetector(skip=False).compute_consistency_scores(sample.replace("\0", ""), [*theirs.values()])
    # Commas are common inside cells, so they lose a tie.
    return max(candidates, key=lambda dialect: (scores[theirs[dialect]].Q or 0, dialect.separator != ","))


def _well_quoted_rows(sample: str, dialect: Dialect) -> int:
    rows = 0
    with suppress(csv.Error):
        for _ in dialect.reader(io.StringIO(sample, newline=""), strict=True):
            rows += 1
    return rows


def _character(option: str, text: str) -> str:
    if len(text) != 1 or text in "\r\n\0":
        raise CatbenchError(f"--{option} takes one character, not '{text}'.")
    return text
