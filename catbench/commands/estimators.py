"""`train` and `ensemble` as scikit-learn estimators."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from catbench.base.config import make_settings
from catbench.base.errors import CatbenchError
from catbench.base.settings import Task
from catbench.base.text import listed
from catbench.commands.category_encoder import named_frame
from catbench.commands.ensemble import fit_ensemble
from catbench.commands.final_model import fit_model
from catbench.commands.train.run import fit_pipeline
from catbench.commands.train.winner import training_settings
from catbench.io.apart import joined
from catbench.io.frames import as_polars, spelled_levels
from catbench.io.names import unique_names

Names = str | list[str] | None


class _Estimator(BaseEstimator):
    _task: ClassVar[Task]

    def __init__(
        self,
        method: Names = None,
        model: Names = None,
        *,
        metric: str | None = None,
        time_budget: float | None = None,
        categorical: Names = None,
        numeric: Names = None,
        text: Names = None,
        drop: Names = None,
        min_count: int = 1,
        options: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.method = method
        self.model = model
        self.metric = metric
        self.time_budget = time_budget
        self.categorical = categorical
        self.numeric = numeric
        self.text = text
        self.drop = drop
        self.min_count = min_count
        self.options = options
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.time_budget is not None
        return tags

    def _targets(self, y: Any, dtype: type | None) -> np.ndarray:
        if y is None:
            raise CatbenchError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        values = column_or_1d(y, warn=True)
        return check_array(values, dtype=dtype, ensure_2d=False, ensure_min_samples=2, input_name="y", estimator=self)

    def _fit(self, X: Any, values: np.ndarray, name: object, weights: np.ndarray | None) -> None:
        import pandas as pd

        data, target = joined(named_frame(self, X, reset=True), pd.Series(values, name=name))
        own = self.get_params(deep=False)
        jobs = own.pop("n_jobs")
        own |= {"seed": own.pop("random_state"), "jobs": None if jobs == -1 else jobs}
        if self.time_budget is not None:
            own |= {"methods": own.pop("method"), "models": own.pop("model")}
        options = (own.pop("options") or {}) | {"target": target, "task": self._task}
        if weights is not None:
            if options.get("weight"):
                raise CatbenchError("Give the weights once: as sample_weight, or as the option weight.")
            (column,) = unique_names(["sample_weight"], map(str, data.columns))
            data, options["weight"] = joined(data, pd.Series(weights, name=column))
        if self.time_budget is None:
            fit = partial(fit_pipeline, may_score_on_training=True)
            self.model_ = fit_model(fit, data, training_settings(own | options, None, None))
        else:
            self.model_ = fit_model(fit_ensemble, data, make_settings(own | options))

    def _predicted(self, X: Any, **options: Any) -> pl.DataFrame:
        check_is_fitted(self)
        return self.model_.predict(as_polars(named_frame(self, X, reset=False)), **options)


def _weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (rows,)):
        raise CatbenchError(f"y has {rows:,} rows and sample_weight has the shape {weights.shape}. Give one for each.")
    if not weights.any():
        raise CatbenchError("sample_weight is zero for every row, so no row counts. Give some a weight above zero.")
    return np.full(rows, weights)


class Regressor(RegressorMixin, _Estimator):
    """`train`, or given a `time_budget` in seconds `ensemble`, on a table as it comes.

    The parameters are the options of the same name, and `options` holds any others. `n_jobs` is `jobs` and
    `random_state` is `seed`. After `fit`, `model_` is the `catbench.Model`.
    """

    _task = "regression"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        values = self._targets(y, np.float64)
        self._fit(X, values, getattr(y, "name", None), _weights(sample_weight, len(values)))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._predicted(X).to_series(-1).to_numpy(writable=True)

    def predict_interval(self, X: Any, interval: float = 0.9) -> np.ndarray:
        """Rows × (low, high)."""
        return self._predicted(X, interval=interval)[:, -2:].to_numpy()


class Classifier(ClassifierMixin, _Estimator):
    """As `Regressor`, for classes. `predict` follows the model's decision rule."""

    _task = "classification"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        values = self._targets(y, None)
        check_classification_targets(values)
        weights = _weights(sample_weight, len(values))
        if len(np.unique(values if weights is None else values[weights != 0])) < 2:
            raise CatbenchError("The rows of y that count have one class, so there is nothing to predict.")
        self._fit(X, values, getattr(y, "name", None), weights)
        self.classes_ = np.unique(values)
        self._labels = spelled_levels(self.classes_)
        known = self.model_.saved.schema.classes
        if len(known) != len(self.classes_) or set(known) != set(self._labels):
            del self.model_
            raise CatbenchError(
                f"Some classes of y read as gaps or as each other, leaving {listed(known)}. Rename them."
            )
        return self

    def predict(self, X: Any) -> np.ndarray:
        labels = self._predicted(X).to_series(-1).cast(pl.String)
        return self.classes_[labels.replace_strict(self._labels, list(range(len(self._labels)))).to_numpy()]

    def predict_proba(self, X: Any) -> np.ndarray:
        chances = self._predicted(X, proba=True)
        return np.column_stack([chances.get_column(label) for label in self._labels])
