"""Ranks across data sets, after Demšar (2006): the Friedman test and Nemenyi's critical difference."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import stats

from catbench.base.results import Result
from catbench.stats.estimates import ALPHA


@dataclass(frozen=True)
class Ranking:
    names: list[str]  # Best mean rank first.
    ranks: np.ndarray  # Data sets × names. 1 is best, and ties share the mean of their places.

    @property
    def means(self) -> np.ndarray:
        return self.ranks.mean(axis=0)

    @property
    def statistic(self) -> float:
        """Friedman's χ², corrected for ties. SciPy's own function refuses two contenders."""
        sets, count = self.ranks.shape
        centred = self.ranks - (count + 1) / 2
        total = float((centred**2).sum())
        return (count - 1) * sets**2 * float((centred.mean(axis=0) ** 2).sum()) / total if total else 0.0

    @property
    def p_value(self) -> float:
        return float(stats.chi2.sf(self.statistic, len(self.names) - 1)) if len(self.names) > 1 else 1.0

    @cached_property
    def critical_difference(self) -> float:
        sets, count = self.ranks.shape
        if count < 2:
            return 0.0
        return float(stats.studentized_range.ppf(1 - ALPHA, count, np.inf) * np.sqrt(count * (count + 1) / (12 * sets)))

    def is_worse(self, place: int) -> bool:
        """Whether this name is shown to rank behind the first."""
        return self.p_value < ALPHA and bool(self.means[place] > self.means[0] + self.critical_difference)

    def groups(self) -> list[tuple[int, int]]:
        """The first and last place of each longest run of names that cannot be told apart."""
        if self.p_value >= ALPHA:
            return [(0, len(self.names) - 1)]
        ends = (np.searchsorted(self.means, self.means + self.critical_difference, "right") - 1).tolist()
        return [(first, last) for first, last in enumerate(ends) if last > first and last not in ends[:first]]


def rank_losses(losses: list[dict[str, float]]) -> Ranking | None:
    """Rank the names that every data set has. None if there are not two."""
    names = [name for name in losses[0] if all(name in others for others in losses)]
    return rank_names(names, losses) if len(names) > 1 else None


def rank_names(names: list[str], losses: list[dict[str, float]]) -> Ranking:
    ranks = stats.rankdata([[own[name] for name in names] for own in losses], axis=1)
    order = np.argsort(ranks.mean(axis=0), kind="stable")
    return Ranking([names[place] for place in order], ranks[:, order])


def rank_results(results: list[Result], part: Literal["method", "model"]) -> Ranking | None:
    """Each method, or each model, is represented by its best pipeline among those that every result scored."""
    losses = [
        {
            (cell.method, cell.model): result.scoring.loss(result.figure(cell))
            for cell in result.cells
            if cell.mean is not None and not cell.optimistic and not cell.sample_rows
        }
        for result in results
    ]
    shared: dict[str, list[tuple[str, str]]] = {}
    for key in losses[0]:
        if all(key in others for others in losses):
            shared.setdefault(key[part == "model"], []).append(key)
    return rank_losses([{name: min(own[key] for key in keys) for name, keys in shared.items()} for own in losses])
