"""What `auto` needs to know about each column, found without fitting the model."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from catbench.data.dataset import Dataset
from catbench.encoders.features import FeaturePlan, evidence_of, fit_features
from catbench.encoders.registry import AUTO
from catbench.encoders.target import estimated_smoothing, explained_share
from catbench.encoders.words import vocabulary_of
from catbench.models.objective import Objective

# A column is `fed` if its levels are few or have many rows each, `faint` if they then differ only a little, and
# `silent` if they are many and neither they nor their sizes go with the target by more than chance.
Tier = Literal["pair", "fed", "faint", "thin", "silent"]

_FEW_LEVELS = 16  # Up to here, a column per level is cheap and each level has rows enough.
_FED_ROWS = 50  # Per level. With fewer, an indicator adds more noise than it adds to the level's shrunk effect.
_CLEAR_RATIO = 5.0  # Of the variance between levels to chance. Under it, shrinking their effects pays.
# Spelling matters only for levels with too few rows to speak for themselves, and only if they hold a share of the rows.
_RARE_ROWS, _RARE_SHARE = 10, 0.05
_SPELLING_LEVELS = 1000  # Enough to find words that are worth their columns.
_WORD_PENALTY = 3.0  # In levels.
_WORD_EVIDENCE, _COUNT_EVIDENCE = 3.5, 3.0  # Standard errors.


@dataclass(frozen=True)
class ColumnFacts:
    name: str
    place: int
    levels: int
    tier: Tier
    spelling_tells: bool
    strength: float  # Measured only under a cap on width.


def column_facts(training: Dataset, plan: FeaturePlan, objective: Objective) -> list[ColumnFacts]:
    """For each column whose method is auto."""
    response = evidence_of(training, objective.log_target)
    assert response is not None
    deviations, found = response - response.mean(axis=0), []
    for place, column in enumerate(training.schema.categories):
        if plan.method_for(column) != AUTO:
            continue
        codes = training.codes[:, place]
        levels = len(np.unique(codes))
        tells = levels > _FEW_LEVELS and _spelling_tells(codes, training.levels[place], deviations)
        strength = 0.0 if plan.max_width is None else explained_share(codes, response)
        found.append(ColumnFacts(column.name, place, levels, _tier(codes, deviations), tells, strength))
    if all(column.tier != "silent" for column in found):
        return found
    heard = _with_joint_effect(training, plan, objective)
    return [replace(own, tier="thin") if own.tier == "silent" and own.place in heard else own for own in found]


def _tier(codes: np.ndarray, deviations: np.ndarray) -> Tier:
    counts = np.bincount(codes)
    seen = np.flatnonzero(counts)
    if len(seen) <= 2:
        return "pair"
    if len(seen) > _FEW_LEVELS:
        smoothings = [estimated_smoothing(counts[seen], np.bincount(codes, own)[seen], own) for own in deviations.T]
        if np.isinf(smoothings).all() and not _goes_with(np.log(counts[codes, None]), deviations, _COUNT_EVIDENCE):
            return "silent"
        if len(codes) < _FED_ROWS * len(seen):
            return "thin"
    clear = explained_share(codes, deviations) * len(codes) >= (_CLEAR_RATIO - 1) * (len(seen) - 1)
    return "fed" if clear else "faint"


def _with_joint_effect(training: Dataset, plan: FeaturePlan, objective: Objective) -> set[int]:
    """A weak column may stand out only once the strong ones are accounted for."""
    joint = replace(plan, per_column={column.name: "effect" for column in training.schema.categories})
    features = fit_features(training, joint, objective.log_target, (objective.seed,)).features
    return {book.category for book in features.codebooks if np.ptp(book.table, axis=0).any()}


def _spelling_tells(codes: np.ndarray, names: list[str], deviations: np.ndarray) -> bool:
    """Whether a ridge fit on the other levels' words and prefixes predicts a level's mean."""
    counts = np.bincount(codes)
    if counts[counts < _RARE_ROWS].sum() < _RARE_SHARE * len(codes):
        return False
    seen = np.flatnonzero(counts)
    seen = seen[:: len(seen) // _SPELLING_LEVELS + 1]
    levels = [names[code] for code in seen]
    words = vocabulary_of(levels, counts[seen]).rows(levels).astype(np.float64)
    means = np.column_stack([np.bincount(codes, own)[seen] for own in deviations.T]) / counts[seen, None]
    words, means = words - words.mean(axis=0), means - means.mean(axis=0)
    solved = np.linalg.solve(words.T @ words + _WORD_PENALTY * np.eye(words.shape[1]), words.T)
    own_share = np.einsum("ij,ji->i", words, solved)[:, None]
    agreement = ((words @ (solved @ means) - own_share * means) * means).sum(axis=1)
    return bool(agreement.sum() > _WORD_EVIDENCE * np.linalg.norm(agreement))


def _goes_with(values: np.ndarray, errors: np.ndarray, evidence: float) -> bool:
    """Whether any column of one is correlated with any of the other, by this many standard errors."""
    values, errors = values - values.mean(axis=0), errors - errors.mean(axis=0)
    # Each row's own error gives its variance, so that one freak row or a rare class proves nothing.
    return bool(((values.T @ errors) ** 2 > evidence**2 * ((values**2).T @ errors**2)).any())
