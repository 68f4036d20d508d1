"""Arithmetic with row weights, and what stands in for them where a fit cannot take any."""

import numpy as np

from catbench.base.numbers import is_whole

# Whole numbers that average more than this stand for a population, and not for rows that were seen.
_MOST_REPEATS = 10


def are_repeats(weights: np.ndarray) -> bool:
    return bool(weights.mean() <= _MOST_REPEATS) and is_whole(weights)


def as_rows(weights: np.ndarray) -> np.ndarray:
    """On the scale that penalties are set for: they sum to the rows they repeat, or to Kish's effective rows."""
    return weights if are_repeats(weights) else weights * (weights.sum() / (weights @ weights))


def resampled(weights: np.ndarray, stream: np.random.Generator) -> np.ndarray:
    """Places of rows, each as often as its weight says, to within one."""
    if are_repeats(weights):
        return np.repeat(np.arange(len(weights)), weights.astype(np.int64))
    order = stream.permutation(len(weights))
    ends = np.cumsum(weights[order])
    return np.sort(order[np.searchsorted(ends, (np.arange(len(weights)) + 0.5) * ends[-1] / len(weights))])


def with_every_code(drawn: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Adds one row for each class or level that the drawn rows lack."""
    distinct, first = np.unique(codes, return_index=True)
    return np.append(drawn, first[~np.isin(distinct, codes[drawn])])


def linearised(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Rows × outputs whose plain means, and the errors of those, follow the weighted ones. For tests of evidence."""
    if weights is None:
        return values
    mean = np.average(values, axis=0, weights=weights)
    return mean + (values - mean) * (weights / weights.mean())[:, None]


def mean_and_spread(values: np.ndarray, weights: np.ndarray | None) -> tuple[float, float]:
    mean = float(np.average(values, weights=weights))
    return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))


def median(values: np.ndarray, weights: np.ndarray | None) -> float:
    if weights is None:
        return float(np.median(values))
    low, high = (side * np.quantile(side * values, 0.5, weights=weights, method="inverted_cdf") for side in (1, -1))
    return float(low + high) / 2


def of_rows(weights: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if weights is None else weights[rows]
