"""Find the line that names the columns, below any title."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from catbench.base.errors import CatbenchError
from catbench.base.text import listed
from catbench.io.dialect import Dialect, has_hint
from catbench.io.names import unique_names
from catbench.io.table import MISSING_WORDS, PADDING

MAX_COLUMNS = 20_000
_JUDGED_ROWS = 100
_LONGEST_TITLE = 30
_NUMBER = re.compile(r"[-+(]?[$€£]?[\d.,' ]*\d(?:[eE][-+]?\d+)?[%)]?")


class Line(NamedTuple):
    line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Header:
    line: int
    last_line: int
    names: list[str]
    places: list[int]  # Where each named column is in a row. The other places must be empty.
    width: int  # The usual number of cells in a row.
    unnamed: list[str]  # The names that were made up.
    titles: int  # Lines of text above the header.


def find_header(sample: str, dialect: Dialect, name: str, given_line: int | None) -> Header:
    skipped = given_line - 1 if given_line else int(has_hint(sample))
    records = _records(sample, dialect, skipped)
    if not records:
        where = f" from line {given_line} on. Check --header-line" if given_line else ". It needs a header and rows"
        raise CatbenchError(f"{name} is empty{where}.")
    index = 0 if given_line else _header_index(records)
    header, body = records[index], records[index + 1 :]
    if any("\0" in cell for cell in header.cells):
        raise CatbenchError(f"{name} is not a text table. If it is UTF-16, give --encoding utf-16-le.")
    if not given_line:
        _check_is_header(header, body, name)
    width = _usual_width(body) if body else len(header.cells)
    cells = header.cells
    if width == len(cells) + 1 and dialect.separator != "," and _counts_rows([row.cells[0] for row in body]):
        cells = ["", *cells] if any(row.cells[-1] for row in body) else cells  # R writes no cell above its row names.
    places = [place for place, cell in enumerate(cells) if cell or any(_column(body, place))]
    named = [cell for cell in cells if cell]
    blanks = [place for place in places if not cells[place]]
    made_up = dict(zip(blanks, unique_names((f"column_{place + 1}" for place in blanks), named), strict=True))
    names = [cells[place] or made_up[place] for place in places]
    check_names(names, name)
    return Header(header.line, header.last_line, names, places, max(width, places[-1] + 1), [*made_up.values()], index)


def check_names(names: list[str], table: str) -> None:
    if len(names) > MAX_COLUMNS:
        raise CatbenchError(
            f"{table} has {len(names):,} columns, past the limit of {MAX_COLUMNS:,}. "
            "Keep fewer columns, or transpose it if its rows are the features."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise CatbenchError(
            f"{table} has more than one column called {listed(repeated)}. Give each its own name, "
            "or give --header-line if the names are on another line."
        )


def _records(sample: str, dialect: Dialect, skipped: int) -> list[Line]:
    reader = dialect.reader(islice(io.StringIO(sample, newline=""), skipped, None))
    records, line = [], skipped + 1
    # Reading the rows meets the same fault later, and names its line.
    with suppress(csv.Error):
        for cells in islice(reader, _JUDGED_ROWS):
            if any(stripped := [cell.strip(PADDING) for cell in cells]):
                records.append(Line(line, skipped + reader.line_num, stripped))
            line = skipped + reader.line_num + 1
    return records


def _header_index(records: list[Line]) -> int:
    """The first line with a name for every column in use, unless that line is already data."""
    lower = records[len(records) // 2 :]
    width = _usual_width(lower)
    rows = [record for record in lower if len(record.cells) == width]
    # A saved row index has no name.
    used = [place for place in range(1, width) if any(_column(rows, place))] or [0]
    top = records[:_LONGEST_TITLE]
    index = next((at for at, record in enumerate(top) if all(_cell(record, place) for place in used)), 0)
    if index and not _follows_title(records[index - 1], records[index], records[index + 1 :]):
        return max(range(index), key=lambda above: (sum(map(bool, records[above].cells)), -above))
    # Details of an export can be as wide as a narrow table. A blank line sets them apart.
    for later in range(index + 1, len(top)):
        if top[later].line > top[later - 1].last_line + 1:
            heads = _heads_numbers(top[later], records[later + 1 :]) and not _is_data(top[later], records[later + 1 :])
            return later if heads and all(_cell(top[later], place) for place in used) else index
    return index


def _follows_title(above: Line, record: Line, below: list[Line]) -> bool:
    """As opposed to being the first row under a header that leaves a column unnamed."""
    set_apart = record.line > above.last_line + 1 or sum(map(bool, above.cells)) == 1
    return not _is_data(record, below) and (set_apart or _heads_numbers(record, below))


def _is_data(record: Line, below: list[Line]) -> bool:
    numbers = [cell for cell in record.cells if _NUMBER.fullmatch(cell)]
    if not below or (numbers and not _could_be_names(numbers)):
        return True
    words = [(place, cell) for place, cell in enumerate(record.cells) if cell.lower() not in MISSING_WORDS]
    return any(cell in _column(below, place) for place, cell in words if cell not in numbers)


def _could_be_names(numbers: list[str]) -> bool:
    return _counts_rows(numbers) or all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)


def _check_is_header(header: Line, body: list[Line], name: str) -> None:
    numeric = _numeric_places(body[1:])
    above = [_cell(header, place) for place in numeric]
    if above and all(_NUMBER.fullmatch(cell) for cell in above) and _is_data(header, body):
        raise CatbenchError(
            f"{name} seems to have no header: line {header.line} holds values ({listed(header.cells, 3)}). "
            f"Add a line of column names, or give --header-line {header.line} if these are the names."
        )
    if len(body) > 3 and body[0].cells != header.cells and _heads_numbers(body[0], body[1:]):
        words = [cell for cell in body[0].cells if cell.lower() not in MISSING_WORDS]
        # One word among real values is only a slip in that cell.
        if (len(numeric) > 1 or len(words) == 1) and not _is_data(body[0], body[1:]):
            raise CatbenchError(
                f"Line {body[0].line} of {name} looks like units or a second header ({listed(words, 3)}). Remove it, "
                f"or give --header-line: {body[0].line} if it has the names, {header.line} if it is data."
            )


def _heads_numbers(record: Line, below: list[Line]) -> bool:
    """Whether the record has words, and no number, where the rows below have numbers."""
    cells = [cell for place in _numeric_places(below) if (cell := _cell(record, place)).lower() not in MISSING_WORDS]
    return bool(cells) and not any(re.match(r"\W*\d", cell) for cell in cells)


def _numeric_places(rows: list[Line]) -> list[int]:
    rows = rows[:20]
    columns = (_column(rows, place) for place in range(_usual_width(rows) if rows else 0))
    return [
        place
        for place, cells in enumerate(columns)
        if any(cells) and all(_NUMBER.fullmatch(cell) for cell in cells if cell)
    ]


def _counts_rows(cells: list[str]) -> bool:
    """Whether these are consecutive whole numbers, as row numbers and default column names are."""
    cells = [cell for cell in cells if cell]
    whole = all(cell.isdecimal() and len(cell) < 10 for cell in cells)
    return len(cells) > 1 and whole and all(int(after) - int(before) == 1 for before, after in pairwise(cells))


def _usual_width(records: list[Line]) -> int:
    return Counter(len(record.cells) for record in records).most_common(1)[0][0]


def _cell(record: Line, place: int) -> str:
    return record.cells[place] if place < len(record.cells) else ""


def _column(records: list[Line], place: int) -> Iterator[str]:
    return (_cell(record, place) for record in records)
