"""The one way in for every table."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import TypeGuard

from catbench.base.errors import CatbenchError
from catbench.base.files import PathText
from catbench.base.settings import Data, Settings
from catbench.io.delimited import DelimitedTable
from catbench.io.frames import frame_table, parquet_table
from catbench.io.source import open_source
from catbench.io.table import Table


@contextmanager
def open_table(data: Data | None, settings: Settings, keep_empty_rows: bool = False) -> Iterator[Table]:
    """With `keep_empty_rows`, a row of bare separators is a row of gaps. Otherwise it is skipped."""
    if data is None:
        raise CatbenchError("No data was given. Name a CSV, Excel or Parquet file, or - for standard input.")
    if not is_path(data):
        yield frame_table(data)
        return
    with open_source(data) as source:
        if source.is_parquet:
            yield parquet_table(source)
        elif source.is_workbook:
            from catbench.io.workbook import WorkbookTable

            yield WorkbookTable(source, settings, keep_empty_rows)
        else:
            yield DelimitedTable(source, settings, keep_empty_rows)


def is_path(data: object) -> TypeGuard[PathText]:
    return isinstance(data, str | PathLike)
