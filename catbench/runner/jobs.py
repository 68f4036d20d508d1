"""One job encodes one split once and fits several models to it. It runs inside a worker process."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module
from time import perf_counter
from typing import Any, Literal

import numpy as np

from catbench.auto.choice import choose_methods, with_choices, with_matters
from catbench.base.errors import CatbenchError, KnownLimitError
from catbench.base.results import ColumnChoice
from catbench.base.text import listed
from catbench.base.weights import linearised
from catbench.data.dataset import Dataset
from catbench.data.splits import Split
from catbench.encoders.features import FeaturePlan
from catbench.encoders.registry import AUTO, resolve_method
from catbench.models.base import ColumnUse
from catbench.models.decisions import as_used, score_as_used
from catbench.models.fitting import Encoded, Fitted
from catbench.models.objective import Objective
from catbench.models.pipeline import Inputs, Pipeline
from catbench.models.registry import Candidate
from catbench.runner.records import Record, totals_of
from catbench.stats.blocks import block_pushes, block_shares, deal_blocks
from catbench.stats.diagnostics import diagnose_rows
from catbench.stats.level_errors import level_error_shares
from catbench.storage.freezing import freeze

_REUSE_BYTES = 100_000_000


@dataclass(frozen=True)
class Job:
    method: str  # The label in results.
    plan: FeaturePlan
    split: Split
    candidates: tuple[Candidate, ...]
    objective: Objective
    keep_predictions: bool = False
    keep_pipeline: bool = False
    reuse: bool = False  # Later jobs will want the same encoded split.
    trace: bool = False  # Also score every value on the model's path.
    by_level: bool = False  # Also measure the errors that each category's levels share.
    deadline: float | None = None  # A time.time() at which the job is given up.
    allowance: float = math.inf  # Seconds after which a fit is given up as late. A worker's start does not count.
    # Makes the job's own rows, in place of the runner's. Such jobs are not cached.
    make_rows: Callable[[], Dataset] | None = None
    # Further measurements of a fitted pipeline on the held-out rows.
    examine: Callable[[Pipeline, Dataset, Objective], Any] | None = None
    owner: Any = None  # Whatever the caller wants back on each record. It never leaves the calling process.
    imported: dict[str, str] = field(default_factory=dict)  # The runner adds each imported class's code version.

    @property
    def cacheable(self) -> bool:
        return not (self.keep_predictions or self.keep_pipeline or self.make_rows or self.examine)


def unfinished(job: Job, candidate: Candidate, status: Literal["skipped", "failed", "late"], reason: str) -> Record:
    return Record(method=job.method, model=candidate.label, split=job.split.index, status=status, reason=reason)


@dataclass
class _Prepared:
    encoded: Encoded
    held_out: Dataset
    held_out_inputs: Inputs
    blocks: np.ndarray
    seconds: float
    unseen: int
    choices: list[ColumnChoice]


class Workbench:
    """A worker's view of one Dataset, with the encoded splits that it was asked to keep."""

    def __init__(self, dataset: Dataset | None) -> None:
        self._dataset = dataset
        self._kept: dict[str, _Prepared] = {}

    def load_libraries(self, job: Job) -> None:
        """So that no fit's time includes an import."""
        for module in {module for candidate in job.candidates for module in candidate.family.modules}:
            import_module(module)
        if ":" in job.plan.method:
            import_module("pandas")  # Imported encoders are given its frames.
            resolve_method(job.plan.method, job.plan.parameters)

    def run(self, job: Job) -> Iterator[Record]:
        dataset = job.make_rows() if job.make_rows else self._dataset
        assert dataset is not None
        methods = {job.plan.method_for(column) for column in dataset.schema.encodable}
        prepared, made_for = None, None
        for candidate in job.candidates:
            try:
                plan = job.plan.with_defaults(candidate.encoding)
                use = candidate.family.column_use if AUTO in methods else None
                if (plan, use) != made_for or prepared is None:
                    prepared, made_for = self._prepared(dataset, replace(job, plan=plan), use), (plan, use)
                yield _scored(job, candidate, prepared)
            except KnownLimitError as error:
                yield unfinished(job, candidate, "skipped", str(error))
            except MemoryError:
                yield unfinished(job, candidate, "failed", "ran out of memory")
            except Exception as error:
                message = " ".join(str(error).split())[:300]
                kind = "" if isinstance(error, CatbenchError) else f"{type(error).__name__}: "
                yield unfinished(job, candidate, "failed", kind + message)

    def _prepared(self, dataset: Dataset, job: Job, use: ColumnUse | None) -> _Prepared:
        if not job.reuse:
            return _prepare(dataset, job, use)
        key = repr((job.plan, job.split.fingerprint, job.objective, use))
        prepared = self._kept[key] = self._kept.pop(key) if key in self._kept else _prepare(dataset, job, use)
        while sum(3 * kept.encoded.inputs.matrix.nbytes for kept in self._kept.values()) > _REUSE_BYTES:
            del self._kept[next(iter(self._kept))]
        return prepared


def _try_imported(methods: set[str], plan: FeaturePlan) -> None:
    """An imported encoder's trial fit, once per process: under the time limit, but no part of the time measured."""
    for method in methods:
        for step in resolve_method(method, plan.parameters) if ":" in method else []:
            bool(step.method.needs_target)


def _prepare(dataset: Dataset, job: Job, choosing_for: ColumnUse | None) -> _Prepared:
    start = perf_counter()
    training, held_out = dataset.take(job.split.train), dataset.take(job.split.test)
    plan, choices = job.plan, list[ColumnChoice]()
    if choosing_for:
        choices = choose_methods(training, plan, choosing_for, job.objective)
        plan = with_choices(plan, choices)
    encoded = Encoded(training, plan, job.objective, (job.split.index,))
    # No fitted value can depend on held-out targets, because they are not there to be read.
    inputs = Inputs(encoded.features.transform(replace(held_out, target=None)))
    seconds = perf_counter() - start
    return _Prepared(
        encoded,
        held_out,
        inputs,
        deal_blocks(dataset)[:, job.split.test],
        seconds,
        sum(encoded.features.unseen(held_out).values()),
        choices,
    )


def _scored(job: Job, candidate: Candidate, prepared: _Prepared) -> Record:
    matrix, start = prepared.encoded.inputs.matrix, perf_counter()
    fitted: Fitted = prepared.encoded.fit(candidate)
    record = Record(
        method=job.method,
        model=candidate.label,
        split=job.split.index,
        columns=matrix.width,
        matrix_bytes=matrix.nbytes,
        encode_seconds=prepared.seconds,
        fit_seconds=perf_counter() - start,
        unseen=prepared.unseen,
        estimator=fitted.estimator,
        params=fitted.params,
        notes=fitted.notes,
        choices=prepared.choices,
    )
    pipeline = Pipeline(prepared.encoded.features, fitted.learner)
    held_out, metric = prepared.held_out, job.objective.metric
    if job.by_level:
        record.choices = with_matters(prepared.choices, prepared.encoded.rows, job.plan, candidate, job.objective)
    if job.by_level and (pairs := pipeline.features.pairs(held_out.schema)):
        record.notes = [*record.notes, f"crossed {listed(map(' × '.join, pairs), 4)}"]
    truth, weights = held_out.target, held_out.weights
    if truth is not None and len(truth):
        start = perf_counter()
        predictions = held_out.totals(fitted.learner.predict(prepared.held_out_inputs))
        record.predict_seconds = perf_counter() - start
        used = as_used(metric, truth, predictions, weights)
        record.score = metric.score(truth, used, weights)
        if not (np.isfinite(predictions).all() and np.isfinite(record.score)):
            return unfinished(job, candidate, "failed", "gave predictions that are not finite numbers")
        record.clipped = int(np.count_nonzero(predictions < 0)) if metric.never_negative else 0
        record.totals = [] if held_out.schema.classes else totals_of(truth, predictions, weights)
        pushes = block_pushes(metric, truth, used, prepared.blocks, weights)
        record.blocks = np.clip([pushes, block_shares(prepared.blocks, weights)], -1e38, 1e38).astype("<f4").tobytes()
        record.diagnostics = diagnose_rows(held_out, predictions, job.objective, used)
        if job.by_level and prepared.held_out.codes.size:
            record.level_errors = level_error_shares(
                held_out.codes, linearised(job.objective.errors(held_out, predictions), weights)
            )
        record.predictions = predictions if job.keep_predictions else None
    if job.trace and (path := candidate.family.path):
        steps = fitted.learner.along(path, prepared.held_out_inputs)
        record.path = [
            (value, score_as_used(metric, held_out.y, held_out.totals(step), weights)) for value, step in steps
        ]
    if job.examine:
        record.examined = job.examine(pipeline, prepared.held_out, job.objective)
    if job.keep_pipeline:
        start = perf_counter()
        record.pipeline = freeze(pipeline, candidate)
        record.keep_seconds = perf_counter() - start
    return record
