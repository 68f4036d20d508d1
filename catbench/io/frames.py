"""Read tables that have types of their own: Parquet files, and pandas or Polars DataFrames."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.io.names import check_names
from catbench.io.source import Source
from catbench.io.table import Batch, Declared, Table, without_padding

_CELLS_PER_PART = 2_000_000


class TypedTable(Table):
    """Values are spelled as a CSV would have them, so that both get the same kinds."""

    def __init__(
        self, name: str, rows: pl.LazyFrame, declared: dict[str, Declared], digest: Callable[[], str] | None = None
    ) -> None:
        self.name, self.declared, self._digest = name, declared, digest
        self.notices, self.decisions = [], {}
        types = rows.collect_schema()
        self.columns = types.names()
        if not self.columns:
            raise CatbenchError(f"{name} has no columns.")
        check_names(self.columns, name)
        opaque = [column for column, kind in types.items() if kind.is_nested() or kind == pl.Object]
        self.nested = frozenset([*opaque, *(column for column, kind in types.items() if kind == pl.Binary)])
        # Bytes can still label rows, as a stored UUID does.
        self._rows = rows.with_columns(
            pl.selectors.binary().bin.encode("hex"), **dict.fromkeys(opaque, pl.lit(None, pl.String))
        )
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
                yield Batch(_spelled(original), np.arange(len(original)) + start + 1, original)


def parquet_table(source: Source) -> TypedTable:
    with _explaining(source.name):
        source.file.seek(0)
        rows = pl.scan_parquet(source.file)
        written = json.loads(pl.read_parquet_metadata(source.file).get("pandas", "{}")).get("columns", [])
        # Parquet stores a pandas category of numbers as plain numbers.
        categories = [column.get("field_name") for column in written if column.get("pandas_type") == "categorical"]
        return TypedTable(source.name, rows, _polars_categories(rows, categories), source.sha256)


def frame_table(frame: Any) -> TypedTable:
    frame = named_columns(frame)
    return TypedTable("DataFrame", as_polars(frame).lazy(), declared_in(frame))


def named_columns(data: Any) -> Any:
    """As a DataFrame: an array, whose columns are x0, x1 and so on, or a dict for one row. Anything else stays."""
    if not (isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.ndim == 2)):
        return data
    import pandas as pd

    if isinstance(data, Mapping):
        if nested := [name for name, value in data.items() if pd.api.types.is_list_like(value)]:
            raise CatbenchError(
                f"A dict is one row, and its {nested[0]} has several values. For many, use a DataFrame."
            )
        return pd.DataFrame([dict(data)])
    return pd.DataFrame(data, columns=[f"x{place}" for place in range(data.shape[1])])


def spelled_levels(values: np.ndarray) -> list[str]:
    """The distinct values in order, as a table's cells have them."""
    import pandas as pd

    return _levels(from_pandas(pd.Series(values).infer_objects()))


def declared_in(frame: Any) -> dict[str, Declared]:
    if not is_pandas(frame):
        return _polars_categories(frame.lazy(), [])
    return {
        str(name): Declared(_levels(from_pandas(kind.categories.to_series())), bool(kind.ordered))
        for name, kind in frame.dtypes.items()
        if kind.name == "category"
    }


def _polars_categories(rows: pl.LazyFrame, also: list[str]) -> dict[str, Declared]:
    """None is ordered: an Enum is how Polars stores any known set of levels, ranked or not."""
    declared = {}
    for place, (name, kind) in enumerate(rows.collect_schema().items()):
        if isinstance(kind, pl.Enum):
            declared[name] = Declared(_levels(kind.categories), False)
        elif kind == pl.Categorical or (name in also and not kind.is_nested()):
            declared[name] = Declared(_levels(rows.select(pl.nth(place).unique().sort()).collect().to_series()), False)
    return declared


def _levels(values: pl.Series) -> list[str]:
    return _spelled(values.to_frame()).to_series().drop_nulls().unique(maintain_order=True).to_list()


def _spelled(values: pl.DataFrame) -> pl.DataFrame:
    plain = values.with_columns(
        pl.selectors.float().fill_nan(None), pl.selectors.duration().dt.total_seconds(fractional=True)
    )
    return without_padding(plain.cast(pl.String))


def as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if not is_pandas(frame):
        raise CatbenchError(f"The data must be a path or a pandas or Polars DataFrame, not {type(frame).__name__}.")
    names = [str(name) for name in frame.columns]
    check_names(names, "DataFrame")
    return pl.DataFrame({name: from_pandas(frame.iloc[:, place]) for place, name in enumerate(names)})


def is_pandas(data: object) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def from_pandas(column: Any) -> pl.Series:
    """Polars's own conversion needs PyArrow, and refuses columns that mix types."""
    if column.dtype.name == "category":
        levels = _spelled(from_pandas(column.cat.categories.to_series()).to_frame()).to_series()
        return levels.gather(pl.Series(column.cat.codes.to_numpy(np.int64)).replace(-1, None))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufMm":
        values = column.to_numpy()
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "Mm" else values)
    texts = column.astype(str).to_numpy(object, na_value="")
    return pl.Series(np.where(column.isna().to_numpy(), np.array(None), texts).tolist(), dtype=pl.String)


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise CatbenchError(f"Cannot read {name}: {str(error).splitlines()[0]}. It may be damaged.") from None
