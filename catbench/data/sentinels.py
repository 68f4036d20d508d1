"""Numbers such as -999 that stand for "no value"."""

import numpy as np

_NEGATIVE = frozenset({-1.0, -9.0, -99.0, -200.0, -99.9, -999.9, -99.99, -999.25, *(1.0 - 10**n for n in range(3, 10))})
_POSITIVE = frozenset({999.9, 9999.9, *(10.0**n - 1 for n in range(2, 10))})
# Fewer other values show no scale that a code could stand apart from.
_FEWEST_OTHERS = 3
# On a short scale, -1 is one more step, as in a rating.
_FEWEST_STEPS = 10
# A lone negative is a code if it lies this many usual steps below the rest, or is this many times as common.
_STEPS_APART, _TIMES_AS_COMMON = 5, 3
# Where this share of the other values end in 9, as prices do, so can a true one.
_NINES_SHARE = 1 / 3


def find_sentinels(values: np.ndarray) -> list[float]:
    """The customary codes that lie at either end of the values, and stand apart from all others."""
    if np.fmin.reduce(values) not in _NEGATIVE and np.fmax.reduce(values) not in _POSITIVE:
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    found = []
    while len(distinct) > _FEWEST_OTHERS:
        if distinct[0] in _NEGATIVE and _is_low_code(distinct, counts):
            end = 0
        elif distinct[-1] in _POSITIVE and _is_high_code(distinct, counts):
            end = -1
        else:
            break
        found.append(float(distinct[end]))
        distinct, counts = np.delete(distinct, end), np.delete(counts, end)
    return sorted(found)


def spelled(sentinel: float) -> str:
    return f"{sentinel:.12g}"


def _is_low_code(distinct: np.ndarray, counts: np.ndarray) -> bool:
    others = distinct[1:-1] if distinct[-1] in _POSITIVE else distinct[1:]
    gap = others[0] - distinct[0]
    if gap > np.ptp(others):
        return True
    if others[0] < 0 or len(others) < _FEWEST_STEPS:
        return False
    far = gap > _STEPS_APART * np.median(np.diff(others[:_FEWEST_STEPS]))
    # A single -1 is more likely the tail of values that can be negative.
    if far and (counts[0] > 1 or distinct[0] != -1):
        return True
    return bool(counts[0] > _TIMES_AS_COMMON * counts[1:_FEWEST_STEPS].max())


def _is_high_code(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Large values do occur, so one alone is taken at its word."""
    others = distinct[1:-1] if distinct[0] in _NEGATIVE else distinct[:-1]
    apart = distinct[-1] - others[-1] > np.ptp(others)
    return bool(apart and counts[-1] > 1 and np.mean(others % 10 == 9) < _NINES_SHARE)
