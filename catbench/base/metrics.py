"""Scores. Predictions are values for regression, and rows × classes probabilities for classification."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from catbench.base.settings import MetricName, Task

RowLosses = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Metric:
    name: MetricName
    title: str
    task: Task
    score: Callable[[np.ndarray, np.ndarray], float]
    higher_is_better: bool = False
    # A shortcut for verdicts: per row, a value whose mean over rows moves as the loss does.
    row_losses: RowLosses | None = None

    @property
    def loss_title(self) -> str:
        return f"1 − {self.title}" if self.higher_is_better else self.title

    def loss(self, score: float) -> float:
        """Lower is better and zero is perfect. Relative differences are shares of this."""
        return 1 - score if self.higher_is_better else score

    def loss_of(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        return self.loss(self.score(truth, predicted))


def _squared_errors(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return (truth - predicted) ** 2


def _squared_log_errors(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return _squared_errors(np.log1p(truth), np.log1p(np.maximum(predicted, 0)))


def _log_losses(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    tiny = np.finfo(np.float64).eps
    return -np.log(np.clip(probabilities[np.arange(len(truth)), truth], tiny, 1 - tiny))


def _unexplained(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Their mean is 1 − R². A row moves both the error and the variance that it is divided by."""
    errors, spread = _squared_errors(truth, predicted), _squared_errors(truth, truth.mean())
    if not spread.any():
        return np.full(len(truth), float(errors.any()))
    share = errors.mean() / spread.mean()
    return share + (errors - share * spread) / spread.mean()


def _misranked(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Their mean is 1 − AUC, each class against the rest. From DeLong's placements."""
    present = np.unique(truth)
    if len(present) < 2:
        return np.full(len(truth), 0.5)
    labels, losses = [1] if probabilities.shape[1] == 2 else present, np.zeros(len(truth))
    for label in labels:
        own, chances = truth == label, probabilities[:, label]
        for side, sign in ((own, 1), (~own, -1)):
            ours, theirs = sign * chances[side], np.sort(sign * chances[~side])
            wrong = 1 - (np.searchsorted(theirs, ours, "left") + np.searchsorted(theirs, ours, "right")) / 2 / len(
                theirs
            )
            losses[side] += wrong.mean() + (wrong - wrong.mean()) / side.mean()
    return losses / len(labels)


def _mean_of(name: MetricName, title: str, task: Task, losses: RowLosses, higher_is_better: bool = False) -> Metric:
    def score(truth: np.ndarray, predicted: np.ndarray) -> float:
        loss = float(losses(truth, predicted).mean())
        return 1 - loss if higher_is_better else loss

    return Metric(name, title, task, score, higher_is_better, losses)


def _root_mean_of(name: MetricName, title: str, squares: RowLosses) -> Metric:
    def row_losses(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        own = squares(truth, predicted)
        return own / (2 * np.sqrt(own.mean()) or 1)  # The square root's slope.

    return Metric(name, title, "regression", lambda *rows: float(np.sqrt(squares(*rows).mean())), False, row_losses)


METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        _root_mean_of("rmsle", "RMSLE", _squared_log_errors),
        _root_mean_of("rmse", "RMSE", _squared_errors),
        _mean_of("mae", "MAE", "regression", lambda truth, predicted: np.abs(truth - predicted)),
        _mean_of("r2", "R²", "regression", _unexplained, higher_is_better=True),
        _mean_of("logloss", "log loss", "classification", _log_losses),
        _mean_of(
            "accuracy",
            "accuracy",
            "classification",
            lambda truth, chances: 1.0 * (chances.argmax(axis=1) != truth),
            True,
        ),
        _mean_of("auc", "AUC", "classification", _misranked, higher_is_better=True),
    )
}
