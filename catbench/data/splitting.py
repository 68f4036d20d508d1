"""The per-row arrays that splits are made from: groups, times, folds and identical rows."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from catbench.data.levels import category_levels
from catbench.data.rules import Rules
from catbench.data.scan import Cells, Measured
from catbench.data.schema import Column
from catbench.data.values import ValueReader
from catbench.errors import CatbenchError


def split_arrays(
    reader: ValueReader, rules: Rules, cells: dict[str, Cells | Measured], columns: dict[str, Column]
) -> dict[str, Any]:
    """As keywords for a Dataset."""
    arrays = {}
    if rules.group is not None:
        codes, gaps = _codes(reader, cells[rules.group], columns[rules.group])
        # Nothing says that rows without a group belong together.
        codes[gaps] += np.arange(np.count_nonzero(gaps), dtype=np.int32)
        arrays["groups"] = codes
    if rules.fold is not None:
        arrays["folds"], gaps = _codes(reader, cells[rules.fold], columns[rules.fold])
        _refuse_gaps(reader, gaps, f"--fold-column {rules.fold} has no value")
    if rules.time is not None:
        column = columns[rules.time]
        readable = replace(column, kind="numeric") if column.kind in ("id", "unordered") else column
        arrays["times"] = reader.values(cells[rules.time], readable)
        _refuse_gaps(reader, ~np.isfinite(arrays["times"]), f"--time {rules.time} has no date or number")
    return arrays


def _codes(reader: ValueReader, cells: Cells | Measured, column: Column) -> tuple[np.ndarray, np.ndarray]:
    assert isinstance(cells, Cells)
    _, places = category_levels(cells, column.missing, reader.settings.merge_case)
    return places[cells.codes], cells.of(cells.vocabulary.marked_missing(column.missing))[cells.codes]


def _refuse_gaps(reader: ValueReader, gaps: np.ndarray, problem: str) -> None:
    if gaps.any():
        table = reader.table
        raise CatbenchError(
            f"{problem} on {table.line_word} {reader.lines[gaps.argmax()]} of {table.name}. "
            "Every row needs one: fill it in, or remove the row."
        )
