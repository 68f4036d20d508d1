"""Catch the row of sums that spreadsheets put below a table. As data it would be a huge outlier."""

import re
from collections.abc import Collection

import numpy as np

from catbench.base.errors import CatbenchError
from catbench.data.scan import Cells
from catbench.io.table import Batch, Table

_LABEL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt)\b\W*(?P<more>.{0,20})", re.IGNORECASE
)
_FEWEST_ROWS = 4
_ROUNDING = 1e-3  # How far a sum may be off, as a share of itself.


def may_end_in_totals(part: Batch) -> bool:
    return any(cell and _LABEL.fullmatch(cell) for cell in part.cells.row(-1))


def refuse_totals_row(table: Table, lines: np.ndarray, cells: Collection[Cells]) -> None:
    if found := totals_row(table, lines, cells):
        raise CatbenchError(f"{found}. Remove it, or move it up if it is data.")


def totals_row(table: Table, lines: np.ndarray, cells: Collection[Cells]) -> str | None:
    """The last row is one if it alone has a label such as Total, and its numbers sum their columns.

    Beside the bare word, one sum is enough, as the others may be averages. Total Recall needs more than that.
    """
    ends = (c.text(c.codes[-1]) for c in cells if c.counts[c.codes[-1]] == 1)
    labels = [label for text in ends if (label := _LABEL.fullmatch(text))]
    if len(lines) < _FEWEST_ROWS or not labels:
        return None
    sums = [found for column in cells if (found := _ends_in_its_sum(column)) is not None]
    bare = any(not label["more"] for label in labels)
    if any(sums) and (bare or 2 * sum(sums) > len(sums)):
        return f"The last row of {table.name} ({table.line_word} {lines[-1]}) holds totals, not data"
    return None


def _ends_in_its_sum(cells: Cells) -> bool | None:
    """None if the last cell is no number."""
    readings = [cells.per_row(cells.of(values)) for values in cells.vocabulary.amounts.by_decimal.values()]
    if not (readings := [values for values in readings if not np.isnan(values[-1])]):
        return None
    return any(abs(values[-1] - np.nansum(values[:-1])) < _ROUNDING * abs(values[-1]) for values in readings)
