"""Scores. Predictions are values for regression, and rows × classes probabilities for classification."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from catbench.base.settings import MetricName, Task


@dataclass(frozen=True)
class Metric:
    name: MetricName
    title: str
    task: Task
    score: Callable[[np.ndarray, np.ndarray], float]
    higher_is_better: bool = False

    @property
    def loss_title(self) -> str:
        return f"1 − {self.title}" if self.higher_is_better else self.title

    def loss(self, score: float) -> float:
        """Lower is better and zero is perfect. Relative differences are shares of this."""
        return 1 - score if self.higher_is_better else score

    def loss_of(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        return self.loss(self.score(truth, predicted))


def _rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean((truth - predicted) ** 2)))


def _rmsle(truth: np.ndarray, predicted: np.ndarray) -> float:
    return _rmse(np.log1p(truth), np.log1p(np.maximum(predicted, 0)))


def _mae(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(np.abs(truth - predicted)))


def _r2(truth: np.ndarray, predicted: np.ndarray) -> float:
    error, spread = _rmse(truth, predicted) ** 2, float(truth.var())
    return 1 - error / spread if spread else float(error == 0)


def _logloss(truth: np.ndarray, probabilities: np.ndarray) -> float:
    tiny = np.finfo(np.float64).eps
    return float(-np.log(np.clip(probabilities[np.arange(len(truth)), truth], tiny, 1 - tiny)).mean())


def _accuracy(truth: np.ndarray, probabilities: np.ndarray) -> float:
    return float(np.mean(probabilities.argmax(axis=1) == truth))


def _auc(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Each class against the rest, averaged over the classes that occur."""
    present = np.unique(truth)
    if len(present) < 2:
        return 0.5
    areas = []
    for label in [1] if probabilities.shape[1] == 2 else present:
        others, own = np.sort(probabilities[truth != label, label]), probabilities[truth == label, label]
        beaten = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
        areas.append(beaten.mean() / 2 / len(others))
    return float(np.mean(areas))


METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Metric("rmsle", "RMSLE", "regression", _rmsle),
        Metric("rmse", "RMSE", "regression", _rmse),
        Metric("mae", "MAE", "regression", _mae),
        Metric("r2", "R²", "regression", _r2, higher_is_better=True),
        Metric("logloss", "log loss", "classification", _logloss),
        Metric("accuracy", "accuracy", "classification", _accuracy, higher_is_better=True),
        Metric("auc", "AUC", "classification", _auc, higher_is_better=True),
    )
}
