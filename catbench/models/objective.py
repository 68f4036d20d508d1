"""What is being predicted and how it is judged, checked against the data before any fitting."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.imported_metric import ImportedMetric, examine_metric
from catbench.base.metrics import METRICS, Metric, metric_named
from catbench.base.numbers import is_whole
from catbench.base.settings import Settings
from catbench.base.specs import parse_spec
from catbench.base.text import counted, listed
from catbench.data.dataset import Dataset
from catbench.data.schema import Column

_SMALL_COUNT, _SMALL_COUNT_SHARE = 5, 0.03  # Of the values above zero.
_MANY_ZEROS = 0.1  # From here on, a logarithm would have models predict next to nothing.


class Objective(Struct, frozen=True):
    metric_name: str
    log_target: bool
    seed: int
    positive: int | None = None  # A place among the classes. None if there are over two, and none was named.
    imported_metric: ImportedMetric | None = None

    @property
    def metric(self) -> Metric:
        return metric_named(self.metric_name, self.positive, self.imported_metric)

    @property
    def power(self) -> float:
        """Of the deviance that models fit; 0 for any other loss."""
        return 0.0 if self.log_target else self.metric.power

    @property
    def quantile(self) -> float | None:
        """The one that models fit, if they do."""
        return self.metric.quantile if self.metric.rewards == "quantile" else None

    def fitting_weights(self, rows: Dataset) -> np.ndarray | None:
        """The rows' weights in a fit. Under MAPE, an error counts for more where the target is small."""
        if not (self.metric.relative and self.metric.targets == "non-zero"):
            return rows.rate_weights
        slopes = 1 + rows.rates if self.log_target else 1
        return (1 if rows.weights is None else rows.weights) * slopes / np.abs(rows.rates)

    def errors(self, rows: Dataset, predictions: np.ndarray) -> np.ndarray:
        """Rows × outputs, on the scale that models fit."""
        if classes := len(rows.schema.classes):
            return (rows.y[:, None] == np.arange(classes)) - predictions
        return (to_blend_scale(rows.y, self.log_target) - to_blend_scale(predictions, self.log_target))[:, None]

    def constant(self, training: Dataset, rows: int) -> np.ndarray:
        """The best prediction that ignores every feature, for one unit of exposure."""
        y, classes, metric = training.rates, len(training.schema.classes), self.metric
        weights = training.weights if metric.relative else training.rate_weights
        if classes:
            counts = np.bincount(y, weights, classes)
            return np.tile(counts / counts.sum(), (rows, 1))
        return np.full(rows, metric.best_constant(y, weights))


def choose_objective(dataset: Dataset, settings: Settings) -> Objective:
    task, target = dataset.schema.task, dataset.schema.target
    assert target is not None
    negatives = 0 if task == "classification" else int(np.count_nonzero(dataset.y < 0))
    if dataset.exposures is not None and task == "classification":
        raise CatbenchError(
            f"--exposure is for a count or an amount, and '{target.name}' holds classes. Use --weight, or leave it out."
        )
    name = settings.metric or default_metric(dataset, settings)[0]
    spec, positive = parse_spec(name), _positive_class(dataset, settings.positive)
    imported = examine_metric(spec, dataset.y, len(dataset.schema.classes), positive) if spec.imported else None
    metric = metric_named(name, positive, imported)
    if not metric.suits(task):
        suitable = [other.name for other in METRICS.values() if other.suits(task)]
        raise CatbenchError(
            f"The metric {name} is for {metric.task}, and '{target.name}' is read as {task}. "
            f"Choose from {listed(suitable, len(suitable))}, or pass --task {metric.task}."
        )
    if settings.log_target and task == "classification":
        raise CatbenchError(f"--log-target is for regression, and '{target.name}' holds classes. Leave it out.")
    if settings.threshold is not None and not settings.metric and metric.power and dataset.exposures is None:
        raise CatbenchError(
            f"--threshold {settings.threshold:g} names no metric, and the default for '{target.name}' has changed from "
            f"RMSLE or log loss to {metric.title}, as {default_metric(dataset, settings)[1]}. Say which is meant: "
            f"--metric {name}, or for the earlier meaning --metric rmsle (logloss, if it was read as classes)."
        )
    # Errors that count as shares of the target are differences between logarithms.
    by_ratio = metric.rewards == "log mean" or (metric.relative and not negatives)
    log_target = by_ratio if settings.log_target is None else settings.log_target
    if refused := metric.refused_targets(dataset.y):
        raise CatbenchError(f"'{target.name}' has {refused}, which {metric.title} cannot score. Use --metric rmse.")
    if negatives and log_target:
        raise CatbenchError(
            f"'{target.name}' has {counted(negatives, 'negative value')}, and --log-target takes logarithms. "
            "Leave it out."
        )
    return Objective(metric.name, log_target, settings.seed, positive, imported)


def default_metric(dataset: Dataset, settings: Settings) -> tuple[str, str]:
    """With the reason, from the target's values alone."""
    y = dataset.y
    if dataset.schema.task == "classification":
        return "logloss", ""
    if y.min() < 0:
        return "rmse", "it has negative values"
    if settings.log_target:
        return "rmsle", "its logarithm is fitted"
    zeros = float(np.mean(y == 0))
    # Grades and ages are small whole numbers too, but only counts trail off upwards.
    if _are_counts(y) and (zeros >= _MANY_ZEROS or dataset.exposures is not None or np.mean((y - y.mean()) ** 3) > 0):
        return "poisson", "it is a count"
    if zeros >= _MANY_ZEROS:
        return "tweedie", f"it is an amount that is zero in {zeros:.0%} of rows"
    if dataset.exposures is not None:
        return "tweedie", "it is a total over an exposure"
    return "rmsle", "it is a positive amount"


def _are_counts(values: np.ndarray) -> bool:
    """Whether values that are not negative count things. Amounts in whole units are hardly ever small."""
    above_zero = values[values > 0]
    small = int(np.count_nonzero(above_zero <= _SMALL_COUNT))
    return is_whole(values) and small >= _SMALL_COUNT_SHARE * len(above_zero)


def positive_by_default(target: Column, second_share: float) -> int:
    """Of two classes. A boolean's levels are false, then true."""
    return 1 if target.kind == "boolean" or second_share <= 0.5 else 0


def _positive_class(dataset: Dataset, label: str | None) -> int | None:
    target, classes = dataset.schema.target, dataset.schema.classes
    assert target is not None
    if label is None:
        if len(classes) != 2:
            return None
        return positive_by_default(target, dataset.y.mean())
    if not classes:
        raise CatbenchError(f"--positive names a class, and '{target.name}' is read as regression. Leave it out.")
    for spelling in (str, str.casefold):
        if spelling(label) in (spelled := [spelling(own) for own in classes]):
            return spelled.index(spelling(label))
    raise unknown_name(f"class of {target.name} called", label, classes)


def to_blend_scale(predictions: np.ndarray, log_target: bool) -> np.ndarray:
    return np.log1p(np.maximum(predictions, -0.999999)) if log_target else predictions


def blend(weighted: Iterable[tuple[float, np.ndarray]], log_target: bool) -> np.ndarray:
    """The weights sum to one."""
    total = np.asarray(sum(weight * to_blend_scale(predictions, log_target) for weight, predictions in weighted))
    return np.expm1(total) if log_target else total
