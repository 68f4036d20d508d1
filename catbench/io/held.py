"""A DataFrame's or a dict's values as they are held in memory, before they are spelled as text."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from catbench.io.frames import from_pandas, is_pandas, named_columns

_FEW_ROWS = 50  # Up to here, looking at each value is quicker than finding the distinct ones.
_EXACT_SCALARS = (np.integer, np.float64, np.bool_, np.str_)
_AS_TEXT = (pl.Categorical, pl.Enum, pl.Null, pl.Date)


class Entries(NamedTuple):
    values: list[Any]  # A gap is None or NaN.
    codes: np.ndarray | None = None  # Each row's place among them, unless there is a value for each row.

    def per_row(self, own: np.ndarray) -> np.ndarray:
        """From a result for each of the values."""
        return own if self.codes is None else own.take(self.codes)


class HeldTable:
    """It hands out only types whose values mean just what their text would."""

    def __init__(self, data: Any) -> None:
        self._is_row = isinstance(data, Mapping)
        self.data: Any = data if self._is_row else named_columns(data)
        self.rows = 1 if self._is_row else len(data)
        self._labels = list(self.data if self._is_row else self.data.columns)
        self.labels = {str(label): label for label in self._labels}  # From each column's name.

    @classmethod
    def of(cls, data: Any) -> HeldTable | None:
        """None for a file, and for a table that has no rows or uses a name twice."""
        if not (isinstance(data, Mapping | pl.DataFrame) or is_pandas(data) or getattr(data, "ndim", 0) == 2):
            return None
        table = cls(data)
        return table if table.rows and len(table.labels) == len(table._labels) else None

    def only(self, names: list[str]) -> Any:
        labels = [self.labels[name] for name in names]
        return {label: self.data[label] for label in labels} if self._is_row else self.data[labels]

    def numbers(self, name: str) -> np.ndarray | None:
        """A long column of whole numbers or float64, with NaN for a gap."""
        if self.rows <= _FEW_ROWS:
            return None
        column = self.data[self.labels[name]]
        if isinstance(column, pl.Series):
            return (
                column.cast(pl.Float64).to_numpy() if column.dtype.is_integer() or column.dtype == pl.Float64 else None
            )
        is_number = column.dtype.kind in "iuf" and _is_exact(column.dtype)
        return column.to_numpy(np.float64, na_value=np.nan) if is_number else None

    def entries(self, name: str) -> Entries | None:
        label = self.labels[name]
        if self._is_row:
            return Entries([_in_python(self.data[label])])
        if isinstance(self.data, pl.DataFrame):
            return self._polars_entries(self.data.get_column(label))
        if self.rows <= _FEW_ROWS:
            return self._pandas_values.get(label)
        values = self.data[label].array
        if not _is_exact(kind := _own_type(values.dtype)):
            return None
        try:
            codes, distinct = values.factorize()
        except TypeError:  # Lists or records.
            return None
        found = np.asarray(distinct.astype(object)).tolist()
        if kind.name == "object" and not all(type(value) is str for value in found):
            return None  # True and 1 would have become one.
        return Entries([*found, None] if codes.min() < 0 else found, codes)

    def ids(self, name: str) -> pl.Series | None:
        """None if they are of an unusual type."""
        column = self.data[self.labels[name]]
        if self._is_row:
            return pl.Series(name, [None if column is None else str(column)], pl.String)
        column = column if isinstance(column, pl.Series) else from_pandas(column).alias(name)
        return column if column.dtype.is_numeric() or column.dtype == pl.String else None

    @cached_property
    def _pandas_values(self) -> dict[Any, Entries]:
        """All at once, since pandas takes longer to hand out a column than to convert it."""
        if self.rows == 1:
            cells = [[_in_python(value)] for value in self.data.iloc[0].tolist()]
        else:
            cells = self.data.to_numpy(object).T.tolist()
        columns = zip(self._labels, self.data.dtypes, cells, strict=True)
        return {label: Entries(values) for label, kind, values in columns if _is_exact(_own_type(kind))}

    def _polars_entries(self, column: pl.Series) -> Entries | None:
        kind = column.dtype
        if not (kind.is_integer() or kind in (pl.Float64, pl.String, pl.Boolean, *_AS_TEXT)):
            return None
        if self.rows <= _FEW_ROWS:
            return Entries(column.to_list())
        texts = column.cast(pl.String) if kind in _AS_TEXT else column
        distinct = texts.drop_nulls().unique()
        if texts.dtype == pl.String:
            codes = texts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1)
        else:
            codes = texts.replace_strict(distinct, np.arange(len(distinct)), default=-1)
        return Entries([*distinct, None] if column.has_nulls() else distinct.to_list(), codes.to_numpy())


def _in_python(value: Any) -> Any:
    return value.item() if isinstance(value, _EXACT_SCALARS) else value


def _own_type(kind: Any) -> Any:
    """Of a pandas category, the type of its levels."""
    return kind.categories.dtype if hasattr(kind, "categories") else kind


def _is_exact(kind: Any) -> bool:
    """A float32 is not: it is read as the short decimal that it stands for."""
    return bool(kind.kind in "biuOUM" or (kind.kind == "f" and kind.itemsize == np.dtype(np.float64).itemsize))
