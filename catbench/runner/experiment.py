"""What every command that fits models starts from: checked data, checked options, and the makings of a Result."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from statistics import fmean
from typing import Any

import msgspec
import numpy as np

from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.imports import refuse_imports
from catbench.base.results import Cell, DatasetInfo, Result, SplitsInfo
from catbench.base.settings import DEFAULT_METHODS, Settings
from catbench.base.specs import Range
from catbench.base.text import counted
from catbench.base.versions import library_versions
from catbench.data.dataset import Dataset
from catbench.data.identity import without_chance_twins
from catbench.data.splits import Split, split_kind
from catbench.encoders.features import FeaturePlan
from catbench.encoders.registry import AUTO, METHODS, resolve_method, resolve_methods
from catbench.encoders.scope import encoded_columns, scope_notices
from catbench.models.decisions import score_as_used
from catbench.models.objective import Objective, choose_objective, default_metric
from catbench.models.registry import MODELS, Candidate, resolve_models
from catbench.runner.jobs import Job
from catbench.runner.runner import Progress, no_progress
from catbench.runner.supervisor import start_workers
from catbench.stats.leaks import leak_notices
from catbench.storage.parameters import TunedParameters, read_parameters

_USUAL_LIBRARIES = ("sklearn.linear_model", "lightgbm")


@dataclass(frozen=True)
class Watcher:
    """Whoever waits for a command: told of notices as they arise, and of progress."""

    notice: Callable[[str], None] = lambda message: None
    progress: Progress = no_progress
    cell: Callable[[Cell], None] = lambda cell: None  # Told of each cell as it gains scores.
    started: float = field(default_factory=time.time)  # A time budget counts from here.


@dataclass
class Experiment:
    dataset: Dataset
    settings: Settings
    objective: Objective
    watcher: Watcher
    tuned: TunedParameters | None = None
    notices: list[str] = field(default_factory=list)
    source: Any = None  # The path or DataFrame that the Dataset was read from.
    leaks: list[str] = field(default_factory=list)  # Those of the notices that say a column gives the target away.

    def notice(self, message: str) -> None:
        if message not in self.notices:
            self.notices.append(message)
            self.watcher.notice(message)

    def methods(self, names: Sequence[str] | None, default: Sequence[str] = DEFAULT_METHODS) -> list[str]:
        if names is None:
            names = refuse_imports(self.tuned.methods, self.settings.params, "--methods") if self.tuned else default
        own = [column.method for column in self.dataset.schema.encodable if column.method]
        if own:
            resolve_methods(own, self.settings.parameters)
        return resolve_methods(names, self.settings.parameters)

    def models(self, names: Sequence[str] | None, default: Sequence[str] = ("all",)) -> list[Candidate]:
        if names is None:
            names = refuse_imports(self.tuned.models, self.settings.params, "--models") if self.tuned else default
        return resolve_models(names, self.settings.params, self.dataset.schema.classes, self.settings.parameters)

    def tuned_for(self, method: str, candidate: Candidate) -> Candidate:
        """Parameters that the user spelled out win over those from `tune`."""
        if not self.tuned or (found := self.tuned.get(method, candidate.label)) is None:
            return candidate
        return replace(
            candidate, params=found | candidate.params, encoding=self.tuned.encoding(method, candidate.label)
        )

    def open_parameters(self, method: str) -> dict[tuple[str, str], Range]:
        """Those of the encoder that a search may set, by method and name."""
        if method == AUTO or not self.dataset.schema.encodable:
            return {}
        steps = resolve_method(method, self.settings.parameters)
        spans = {(own.method.name, name): span for own in steps for name, span in own.open_space.items()}
        return {key: span for key, span in spans.items() if key[1] != "min_count" or self.settings.min_count == 1}

    def job(self, method: str, split: Split, candidates: Sequence[Candidate], **options: Any) -> Job:
        return Job(method, FeaturePlan.of(method, self.settings), split, tuple(candidates), self.objective, **options)

    def checked(self, splits: list[Split]) -> list[Split]:
        """Refuse splits that the metric cannot score."""
        dataset, metric = self.dataset, self.objective.metric
        if metric.needs_spread and any(np.ptp(dataset.y[split.test]) == 0 for split in splits):
            raise CatbenchError(
                f"In some splits every held-out row has the same target, so they have no {metric.title}. "
                "Raise --test-size, bring more rows, or choose another --metric."
            )
        if dataset.times is not None and dataset.groups is not None:
            rows = counted(round(fmean(len(split.train) for split in splits)), "row")
            self.notice(f"Training leaves out later rows and the held-out groups, which leaves {rows} on average.")
        for message in scope_notices(dataset, encoded_columns(dataset, splits, self.objective.log_target)):
            self.notice(message)
        return splits

    def mark_optimistic(self, cells: list[Cell], splits: list[Split]) -> None:
        if not self.tuned:
            return
        untuned = [cell for cell in cells if cell.status == "ok" and self.tuned.get(cell.method, cell.model) is None]
        if untuned and len(untuned) < len(cells):
            self.notice(f"{self.settings.params} covers only some pipelines. The others use default parameters.")
        elif untuned:
            self.notice(f"{self.settings.params} covers none of these pipelines, so they use default parameters.")
        seen = self.tuned.seen_rows(self.dataset)
        if any(seen[split.test].any() for split in splits):
            for cell in cells:
                cell.optimistic = cell.status == "ok" and self.tuned.get(cell.method, cell.model) is not None

    def result(self, command: Any, splits: list[Split], cells: list[Cell], **parts: Any) -> Result:
        dataset, objective = self.dataset, self.objective
        targets = replace(dataset, numbers=dataset.numbers[:, :0], codes=dataset.codes[:, :0])
        constants = []
        for split in splits:
            held_out = targets.take(split.test)
            constant = held_out.totals(objective.constant(targets.take(split.train), len(held_out)))
            constants.append(score_as_used(objective.metric, held_out.y, constant, held_out.weights))
        resolved: dict[str, Any] = {
            "metric": objective.metric_name,
            "log_target": objective.log_target,
            "task": dataset.schema.task,
        }
        if isinstance(self.source, str | PathLike):
            resolved["data"] = fspath(self.source)
        return Result(
            command=command,
            dataset=describe_dataset(dataset),
            metric=objective.metric_name,
            metric_reason=None if self.settings.metric else default_metric(dataset, self.settings)[1] or None,
            positive=None if objective.positive is None else dataset.schema.classes[objective.positive],
            imported_metric=objective.imported_metric,
            settings=msgspec.to_builtins(self.settings) | resolved,
            versions=library_versions(),
            splits=describe_splits(dataset, splits),
            constant=fmean(constants),
            cells=cells,
            notices=self.notices,
            seconds=time.time() - self.watcher.started,
            **parts,
        )


def open_experiment(data: Any, settings: Settings, watcher: Watcher | None = None) -> Experiment:
    """`data` is a path, a DataFrame, a Dataset, or None for the one that the settings name."""
    from catbench.data.load import load_dataset

    watcher = watcher or Watcher()
    if not settings.scheduler:  # One loads its libraries on a spare core, while this process reads the data.
        start_workers(1, _USUAL_LIBRARIES)
    if settings.fold_column and (settings.group or settings.time):
        raise CatbenchError("--fold-column sets the splits, so --group and --time could not apply. Keep one of them.")
    tuned = None if settings.params in ("default", "library") else read_parameters(settings.params)
    settings = tuned.with_objective(settings) if tuned else settings
    source = None if isinstance(data, Dataset) else settings.data if data is None else data
    with _told_if_late(settings, watcher):
        dataset = data if isinstance(data, Dataset) else load_dataset(source, settings)
    leaks = leak_notices(dataset)
    if settings.split_duplicates:
        dataset = replace(dataset, twins=None)
    elif dataset.groups is None and dataset.times is None and dataset.folds is None:
        dataset = without_chance_twins(dataset)
    _check_parameter_tables(settings)
    objective = choose_objective(dataset, settings)
    experiment = Experiment(dataset, settings, objective, watcher, tuned, source=source, leaks=leaks)
    if tuned:
        tuned.check_task(dataset, settings.params)
        if changed := tuned.differences(settings, experiment.objective):
            experiment.notice(
                f"{settings.params} was tuned with {changed}, and this run is not. Its parameters may not suit."
            )
    for message in [*dataset.notices, *leaks]:
        experiment.notice(message)
    return experiment


@contextmanager
def _told_if_late(settings: Settings, watcher: Watcher) -> Iterator[None]:
    if (seconds := settings.time_budget) is None:
        yield
        return
    message = f"Reading the data takes longer than the time budget of {seconds:g} s, so the command will end late."
    timer = threading.Timer(watcher.started + seconds - time.time(), watcher.notice, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def describe_dataset(dataset: Dataset) -> DatasetInfo:
    schema = dataset.schema
    assert schema.target and schema.task
    return DatasetInfo(
        name=dataset.name,
        sha256=dataset.sha256,
        rows=len(dataset),
        target=schema.target.name,
        task=schema.task,
        classes=schema.classes,
        synthetic=dataset.synthetic,
    )


def describe_splits(dataset: Dataset, splits: list[Split]) -> SplitsInfo:
    digests = (hashlib.sha256(split.fingerprint.encode() + dataset.y[split.test].tobytes()) for split in splits)
    return SplitsInfo(
        kind=split_kind(dataset),
        count=len(splits),
        train_rows=fmean(len(split.train) for split in splits),
        test_rows=fmean(len(split.test) for split in splits),
        fingerprints=[digest.hexdigest()[:12] for digest in digests],
    )


def _check_parameter_tables(settings: Settings) -> None:
    for name in settings.parameters:
        if ":" not in name and name not in METHODS and name not in MODELS:
            raise unknown_name("method or model for [parameters] called", name, [*METHODS, *MODELS])
