"""Predictions as the columns that users get."""

import numpy as np
import polars as pl

from catbench.data.schema import Schema
from catbench.io.names import unique_names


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
