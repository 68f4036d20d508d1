"""Predictions against what happened, summed up in a few numbers that a result can carry."""

import numpy as np
from msgspec import structs

from catbench.base.metrics import row_shares
from catbench.base.results import Band, Diagnostics
from catbench.data.dataset import Dataset
from catbench.models.objective import Objective

_BANDS = 10
_MOST_CLASSES = 12  # A larger matrix cannot be read, so the rarer classes are pooled.


def diagnose(
    truth: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    classes: list[str],
    positive: int | None = None,
    labels: np.ndarray | None = None,
) -> Diagnostics:
    """`labels` are the classes that the model would answer, if they are not simply the likeliest."""
    shares = row_shares(len(truth), weights)
    if not classes:
        return Diagnostics(rows=len(truth), weighted=weights is not None, bands=_bands(truth, predicted, shares))
    likeliest = predicted.argmax(axis=1)
    if positive is None:
        bands = _bands(truth == likeliest, predicted.max(axis=1), shares)
    else:
        bands = _bands(truth == positive, predicted[:, positive], shares)
    names, places = _pooled(classes, np.bincount(truth, shares, len(classes)), positive)
    pairs = places[truth] * len(names) + places[likeliest if labels is None else labels]
    confusion = np.bincount(pairs, weights, len(names) ** 2).reshape(len(names), -1)
    return Diagnostics(
        rows=len(truth),
        weighted=weights is not None,
        bands=bands,
        classes=names,
        confusion=confusion.astype(float).tolist(),
    )


def diagnose_rows(rows: Dataset, predicted: np.ndarray, objective: Objective, answers: np.ndarray) -> Diagnostics:
    """`answers` are labels, or else the predictions again."""
    predicted = np.maximum(predicted, 0) if objective.metric.never_negative else predicted
    labels = answers if answers.ndim == 1 else None
    return diagnose(
        rows.y, predicted, rows.weights, classes=rows.schema.classes, positive=objective.positive, labels=labels
    )


def combined(parts: list[Diagnostics], most_rows: int) -> Diagnostics | None:
    """Several splits' diagnostics as one. It takes splits until they hold out about as many rows as there are."""
    alike = [part for part in parts if part.classes == parts[0].classes]
    if not alike:
        return None
    taken = alike[: max(1, round(most_rows / alike[0].rows))]
    bands = [(band.actual, band.predicted, band.share * part.rows) for part in taken for band in part.bands]
    (actual, predicted, sizes), rows = np.array(bands).T, sum(part.rows for part in taken)
    confusion = np.sum([part.confusion for part in taken], axis=0).tolist()
    return structs.replace(taken[0], rows=rows, bands=_bands(actual, predicted, sizes / rows), confusion=confusion)


def _bands(actual: np.ndarray, predicted: np.ndarray, shares: np.ndarray) -> list[Band]:
    """Tenths of the rows, from the lowest prediction up. Equal predictions stay together."""
    ranks = np.unique(predicted, return_inverse=True)[1]
    tied = np.bincount(ranks, shares)
    band = np.minimum((tied.cumsum() - tied / 2) * _BANDS, _BANDS - 1).astype(int)[ranks]
    totals = np.column_stack([np.bincount(band, shares * values) for values in (1, predicted, actual)])
    return [
        Band(share=share, predicted=said / share, actual=real / share) for share, said, real in totals.tolist() if share
    ]


def _pooled(classes: list[str], shares: np.ndarray, positive: int | None) -> tuple[list[str], np.ndarray]:
    """The names to show, and each class's place among them."""
    if len(classes) <= _MOST_CLASSES:
        return classes, np.arange(len(classes))
    kept = np.sort(np.argsort(-shares - (np.arange(len(classes)) == positive), kind="stable")[: _MOST_CLASSES - 1])
    places = np.full(len(classes), len(kept))
    places[kept] = np.arange(len(kept))
    return [*(classes[place] for place in kept), f"{len(classes) - len(kept)} others"], places
