"""`dbe-sorted`: a level's code is its effect on the target, written in binary.

The code follows the effect's size and not its rank, so that a weighted sum of the bits gives the effect back.
"""

from dataclasses import dataclass

import numpy as np

from catbench.encoders.base import Category, Code
from catbench.encoders.effects import STEADY_ROWS, Effects, level_effects
from catbench.encoders.unsupervised import bit_code, bits, dense_width

# A level keeps one code for all its rows if its own row's target hardly moves it, or if it is among the commonest.
# Each such level costs one degree of freedom, so the second kind are rationed by the number of rows.
_FEWEST_STEADY_ROWS = 5
_ROWS_PER_STEADY_LEVEL = 100
_FEW_LEVELS = 32  # This many of the commonest may get codes of their own, however few their rows.
# The error that giving levels codes of their own may add, as a share of the target's unexplained variance.
_DISTINCT_COST = 0.003
_REFITS = 4  # Of the ladder. Each is cheap, and moves fewer levels than the last.


@dataclass(frozen=True)
class _Ladder:
    """The effect that each code stands for, in rising order."""

    rungs: np.ndarray

    def places(self, effects: np.ndarray) -> np.ndarray:
        return np.interp(effects, self.rungs, np.arange(len(self.rungs)))

    def nearest(self, effects: np.ndarray) -> np.ndarray:
        return self.places(effects).round().astype(np.int64)


def sorted_dense_binary(category: Category) -> Code:
    width = dense_width(len(category.levels))
    if not width:
        return bit_code(np.empty((2, 0)))
    effects, counts = level_effects(category), category.sizes
    support = category.support()
    commonest = np.argsort(-support, kind="stable")
    rationed = np.argsort(commonest) < len(category.codes) // _ROWS_PER_STEADY_LEVEL
    steady = support >= np.where(rationed, _FEWEST_STEADY_ROWS, STEADY_ROWS)
    ladder, codes = _best_codes(effects, counts, width, commonest[: max(steady.sum(), _FEW_LEVELS)])
    table = bits(np.append(codes, ladder.nearest(np.zeros(1))), width)
    # Unseen levels go between the two codes at no effect. The mean of the bits would send a tree anywhere.
    table[-1, 0] = 0.5
    code = bit_code(table)
    row_codes = np.where(steady[category.codes], codes[category.codes], ladder.nearest(effects.of_rows))
    code.cross_fitted = bits(np.arange(2**width), width)[row_codes]
    return code


def _best_codes(effects: Effects, counts: np.ndarray, width: int, apart: np.ndarray) -> tuple[_Ladder, np.ndarray]:
    """Levels with like effects may share a code. As many of the first of `apart` as can cheaply get their own."""
    least = _fitted_codes(effects.of_levels, counts, width, apart[:0])
    while len(apart) > 1:
        found = _fitted_codes(effects.of_levels, counts, width, apart)
        if found[0] <= least[0] + _DISTINCT_COST * effects.noise:
            return found[1:]
        apart = apart[: len(apart) // 2]
    return least[1:]


def _fitted_codes(
    values: np.ndarray, counts: np.ndarray, width: int, apart: np.ndarray
) -> tuple[float, _Ladder, np.ndarray]:
    """Alternate between placing levels on the ladder and refitting each bit's weight. Gives the mean squared error."""
    from scipy.optimize import isotonic_regression

    size = 2**width
    ladder = _Ladder(np.linspace(values.min(), values.max(), size))
    apart = apart[np.argsort(values[apart], kind="stable")]
    steps = np.arange(len(apart))
    for _ in range(_REFITS):
        codes = ladder.nearest(values)
        if len(apart):
            room = isotonic_regression(ladder.places(values[apart]) - steps, weights=counts[apart]).x
            codes[apart] = np.clip(room.round(), 0, size - len(apart)) + steps
        ladder = _refitted(codes, values, counts, width)
    return float(np.average((ladder.rungs[codes] - values) ** 2, weights=counts)), ladder, codes


def _refitted(codes: np.ndarray, values: np.ndarray, counts: np.ndarray, width: int) -> _Ladder:
    from scipy.optimize import nnls

    # Each bit must outweigh all the lower ones together, or the codes would leave their order.
    carry = np.linalg.inv(np.eye(width) - np.tri(width, k=-1))
    x = bits(codes, width) @ carry
    centre, mean, root = np.average(x, 0, counts), np.average(values, weights=counts), np.sqrt(counts)
    gaps = nnls((x - centre) * root[:, None], (values - mean) * root)[0]
    return _Ladder((bits(np.arange(2**width), width) @ carry - centre) @ gaps + mean)
