"""Print blocks with Rich. Everything goes through Text, so no name or level is read as markup."""

from collections.abc import Iterable
from itertools import pairwise

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from catbench.base.text import printable
from catbench.report.document import Block, Entry, Sentence, TextTable, entry

_STYLES = {"plain": "", "best": "bold green", "tied": "green", "faint": "dim", "bad": "bold red"}
_WIDEST_HEADING = 24


def print_blocks(blocks: Iterable[Block], console: Console | None = None) -> None:
    console = console or Console(highlight=False)
    with console.capture() as captured:
        for previous, block in pairwise([None, *blocks]):
            if previous is not None and (isinstance(previous, TextTable) or isinstance(block, TextTable)):
                console.print()
            if isinstance(block, Sentence):
                _print_sentence(console, block.text, _STYLES[block.emphasis])
            elif block is not None:
                _print_grid(console, block)
    console.file.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def _print_sentence(console: Console, text: str, style: str) -> None:
    first, *rest = Text(printable(text), style).wrap(console, max(console.width - 2, 10), overflow="fold")
    console.print(first, *(Text("  ") + line for line in rest), sep="\n")


def _print_grid(console: Console, grid: TextTable) -> None:
    if grid.title:
        _print_sentence(console, grid.title, "bold")
    for part, columns in enumerate(_column_groups(grid, console.width)):
        if part:
            console.print()
        spacious = _width(grid, columns) + len(columns) <= console.width or grid.numeric_from is None
        table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, padding=(0, 0, 0, int(spacious)))
        for column in columns:
            right = grid.numeric_from is not None and column >= grid.numeric_from
            table.add_column(
                _text(grid.header[column]),
                justify="right" if right else "left",
                overflow="fold",
                max_width=_column_width(grid, column) if right else None,
            )
        for number, row in enumerate(grid.rows + grid.footer, start=1):
            table.add_row(*(_text(row[column]) for column in columns), end_section=number == len(grid.rows))
        console.print(table)
    if grid.caption:
        _print_sentence(console, grid.caption, "dim")


def _column_groups(grid: TextTable, width: int) -> list[list[int]]:
    if grid.numeric_from is None:
        return [list(range(len(grid.header)))]
    labels = list(range(grid.numeric_from))
    groups = [labels.copy()]
    for column in range(grid.numeric_from, len(grid.header)):
        if len(groups[-1]) > len(labels) and _width(grid, [*groups[-1], column]) > width:
            groups.append(labels.copy())
        groups[-1].append(column)
    return groups


def _width(grid: TextTable, columns: list[int]) -> int:
    return sum(_column_width(grid, column) + 1 for column in columns) - 1


def _column_width(grid: TextTable, column: int) -> int:
    heading = min(cell_len(printable(grid.header[column])), _WIDEST_HEADING)
    return max([heading, *(cell_len(printable(entry(row[column]).text)) for row in grid.rows + grid.footer)])


def _text(value: str | Entry) -> Text:
    return Text(printable(entry(value).text), _STYLES[entry(value).emphasis])
