"""The arithmetic of each metric, in NumPy alone.

Each function gives one value per row. Their mean under `shares` (weights that sum to one) is the loss, and a row's
distance from that mean is its influence on the loss. So one pass gives both a score and its standard error.
"""

from collections.abc import Callable

import numpy as np

_EPSILON = float(np.finfo(np.float64).eps)
_LEAST_MEAN = 1e-9  # Stands in for a prediction of zero or less, whose deviance is infinite.


def absolute_error(truth: np.ndarray, predicted: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.abs(truth - predicted)


def root_squared_error(truth: np.ndarray, predicted: np.ndarray, shares: np.ndarray) -> np.ndarray:
    squares = (truth - predicted) ** 2
    root = np.sqrt(_mean(squares, shares))
    return root / 2 + squares / (2 * root or 1)


def root_squared_log_error(truth: np.ndarray, predicted: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return root_squared_error(np.log1p(truth), np.log1p(np.maximum(predicted, 0)), shares)


def unexplained(truth: np.ndarray, predicted: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """1 − R²."""
    errors = (truth - predicted) ** 2
    if not np.ptp(truth):
        return np.full(len(truth), float(errors.any()))
    return _ratio(errors, (truth - _mean(truth, shares)) ** 2, shares)


def deviance(truth: np.ndarray, predicted: np.ndarray, shares: np.ndarray, power: float) -> np.ndarray:
    mean = np.where(predicted <= 0, _LEAST_MEAN, predicted)
    if power == 1:
        return 2 * (truth * np.log(np.where(truth > 0, truth, 1) / mean) - truth + mean)
    if power == 2:
        return 2 * (np.log(mean / truth) + truth / mean - 1)
    one, two = 1 - power, 2 - power
    return 2 * (truth**two / (one * two) - truth * mean**one / one + mean**two / two)


def relative_error(truth: np.ndarray, predicted: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.abs(truth - predicted) / np.maximum(np.abs(truth), _EPSILON)


def symmetric_relative_error(truth: np.ndarray, predicted: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return 2 * np.abs(truth - predicted) / np.maximum(np.abs(truth) + np.abs(predicted), _EPSILON)


def pinball(truth: np.ndarray, predicted: np.ndarray, shares: np.ndarray, q: float) -> np.ndarray:
    return np.maximum(q * (truth - predicted), (q - 1) * (truth - predicted))


def log_loss(truth: np.ndarray, probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return -np.log(np.clip(probabilities[np.arange(len(truth)), truth], _EPSILON, 1 - _EPSILON))


def brier(truth: np.ndarray, probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    squares = (probabilities**2).sum(axis=1) - 2 * probabilities[np.arange(len(truth)), truth] + 1
    return squares / 2 if probabilities.shape[1] == 2 else squares


def misranked(truth: np.ndarray, probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """1 − AUC, from DeLong's placements."""
    if not np.ptp(truth):
        return np.full(len(truth), 0.5)
    return _against_the_rest(_misranked, truth, probabilities, shares, 1 if probabilities.shape[1] == 2 else None)


def imprecision(truth: np.ndarray, probabilities: np.ndarray, shares: np.ndarray, positive: int | None) -> np.ndarray:
    """1 − average precision."""
    return _against_the_rest(_imprecision, truth, probabilities, shares, positive)


def wrong_labels(truth: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return 1.0 * (truth != labels)


def missed_per_class(truth: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """1 − balanced accuracy."""
    wrong, actual = truth != labels, np.bincount(truth, shares)
    missed, classes = _divided(np.bincount(truth, shares * wrong), actual), np.count_nonzero(actual)
    return (missed.sum() + _divided(wrong - missed[truth], actual[truth])) / classes


def f1_shortfall(truth: np.ndarray, labels: np.ndarray, shares: np.ndarray, positive: int | None) -> np.ndarray:
    """1 − F1, of the positive class or averaged over the classes that occur."""
    size, right = max(truth.max(), labels.max(), positive or 0) + 1, truth == labels
    both = np.bincount(truth, shares, size) + np.bincount(labels, shares, size)
    counts = both > 0 if positive is None else np.arange(size) == positive
    f1, slope = _divided(2 * np.bincount(truth, shares * right, size), both), _divided(counts, both)
    influence = (2 * right - f1[truth]) * slope[truth] - f1[labels] * slope[labels]
    return 1 - f1[counts].mean() - influence / counts.sum()


def uncorrelated(truth: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """1 − Matthews' correlation."""
    size, right = max(truth.max(), labels.max()) + 1, truth == labels
    actual, given = np.bincount(truth, shares, size), np.bincount(labels, shares, size)
    if min(np.count_nonzero(actual), np.count_nonzero(given)) < 2:
        return np.ones(len(truth))
    actual_spread, given_spread = 1 - actual @ actual, 1 - given @ given
    scale = np.sqrt(actual_spread * given_spread)
    correlation = (_mean(right, shares) - actual @ given) / scale
    influence = (right - given[truth] - actual[labels]) / scale
    influence += correlation * (actual[truth] / actual_spread + given[labels] / given_spread)
    return 1 - correlation - (influence - _mean(influence, shares))


def disagreement(truth: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """1 − Cohen's kappa with quadratic weights. As in scikit-learn, distance counts the labels that occur."""
    actual, given = np.unique(np.concatenate([truth, labels]), return_inverse=True)[1].reshape(2, -1)
    actual_mean, given_mean = _mean(actual, shares), _mean(given, shares)
    by_chance = (actual - given_mean) ** 2 + (given - actual_mean) ** 2 - (actual_mean - given_mean) ** 2
    return _ratio((actual - given) ** 2, by_chance, shares) if by_chance.any() else np.ones(len(truth))


def _against_the_rest(
    losses: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
    truth: np.ndarray,
    probabilities: np.ndarray,
    shares: np.ndarray,
    only: int | None,
) -> np.ndarray:
    """`losses` takes whether each row is of the class, and the rank of its probability, which ties share."""
    classes, total = np.unique(truth) if only is None else [only], np.zeros(len(truth))
    for label in classes:
        total += losses(truth == label, np.unique(probabilities[:, label], return_inverse=True)[1], shares)
    return total / len(classes)


def _misranked(own: np.ndarray, ranks: np.ndarray, shares: np.ndarray) -> np.ndarray:
    ours, theirs = np.bincount(ranks, shares * own), np.bincount(ranks, shares * ~own)
    if not (ours.any() and theirs.any()):
        return np.full(len(own), 0.5)
    theirs_above = 1 - (theirs.cumsum() - theirs / 2) / theirs.sum()
    ours_below = (ours.cumsum() - ours / 2) / ours.sum()
    loss = ours @ theirs_above / ours.sum()
    return loss + np.where(own, (theirs_above[ranks] - loss) / ours.sum(), (ours_below[ranks] - loss) / theirs.sum())


def _imprecision(own: np.ndarray, ranks: np.ndarray, shares: np.ndarray) -> np.ndarray:
    ours = np.bincount(ranks, shares * own)
    if not ours.any():
        return np.ones(len(own))
    flagged = np.bincount(ranks, shares)[::-1].cumsum()[::-1]
    precision, pull = _divided(ours[::-1].cumsum()[::-1], flagged), _divided(ours, flagged)
    average = ours @ precision / ours.sum()
    # A row brings a precision of its own, and moves that of every row of the class that ranks no higher.
    influence = own * (precision[ranks] - average + pull.cumsum()[ranks]) - (pull * precision).cumsum()[ranks]
    return 1 - average - influence / ours.sum()


def _ratio(above: np.ndarray, below: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For a ratio of two means, both of which a row moves."""
    divisor = _mean(below, shares) or 1
    ratio = _mean(above, shares) / divisor
    return ratio + (above - ratio * below) / divisor


def _mean(values: np.ndarray, shares: np.ndarray) -> float:
    return float((values * shares).sum())


def _divided(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(len(below)), where=below > 0)
