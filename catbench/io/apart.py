"""Tables as scikit-learn's users hold them: arrays without names, and the target apart from the features."""

from typing import Any

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.io.frames import as_polars, is_pandas, named_columns
from catbench.io.names import unique_names


def joined(data: Any, target: Any) -> tuple[Any, Any]:
    """The table and its target's name. A target that is given as values is added to a copy, row by row in order."""
    if not hasattr(target, "__len__") or isinstance(target, str):
        return data, target
    data = data.collect() if isinstance(data, pl.LazyFrame) else named_columns(data)
    if not (is_pandas(data) or isinstance(data, pl.DataFrame)):
        raise CatbenchError(
            "A target that is given as values needs a DataFrame or an array. For a file, name its column."
        )
    values = _one_column(target)
    if len(values) != len(data):
        raise CatbenchError(f"X has {len(data):,} rows and y has {len(values):,}. Give one target for each row.")
    columns = [str(name) for name in data.columns]
    name = values.name if isinstance(values.name, str) and values.name else unique_names(["y"], columns)[0]
    if name in columns:
        raise CatbenchError(f"X has the column {name}, which is y's name too. Drop it from X, or pass its name as y.")
    if is_pandas(data):
        data = data.copy(deep=False)
        data[name] = values.array
        return data, name
    return data.with_columns(as_polars(values.to_frame(name)).to_series()), name


def _one_column(target: Any) -> Any:
    """As a pandas Series."""
    import pandas as pd

    if isinstance(target, pl.Series | pl.DataFrame):
        target = pd.DataFrame({column.name: column.to_numpy() for column in pl.DataFrame(target)})
    if np.shape(target)[1:] not in ((), (1,)) or not np.ndim(target):
        raise CatbenchError(
            f"The target is a column's name, or one value for each row. This has the shape {np.shape(target)}."
        )
    return pd.DataFrame(target).iloc[:, 0].infer_objects()
