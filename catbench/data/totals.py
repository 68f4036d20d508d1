"""Catch the row of sums that spreadsheets put below a table. As data it would be a huge outlier."""

import re

import numpy as np

from catbench.base.errors import CatbenchError
from catbench.data.scan import Cells, Measured
from catbench.data.values import ValueReader

_LABEL = re.compile(r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt)\b.{0,20}", re.IGNORECASE)
_FEWEST_ROWS = 4


def refuse_totals_row(reader: ValueReader, cells: dict[str, Cells | Measured]) -> None:
    """The last row is one if it alone has a label such as Total, and one of its numbers sums the column."""
    texts = [column for column in cells.values() if isinstance(column, Cells)]
    labelled = (_LABEL.fullmatch(c.text(c.codes[-1])) for c in texts if c.counts[c.codes[-1]] == 1)
    if len(reader.lines) >= _FEWEST_ROWS and any(labelled) and any(map(_ends_in_its_sum, cells.values())):
        table = reader.table
        raise CatbenchError(
            f"The last row of {table.name} ({table.line_word} {reader.lines[-1]}) holds totals, not data. Remove it."
        )


def _ends_in_its_sum(cells: Cells | Measured) -> bool:
    if isinstance(cells, Measured):
        readings = [cells.values]
    else:
        readings = [cells.of(values)[cells.codes] for values in cells.vocabulary.amounts.by_decimal.values()]
    return any(abs(values[-1] - np.nansum(values[:-1])) < 1e-3 * abs(values[-1]) for values in readings)
