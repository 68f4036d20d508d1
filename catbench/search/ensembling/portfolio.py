"""The pipelines that an ensemble tries when the user names none: unlike each other, and the best value first."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset
from catbench.data.splits import Split
from catbench.encoders.scope import encoded_columns
from catbench.models.base import SMALL_ROWS, Knobs
from catbench.models.objective import Objective
from catbench.models.registry import Candidate
from catbench.search.ensembling.members import Contender

_MANY_CLASSES = 20  # Boosting grows a tree for each class, and `target` gives each a column. Past this, both crawl.
_FEWEST_SAMPLED = 4  # Columns per tree. With fewer, trees cannot learn how columns interact.
_VARIANTS, _MOVE = 24, 0.6  # A move is the spread of a knob's logarithm.


class _Entry(NamedTuple):
    method: str
    label: str
    cost: float  # See Contender.
    params: Knobs = {}


def portfolio(dataset: Dataset, folds: list[Split], objective: Objective, with_extras: bool) -> list[Contender]:
    many_classes = len(dataset.schema.classes) > _MANY_CLASSES
    usual, extras = _for_many_classes() if many_classes else _for_most_tables(dataset, len(folds[0].train), objective)
    has_categories = bool(dataset.schema.encodable and encoded_columns(dataset, folds, objective.log_target))
    found: dict[tuple[str, str], Contender] = {}
    for entry in [*usual, *(extras if with_extras else ())]:
        # With no categories every encoding is the same, so each model is tried once.
        method = entry.method if has_categories else "ohe"
        candidate = Candidate(entry.label, entry.label.split("-")[0], params=entry.params)
        found.setdefault((method, entry.label), Contender(method, candidate, entry.cost, is_extra=entry in extras))
    return list(found.values())


def _for_most_tables(dataset: Dataset, rows: int, objective: Objective) -> tuple[list[_Entry], list[_Entry]]:
    """In the order in which they lowered the loss most for their time, on sixteen public tables."""
    small, classes = rows < SMALL_ROWS, len(dataset.schema.classes)
    columns = max(dataset.numbers.shape[1] + dataset.codes.shape[1], 1)

    def boosted(length: float, share: float, rate: float = 0.07, **knobs: Any) -> Knobs:
        """`length` is the learning rate times the rounds, where there are too few rows to find it by stopping early."""
        knobs["colsample_bytree"] = round(min(max(share, _FEWEST_SAMPLED / columns), 1.0), 2) if columns > 5 else 1.0
        if small:
            return {"learning_rate": 0.04, "n_estimators": round(length * (14 if classes else 25)), **knobs}
        return {"learning_rate": 0.12 if classes > 2 else rate, "n_estimators": 1200, "patience": 35, **knobs}

    rich, worded = "effect+count+words", "numeric+count+words(most=300)"
    forest = {"extra_trees": True, "n_estimators": 60, "max_features": 0.4, "min_samples_split": 2 if classes else 4}
    random_cuts = {"extra_trees": True, "num_leaves": 12 if small else 48, "min_child_samples": 5}
    squared = not (classes or objective.power or objective.quantile)  # Huber's loss can stand in for that alone.
    robust = boosted(20, 0.3, 0.1, objective="huber", alpha_scale=0.4)
    trees = _Entry("effect+count", "rf-extra", 5, forest)
    network = {"units": 96, "layers": 2, "max_iter": 30, "learning_rate_init": 0.004, "alpha": round(1500 / rows, 3)}
    usual = [
        _Entry("effect+count", "lightgbm", 1.6),
        _Entry("target+cross" if classes else "effect+cross", "svr", 1.9),
        _Entry("ohe", "lightgbm", 1.5),
        _Entry("effect+words", "svr", 1.8),
        _Entry(worded, "lightgbm-slow", 4, boosted(16, 0.25, num_leaves=8 if small else 31, max_bin=511)),
        _Entry("target", "lightgbm-shallow", 1.4, boosted(20, 0.5, 0.1, num_leaves=4)),
        _Entry("target+count+words", "lightgbm-robust", 4.3, robust) if squared else trees,
        _Entry("target+count+words+cross", "lightgbm-extra", 6, boosted(20, 0.5, **random_cuts)),
        _Entry("ohe+cross", "ridge", 1.1),
        *([_Entry("ohe+words", "svr", 2.3), _Entry("target+words", "svr", 1.6)] if small else []),
        _Entry("numeric+count", "xgboost", 3, boosted(10, 0.4, subsample=0.8, max_depth=4 if small else 8)),
        _Entry("target", "knn", 0.6),
        _Entry(f"{rich}+cross", "mlp", 3.3),
        _Entry("numeric+count", "lightgbm-deep", 4.5, boosted(8, 0.3, num_leaves=127, max_bin=1023)),
    ]
    gentle = {"extra_trees": True, "subsample": 0.7, "reg_lambda": 5.0}  # For noisy targets.
    extras = [
        _Entry("effect+count", "lightgbm-gentle", 3.5, boosted(22, 1.0, 0.05, num_leaves=10, **gentle)),
        _Entry("effect+count", "lightgbm-stumps", 1.6, boosted(30, 1.0, 0.15, num_leaves=2, **gentle)),
        _Entry(rich, "lightgbm-robust", 5.4, robust) if squared else _Entry("numeric+count", "rf-extra", 3, forest),
        *([] if small or classes else [_Entry("effect+words+cross", "svr-fine", 9, {"landmarks": 1500, "C": 3.0})]),
        _Entry("ohe+words", "lightgbm-slow", 6.8, boosted(16, 0.3, min_child_samples=3)),
        *([trees] if squared else []),
        _Entry("effect+count+cross", "lightgbm-slow", 4.8, boosted(10, 0.3, 0.05, subsample=0.8)),
        *([] if small else [_Entry(rich, "mlp-deep", 10, network)]),
        _Entry("native+count", "lightgbm-slow", 2.6, boosted(10, 0.3, subsample=0.8)),
    ]
    return usual, extras


def _for_many_classes() -> tuple[list[_Entry], list[_Entry]]:
    """Costs are relative to the first."""
    usual = [_Entry("ohe", "ridge", 1), _Entry("ohe", "knn", 0.5), _Entry("ohe", "mlp", 1), _Entry("dbe", "tree", 0.5)]
    extras = [_Entry("ohe+words", "svr", 3), _Entry("numeric+count", "lightgbm", 8)]
    return [*usual, _Entry("numeric+count", "xgboost", 3)], extras


def variants(weights: Mapping[Contender, float], seed: int) -> list[Contender]:
    """Members with their knobs moved at random, the heavier ones more often. No score steers a move."""
    stream, found = random_stream(seed, "variants"), list[Contender]()
    members = [member for member in weights if member.first.family.space]
    shares = np.array([weights[member] for member in members])
    for number in range(_VARIANTS if members else 0):
        original = members[stream.choice(len(members), p=shares / shares.sum())]
        used, first = original.records[0].params, original.first
        moved = {
            name: span.nearest(used[name] * np.exp(stream.normal(0, _MOVE)))
            for name, span in first.family.space.items()
            if used.get(name) and name != "learning_rate" and not isinstance(used[name], bool)
        }
        candidate = replace(first, label=f"{first.label}-{number + 2}", params=first.params | moved)
        found.append(Contender(original.method, candidate, original.cost, is_extra=True))
    return found
