"""The one way in for every table."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any, TypeAlias

from catbench.data.delimited import DelimitedTable
from catbench.data.frames import frame_table, parquet_table
from catbench.data.source import open_source
from catbench.data.table import Table
from catbench.errors import CatbenchError
from catbench.settings import Settings

# A path, "-" for standard input, or a pandas or Polars DataFrame.
Data: TypeAlias = Any


@contextmanager
def open_table(data: Data, settings: Settings) -> Iterator[Table]:
    if data is None:
        raise CatbenchError("No data was given. Name a CSV or Parquet file, or - for standard input.")
    if not is_path(data):
        yield frame_table(data)
        return
    with open_source(data) as source:
        yield parquet_table(source) if source.is_parquet else DelimitedTable(source, settings)


def is_path(data: Data) -> bool:
    return isinstance(data, str | PathLike)
