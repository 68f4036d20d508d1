"""`predict`: one answer per input row, a batch at a time."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
import polars as pl

from catbench.base.config import make_settings
from catbench.base.files import PathText, check_kind, check_outputs
from catbench.base.options import PredictOptions, with_keywords
from catbench.base.results import Shift
from catbench.base.settings import Data, Settings
from catbench.base.text import counted, listed, rounded
from catbench.commands.explain.reasons import scale_notice
from catbench.commands.predict.columns import Wanted, side_by_side
from catbench.commands.predict.drift import Drift
from catbench.commands.predict.labels import OneLabel, rule_notice
from catbench.data.new_rows import NewRows
from catbench.io.frames import is_pandas
from catbench.io.writer import write_table
from catbench.storage.saved import HasSavedModel, SavedModel, as_saved

_FAR = 0.25  # Of the training targets' range, past either end.
_EXAMPLES = 3


@dataclass
class Predictions:
    table: Any = None  # A dict for a dict, Polars for Polars, otherwise pandas; None if it went to a file.
    rows: int = 0
    unseen: dict[str, int] = field(default_factory=dict)  # Rows with a level that training lacked, by column.
    shifts: list[Shift] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


@with_keywords
def predict(
    model: HasSavedModel | PathText,
    data: Data,
    *,
    output: PathText | None = None,
    proba: bool = False,
    interval: float | None = None,
    cutoff: float | None = None,
    reasons: int | None = None,
    allow_import: str | Collection[str] = (),
    config: PathText | None = None,
    **options: Unpack[PredictOptions],
) -> Predictions:
    """Predict for a file, a DataFrame or a dict. With `output`, the rows stream to that file and are not kept.

    `interval`, such as 0.9, adds the ends of a range that holds the truth in that share of rows. `cutoff` is the
    probability from which a row gets the positive class, in place of the saved rule.
    `reasons` adds that many of each row's strongest columns, with their contributions.
    """
    wanted = Wanted(proba, interval, cutoff, reasons)
    return run_prediction(model, data, make_settings(options, config), output, wanted, allow_import)


def run_prediction(
    model: HasSavedModel | PathText,
    data: Data,
    settings: Settings,
    output: PathText | None,
    wanted: Wanted,
    allow_import: str | Collection[str],
) -> Predictions:
    check_outputs([output], [model, data, settings.data])
    saved = as_saved(model, allow_import)
    check_outputs([output], [saved.result.settings.get("data")])
    check_kind("table", output)
    wanted.check(saved)
    batches, drift, far_out = NewRows(saved.schema, data, settings), Drift(saved), _FarOut(saved)
    one_label = OneLabel(saved)

    def frames() -> Iterator[pl.DataFrame]:
        for rows, ids in batches:
            predictions = saved.predict_rows(rows)
            far_out.add(predictions, ids, drift.rows)
            one_label.add(predictions, wanted.labels(saved, predictions))
            drift.add(rows)
            yield side_by_side([] if ids is None else [ids], wanted.columns(saved, rows, predictions))

    table = None
    if output is None:
        table = _like(data, pl.concat(list(frames())), batches.id_name)
    else:
        write_table(frames(), output)
    shifts = drift.shifts(batches.unreadable) + far_out.shifts() + one_label.shifts()
    rule = [] if wanted.proba or wanted.cutoff is not None else rule_notice(saved)
    notices = [*batches.notices, *drift.unseen_notice(), *rule, *(shift.message for shift in shifts)]
    notices += [scale_notice(saved)] if wanted.reasons else []
    return Predictions(table, drift.rows, dict(drift.unseen), shifts, notices)


def _like(data: Any, frame: pl.DataFrame, id_name: str | None) -> Any:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return frame
    if isinstance(data, Mapping):
        row = frame.row(0, named=True)
        return row | {frame.columns[0]: data[id_name]} if id_name in data else row
    import pandas as pd

    table = pd.DataFrame({column.name: column.to_numpy() for column in frame}, index=getattr(data, "axes", [None])[0])
    if is_pandas(data) and id_name:
        table[frame.columns[0]] = data.iloc[:, [str(name) for name in data.columns].index(id_name)].array
    return table


class _FarOut:
    """Counts the predictions that lie far outside the training targets."""

    def __init__(self, model: SavedModel) -> None:
        self._range = low, high = model.profile.target_range
        self._limits = [low - _FAR * (high - low), high + _FAR * (high - low)]
        if model.objective.log_target:
            # Such a model never predicts below zero, so too little shows only on its own scale.
            self._limits[0] = max(self._limits[0], (1 + low) * ((1 + low) / (1 + high)) ** _FAR - 1)
        self._count, self._examples = 0, list[str]()

    def add(self, predictions: np.ndarray, ids: pl.Series | None, start: int) -> None:
        if predictions.ndim > 1:
            return
        far = np.flatnonzero(~((predictions >= self._limits[0]) & (predictions <= self._limits[1])))
        self._count += len(far)
        for place in far[: _EXAMPLES - len(self._examples)].tolist():
            row = f"row {start + place + 1}" if ids is None else f"{ids.name} {ids[place]}"
            self._examples.append(f"{rounded(predictions[place])} for {row}")

    def shifts(self) -> list[Shift]:
        low, high = map(rounded, self._range)
        message = (
            f"{counted(self._count, 'prediction')} far outside the training range of {low} to {high}: "
            f"{listed(self._examples)}{', …' if self._count > _EXAMPLES else '.'}"
        )
        return [Shift(what="range", column=None, before=None, now=self._count, message=message)] if self._count else []
