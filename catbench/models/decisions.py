"""Decision rules: from a model's probabilities or values to the labels that a metric on labels rewards.

Each kind of rule has one free number, so that a few hundred held-out rows are enough to learn it.
"""

import numpy as np
from msgspec import Struct

from catbench.base.metrics import Metric, metric_named
from catbench.base.seeds import random_stream

_MOST_ROWS = 50_000  # Ample for one number.
_PARTS = 4  # Of the held-out rows, when a rule is both learned and scored on them.
_CUTOFFS = 64
_REACH = 5.0  # In log odds beyond even odds and the class's own share. No useful cut-off lies further out.
_CLASS_POWERS = np.linspace(0, 1.25, 16)  # 0 gives the likeliest class, and 1 makes all classes count alike.
_STRETCHES = np.linspace(0.6, 1.4, 17)  # At 1 the labels spread as the targets do, which is about best for kappa.
_SMOOTHING = 1.5  # In steps between the rules tried. The single best step is mostly luck.
_RARE_SHARE = 0.2
_HIDDEN = 0.5  # A rare class that is the likeliest less than this often, for each time that it occurs, is lost.


class Cutoff(Struct, frozen=True, tag="cutoff"):
    """The positive class from this probability on. Otherwise the likeliest of the others."""

    positive: int
    probability: float

    def labels(self, predictions: np.ndarray) -> np.ndarray:
        others = np.where(np.arange(predictions.shape[1]) == self.positive, -1, predictions).argmax(axis=1)
        return np.where(predictions[:, self.positive] >= self.probability, self.positive, others)

    def suits(self, classes: int) -> bool:
        return 0 <= self.positive < classes and 0 <= self.probability <= 1


class ClassWeights(Struct, frozen=True, tag="class-weights"):
    """The class whose probability times its weight is largest."""

    weights: np.ndarray

    def labels(self, predictions: np.ndarray) -> np.ndarray:
        return (predictions * self.weights).argmax(axis=1)

    def suits(self, classes: int) -> bool:
        return classes > 0 and self.weights.shape == (classes,)


class Thresholds(Struct, frozen=True, tag="thresholds"):
    """Rounds a value, or the expected place among ordered classes, to one of `grades`."""

    edges: np.ndarray
    grades: np.ndarray

    def labels(self, predictions: np.ndarray) -> np.ndarray:
        return self.grades[np.searchsorted(self.edges, _expected(predictions))]

    def suits(self, classes: int) -> bool:
        whole = self.grades.dtype.kind == "i" and self.grades.shape == (len(self.edges) + 1,) and self.edges.ndim == 1
        return whole and (not classes or 0 <= self.grades.min() <= self.grades.max() < classes)


Rule = Cutoff | ClassWeights | Thresholds


def needs_rule(metric: Metric) -> bool:
    return metric.on_labels and not metric.likeliest_is_best


def fit_rule(metric: Metric, truth: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None) -> Rule:
    """`predictions` come from models that did not train on these rows."""
    if len(truth) > _MOST_ROWS:
        kept = random_stream("rule").permutation(len(truth))[:_MOST_ROWS]
        truth, predictions, weights = truth[kept], predictions[kept], None if weights is None else weights[kept]
    rules = _candidates(metric, truth, predictions, weights)
    losses = np.array([metric.loss_of(truth, rule.labels(predictions), weights) for rule in rules])
    losses = np.nan_to_num(losses, nan=np.max(losses, where=np.isfinite(losses), initial=0))
    steps = np.arange(len(rules))
    nearness = np.exp(-0.5 * ((steps[:, None] - steps) / _SMOOTHING) ** 2)
    # Smoothing may only choose among rules that these rows cannot tell from the best.
    noise = abs(losses.min()) / np.sqrt(len(truth) - np.unique(truth, return_counts=True)[1].max() + 1)
    return rules[np.where(losses <= losses.min() + noise, nearness @ losses / nearness.sum(axis=1), np.inf).argmin()]


def as_used(
    metric: Metric, truth: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """What the metric should score of held-out predictions. A row's label comes from a rule that other rows chose."""
    if not needs_rule(metric) or len(truth) < _PARTS or not np.isfinite(predictions).all():
        return predictions
    part, labels = np.argsort(np.argsort(truth, kind="stable")) % _PARTS, np.empty(len(truth), np.int64)
    for own in (part == number for number in range(_PARTS)):
        rule = fit_rule(metric, truth[~own], predictions[~own], None if weights is None else weights[~own])
        labels[own] = rule.labels(predictions[own])
    return labels


def score_as_used(
    metric: Metric, truth: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None
) -> float:
    return metric.score(truth, as_used(metric, truth, predictions, weights), weights)


def lost_class(probabilities: np.ndarray) -> int | None:
    """The rarer of two classes, if it is rare and is the likeliest in far fewer rows than have it."""
    if probabilities.shape[1:] != (2,):
        return None
    shares = probabilities.mean(axis=0)
    rare = int(shares.argmin())
    named = np.mean(probabilities.argmax(axis=1) == rare)
    expected_rows = shares[rare] * len(probabilities)
    return rare if shares[rare] < _RARE_SHARE and expected_rows >= _PARTS and named < _HIDDEN * shares[rare] else None


def rule_to_save(
    metric: Metric, truth: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None
) -> Rule | None:
    """None for the likeliest class, or the value as it is.

    A metric on probabilities leaves the labels open. Where the likeliest class would lose a rare one, they are
    chosen for its F1.
    """
    if needs_rule(metric):
        return fit_rule(metric, truth, predictions, weights)
    if metric.on_labels or (rare := lost_class(predictions)) is None:
        return None
    rule = fit_rule(metric_named("f1", rare), truth, predictions, weights)
    assert isinstance(rule, Cutoff)
    if np.mean(rule.labels(predictions) == rare) > 0.5:
        return None  # The model knows nothing, and F1 then rewards flagging everyone.
    return rule if metric.positive in (None, rare) else Cutoff(1 - rare, round(1 - rule.probability, 9))


def _candidates(metric: Metric, truth: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> list[Rule]:
    """In order of their one number."""
    classes = predictions.shape[1] if predictions.ndim == 2 else 0
    if classes == 2 or (classes and metric.uses_positive and metric.positive is not None):
        return _cutoffs(1 if metric.positive is None else metric.positive, predictions)
    if metric.targets == "whole":
        return _roundings(truth, _expected(predictions), weights)
    # By the model's own class shares, which are steadier than a rare class's count.
    shares = np.maximum(np.average(predictions, axis=0, weights=weights), 1 / len(truth))
    return [ClassWeights(shares**-power) for power in _CLASS_POWERS]


def _cutoffs(positive: int, predictions: np.ndarray) -> list[Rule]:
    """Even steps in log odds, from just below every row to just above."""
    own = predictions[:, positive]
    chances = np.clip([own.min(), own.mean(), own.max()], 1e-9, 1 - 1e-9)
    low, usual, high = np.log(chances / (1 - chances))
    odds = np.linspace(max(low, min(usual, 0) - _REACH) - 0.1, min(high, max(usual, 0) + _REACH) + 0.1, _CUTOFFS)
    return [Cutoff(positive, float(f"{chance:.4g}")) for chance in 1 / (1 + np.exp(-odds))]


def _roundings(truth: np.ndarray, values: np.ndarray, weights: np.ndarray | None) -> list[Rule]:
    """Quadratic kappa is best served by stretching the predictions about their mean, and then rounding."""
    grades, both = np.unique(truth).astype(np.int64), np.column_stack([values, truth])
    means = np.average(both, axis=0, weights=weights)
    spreads = np.sqrt(np.average((both - means) ** 2, axis=0, weights=weights))
    halfway = ((grades[1:] + grades[:-1]) / 2 - means[1]) / (spreads[1] or 1)
    return [Thresholds(means[0] + halfway * spreads[0] / stretch, grades) for stretch in _STRETCHES]


def _expected(predictions: np.ndarray) -> np.ndarray:
    return (predictions * np.arange(predictions.shape[1])).sum(axis=1) if predictions.ndim == 2 else predictions
