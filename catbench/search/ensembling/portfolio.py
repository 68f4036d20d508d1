"""The pipelines that an ensemble tries when the user names none: unlike each other, and the best value first."""

from typing import Any

from catbench.data.dataset import Dataset
from catbench.models.base import SMALL_ROWS, Knobs
from catbench.models.objective import Objective
from catbench.models.registry import Candidate
from catbench.search.ensembling.members import Contender


def portfolio(dataset: Dataset, training_rows: int, objective: Objective) -> list[Contender]:
    small, classes = training_rows < SMALL_ROWS, len(dataset.schema.classes)
    columns = dataset.numbers.shape[1] + dataset.codes.shape[1]

    def boosted(length: float, **knobs: Any) -> Knobs:
        """`length` is the learning rate times the rounds, where there are too few rows to find it by stopping early."""
        # With few columns, sampling them would keep trees from learning how they interact.
        knobs["colsample_bytree"] = 1.0 if columns <= 5 else round(max(knobs["colsample_bytree"], 4 / columns), 2)
        if small:
            return {"learning_rate": 0.04, "n_estimators": round(length * (14 if classes else 25)), **knobs}
        return {"learning_rate": 0.12 if classes > 2 else 0.07, "n_estimators": 1200, "patience": 35, **knobs}

    sampled = {"subsample": 0.8, "colsample_bytree": 0.3}
    rich = "target+count+words"
    extra = {"extra_trees": True, "n_estimators": 60, "max_features": 0.4}
    robust = boosted(20, objective="huber", alpha_scale=0.4, colsample_bytree=0.3) | (
        {} if small else {"learning_rate": 0.1}
    )
    squared = not (classes or objective.power or objective.quantile)  # Huber's loss can stand in for that alone.
    deep = boosted(8, num_leaves=127, colsample_bytree=0.3, max_bin=1023)
    entries: list[tuple[str, str, Knobs]] = [
        ("target", "ridge", {}),
        (rich, "lightgbm-extra", boosted(20, extra_trees=True, colsample_bytree=0.5)),
        ("target", "lightgbm-shallow", boosted(20, num_leaves=4, colsample_bytree=0.5)),
        ("target+words", "svr", {}),
        ("numeric+count", "xgboost", boosted(10, colsample_bytree=0.4, subsample=0.8, max_depth=4 if small else 8)),
        ("ohe", "ridge", {}),
        (rich, "lightgbm-robust", robust) if squared else ("target+numeric+count", "rf-extra", extra),
        *([("numeric+count", "lightgbm-deep", deep), ("numeric+count", "rf-extra", extra)] if classes else []),
        ("target+words", "mlp", {}),
        (rich, "lightgbm", boosted(10, **sampled)),
        ("target", "rf", {"n_estimators": 60}),
        ("ohe+words", "svr", {}),
        ("native+count", "lightgbm", boosted(10, **sampled)),
        ("ohe+words", "lightgbm", boosted(16, colsample_bytree=0.3, min_child_samples=3)),
        ("ohe", "enet", {}),
        ("ohe+words", "mlp", {}),
        ("target", "knn", {}),
    ]
    found: dict[tuple[str, str], Contender] = {}
    for method, label, settings in entries:
        # With no categories every encoding is the same, so each model is tried once.
        contender = Contender(
            method if dataset.schema.encodable else "ohe", Candidate(label, label.split("-")[0]), settings
        )
        found.setdefault(contender.key, contender)
    return list(found.values())
