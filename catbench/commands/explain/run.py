"""`explain`: what a saved model relies on, and where it errs, in the user's own columns and levels."""

from collections.abc import Collection, Iterator
from typing import Unpack

import numpy as np

from catbench.base.config import make_settings
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, check_kind, check_outputs, write_file
from catbench.base.metrics import METRICS
from catbench.base.options import ReadingOptions, with_keywords
from catbench.base.seeds import random_stream
from catbench.base.settings import Data, Settings
from catbench.base.text import counted, listed
from catbench.commands.evaluate import check_scorable, fresh_rows
from catbench.commands.explain.reading import read_rows
from catbench.commands.explain.reliance import column_importance, level_counts
from catbench.commands.predict.drift import Drift
from catbench.data.dataset import Dataset
from catbench.data.identity import row_fingerprints
from catbench.data.schema import Column
from catbench.models.objective import to_blend_scale
from catbench.report.explanation import Explanation, LevelEffect, RangeEffect, WeakSegment
from catbench.stats.effects import segment_effects, weak_spots
from catbench.stats.segments import Segment, segments_of
from catbench.storage.saved import HasSavedModel, SavedModel, as_saved

_PREDICTIONS = 100_000  # For importance, and as many for effects: a few seconds of a typical pipeline's time.
_MOST_JUDGED = 100_000  # Rows whose errors are looked at. A weak segment of any size shows long before this.
_FEWEST_FRESH = 100  # Fewer fresh rows say less than the training rows around them, once those are corrected.
_MOST_LEVELS = 5_000  # Of one column. The others are the rarest, and each costs predictions.


@with_keywords
def explain(
    model: HasSavedModel | PathText,
    data: Data,
    *,
    output: PathText | None = None,
    allow_import: str | Collection[str] = (),
    config: PathText | None = None,
    **options: Unpack[ReadingOptions],
) -> Explanation:
    """Explain a model on a file or a DataFrame, with or without the target. `output` is a page, or a .json file."""
    return run_explanation(model, data, make_settings(options, config), output, allow_import)


def run_explanation(
    model: HasSavedModel | PathText,
    data: Data,
    settings: Settings,
    output: PathText | None,
    allow_import: str | Collection[str],
) -> Explanation:
    as_json = str(output).lower().endswith(".json")
    check_outputs([output], [model, data, settings.data])
    check_kind("explanation" if as_json else "page", output)
    saved = as_saved(model, allow_import)
    found = _explained(saved, read_rows(saved.schema, data, settings))
    if output is not None:
        write_file(output, found.to_json() if as_json else found.to_html())
    return found


def _explained(model: SavedModel, rows: Dataset) -> Explanation:
    if len(rows) < 2:
        raise CatbenchError(f"{rows.name} has one row, and explain compares rows. Use predict --reasons for a row.")
    schema, result = model.schema, model.result
    budget = int(_PREDICTIONS / max(len(schema.features), 1) / len(model.members) ** 0.5)
    judged, trained_on, notices = _rows_to_judge(model, rows)
    predictions = model.predict_rows(judged)
    importance = column_importance(model, judged, trained_on, budget)

    by_name, read_as_levels = {column.name: column for column in schema.features}, level_counts(model)
    levels: list[LevelEffect] = []
    numbers: list[RangeEffect] = []
    cut = []
    for column in (by_name[item.column] for item in importance):
        as_levels = column.name in read_as_levels or column.kind in ("ordinal", "boolean", "text")
        segments = segments_of(rows, column, as_levels)
        cut += [column.name] if len(segments) > _MOST_LEVELS else []
        for segment, effect in _effects(model, rows, column, segments[:_MOST_LEVELS], predictions, budget):
            if column.kind == "text" and len(segment.rows) == len(rows):
                continue  # That every row has some text says nothing.
            shared = {"column": column.name, "rows": len(segment.rows), **effect}
            if as_levels:
                levels.append(LevelEffect(level=segment.label, **shared))
            else:
                low, high = segment.bounds or (None, None)
                numbers.append(RangeEffect(range=segment.label, low=low, high=high, part=segment.part, **shared))
    if cut:
        notices.append(f"Only the {_MOST_LEVELS:,} commonest levels have an effect listed: {listed(cut)}.")

    drift = Drift(model)
    drift.add(rows)
    found = Explanation(
        data=rows.name,
        rows=len(rows),
        model=model.name,
        target=result.dataset.target,
        classes=schema.classes,
        explained_class=schema.classes[model.explained_class] if len(schema.classes) == 2 else None,
        metric=result.metric,
        metric_title=result.scoring.title,
        loss_title=result.scoring.loss_title,
        held_out_score=result.score,
        training_rows=trained_on,
        measure="prediction" if rows.target is None else "loss",
        importance=importance,
        levels=levels,
        numbers=numbers,
        notices=[*rows.notices, *drift.unseen_notice(), *notices],
    )
    if rows.target is not None:
        _add_errors(found, model, judged, predictions)
    return found


def _rows_to_judge(model: SavedModel, rows: Dataset) -> tuple[Dataset, bool, list[str]]:
    """The rows for importance and errors, and whether the model trained on them."""
    trained_on, notices = False, []
    if rows.target is not None:
        check_scorable(model, rows.y, rows.name)
        fresh, trained_on, _ = fresh_rows(model, row_fingerprints(rows))
        if (left_out := int(np.count_nonzero(~fresh))) > 0 and len(rows) - left_out >= min(_FEWEST_FRESH, left_out + 1):
            rows = rows.take(fresh)
            notices.append(f"Importance and errors leave out {counted(left_out, 'training row')}.")
        elif left_out:
            trained_on = True
    if len(rows) > _MOST_JUDGED:
        rows = rows.take(random_stream("explain").choice(len(rows), _MOST_JUDGED, replace=False))
    return rows, trained_on, notices


def _effects(
    model: SavedModel, rows: Dataset, column: Column, segments: list[Segment], predictions: np.ndarray, budget: int
) -> Iterator[tuple[Segment, dict]]:
    """With the fields of an `Effect`. A model of logarithms multiplies, so its effects are those on a typical row."""
    log, classes = model.objective.log_target, model.schema.classes
    stream = random_stream(model.objective.seed, "explain", column.name)
    effects = segment_effects(
        lambda tried: to_blend_scale(model.predict_rows(tried), log), rows, column, segments, budget, stream
    )
    if log:
        effects = np.exp(to_blend_scale(predictions, log).mean()) * np.expm1(effects)
    for segment, own in zip(segments, effects.tolist(), strict=True):
        if len(classes) > 2:
            raised = int(np.argmax(own))
            yield segment, {"effect": own[raised], "raises": classes[raised], "effects": own}
        else:
            yield segment, {"effect": own[model.explained_class if classes else 0]}


def _add_errors(found: Explanation, model: SavedModel, rows: Dataset, predictions: np.ndarray) -> None:
    """Errors are per row, which a metric such as AUC is not, and absolute, so that no freak row rules a segment."""
    read_as_levels, classes = level_counts(model), model.schema.classes
    if classes:
        errors, found.error_name = METRICS["logloss"].row_losses(rows.y, predictions), "log loss"
    else:
        errors = np.abs(model.objective.errors(rows, predictions)[:, 0])
        found.error_name = "absolute error of the logarithm" if model.objective.log_target else "absolute error"
    found.score = model.objective.metric.score(rows.y, model.as_scored(predictions), rows.weights)
    found.error = float(errors.mean())
    segments = ((column, segments_of(rows, column, column.name in read_as_levels)) for column in model.schema.features)
    place = model.explained_class
    actual, predicted = (rows.y == place, predictions[:, place]) if classes else (rows.y, predictions)
    for spot in weak_spots(errors, segments):
        own = spot.segment.rows
        found.errors.append(
            WeakSegment(
                column=spot.column.name,
                segment=spot.segment.label,
                rows=len(own),
                error=spot.error,
                actual=None if len(classes) > 2 else float(actual[own].mean()),
                predicted=None if len(classes) > 2 else float(predicted[own].mean()),
            )
        )
