"""The level count at which one encoding falls behind another for good."""

from itertools import permutations, product, takewhile

import numpy as np

from catbench.analysis.verdicts import paired
from catbench.studies.outcome import Crossover, StudyCell, StudyResult


def find_crossovers(result: StudyResult) -> list[Crossover]:
    found = []
    pairs = permutations(result.methods, 2)
    for model, (method, other), positive in product(result.models, pairs, result.shares):
        own, theirs = (
            {cell.levels: cell for cell in result.scored(model=model, method=name, positive=positive)}
            for name in (method, other)
        )
        largest_first = [(own[n], theirs[n]) for n in sorted(own.keys() & theirs.keys(), reverse=True)]
        if streak := list(takewhile(lambda cells: _is_behind(*cells), largest_first)):
            levels = streak[-1][0].levels
            found.append(Crossover(model=model, positive=positive, method=method, behind=other, levels=levels))
    return sorted(found, key=lambda crossover: crossover.levels)


def _is_behind(cell: StudyCell, other: StudyCell) -> bool:
    # Runs share no rows, so the plain paired test is right and needs no correction for overlap.
    estimate = paired(np.array(cell.scores), np.array(other.scores), overlap=0)
    return estimate is not None and estimate.interval[1] < 0
