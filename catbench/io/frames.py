"""Read tables that have types of their own: Parquet files, and pandas or Polars DataFrames."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.base.text import listed
from catbench.io.header import check_names
from catbench.io.source import Source
from catbench.io.table import Batch, Table, without_padding

_CELLS_PER_PART = 2_000_000


class TypedTable(Table):
    """Values are spelled as a CSV would have them, so that both get the same kinds."""

    def __init__(self, name: str, rows: pl.LazyFrame, digest: Callable[[], str] | None = None) -> None:
        self.name, self._rows, self._digest = name, rows, digest
        self.notices, self.decisions = [], {}
        with _explaining(name):
            types = rows.collect_schema()
        self.columns = types.names()
        if not self.columns:
            raise CatbenchError(f"{name} has no columns.")
        check_names(self.columns, name)
        if nested := [column for column, kind in types.items() if kind.is_nested() or kind in (pl.Object, pl.Binary)]:
            raise CatbenchError(f"{name} has lists, records or bytes in {listed(nested)}. Flatten or remove them.")
        self.typed_numbers = frozenset(column for column, kind in types.items() if kind.is_numeric())

    @cached_property
    def sha256(self) -> str:
        if self._digest:
            return self._digest()
        digest = hashlib.sha256()
        for cells in self.batches():
            digest.update(cells.write_csv().encode())
        return digest.hexdigest()

    def _parts(self) -> Iterator[Batch]:
        size = _CELLS_PER_PART // len(self.columns)
        with _explaining(self.name):
            for start in range(0, self._rows.select(pl.len()).collect().item(), size):
                original = self._rows.slice(start, size).collect()
                spelled = original.with_columns(
                    pl.selectors.float().fill_nan(None), pl.selectors.duration().dt.total_seconds(fractional=True)
                ).cast(pl.String)
                yield Batch(without_padding(spelled), np.arange(len(original)) + start + 1, original)


def parquet_table(source: Source) -> TypedTable:
    return TypedTable(source.name, pl.scan_parquet(source.path.resolve(), glob=False), source.sha256)


def frame_table(frame: Any) -> TypedTable:
    return TypedTable("DataFrame", as_polars(frame).lazy())


def as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if not is_pandas(frame):
        raise CatbenchError(f"The data must be a path or a pandas or Polars DataFrame, not {type(frame).__name__}.")
    names = [str(name) for name in frame.columns]
    check_names(names, "DataFrame")
    return pl.DataFrame({name: _from_pandas(frame.iloc[:, place]) for place, name in enumerate(names)})


def is_pandas(data: object) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def _from_pandas(column: Any) -> pl.Series:
    """Polars's own conversion needs PyArrow, and refuses columns that mix types."""
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_localize(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufMm":
        values = column.to_numpy()
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "Mm" else values)
    return pl.Series(column.astype(str).to_numpy(object, na_value="").tolist(), dtype=pl.String).set(
        pl.Series(column.isna().to_numpy()), None
    )


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise CatbenchError(f"Cannot read {name}: {str(error).splitlines()[0]}. It may be damaged.") from None
