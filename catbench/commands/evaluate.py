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
from catbench.base.options import EvaluateOptions, with_keywords
from catbench.base.results import Cell, Check, Result, Shift, SplitsInfo
from catbench.base.settings import Data, Settings
from catbench.base.text import counted, rounded
from catbench.base.versions import library_versions
from catbench.commands.predict.drift import Drift, NumberDrift, has_jumped
from catbench.data.identity import row_fingerprints
from catbench.data.new_rows import NewRows
from catbench.models.decisions import as_used
from catbench.stats import gates
from catbench.stats.batch import FEWEST_UNUSUAL, Batch, effective_rows
from catbench.stats.diagnostics import diagnose
from catbench.storage.results import read_baseline
from catbench.storage.saved import MOST_FINGERPRINTS, HasSavedModel, SavedModel, as_saved

_USUAL_VARIETY = 0.1  # At least this share of rows differs from any one value, other than zero.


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
    parts, numbers = [], NumberDrift(model)
    for rows, _ in batches:
        drift.add(rows)
        numbers.add(rows)
        predicted = model.predict_rows(rows)
        plain = rows.totals(np.broadcast_to(model.profile.constant, predicted.shape))
        given = np.ones(len(rows)) if rows.weights is None else rows.weights
        parts.append((row_fingerprints(rows), rows.y, predicted, plain, given))
    fingerprints, *per_row = (np.concatenate(part) for part in zip(*parts, strict=True))

    scored, optimistic, reuse = fresh_rows(model, fingerprints)
    shifts = [*reuse, *drift.shifts(batches.unreadable), *numbers.shifts(), *_duplicates(model, fingerprints)]
    truth, predictions, plain, given = (values[scored] for values in per_row)
    weights = given if model.schema.weight else None
    usual_mean = _usual_mean(model, plain, given)
    check_scorable(model, truth, batches.name, usual_mean)
    constant = as_used(metric, truth, plain, weights)
    cell, batch = _unscored_cell(model, truth, predictions), None
    if cell.status == "ok":
        batch = Batch.of(metric, truth, model.as_scored(predictions), constant, weights, fingerprints[scored])
        cell.mean = metric.loss(batch.loss.mean)
        cell.scores, cell.optimistic = [cell.mean], optimistic
        cell.std = cell.error = batch.loss.error if batch.loss.freedom else None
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
        constant=metric.score(truth, constant, weights),
        cells=[cell],
        shifts=shifts + _target_shift(model, truth, given, usual_mean),
        notices=[*batches.notices, *drift.unseen_notice()],
        seconds=time.time() - started,
    )
    if batch is None:
        too_few = cell.status == "skipped"
        result.checks = [Check(name=cell.name, passed=too_few, reason=gates.TOO_FEW if too_few else "stopped running")]
        return result
    labels = model.rule.labels(predictions) if model.rule else None
    result.diagnostics = diagnose(
        truth, predictions, weights, classes=model.schema.classes, positive=model.objective.positive, labels=labels
    )
    # A threshold alone is a gate of its own. Training rows say nothing against the model's held-out score.
    if baseline or not (optimistic or settings.threshold is not None):
        result.checks.append(gates.against_reference(result, batch, baseline or trained, settings.tolerance))
        uniform = _is_too_uniform(model, truth, usual_mean)
        result.checks.append(gates.against_constant(result, batch, trained, uniform))
        if not model.schema.classes and (actual := float(given @ truth)) > 0:
            result.checks += gates.against_total(result, float(given @ predictions) / actual)
    result.checks += gates.against_threshold(result, settings.threshold)
    return result


def _unscored_cell(model: SavedModel, truth: np.ndarray, predictions: np.ndarray) -> Cell:
    """Its status says whether these rows can be scored."""
    metric, (first, *others) = model.objective.metric, model.pipelines
    method, name = ("ensemble", f"{1 + len(others)} pipelines") if others else (first.method, first.model)
    if not np.isfinite(predictions).all():
        return Cell(method=method, model=name, status="failed", reason="gave predictions that are not finite numbers")
    if metric.needs_spread and not np.ptp(truth):
        reason = f"{metric.title} needs rows with different targets"
        return Cell(method=method, model=name, status="skipped", reason=reason)
    return Cell(method=method, model=name, status="ok")


def check_scorable(model: SavedModel, truth: np.ndarray, name: str, usual_mean: float | None = None) -> None:
    metric = model.objective.metric
    if refused := metric.refused_targets(truth):
        raise CatbenchError(
            f"The target in {name} has {refused}, which {metric.title} cannot score. "
            "Correct those rows, or train with --metric rmse."
        )
    if metric.needs_spread and _is_too_uniform(model, truth, usual_mean):
        raise CatbenchError(
            f"Every fresh row of {name} has the same target, so it has no {metric.title}. Check the file's labels."
        )


def _usual_mean(model: SavedModel, constant: np.ndarray, weights: np.ndarray) -> float | None:
    """What the training rows' rate comes to over these rows' exposures. None without such a rate."""
    has_rate = model.schema.exposure and model.objective.metric.rewards == "mean"
    return float(np.average(constant, weights=weights)) if has_rate else None


def _is_too_uniform(model: SavedModel, truth: np.ndarray, usual_mean: float | None) -> bool:
    """A small batch can have one target by chance. In a large one, something is wrong with the file."""
    if np.ptp(truth):
        return False
    profile, mean = model.profile, model.profile.target_mean
    if model.schema.classes:
        others = 1 - profile.constant[truth[0]]
    elif truth[0]:
        others = _USUAL_VARIETY
    else:  # By Cauchy and Schwarz, at least this share was not zero.
        others = mean * min(usual_mean or mean, mean) / (mean**2 + profile.target_spread**2 or 1)
    return bool(others * len(truth) >= FEWEST_UNUSUAL)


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


def _target_shift(model: SavedModel, truth: np.ndarray, weights: np.ndarray, usual_mean: float | None) -> list[Shift]:
    profile, target = model.profile, model.result.dataset.target
    if classes := model.schema.classes:
        rows = effective_rows(weights)
        counts = (np.bincount(truth, weights, len(classes)) / weights.sum() * rows).tolist()
        moved = [
            (before, count / rows, f"{target} is {label} in {count / rows:.0%} of rows, against {before:.0%}")
            for label, before, count in zip(classes, profile.constant.tolist(), counts, strict=True)
            if has_jumped(before, model.result.dataset.rows, count, rows)
        ]
    elif usual_mean and model.schema.exposure:
        now, before = float(np.average(truth, weights=weights)), float(profile.constant[0])
        # A total's variance grows with its exposure.
        spread = profile.target_spread * abs(usual_mean / (profile.target_mean or usual_mean)) ** 0.5
        rate = now / usual_mean * before
        text = f"{target} averages {rounded(rate)} per unit of {model.schema.exposure.name}, against {rounded(before)}"
        moved = [(before, rate, text)] if _is_far(now - usual_mean, spread, effective_rows(weights)) else []
    else:
        before, now = profile.target_mean, float(truth.mean())
        far = _is_far(now - before, profile.target_spread, len(truth))
        moved = [(before, now, f"{target} averages {rounded(now)}, against {rounded(before)}")] if far else []
    return [
        Shift(what="target", column=target, before=before, now=now, message=f"{text} in training.")
        for before, now, text in moved
    ]


def _is_far(move: float, spread: float, rows: float) -> bool:
    """Whether a mean has moved by a tenth of the spread, and by more than chance."""
    return abs(move) > spread * max(0.1, 3.5 / rows**0.5)
