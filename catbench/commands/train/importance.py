"""Permutation importance by original column."""

from dataclasses import replace

import numpy as np

from catbench.base.results import Importance
from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset
from catbench.models.objective import Objective
from catbench.models.pipeline import Pipeline

SPLITS = 5
_MOST_ROWS = 5_000


def shuffled_losses(pipeline: Pipeline, held_out: Dataset, objective: Objective) -> dict[str, float]:
    """Per column, the rise in loss when it is shuffled. A date's parts move together."""
    stream, schema = random_stream(objective.seed, "importance"), held_out.schema
    rows = held_out.take(stream.permutation(len(held_out))[:_MOST_ROWS])
    owners = {
        "numbers": np.array([feature.column.name for feature in schema.numbers], object),
        "codes": np.array([column.name for column in schema.categories], object),
    }
    intact = objective.metric.loss_of(rows.y, pipeline.predict(rows))
    rises = {}
    for column in schema.features:
        block = "codes" if column.kind == "unordered" else "numbers"
        values, places = getattr(rows, block).copy(), owners[block] == column.name
        values[:, places] = values[:, places][stream.permutation(len(rows))]
        shuffled = pipeline.predict(replace(rows, **{block: values}))
        rises[column.name] = objective.metric.loss_of(rows.y, shuffled) - intact
    return rises


def ranked_importance(per_split: list[dict[str, float]]) -> list[Importance]:
    rises = {name: np.array([split[name] for split in per_split]) for name in per_split[0]}
    found = [Importance(column=name, increase=float(r.mean()), std=float(r.std())) for name, r in rises.items()]
    return sorted(found, key=lambda item: -item.increase)
