"""Predictions as the columns that users get."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.commands.explain.reasons import reason_columns
from catbench.commands.predict.labels import chosen_rule, labels_by
from catbench.data.dataset import Dataset
from catbench.data.schema import Schema
from catbench.io.names import unique_names
from catbench.storage.saved import SavedModel


@dataclass(frozen=True)
class Wanted:
    """What to say of each row; the fields are the flags of `predict`."""

    proba: bool = False
    interval: float | None = None
    cutoff: float | None = None
    reasons: int | None = None

    def check(self, model: SavedModel) -> None:
        target, classes = model.result.dataset.target, model.schema.classes
        if self.proba and not classes:
            raise CatbenchError(f"--proba is for classes, and {target} is a number. Leave it out.")
        if self.proba and self.cutoff is not None:
            raise CatbenchError("--cutoff chooses labels, and --proba writes none. Leave one of them out.")
        if self.reasons is not None and not (isinstance(self.reasons, Integral) and self.reasons > 0):
            raise CatbenchError(f"--reasons is a number of columns, such as 3, not {self.reasons!r}.")
        if self.interval is None:
            return
        if classes:
            raise CatbenchError(f"--interval is for numbers, and {target} holds classes. Use --proba to see how sure.")
        if not (isinstance(self.interval, Real) and 0 < self.interval < 1):
            raise CatbenchError(f"--interval is a share between 0 and 1, such as 0.9, not {self.interval!r}.")
        if model.intervals is None:
            raise CatbenchError(
                "This model has none of the held-out errors that --interval needs. "
                "Make it again with `train` or `ensemble`, which keep them."
            )

    def labels(self, model: SavedModel, predictions: np.ndarray) -> np.ndarray | None:
        """None if the predictions are wanted as they are."""
        rule = chosen_rule(model, self.cutoff)
        return None if self.proba or not (rule or model.schema.classes) else labels_by(rule, predictions)

    def columns(self, model: SavedModel, rows: Dataset, predictions: np.ndarray) -> list[pl.Series]:
        target, classes = model.result.dataset.target, model.schema.classes
        if (labels := self.labels(model, predictions)) is None:
            columns = prediction_columns(model.schema, predictions)
        else:
            columns = [_as_labels(target, classes).gather(labels) if classes else pl.Series(target, labels)]
        if self.interval is not None:
            ends = zip(("low", "high"), model.interval_ends(rows, predictions, self.interval), strict=True)
            columns += [pl.Series(f"{target}_{end}", values, nan_to_null=True) for end, values in ends]
        if self.reasons:
            columns += reason_columns(model, rows, predictions, labels, self.reasons, [own.name for own in columns])
        return columns


def prediction_columns(schema: Schema, predictions: np.ndarray) -> list[pl.Series]:
    """The target's values, or a probability for each class."""
    assert schema.target is not None
    if not schema.classes:
        return [pl.Series(schema.target.name, predictions, nan_to_null=True)]
    return [pl.Series(label, predictions[:, k], nan_to_null=True) for k, label in enumerate(schema.classes)]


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
