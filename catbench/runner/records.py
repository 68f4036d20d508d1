"""What came of one model on one split, and how such records add up to a Cell."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean, stdev
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from catbench.base.metrics import Metric
from catbench.base.results import Cell, ColumnChoice, Diagnostics
from catbench.stats.pairs import Losses


class Record(Struct, kw_only=True, omit_defaults=True):
    """What came of one model on one split."""

    method: str
    model: str
    split: int
    status: Literal["ok", "skipped", "failed", "late"] = "ok"
    reason: str | None = None
    score: float = 0.0
    blocks: bytes = b""  # float32: each block's push on the loss, then its share of the rows. See stats.blocks.
    level_errors: list[float] = []  # Per category; see stats.level_errors.
    diagnostics: Diagnostics | None = None
    totals: list[float] = []  # For numbers: predicted, then actual.
    columns: int = 0
    matrix_bytes: int = 0
    encode_seconds: float = 0.0
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    keep_seconds: float = 0.0  # To make and check the form that is saved.
    clipped: int = 0
    unseen: int = 0
    estimator: str | None = None
    params: dict[str, Any] = {}
    notes: list[str] = []
    choices: list[ColumnChoice] = []
    path: list[tuple[int | float, float]] = []  # Each value with its score.
    cached: bool = False
    predictions: Any = None
    pipeline: Any = None
    examined: Any = None
    owner: Any = None  # The job's.

    @property
    def seconds(self) -> float:
        return self.encode_seconds + self.fit_seconds + self.predict_seconds


def make_cell(method: str, model: str, records: Iterable[Record], metric: Metric) -> Cell:
    ordered = sorted(records, key=lambda record: record.split)
    if broken := next((record for record in ordered if record.status in ("failed", "skipped")), None):
        status = "failed" if broken.status == "failed" else "skipped"
        return Cell(method=method, model=model, status=status, reason=broken.reason)  # type: ignore[arg-type]
    # A run that was cut short may have gaps, and scores must line up by split.
    done = [record for place, record in enumerate(r for r in ordered if r.status == "ok") if record.split == place]
    if not done:
        return Cell(method=method, model=model, status="skipped", reason="the run ended before it was scored")
    scores = [record.score for record in done]
    return Cell(
        method=method,
        model=model,
        status="ok",
        mean=fmean(scores),
        std=spread(scores),
        error=losses_of(done, metric).error,
        scores=scores,
        total_ratio=total_ratio([record.totals for record in done]),
        columns=round(fmean(record.columns for record in done)),
        matrix_bytes=round(fmean(record.matrix_bytes for record in done)),
        encode_seconds=fmean(record.encode_seconds for record in done),
        fit_seconds=fmean(record.fit_seconds for record in done),
        predict_seconds=fmean(record.predict_seconds for record in done),
        estimator=done[0].estimator,
        params=done[0].params,
        notes=list(dict.fromkeys(note for record in done for note in record.notes)),
        choices=_commonest_choices(done),
        clipped=sum(record.clipped for record in done),
        unseen=sum(record.unseen for record in done),
        cached=sum(record.cached for record in done),
    )


def totals_of(truth: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> list[float]:
    """Empty if targets have both signs, as their total is then no measure of anything."""
    counted = 1 if weights is None else weights
    return [float(np.sum(values * counted)) for values in (predictions, truth)] if truth.min() >= 0 else []


def total_ratio(totals: list[list[float]]) -> float | None:
    predicted, actual = np.sum(totals, axis=0) if all(totals) else (0, 0)
    return float(predicted / actual) if actual else None


def losses_of(records: Iterable[Record], metric: Metric) -> Losses:
    ordered = sorted(records, key=lambda record: record.split)
    blocks = np.array([np.frombuffer(record.blocks, "<f4").reshape(2, -1) for record in ordered], np.float64)
    return Losses(np.array([metric.loss(record.score) for record in ordered]), blocks[:, 0], blocks[:, 1])


def spread(scores: list[float]) -> float | None:
    return stdev(scores) if len(scores) > 1 else None


def _commonest_choices(records: list[Record]) -> list[ColumnChoice]:
    """The set of choices that splits made most often. Taken whole, so that it keeps to any cap on width."""
    sets = [tuple((choice.column, choice.method) for choice in record.choices) for record in records]
    commonest = records[sets.index(Counter(sets).most_common(1)[0][0])]
    choices = []
    for choice in commonest.choices:
        same = (other for record in records for other in record.choices if other.column == choice.column)
        measured = [other.matters for other in same if other.matters is not None]
        matters = fmean(measured) if measured else None
        choices.append(ColumnChoice(column=choice.column, levels=choice.levels, method=choice.method, matters=matters))
    return choices
