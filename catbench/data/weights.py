"""Read each row's weight and exposure, and refuse those that cannot be one."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from catbench.base.errors import CatbenchError
from catbench.data.findings import quoted
from catbench.data.scan import Cells
from catbench.data.schema import WEIGHT, Column
from catbench.data.values import ValueReader

LARGEST_QUANTITY = 1e30  # The boosters hold weights as float32.


def as_quantity(column: Column) -> Column:
    """However its values look, a weight or an exposure is a number."""
    return replace(column, kind="numeric", levels=[], doubtful=False)


def read_quantities(
    reader: ValueReader, columns: list[tuple[Column, Cells]], targets: np.ndarray | None
) -> dict[str, Any]:
    """The weight, then the exposure, as keywords for a Dataset. They are checked on the rows that will be used."""
    needed = np.ones(len(reader.lines), bool) if targets is None else ~np.isnan(targets)
    found = {}
    for column, cells in columns:
        if column.left_out == WEIGHT:
            found["weights"] = _checked(reader, cells, column, needed, zero=True)
            needed = needed & (found["weights"] > 0)
        else:
            # Nothing happens in no time, which can be predicted but not learned from.
            found["exposures"] = _checked(reader, cells, column, needed, zero=targets is None)
    return found


def _checked(reader: ValueReader, cells: Cells, column: Column, needed: np.ndarray, zero: bool) -> np.ndarray:
    values, role = reader.values(cells, column), column.left_out
    if (wrong := needed & ~((values >= 0 if zero else values > 0) & (values < LARGEST_QUANTITY))).any():
        row, table = int(wrong.argmax()), reader.table
        found = "has no number" if np.isnan(values[row]) else f"is {values[row]:g}"
        raise CatbenchError(
            f"The {role} {quoted(column.name)} {found} on {table.line_word} {reader.lines[row]} of {table.name}. "
            f"Every row needs one {'of 0 or more' if zero else 'above 0'}: correct it, or remove the row."
        )
    return values


def no_weight(column: Column, table: str, lines: str) -> CatbenchError:
    return CatbenchError(
        f"The weight {quoted(column.name)} is 0 in every row of {table} ({lines}), so no row counts. "
        "Give some a weight above 0."
    )
