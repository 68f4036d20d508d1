"""Any method as a scikit-learn transformer."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from catbench.base.config import make_settings
from catbench.base.errors import CatbenchError
from catbench.base.settings import Fill, Settings, Task
from catbench.commands.encode.fitting import fit_table, learns_from_target
from catbench.commands.encode.layout import matrix_layout
from catbench.data.new_rows import BatchReader
from catbench.encoders.features import FittedFeatures
from catbench.encoders.matrix import Matrix
from catbench.io.frames import as_polars, declared_in, frame_table, is_pandas
from catbench.io.names import unique_names


class CategoryEncoder(TransformerMixin, BaseEstimator):
    """Turns a table into the matrix that catbench's models see.

    Categories are encoded by `method`, numbers are filled and standardised, dates and free text become numbers,
    and ids and constant columns are left out. The other parameters are the options of the same name; `random_state`
    is the seed.

    Under a method that learns from the target, `fit_transform` is cross-fitted and so differs from `fit` then
    `transform`. The columns of an array are called x0, x1 and so on.
    """

    def __init__(
        self,
        method: str = "dbe",
        *,
        categorical: str | list[str] | None = None,
        numeric: str | list[str] | None = None,
        text: str | list[str] | None = None,
        drop: str | list[str] | None = None,
        columns: dict[str, dict[str, Any]] | None = None,
        min_count: int = 1,
        fill: Fill = "mean",
        merge_case: bool = False,
        task: Task | None = None,
        log_target: bool = False,
        sparse_output: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.method = method
        self.categorical = categorical
        self.numeric = numeric
        self.text = text
        self.drop = drop
        self.columns = columns
        self.min_count = min_count
        self.fill = fill
        self.merge_case = merge_case
        self.task = task
        self.log_target = log_target
        self.sparse_output = sparse_output
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "CategoryEncoder":
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self._output(self._fit(X, y).matrix())

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        table = frame_table(self._frame(X, reset=False))
        reader = BatchReader(self.schema_, table, Settings())
        blocks = [self._output(self.features_.transform(rows)) for _, rows in reader]
        return sparse.vstack(blocks, format="csr") if self.sparse_output else np.vstack(blocks)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        given = self._names if input_features is None else [str(name) for name in input_features]
        if len(given) != len(self._names) or (hasattr(self, "feature_names_in_") and given != self._names):
            raise CatbenchError("input_features is not equal to feature_names_in_, or has another length.")
        renamed = dict(zip(self._names, given, strict=True))
        pieces = matrix_layout(self.schema_, self.features_)
        return np.array([renamed[p.source] + name[len(p.source) :] for p in pieces for name in p.names], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _fit(self, X: Any, y: Any) -> FittedFeatures:
        named = self._frame(X, reset=True)
        frame = as_polars(named)
        options = self.get_params(deep=False)
        del options["sparse_output"]
        options["seed"] = options.pop("random_state")
        options = {name: _plain(value) for name, value in options.items()}
        if learns_from_target(self.method, make_settings(options)):
            if y is None:
                raise CatbenchError(f"The method {self.method} requires y to be passed, but the target y is None.")
            options["target"] = unique_names(["y"], self._names)[0]
            frame = frame.with_columns(_target(y, len(frame)).alias(options["target"]))
        table = frame_table(frame, declared_in(named))
        fitted = fit_table(table, self.method, make_settings(options), as_matrix=True, for_models=False, numbers=True)
        self.schema_, self.features_, self.notices_ = fitted.rows.schema, fitted.features, fitted.rows.notices
        return fitted

    def _frame(self, X: Any, reset: bool) -> Any:
        named = is_pandas(X) or isinstance(X, pl.DataFrame)
        if not named:
            values = X if hasattr(X, "shape") else np.array(X, dtype=object)
            X = check_array(values, dtype=None, ensure_all_finite=False)
        if reset or not (named and hasattr(self, "feature_names_in_")):
            validate_data(self, X, reset=reset, skip_check_array=True)
            self._names = list(getattr(self, "feature_names_in_", [f"x{place}" for place in range(X.shape[1])]))
            if not isinstance(X, pl.DataFrame):
                X = pd.DataFrame(X).set_axis(self._names, axis="columns")
            else:
                X = X.rename(dict(zip(X.columns, self._names, strict=True)))
        return X

    def _output(self, matrix: Matrix) -> Any:
        return matrix.sparse() if self.sparse_output else matrix.dense()


def _target(y: Any, rows: int) -> pl.Series:
    values = column_or_1d(y)
    if len(values) != rows:
        raise CatbenchError(f"X has {rows:,} rows and y has {len(values):,}. Give one target for each row.")
    return as_polars(pd.DataFrame({"y": values})).to_series()


def _plain(value: Any) -> Any:
    """Searches hand over NumPy numbers, and selections of columns come as an Index."""
    return value.tolist() if hasattr(value, "tolist") else value
