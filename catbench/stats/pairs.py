"""Every pipeline against every other, from the losses of the rows that both held out.

The test is Lei's, from "Cross-Validation with Confidence": a pipeline is shown not to be the best if its largest
studentised gap behind any other is larger than a multiplier bootstrap allows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri, stdtr

from catbench.base.seeds import random_stream
from catbench.stats.estimates import Estimate

_DRAWS = 2000  # Forty of them lie beyond the strictest level that is used.
# Rows cannot show the luck of one fit, so a variance is raised by at least this share, over the number of splits.
_FIT_LUCK = 0.4
_ROUNDING = 1e-4  # Of the loss. Pipelines that differ by less are the same one.


@dataclass(frozen=True, eq=False)
class Losses:
    """One pipeline on the first few splits."""

    splits: np.ndarray
    pushes: np.ndarray  # Splits × blocks; see stats.blocks.
    shares: np.ndarray  # Of each split's held-out rows, by block.

    def about_mean(self, count: int) -> np.ndarray:
        """The first splits' pushes, from the mean of them all. A split of one group has no spread of its own."""
        return self.pushes[:count] + self.shares[:count] * (self.splits[:count] - self.splits[:count].mean())[:, None]

    @property
    def error(self) -> float:
        """The standard error of the mean loss."""
        return float(np.linalg.norm(self.about_mean(len(self.splits)).mean(axis=0)))


class Pairs:
    """Entry [i, j] of each table compares pipeline i with j on the splits that both have run."""

    def __init__(self, losses: Sequence[Losses]) -> None:
        self.counts = np.array([len(own.splits) for own in losses])
        self._shared = np.minimum.outer(self.counts, self.counts)
        self.gaps, self._errors, self._freedom, self._row_errors = np.zeros((4, len(losses), len(losses)))
        self._draws: dict[int, np.ndarray] = {}
        for count in np.unique(self.counts).tolist():
            self._compare(losses, count)
        anchor = min(
            np.flatnonzero(self.counts == self.counts.max()).tolist(), key=lambda place: losses[place].splits.mean()
        )
        self.best = anchor  # The lowest loss among those that ran the most splits.
        self.levels = losses[anchor].splits.mean() + self.gaps[:, anchor]  # Losses, as if all had run those splits.

    def estimate(self, own: int, other: int) -> Estimate | None:
        """None if the rows held out are too few to show any spread."""
        if self._freedom[own, other] < 1:
            return None
        return Estimate(*(float(table[own, other]) for table in (self.gaps, self._errors, self._freedom)))

    def p_value(self, own: int, among: Sequence[int]) -> float:
        """For the hypothesis that none of `among` is better than `own`."""
        rivals = np.array([other for other in among if other != own and self._freedom[own, other] >= 1], int)
        # With few groups the ratio follows Student's distribution, and the draws are normal.
        leads = -ndtri(stdtr(self._freedom[own, rivals], -self.gaps[own, rivals] / self._errors[own, rivals]))
        # A rival that is clearly behind could not have come out ahead by chance, so it does not raise the bar.
        close = leads > -np.sqrt(2 * np.log(len(rivals) + 1))
        if not close.any():
            return 1.0
        chance = np.full(_DRAWS, -np.inf)
        for rival in rivals[close]:
            draws = self._draws[self._shared[own, rival]]
            np.maximum(chance, (draws[own] - draws[rival]) / self._row_errors[own, rival], out=chance)
        return (1 + int(np.count_nonzero(chance >= leads.max()))) / (1 + _DRAWS)

    def _compare(self, losses: Sequence[Losses], count: int) -> None:
        """Fill in every pair that has this many splits. A later call with more overwrites."""
        have = np.flatnonzero(self.counts >= count).tolist()
        splits = np.array([losses[place].splits[:count] for place in have])
        pushes = np.array([losses[place].about_mean(count) for place in have])
        means, mean_pushes, pairs = splits.mean(axis=1), pushes.mean(axis=1), np.ix_(have, have)
        from_rows = _squared_distances(mean_pushes) + (_ROUNDING * np.minimum.outer(means, means)) ** 2 + 1e-300
        # An unstable model moves from split to split by more than its rows explain.
        moved = _squared_distances(splits - means[:, None]) / max(count - 1, 1) / count
        from_fits = np.maximum(moved - _squared_distances(pushes.reshape(len(have), -1)) / count**2, 0)
        blocks = np.count_nonzero(losses[have[0]].shares[:count].any(axis=0))
        self.gaps[pairs] = means[:, None] - means
        self._row_errors[pairs] = np.sqrt(from_rows)
        variance = from_rows * blocks / max(blocks - 1, 1)
        self._errors[pairs] = np.sqrt(variance + np.maximum(from_fits, variance * _FIT_LUCK / count))
        self._freedom[pairs] = blocks - 1
        self._draws[count] = np.zeros((len(losses), _DRAWS))
        self._draws[count][have] = mean_pushes @ _multipliers(mean_pushes.shape[1])


def _squared_distances(vectors: np.ndarray) -> np.ndarray:
    products = vectors @ vectors.T
    return np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)


@cache
def _multipliers(blocks: int) -> np.ndarray:
    return random_stream("multipliers").standard_normal((blocks, _DRAWS))
