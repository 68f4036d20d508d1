"""Which columns make the encoding matter.

If an encoding serves a column badly, the model errs in one direction on all the held-out rows of a level. The share
of the squared error that lies between levels measures that, and needs no further fit.
"""

from collections.abc import Sequence

import numpy as np

from catbench.base.results import ColumnEffect
from catbench.data.schema import Column

_MOST_CELLS = 200_000  # Rows × outputs. The shares are steady long before this.
_SMALLEST_SHARE = 0.02
_EVIDENCE = 3.0  # Standard errors, since the largest of many columns' shares is picked.


def level_error_shares(codes: np.ndarray, errors: np.ndarray) -> list[float]:
    """Per column of `codes`, for rows × outputs of errors. Chance alone gives zero on average."""
    from scipy.sparse import csr_matrix

    step = errors.size // _MOST_CELLS + 1
    codes, errors = codes[::step], errors[::step] - errors[::step].mean(axis=0)
    squares, sizes = (errors**2).sum(axis=1), codes.max(axis=0) + 1
    starts, bounds = np.cumsum(sizes) - sizes, np.arange(len(codes) + 1) * codes.shape[1]
    members = csr_matrix((np.ones(codes.size), (codes + starts).ravel(), bounds), (len(codes), sizes.sum())).T
    # Products of different rows' errors: a row's own square would count its noise as its level's.
    products = ((members @ errors) ** 2).sum(axis=1) - members @ squares
    between = products / np.maximum(members @ np.ones(len(codes)) - 1, 1)
    return (np.add.reduceat(between, starts) / (squares.sum() or 1)).round(4).tolist()


def columns_that_matter(
    columns: Sequence[Column], rows: int, contrasts: Sequence[tuple[list[float], list[float]]]
) -> list[ColumnEffect]:
    """Each contrast holds one model's shares under its worst encoding, and under its best, on `rows` held-out rows."""
    if not contrasts:
        return []
    levels = [len(column.levels) for column in columns]
    shares = np.mean([np.subtract(worst, best) for worst, best in contrasts], axis=0)
    # Two encodings' errors share most of their luck, so their difference has about half the spread of either.
    # Where levels hold a row or two, a few large errors decide, and that cannot be counted on.
    chance = np.sqrt(2 * np.minimum(levels, rows / 4)) / rows / np.where(np.array(levels) > rows / 4, 1, 2)
    found = np.flatnonzero(shares > np.maximum(_SMALLEST_SHARE, _EVIDENCE * chance)).tolist()
    effects = [
        ColumnEffect(column=columns[place].name, levels=levels[place], share=float(shares[place])) for place in found
    ]
    return sorted(effects, key=lambda effect: -effect.share)
