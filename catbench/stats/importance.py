"""Permutation importance by original column. A date's parts, or a number and its flags, move together."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from catbench.base.results import Importance
from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset
from catbench.data.schema import Column, Schema
from catbench.models.decisions import score_as_used
from catbench.models.objective import Objective
from catbench.models.pipeline import Pipeline

SPLITS = 5  # Of `train`'s. More would hardly change the order.
_MOST_ROWS = 5_000  # Enough to rank columns.

Predict = Callable[[Dataset], np.ndarray]


def places_of(schema: Schema, column: Column) -> tuple[str, np.ndarray]:
    """Which block of a Dataset holds the column, and where in it."""
    if column.kind == "unordered":
        return "codes", np.flatnonzero([other.name == column.name for other in schema.categories])
    return "numbers", np.flatnonzero([number.column.name == column.name for number in schema.numbers])


def with_column(rows: Dataset, column: Column, source: Dataset, donors: np.ndarray) -> Dataset:
    """`rows`, each with the value in `column` of its donor, which is a place in `source`."""
    block, places = places_of(rows.schema, column)
    values = getattr(rows, block).copy()
    values[:, places] = getattr(source, block)[np.ix_(donors, places)]
    return replace(rows, **{block: values})


def shuffled_predictions(
    predict: Predict, rows: Dataset, stream: np.random.Generator, repeats: int = 1
) -> Iterator[tuple[Column, list[np.ndarray]]]:
    """For each column, the predictions after each of its shuffles."""
    copies = rows.take(np.tile(np.arange(len(rows)), repeats))
    for column in rows.schema.features:
        donors = np.concatenate([stream.permutation(len(rows)) for _ in range(repeats)])
        yield column, np.split(predict(with_column(copies, column, rows, donors)), repeats)


def shuffled_losses(pipeline: Pipeline, held_out: Dataset, objective: Objective) -> dict[str, float]:
    """Per column, the rise in loss when it is shuffled."""
    stream = random_stream(objective.seed, "importance")
    rows = held_out.take(stream.permutation(len(held_out))[:_MOST_ROWS])
    metric = objective.metric
    intact = metric.loss(score_as_used(metric, rows.y, pipeline.predict(rows), rows.weights))
    return {
        column.name: metric.loss(score_as_used(metric, rows.y, shuffled, rows.weights)) - intact
        for column, (shuffled,) in shuffled_predictions(pipeline.predict, rows, stream)
    }


def ranked_importance(per_split: list[dict[str, float]]) -> list[Importance]:
    rises = {name: np.array([split[name] for split in per_split]) for name in per_split[0]}
    found = [Importance(column=name, increase=float(r.mean()), std=float(r.std())) for name, r in rises.items()]
    return sorted(found, key=lambda item: -item.increase)
