"""A small table held whole as text, so that ids and values keep their spelling."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from catbench.base.settings import Data, Settings
from catbench.data.identifiers import has_id_name
from catbench.data.scan import Scan
from catbench.data.schema import Column
from catbench.data.values import ValueReader
from catbench.io.reader import open_table

_MARKED_NUMBER = r"^[-+]?(?:[\d.'\s]+,[\d.,]+|\d{1,3}(?:['\s]\d{3})+(?:\.\d+)?)(?:[eE][-+]?\d+)?$"
_ROUNDING = 0.02  # How far from one the sum of rounded probabilities may be.


@dataclass(frozen=True)
class Sheet:
    name: str
    cells: pl.DataFrame
    lines: np.ndarray
    notices: list[str]


def read_sheet(data: Data, settings: Settings) -> Sheet:
    """Numbers that a spreadsheet wrote with commas or spaces come back plain. What may be ids is left alone."""
    with open_table(data, settings) as table:
        parts = list(table.parts())
        cells, lines = pl.concat(part.cells for part in parts), np.concatenate([part.lines for part in parts])
        reader = ValueReader(table, settings, lines)
        for name in table.columns[len(table.columns) > 1 :]:
            if not has_id_name(name) and cells[name].str.contains(_MARKED_NUMBER).any():
                written = Scan(lambda: parts, [name]).take(name)
                column = Column(name=name, kind="numeric", decimal=reader.decimal(written, name, None))
                plain = pl.Series(name, reader.values(written, column), nan_to_null=True).cast(pl.String)
                cells = cells.with_columns(plain.fill_null(cells[name]))
        return Sheet(table.name, cells, lines, [*table.notices, *reader.findings.notices()])


def as_numbers(cells: pl.Series) -> np.ndarray:
    """NaN where a cell is not a number."""
    return cells.cast(pl.Float64, strict=False).to_numpy()


def are_probabilities(cells: pl.DataFrame) -> bool:
    """Whether the columns are one probability per class, leaving broken rows aside."""
    values = np.column_stack([as_numbers(column) for column in cells])
    values = values[np.isfinite(values).all(axis=1)]
    return cells.width > 1 and len(values) > 0 and values.min() >= 0 and abs(values.sum(axis=1) - 1).max() < _ROUNDING
