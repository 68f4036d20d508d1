"""What is being predicted and how it is judged, checked against the data before any fitting."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from catbench.base.errors import CatbenchError
from catbench.base.metrics import METRICS, Metric
from catbench.base.settings import MetricName, Settings
from catbench.base.text import counted, listed
from catbench.data.dataset import Dataset


class Objective(Struct, frozen=True):
    metric_name: MetricName
    log_target: bool
    seed: int

    @property
    def metric(self) -> Metric:
        return METRICS[self.metric_name]

    def errors(self, rows: Dataset, predictions: np.ndarray) -> np.ndarray:
        """Rows × outputs, on the scale that models fit."""
        if classes := len(rows.schema.classes):
            return (rows.y[:, None] == np.arange(classes)) - predictions
        return (to_blend_scale(rows.y, self.log_target) - to_blend_scale(predictions, self.log_target))[:, None]

    def constant(self, training: Dataset, rows: int) -> np.ndarray:
        """The best prediction that ignores every feature."""
        y, classes = training.y, len(training.schema.classes)
        if classes:
            return np.tile(np.bincount(y, minlength=classes) / len(y), (rows, 1))
        if self.metric_name == "rmsle":
            return np.full(rows, np.expm1(np.log1p(y).mean()))
        return np.full(rows, np.median(y) if self.metric_name == "mae" else y.mean())


def choose_objective(dataset: Dataset, settings: Settings) -> Objective:
    task, target = dataset.schema.task, dataset.schema.target
    assert target is not None
    negatives = 0 if task == "classification" else int(np.count_nonzero(dataset.y < 0))
    name = settings.metric or ("logloss" if task == "classification" else "rmse" if negatives else "rmsle")
    if METRICS[name].task != task:
        suitable = [other.name for other in METRICS.values() if other.task == task]
        raise CatbenchError(
            f"The metric {name} is for {METRICS[name].task}, and '{target.name}' is read as {task}. "
            f"Choose from {listed(suitable)}, or pass --task {METRICS[name].task}."
        )
    if settings.log_target and task == "classification":
        raise CatbenchError(f"--log-target is for regression, and '{target.name}' holds classes. Leave it out.")
    log_target = name == "rmsle" if settings.log_target is None else settings.log_target
    if negatives and (name == "rmsle" or log_target):
        cause, remedy = ("RMSLE", "Use --metric rmse") if name == "rmsle" else ("--log-target", "Leave it out")
        raise CatbenchError(
            f"'{target.name}' has {counted(negatives, 'negative value')}, and {cause} takes logarithms. {remedy}."
        )
    return Objective(name, log_target, settings.seed)


def to_blend_scale(predictions: np.ndarray, log_target: bool) -> np.ndarray:
    return np.log1p(np.maximum(predictions, -0.999999)) if log_target else predictions


def blend(weighted: Iterable[tuple[float, np.ndarray]], log_target: bool) -> np.ndarray:
    """The weights sum to one."""
    total = np.asarray(sum(weight * to_blend_scale(predictions, log_target) for weight, predictions in weighted))
    return np.expm1(total) if log_target else total
