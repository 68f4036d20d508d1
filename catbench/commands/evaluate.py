"""`evaluate`: score a saved model on fresh labelled rows, and say what has shifted since training."""

import hashlib
import time
from collections.abc import Collection
from typing import Unpack

import msgspec
import numpy as np
from msgspec import structs

from catbench.base.config import make_settings
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText
from catbench.base.metrics import Metric
from catbench.base.options import EvaluateOptions, with_keywords
from catbench.base.results import Cell, Result, Shift, SplitsInfo
from catbench.base.seeds import random_stream
from catbench.base.settings import Data, Settings
from catbench.base.text import counted, rounded
from catbench.base.versions import library_versions
from catbench.commands.predict.drift import Drift, has_jumped
from catbench.data.identity import row_fingerprints
from catbench.data.new_rows import NewRows
from catbench.stats import gates
from catbench.storage.results import read_baseline
from catbench.storage.saved import MOST_FINGERPRINTS, HasSavedModel, SavedModel, as_saved

_RESAMPLES = 200
_MOST_RESAMPLED_ROWS = 20_000


@with_keywords
def evaluate(
    model: HasSavedModel | PathText,
    data: Data,
    *,
    allow_import: str | Collection[str] = (),
    config: PathText | None = None,
    **options: Unpack[EvaluateOptions],
) -> Result:
    """`options` include the gates: baseline, tolerance and threshold. See `Result.passed`."""
    return run_evaluation(as_saved(model, allow_import), data, make_settings(options, config))


def run_evaluation(model: SavedModel, data: Data, settings: Settings) -> Result:
    started, trained, metric = time.time(), model.result, model.objective.metric
    baseline = read_baseline(settings.baseline, trained.dataset.target, metric) if settings.baseline else None
    batches, drift = NewRows(model.schema, data, settings, labelled=True), Drift(model)
    parts = []
    for rows, _ in batches:
        drift.add(rows)
        parts.append((rows.y, model.predict_rows(rows), row_fingerprints(rows)))
    truth, predictions, fingerprints = (np.concatenate(part) for part in zip(*parts, strict=True))

    scored, optimistic, reuse = fresh_rows(model, fingerprints)
    shifts = [*reuse, *drift.shifts(batches.unreadable), *_duplicates(model, fingerprints)]
    truth, predictions = truth[scored], predictions[scored]
    _check_scorable(metric, truth, batches.name)
    cell = _scored_cell(model, truth, predictions)
    cell.optimistic = optimistic
    constant = np.broadcast_to(model.profile.constant, predictions.shape)
    digest = hashlib.sha256(np.sort(fingerprints[scored]).data).hexdigest()[:12]
    result = Result(
        command="evaluate",
        dataset=structs.replace(
            trained.dataset, name=batches.name, sha256=batches.sha256, rows=drift.rows, synthetic=False
        ),
        metric=metric.name,
        positive=trained.positive,
        imported_metric=trained.imported_metric,
        settings=msgspec.to_builtins(settings),
        versions=library_versions(),
        splits=SplitsInfo(
            kind="fresh", count=1, train_rows=trained.dataset.rows, test_rows=len(truth), fingerprints=[digest]
        ),
        constant=metric.score(truth, constant),
        cells=[cell],
        shifts=shifts + _target_shift(model, truth),
        notices=[*batches.notices, *drift.unseen_notice()],
        seconds=time.time() - started,
    )
    # A threshold alone is a gate of its own. Training rows say nothing against the model's held-out score.
    if baseline or not (optimistic or settings.threshold is not None):
        result.checks.append(gates.against_reference(result, baseline or trained, settings.tolerance))
    result.checks += gates.against_threshold(result, settings.threshold)
    return result


def _scored_cell(model: SavedModel, truth: np.ndarray, predictions: np.ndarray) -> Cell:
    metric, first = model.objective.metric, model.members[0]
    method, name = ("ensemble", f"{len(model.members)} pipelines") if model.members[1:] else (first.method, first.model)
    score = metric.score(truth, predictions)
    if not np.isfinite(score):
        return Cell(method=method, model=name, status="failed", reason="gave predictions that are not finite numbers")
    stream, size = random_stream("evaluate"), min(len(truth), _MOST_RESAMPLED_ROWS)
    resamples = (stream.integers(len(truth), size=size) for _ in range(_RESAMPLES))
    error = np.std([metric.score(truth[rows], predictions[rows]) for rows in resamples]) * (size / len(truth)) ** 0.5
    std = float(error) if len(truth) > 1 else None
    return Cell(method=method, model=name, status="ok", mean=score, std=std, scores=[score])


def _check_scorable(metric: Metric, truth: np.ndarray, name: str) -> None:
    if refused := metric.refused_targets(truth):
        raise CatbenchError(
            f"The target in {name} has {refused}, which {metric.title} cannot score. "
            "Correct those rows, or train with --metric rmse."
        )
    if metric.needs_spread and truth.min() == truth.max():
        raise CatbenchError(f"Every fresh row of {name} has the same target, so it has no {metric.title}. Bring more.")


def fresh_rows(model: SavedModel, fingerprints: np.ndarray) -> tuple[np.ndarray, bool, list[Shift]]:
    """Which rows to score, and whether training rows remain among them."""
    profile, every = model.profile, np.ones(len(fingerprints), bool)
    seen = np.isin(fingerprints, profile.fingerprints)
    sampled = len(profile.fingerprints) == MOST_FINGERPRINTS
    tellable = int(np.count_nonzero(fingerprints <= profile.fingerprints[-1])) if sampled else len(seen)
    count, usual = int(np.count_nonzero(seen)), profile.duplicate_share
    # Where training rows repeated each other, some fresh rows will equal them too.
    if not count or (usual and not has_jumped(usual, model.result.dataset.rows, count, tellable)):
        return every, False, []
    if optimistic := sampled or count == len(seen):
        share = "Every row was a training row" if count == tellable else f"{count / tellable:.0%} were training rows"
        message = f"{share}, so the score is optimistic. Bring fresh rows."
    else:
        message = f"Left out {counted(count, 'training row')}; the score is for the other {len(seen) - count:,}."
    shift = Shift(what="training rows", column=None, before=usual, now=count / tellable, message=message)
    return every if optimistic else ~seen, optimistic, [shift]


def _duplicates(model: SavedModel, fingerprints: np.ndarray) -> list[Shift]:
    copies = np.unique(fingerprints, return_counts=True)[1]
    count, before = int(copies[copies > 1].sum()), model.profile.duplicate_share
    if not has_jumped(before, model.result.dataset.rows, count, len(fingerprints)):
        return []
    now = count / len(fingerprints)
    message = f"{now:.0%} of rows are duplicates of another, against {before:.0%} in training."
    return [Shift(what="duplicates", column=None, before=before, now=now, message=message)]


def _target_shift(model: SavedModel, truth: np.ndarray) -> list[Shift]:
    profile, target, rows = model.profile, model.result.dataset.target, len(truth)
    if classes := model.schema.classes:
        counts = np.bincount(truth, minlength=len(classes)).tolist()
        moved = [
            (before, count / rows, f"{target} is {label} in {count / rows:.0%} of rows, against {before:.0%}")
            for label, before, count in zip(classes, profile.constant.tolist(), counts, strict=True)
            if has_jumped(before, model.result.dataset.rows, count, rows)
        ]
    else:
        before, now = profile.target_mean, float(truth.mean())
        far = abs(now - before) > profile.target_spread * max(0.1, 3.5 / rows**0.5)
        moved = [(before, now, f"{target} averages {rounded(now)}, against {rounded(before)}")] if far else []
    return [
        Shift(what="target", column=target, before=before, now=now, message=f"{text} in training.")
        for before, now, text in moved
    ]
