"""`auto`: choose each column's method for one model, from training rows alone.

Columns fall into tiers, and each way in which models use columns has a method per tier. Fitting the model to choose
among more would cost several fits, and on held-out training rows it picks noise about as often as a gain.
"""

from dataclasses import replace

from msgspec import structs

from catbench.auto.matters import recoverable_shares
from catbench.auto.tiers import ColumnFacts, Tier, column_facts
from catbench.auto.width_cap import Methods, WidthCap
from catbench.base.results import ColumnChoice
from catbench.data.dataset import Dataset
from catbench.encoders.features import FeaturePlan, evidence_of
from catbench.encoders.integers import fit_integer_views
from catbench.encoders.registry import CROSS
from catbench.encoders.words import MOST_WORDS
from catbench.models.base import ColumnUse
from catbench.models.objective import Objective
from catbench.models.registry import Candidate

_WORD_COLUMNS = 2  # More columns than this share the words that these would get.
_NARROWER = ("effect", "dbe-sorted", "numeric")  # What a column falls back on under a cap on width, best first.

_Playbook = dict[Tier, str]
_HEARD: tuple[Tier, ...] = ("pair", "fed", "faint", "thin")
_PLAYBOOKS: dict[ColumnUse, _Playbook] = {
    # One weight per column, so a column per level wherever the rows can pay for it.
    "adds": {"pair": "ohe", "fed": "ohe", "faint": "effect", "thin": "effect"},
    # One cut at a time, so levels lined up by their effect. Counts and indicators let a cut single one out.
    "splits": {"pair": "numeric", "fed": "ohe+effect+count", "faint": "ohe+effect+count", "thin": "effect+count"},
    # Levels with like effects should lie close. `target` differs a little from fold to fold, which keeps a forest's
    # trees unlike each other, and a row's exact twin from taking all of the neighbours' weight.
    "draws": dict.fromkeys(_HEARD, "effect+target+count"),
    "measures": dict.fromkeys(_HEARD, "effect+target"),
}


def choose_methods(training: Dataset, plan: FeaturePlan, use: ColumnUse, objective: Objective) -> list[ColumnChoice]:
    """One choice for each column whose method is auto."""
    training = _as_fitted(training, objective)
    columns = column_facts(training, plan, objective)
    # Only these models cannot learn for themselves how columns interact. A pair's width belongs to no one column.
    methods = _methods(columns, _PLAYBOOKS[use], crossed=use == "adds" and plan.max_width is None)
    weakest_first = [column.name for column in sorted(columns, key=lambda column: column.strength)]
    best = WidthCap(training, plan, objective, weakest_first, _NARROWER).narrowed(methods) if columns else {}
    return [ColumnChoice(column=column.name, levels=column.levels, method=best[column.name]) for column in columns]


def with_matters(
    choices: list[ColumnChoice], training: Dataset, plan: FeaturePlan, candidate: Candidate, objective: Objective
) -> list[ColumnChoice]:
    """Says how much each choice matters, at the cost of a fit."""
    if not choices:
        return []
    training, chosen = _as_fitted(training, objective), {choice.column for choice in choices}
    places = {own.name: place for place, own in enumerate(training.schema.categories) if own.name in chosen}
    shares = recoverable_shares(training, places, plan, candidate, objective)
    return [structs.replace(choice, matters=shares.get(choice.column)) for choice in choices]


def with_choices(plan: FeaturePlan, choices: list[ColumnChoice]) -> FeaturePlan:
    return replace(plan, per_column=plan.per_column | {choice.column: choice.method for choice in choices})


def _as_fitted(training: Dataset, objective: Objective) -> Dataset:
    """With whole numbers settled as the fit will settle them, since that may add categories."""
    return fit_integer_views(training, evidence_of(training, objective.log_target)).apply(training)


def _methods(columns: list[ColumnFacts], playbook: _Playbook, crossed: bool) -> Methods:
    most = -(-MOST_WORDS * _WORD_COLUMNS // (sum(column.spelling_tells for column in columns) or 1))
    words = f"words(most={most})" if most < MOST_WORDS else "words"
    methods = {}
    for column in columns:
        parts = [playbook.get(column.tier), words if column.spelling_tells else None]
        parts.append(CROSS if crossed and column.tier in playbook else None)
        methods[column.name] = "+".join(filter(None, parts)) or "drop"
    return methods
