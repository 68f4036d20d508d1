"""Lay blocks out for a terminal. No name or level is ever read as markup.

Tables are padded here and not by Rich, whose own take longer on a few hundred rows than reading the file does.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from catbench.base.text import printable
from catbench.report.document import Block, Entry, Sentence, TextTable, entry

_STYLES = {"plain": "none", "best": "bold green", "tied": "green", "faint": "dim", "bad": "bold red"}
_WIDEST_HEADING = 24  # A longer one is wrapped, so that it does not widen a column of numbers.
_NARROWEST_TEXT = 8

Line = list[Segment]


def print_blocks(blocks: Iterable[Block], console: Console | None = None) -> None:
    console = console or Console()
    with console.capture() as captured:  # So that a closed pipe raises in the caller, and not inside Rich.
        console.print(laid_out(blocks, console), crop=False)
    console.file.write(captured.get())


def blocks_text(blocks: Iterable[Block]) -> str:
    return "".join(segment.text for segment in laid_out(blocks, Console()).segments)


def laid_out(blocks: Iterable[Block], console: Console) -> Segments:
    lines: list[Line] = []
    for previous, block in pairwise([None, *blocks]):
        if previous is not None and (isinstance(previous, TextTable) or isinstance(block, TextTable)):
            lines.append([])
        if isinstance(block, Sentence) and block.verbatim:
            lines.append([Segment(printable(block.text))])
        elif isinstance(block, Sentence):
            lines += _sentence(console, block.text, _STYLES[block.emphasis])
        elif block is not None:
            lines += _table(console, block)
    return Segments(segment for line in lines for segment in (*line, Segment.line()))


def _sentence(console: Console, text: str, style: str) -> list[Line]:
    first, *rest = _wrapped(console, text, max(console.width - 2, _NARROWEST_TEXT))
    return [[Segment(line, Style.parse(style))] for line in (first, *(f"  {line}" for line in rest))]


def _table(console: Console, table: TextTable) -> Iterator[Line]:
    if table.title:
        yield from _sentence(console, table.title, "bold")
    widths = [_column_width(table, column) for column in range(len(table.header))]
    for number, columns in enumerate(_column_groups(table, widths, console.width)):
        if number:
            yield []
        own = {column: widths[column] for column in columns}
        gap = 2 if sum(own.values()) + 2 * (len(own) - 1) <= console.width or table.numeric_from is None else 1
        text = [column for column in columns if not table.is_numeric(column)]
        while text and sum(own.values()) + gap * (len(own) - 1) > console.width:
            if own[widest := max(text, key=own.__getitem__)] <= _NARROWEST_TEXT:
                break
            own[widest] -= 1
        rule = [Segment("─" * (sum(own.values()) + gap * (len(own) - 1)))]
        yield from _row(console, table, table.header, own, gap, "bold")
        for section in filter(None, (table.rows, table.footer)):
            yield rule
            for row in section:
                yield from _row(console, table, row, own, gap)
    if table.caption:
        yield from _sentence(console, table.caption, "dim")


def _row(
    console: Console, table: TextTable, row: Sequence[str | Entry], widths: dict[int, int], gap: int, style: str = ""
) -> Iterator[Line]:
    entries = {column: entry(row[column]) for column in widths}
    wrapped = (_wrapped(console, entries[column].text, width) for column, width in widths.items())
    for texts in zip_longest(*wrapped, fillvalue=""):
        line, start, used = [], 0, 0
        for (column, width), text in zip(widths.items(), texts, strict=True):
            left = start + width - cell_len(text) if table.is_numeric(column) else start
            if shown := text.rstrip():
                line.append(
                    Segment(" " * (left - used) + shown, Style.parse(style or _STYLES[entries[column].emphasis]))
                )
                used = left + cell_len(shown)
            start += width + gap
        yield line


def _wrapped(console: Console, text: str, width: int) -> list[str]:
    if cell_len(text := printable(text)) <= width:
        return [text]
    return [line.plain.rstrip() for line in Text(text).wrap(console, width, overflow="fold")]


def _column_groups(table: TextTable, widths: list[int], screen: int) -> list[list[int]]:
    """Columns of numbers that do not fit continue below, beside the same labels."""
    if table.numeric_from is None:
        return [list(range(len(widths)))]
    labels = list(range(table.numeric_from))
    groups = [labels.copy()]
    for column in range(table.numeric_from, len(widths)):
        needed = sum(widths[shown] + 1 for shown in groups[-1]) + widths[column]
        if len(groups[-1]) > len(labels) and needed > screen:
            groups.append(labels.copy())
        groups[-1].append(column)
    return groups


def _column_width(table: TextTable, column: int) -> int:
    heading = min(cell_len(printable(table.header[column])), _WIDEST_HEADING)
    return max([heading, *(cell_len(printable(entry(row[column]).text)) for row in table.rows + table.footer)])
