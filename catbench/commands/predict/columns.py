"""Predictions as the columns that users get."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.data.dataset import Dataset
from catbench.data.schema import Schema
from catbench.io.names import unique_names
from catbench.storage.saved import SavedModel


@dataclass(frozen=True)
class Wanted:
    """What to say of each row; the fields are the flags of `predict`."""

    proba: bool = False
    interval: float | None = None

    def check(self, model: SavedModel) -> None:
        target, classes = model.result.dataset.target, model.schema.classes
        if self.proba and not classes:
            raise CatbenchError(f"--proba is for classes, and {target} is a number. Leave it out.")
        if self.interval is None:
            return
        if classes:
            raise CatbenchError(f"--interval is for numbers, and {target} holds classes. Use --proba to see how sure.")
        if not (isinstance(self.interval, Real) and 0 < self.interval < 1):
            raise CatbenchError(f"--interval is a share between 0 and 1, such as 0.9, not {self.interval!r}.")
        if model.intervals is None:
            raise CatbenchError(
                "This model was saved without the held-out errors that --interval needs. "
                "Make it again with `train` or `ensemble`, which now keep them."
            )

    def columns(self, model: SavedModel, rows: Dataset, predictions: np.ndarray) -> list[pl.Series]:
        columns = prediction_columns(model.schema, predictions, self.proba)
        if self.interval is not None:
            ends = zip(("low", "high"), model.interval_ends(rows, predictions, self.interval), strict=True)
            columns += [pl.Series(f"{columns[0].name}_{end}", values, nan_to_null=True) for end, values in ends]
        return columns


def prediction_columns(schema: Schema, predictions: np.ndarray, proba: bool) -> list[pl.Series]:
    """The target's values or labels, or with `proba` one column per class."""
    assert schema.target is not None
    if not schema.classes:
        return [pl.Series(schema.target.name, predictions, nan_to_null=True)]
    if proba:
        return [pl.Series(label, predictions[:, k], nan_to_null=True) for k, label in enumerate(schema.classes)]
    return [_as_labels(schema.target.name, schema.classes).gather(predictions.argmax(axis=1))]


def side_by_side(labels: list[pl.Series], predictions: list[pl.Series]) -> pl.DataFrame:
    """Where names clash, the predictions keep theirs."""
    names = unique_names((column.name for column in labels), (column.name for column in predictions))
    return pl.DataFrame([*(column.alias(name) for column, name in zip(labels, names, strict=True)), *predictions])


def _as_labels(name: str, classes: list[str]) -> pl.Series:
    """Numbers or booleans if they are written the same that way, so that a DataFrame gets its own type back."""
    text = pl.Series(name, classes)
    for typed in (text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False), text == "true"):
        if typed.cast(pl.String).to_list() == classes:
            return typed
    return text
