"""What the values alone say about a column of whole numbers: codes, or counts and measurements.

Both functions take its distinct values, sorted, and the rows that hold each. They call it codes only on strong signs,
because `encode` acts on that alone. Where there are training rows, `encoders.integers` has the last word.
"""

import numpy as np

from catbench.data.schema import Reason

_FEWEST_VALUES = 3  # Two values are the same as a number and as a category.
_FEWEST_ROWS_EACH = 2  # With fewer rows per value, most levels would have nothing to learn from.

_LONG = 5  # Digits. Measurements this long seldom repeat, and shorter ones often keep to one length.
_FEWEST_LONG, _LONG_ROWS_EACH = 5, 3
_SAME_LENGTH_SHARE = 0.8  # Of the values. Leading zeros that were lost make some codes shorter.
_SCATTERED_SHARE = 0.1  # Of the whole numbers in the middle of the range. Below it, values do not repeat by chance.

_FEWEST_SHORT, _SHORT_ROWS_EACH = 20, 5  # Floor areas and ratings jump about too, but have fewer values or rows.
_JUMPING_SHARE = 0.4  # Of the common values. Years, ages and counts stay under 0.2.
_RUN_SHARE = 0.85  # Of the whole range. Codes are handed out in a run, while measurements thin out at the ends.
_MANY_VALUES = 1000  # More than any list of sizes would have.
_YEARS = (1700, 2100)
_ROUND_SHARE = 0.28  # Of rows that end in 0 or 5. Chance gives 0.2; prices, times and estimates give more.


def may_be_codes(values: np.ndarray, counts: np.ndarray) -> bool:
    return len(values) >= _FEWEST_VALUES and bool(counts.mean() >= _FEWEST_ROWS_EACH)


def sign_of_codes(values: np.ndarray, counts: np.ndarray) -> Reason | None:
    """Why the numbers are taken for codes, if they are."""
    if np.count_nonzero(values < 0) > 1:
        return None
    # 0 or -1 often stands for "none", among codes and measurements alike.
    values, counts = values[values > 0], counts[values > 0]
    if len(values) < _FEWEST_LONG or counts.mean() < _LONG_ROWS_EACH or _is_rounded(values, counts):
        return None
    lengths = np.bincount(np.log10(values).astype(int) + 1)
    digits = int(lengths.argmax()) if lengths.max() >= _SAME_LENGTH_SHARE * len(values) else 0
    low, high = np.quantile(values, [0.25, 0.75])
    scattered = len(values) / 2 < _SCATTERED_SHARE * (high - low)
    if digits >= _LONG and (scattered or _counts_jump(values, counts)):
        return "long codes"
    if len(values) < _FEWEST_SHORT or counts.mean() < _SHORT_ROWS_EACH or (_YEARS[0] <= low and high <= _YEARS[1]):
        return None
    if scattered and lengths.max() == len(values):
        return "long codes"
    in_a_run = len(values) >= _RUN_SHARE * np.ptp(values) or (digits == _LONG - 1 and not scattered)
    if (in_a_run or len(values) >= _MANY_VALUES) and _counts_jump(values, counts):
        return "uneven codes"
    return None


def _is_rounded(values: np.ndarray, counts: np.ndarray) -> bool:
    """Values weigh as the root of their rows, so that one common code cannot decide. A few values need more."""
    weights = np.sqrt(counts) / np.sqrt(counts).sum()
    by_chance = 0.2 + 3 * np.sqrt(0.2 * 0.8 * weights @ weights)
    return bool(weights @ (values % 5 == 0) > max(_ROUND_SHARE, by_chance))


def _counts_jump(values: np.ndarray, counts: np.ndarray) -> bool:
    """A measurement's value is about as common as the two beside it. A code owes nothing to its neighbours."""
    roots = np.sqrt(counts)  # By chance these vary by a half, whatever their size.
    gaps = np.diff(values)
    adjacent = gaps == gaps.min()
    beside = (np.append(roots[1:] * adjacent, 0) + np.append(0, roots[:-1] * adjacent)) / 2
    jumps = np.abs(roots - beside) > np.maximum(1.25, 0.2 * roots)  # Two standard errors, and more than a bend gives.
    return bool(jumps[counts >= _LONG_ROWS_EACH].mean() >= _JUMPING_SHARE)
