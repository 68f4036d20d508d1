"""The columns that `predict --reasons` adds."""

import numpy as np
import polars as pl

from catbench.data.dataset import Dataset
from catbench.io.names import unique_names
from catbench.storage.saved import SavedModel


def reason_columns(
    model: SavedModel, rows: Dataset, predictions: np.ndarray, given: np.ndarray | None, count: int, taken: list[str]
) -> list[pl.Series]:
    """Each row's strongest columns and their contributions. With `base` and `rest`, they add up to the prediction.

    `given` are the labels that the rows get, if any are written, and `taken` the names already in use.
    """
    from catbench.commands.explain.contributions import contributions  # It needs SciPy, which predicting does not.

    labels, classes, columns = model.schema.classes, None, []
    if labels:
        classes = predictions.argmax(axis=1) if given is None else given
        classes = classes if len(labels) > 2 else np.full(len(rows), model.explained_class)
        predictions = predictions[np.arange(len(rows)), classes]
        columns.append(pl.Series("reasons_for", labels).gather(classes))
    found = contributions(model, rows, classes)
    base, sizes = model.rounded(found.base), model.rounded(found.columns)
    order = np.argsort(-np.abs(sizes), axis=1, kind="stable")[:, :count]
    strongest = np.take_along_axis(sizes, order, axis=1) + 0.0  # Which turns -0 into 0.
    names = pl.Series([column.name for column in model.schema.features], dtype=pl.String)
    for rank, (places, own) in enumerate(zip(order.T, strongest.T, strict=True), start=1):
        columns += [names.gather(places).alias(f"reason_{rank}"), pl.Series(f"contribution_{rank}", own)]
    rest = model.rounded(predictions - base - strongest.sum(axis=1)) + 0.0
    columns += [pl.Series("rest", rest), pl.Series("base", base)]
    free = unique_names((column.name for column in columns), taken)
    return [column.alias(name) for column, name in zip(columns, free, strict=True)]


def scale_notice(model: SavedModel) -> str:
    what = "the probability of the class in reasons_for" if model.schema.classes else "the prediction, in its own units"
    return f"In each row, base, the contributions and rest add up to {what}."
