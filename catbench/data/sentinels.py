"""Numbers such as -999 that stand for "no value"."""

import numpy as np

_NEGATIVE = frozenset({-1.0, -9.0, -99.0, -200.0, -99.9, -999.9, -99.99, -999.25, *(1.0 - 10**n for n in range(3, 10))})
_POSITIVE = frozenset({999.9, 9999.9, *(10.0**n - 1 for n in range(2, 10))})
# Surveys number their kinds of non-answer. These are codes only among whole numbers, and if they recur.
_SURVEY_NEGATIVE = frozenset({*range(-8, -1), -77, -88, -97, -98, -777, -888, -997, -998})
_SURVEY_POSITIVE = frozenset(
    n for end in (100, 1000, 10_000) for n in (end // 9 * 7, end // 9 * 8, *range(end - 4, end - 1))
)
_LOW, _HIGH = _NEGATIVE | _SURVEY_NEGATIVE, _POSITIVE | _SURVEY_POSITIVE
# Fewer other values show no scale that a code could stand apart from.
_FEWEST_OTHERS = 3
# On a short scale, -1 is one more step, as in a rating.
_FEWEST_STEPS = 10
# A lone negative is a code if it lies this many usual steps below the rest, or is this many times as common.
_STEPS_APART, _TIMES_AS_COMMON = 5, 3
# Where this share of the other values end in 9, as prices do, so can a true one.
_NINES_SHARE = 1 / 3


def find_sentinels(values: np.ndarray) -> list[float]:
    """The customary codes that lie at either end of the values and, alone or together, stand apart from all others."""
    if np.fmin.reduce(values) not in _LOW and np.fmax.reduce(values) not in _HIGH:
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    low, high = (_NEGATIVE, _POSITIVE) if (distinct % 1).any() else (_LOW, _HIGH)
    first, end = 0, len(distinct)
    while True:
        kept, rows = distinct[first:end], counts[first:end]
        below, above = _run_length(kept, low), _run_length(kept[::-1], high)
        # What may be a code at the other end is no part of the scale.
        if size := next((n for n in range(1, below + 1) if _are_low_codes(kept, rows, n, above)), 0):
            first += size
        elif size := next((n for n in range(1, above + 1) if _are_high_codes(kept, rows, n)), 0):
            end -= size
        else:
            return [*distinct[:first].tolist(), *distinct[end:].tolist()]


def spelled(sentinel: float) -> str:
    return f"{sentinel:.12g}"


def _run_length(values: np.ndarray, codes: frozenset[float]) -> int:
    return next((place for place, value in enumerate(values) if value not in codes), len(values))


def _are_low_codes(distinct: np.ndarray, counts: np.ndarray, size: int, above: int) -> bool:
    """For the lowest `size` values. The highest `above` may be codes too."""
    rows, others = counts[:size].sum(), distinct[size : max(len(distinct) - above, size + 2)]
    if len(distinct) - size < _FEWEST_OTHERS or (rows == 1 and distinct[0] not in _NEGATIVE):
        return False
    # Beside -8 and -9, a -1 below a scale that starts at 1 is one more code.
    nearest = size - 2 if size > 1 and distinct[size - 1] == -1 and others[0] > 0 else size - 1
    gap = others[0] - distinct[nearest]
    if gap > np.ptp(others):
        return True
    if others[0] < 0 or len(others) < _FEWEST_STEPS:
        return False
    far = gap > _STEPS_APART * np.median(np.diff(others[:_FEWEST_STEPS]))
    # A single -1 is more likely the tail of values that can be negative.
    if far and (rows > 1 or distinct[0] != -1):
        return True
    return size == 1 and bool(rows > _TIMES_AS_COMMON * counts[1:_FEWEST_STEPS].max())


def _are_high_codes(distinct: np.ndarray, counts: np.ndarray, size: int) -> bool:
    """For the highest `size` values. Large values do occur, so one alone is taken at its word."""
    others = distinct[int(distinct[0] in _NEGATIVE) : -size]
    if len(distinct) - size < _FEWEST_OTHERS or counts[-size:].max() == 1:
        return False
    apart = distinct[-size] - others[-1] > np.ptp(others)
    return bool(apart and np.mean(others % 10 == 9) < _NINES_SHARE)
