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
from catbench.data.new_rows import NewRows
from catbench.encoders.features import FittedFeatures
from catbench.encoders.matrix import Matrix
from catbench.io.apart import joined
from catbench.io.frames import frame_table, is_pandas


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

    def fit(self, X: Any, y: Any = None) -> CategoryEncoder:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self._output(self._fit(X, y).matrix())

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        parts = NewRows(self.schema_, named_frame(self, X, reset=False), Settings(), with_ids=False)
        blocks = [self._output(self.features_.transform(rows)) for rows, _ in parts]
        if len(blocks) == 1:
            return blocks[0]
        return sparse.vstack(blocks, format="csr") if self.sparse_output else np.vstack(blocks)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        names = _names_in(self)
        given = names if input_features is None else [str(name) for name in input_features]
        if len(given) != len(names) or (hasattr(self, "feature_names_in_") and given != names):
            raise CatbenchError("input_features is not equal to feature_names_in_, or has another length.")
        renamed = dict(zip(names, given, strict=True))
        pieces = matrix_layout(self.schema_, self.features_)
        return np.array([renamed[p.source] + name[len(p.source) :] for p in pieces for name in p.names], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _fit(self, X: Any, y: Any) -> FittedFeatures:
        named = named_frame(self, X, reset=True)
        options = self.get_params(deep=False)
        del options["sparse_output"]
        options["seed"] = options.pop("random_state")
        options = {name: _plain(value) for name, value in options.items()}
        if learns_from_target(self.method, make_settings(options)):
            if y is None:
                raise CatbenchError(f"The method {self.method} requires y to be passed, but the target y is None.")
            named, options["target"] = joined(named, column_or_1d(y))
        table = frame_table(named)
        fitted = fit_table(table, self.method, make_settings(options), as_matrix=True, for_models=False, numbers=True)
        self.schema_, self.features_, self.notices_ = fitted.rows.schema, fitted.features, fitted.rows.notices
        return fitted

    def _output(self, matrix: Matrix) -> Any:
        return matrix.sparse() if self.sparse_output else matrix.dense()


def named_frame(estimator: Any, X: Any, reset: bool) -> Any:
    """X as a DataFrame with the column names of `fit`. Where both have names, columns may come in any order."""
    named = is_pandas(X) or isinstance(X, pl.DataFrame)
    if not named:
        values = X if hasattr(X, "shape") else np.array(X, dtype=object)
        X = check_array(values, dtype=None, ensure_all_finite=False)
    if not reset and named and hasattr(estimator, "feature_names_in_"):
        return X
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    if isinstance(X, pl.DataFrame):
        return X.rename(dict(zip(X.columns, _names_in(estimator), strict=True)))
    return pd.DataFrame(X).set_axis(_names_in(estimator), axis="columns")


def _names_in(estimator: Any) -> list[str]:
    return list(getattr(estimator, "feature_names_in_", [f"x{place}" for place in range(estimator.n_features_in_)]))


def _plain(value: Any) -> Any:
    """Searches hand over NumPy numbers, and selections of columns come as an Index."""
    return value.tolist() if hasattr(value, "tolist") else value
