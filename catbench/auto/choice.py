"""`auto`: choose each column's method for one model, from training rows alone.

Columns fall into tiers. Each family of models has a sound first choice per tier, and a few changes worth trying.
A change is kept only if the model does better with it on rows held out from the training rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from catbench.auto.inner_trial import InnerTrial
from catbench.auto.width_cap import Methods, WidthCap
from catbench.base.results import ColumnChoice
from catbench.data.dataset import Dataset
from catbench.encoders.features import FeaturePlan, evidence_of
from catbench.encoders.integers import fit_integer_views
from catbench.encoders.registry import AUTO
from catbench.encoders.target import estimated_smoothing, explained_share
from catbench.models.objective import Objective
from catbench.models.registry import Candidate

# Thin columns have few rows per level. Silent ones have many levels, and alone show no effect beyond chance.
Tier = Literal["pair", "few", "many", "thin", "silent"]

_FEW_LEVELS = 16  # Up to here, a column per level is cheap and each level has rows enough.
_THIN_ROWS = 10  # With fewer rows per level, an indicator mostly fits noise.
_MOST_WORDS = 100  # As `words` gives by default.
_WORD_COLUMNS = 2  # More columns of text than this share the words that these would get.
_MEASURED_SPLITS = 5  # `matters` costs a fit of its own, and its mean over this many is steady enough to show.
_SAMPLED_ROWS = 200  # Enough to tell whether most levels are several words.


@dataclass(frozen=True)
class _Playbook:
    first: dict[Tier, str]
    changes: list[dict[Tier, str]]
    for_text: str  # The last change, for columns whose levels are several words.
    narrower: tuple[str, ...]  # What a column falls back on under a cap on width, best first.


def _tiers(method: str, *tiers: Tier) -> dict[Tier, str]:
    return dict.fromkeys(tiers, method)


_WIDE: tuple[Tier, ...] = ("many", "thin")
_HEARD: tuple[Tier, ...] = ("pair", "few", *_WIDE)

# These add up one weight per column, so they want a column per level.
_ADDING = _Playbook(
    _tiers("ohe", "pair", "few") | _tiers("ohe+target", *_WIDE) | _tiers("drop", "silent"),
    [
        _tiers("ohe+target", "silent"),
        _tiers("ohe", *_WIDE),
        _tiers("target", "thin"),
        _tiers("target", *_HEARD),
        _tiers("drop", "pair", "few"),
    ],
    "target+count+words",
    ("dbe-sorted", "target", "numeric"),
)
# These cut one column at a time, so they want many levels lined up by their effect.
_SPLITTING = _Playbook(
    _tiers("numeric", "pair") | _tiers("ohe", "few") | _tiers("target+count", *_WIDE) | _tiers("drop", "silent"),
    [
        _tiers("target+count", "silent"),
        _tiers("target+count", "few"),
        _tiers("ohe+target+count", *_WIDE),
        _tiers("native+target+count", *_WIDE),
        _tiers("dbe-sorted", "few", *_WIDE),
    ],
    "ohe+target+words",
    ("target+count", "target", "dbe-sorted", "numeric"),
)
# Distances want levels with like effects to lie close, and weak columns to be small.
_MEASURING = _Playbook(
    _tiers("target", *_HEARD) | _tiers("drop", "silent"),
    [_tiers("ohe", "silent"), _tiers("ohe", "pair", "few"), _tiers("ohe+target", *_WIDE), _tiers("ohe", *_HEARD)],
    "target+count+words",
    ("target", "dbe-sorted", "numeric"),
)
# A forest draws columns at random, so each weak one crowds out the others.
_FOREST = replace(_SPLITTING, first=_SPLITTING.first | _tiers("target", "few"))
_PLAYBOOKS = dict.fromkeys(("gbr", "xgboost", "lightgbm", "tree"), _SPLITTING) | {"rf": _FOREST, "knn": _MEASURING}


@dataclass(frozen=True)
class _Column:
    name: str
    place: int
    levels: int
    tier: Tier
    is_text: bool
    strength: float


def choose_methods(
    training: Dataset,
    plan: FeaturePlan,
    candidate: Candidate,
    objective: Objective,
    split_index: int,
    native: bool = True,
) -> list[ColumnChoice]:
    """One choice for each column whose method is auto. Without `native`, the choices can be written to a file."""
    # Settled on all the training rows, as the final fit will settle them, so that the trials see the same columns.
    training = fit_integer_views(training, evidence_of(training, objective.log_target)).apply(training)
    columns = list(_columns(training, plan, objective))
    if not columns:
        return []
    playbook = _PLAYBOOKS.get(candidate.name, _ADDING)
    weakest_first = [column.name for column in sorted(columns, key=lambda column: column.strength)]
    cap = WidthCap(training, plan, objective, weakest_first, playbook.narrower)
    trial = InnerTrial(training, plan, candidate, objective, split_index)

    best = {column.name: playbook.first[column.tier] for column in columns}
    for change in _changes(playbook, columns, native and bool(candidate.native_levels)):
        if change and trial.prefers(cap.narrowed(best | change), cap.narrowed(best)):
            best |= change
    best = cap.narrowed(best)
    matters = trial.recoverable_shares({c.name: c.place for c in columns}) if split_index < _MEASURED_SPLITS else {}
    return [
        ColumnChoice(column=c.name, levels=c.levels, method=best[c.name], matters=matters.get(c.name)) for c in columns
    ]


def with_choices(plan: FeaturePlan, choices: list[ColumnChoice]) -> FeaturePlan:
    return replace(plan, per_column=plan.per_column | {choice.column: choice.method for choice in choices})


def _columns(training: Dataset, plan: FeaturePlan, objective: Objective) -> Iterator[_Column]:
    response = evidence_of(training, objective.log_target)
    assert response is not None
    deviations = response - response.mean(axis=0)
    for place, column in enumerate(training.schema.categories):
        if plan.method_for(column) != AUTO:
            continue
        codes = training.codes[:, place]
        counts = np.bincount(codes)
        seen = np.flatnonzero(counts)
        tier: Tier = "pair" if len(seen) <= 2 else "few"
        is_text = False
        if len(seen) > _FEW_LEVELS:
            weights = [estimated_smoothing(counts[seen], np.bincount(codes, d)[seen], d) for d in deviations.T]
            tier = "silent" if np.isinf(weights).all() else "thin" if len(codes) < _THIN_ROWS * len(seen) else "many"
            is_text = bool(
                np.mean([" " in training.levels[place][code] for code in codes[:: len(codes) // _SAMPLED_ROWS + 1]])
                > 0.5
            )
        strength = 0.0 if plan.max_width is None else explained_share(codes, response)
        yield _Column(column.name, place, len(seen), tier, is_text, strength)


def _changes(playbook: _Playbook, columns: list[_Column], native: bool) -> Iterator[Methods]:
    for change in playbook.changes:
        if native or not any("native" in method for method in change.values()):
            yield {column.name: change[column.tier] for column in columns if column.tier in change}
    if texts := [column.name for column in columns if column.is_text]:
        most = -(-_MOST_WORDS * _WORD_COLUMNS // len(texts))
        yield dict.fromkeys(texts, playbook.for_text + (f"(most={most})" if most < _MOST_WORDS else ""))
