"""What every command that fits models starts from: checked data, checked options, and the makings of a Result."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from statistics import fmean
from typing import Any

import msgspec
import numpy as np

from catbench.analysis.leaks import leak_notices
from catbench.data.copies import without_chance_twins
from catbench.data.dataset import Dataset
from catbench.encoders.registry import ALL_METHODS, AUTO, METHODS, resolve_method
from catbench.errors import CatbenchError, unknown_name
from catbench.experiment.jobs import Job
from catbench.experiment.runner import Progress, no_progress
from catbench.experiment.splits import Split, split_kind
from catbench.features import FeaturePlan
from catbench.imports import refuse_imports
from catbench.models.base import Shape
from catbench.models.registry import GROUPS, MODELS, Candidate, Preset, resolve_model
from catbench.objective import Objective, choose_objective
from catbench.results import Cell, DatasetInfo, Result, SplitsInfo
from catbench.settings import DEFAULT_METHODS, Settings
from catbench.specs import parse_spec
from catbench.text import counted
from catbench.tuning.parameters import TunedParameters, read_parameters
from catbench.versions import library_versions


@dataclass(frozen=True)
class Watcher:
    """Whoever waits for a command: told of notices as they arise, and of progress."""

    notice: Callable[[str], None] = lambda message: None
    progress: Progress = no_progress
    started: float = field(default_factory=time.time)  # A time budget counts from here.


@dataclass
class Study:
    dataset: Dataset
    settings: Settings
    objective: Objective
    watcher: Watcher
    tuned: TunedParameters | None = None
    notices: list[str] = field(default_factory=list)
    source: Any = None  # The path or DataFrame that the Dataset was read from.

    def notice(self, message: str) -> None:
        if message not in self.notices:
            self.notices.append(message)
            self.watcher.notice(message)

    def methods(self, names: Sequence[str] | None, default: Sequence[str] = DEFAULT_METHODS) -> list[str]:
        if names is None:
            names = refuse_imports(self.tuned.methods, self.settings.params, "--methods") if self.tuned else default
        labels = [
            label for name in names for label in (ALL_METHODS if name.lower() == "all" else [_method_label(name)])
        ]
        if not labels:
            raise CatbenchError("The list of methods is empty. Name one, or pass --methods all.")
        own = [column.method for column in self.dataset.schema.categories if column.method]
        for label in dict.fromkeys(labels + own):
            if label != AUTO:
                resolve_method(label, self.settings.parameters)
        return list(dict.fromkeys(labels))

    def models(self, names: Sequence[str] | None, default: Sequence[str] = ("all",)) -> list[Candidate]:
        if names is None:
            names = refuse_imports(self.tuned.models, self.settings.params, "--models") if self.tuned else default
        specs = [
            parse_spec(text, self.settings.parameters) for name in names for text in GROUPS.get(name.lower(), [name])
        ]
        if not specs:
            raise CatbenchError("The list of models is empty. Name one, or pass --models all.")
        preset: Preset = "library" if self.settings.params == "library" else "default"
        shape = Shape(len(self.dataset), 1, 1, False, len(self.dataset.schema.classes), (), self.settings.seed)
        return list({spec.label: resolve_model(spec, preset, shape) for spec in specs}.values())

    def tuned_for(self, method: str, candidate: Candidate) -> Candidate:
        """Parameters that the user spelled out win over those from `tune`."""
        found = self.tuned.get(method, candidate.label) if self.tuned else None
        return replace(candidate, params=found | candidate.params) if found else candidate

    def job(self, method: str, split: Split, candidates: Sequence[Candidate], **wishes: Any) -> Job:
        return Job(method, FeaturePlan.of(method, self.settings), split, tuple(candidates), self.objective, **wishes)

    def checked(self, splits: list[Split]) -> list[Split]:
        """Refuse splits that the metric cannot score."""
        dataset, metric = self.dataset, self.objective.metric
        if metric.name in ("auc", "r2") and any(np.ptp(dataset.y[split.test]) == 0 for split in splits):
            raise CatbenchError(
                f"In some splits every held-out row has the same target, so they have no {metric.title}. "
                "Raise --test-size, bring more rows, or choose another --metric."
            )
        if dataset.times is not None and dataset.groups is not None:
            rows = counted(round(fmean(len(split.train) for split in splits)), "row")
            self.notice(f"Training leaves out later rows and the held-out groups, which leaves {rows} on average.")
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
        constants = [
            objective.metric.score(
                dataset.y[split.test], objective.constant(targets.take(split.train), len(split.test))
            )
            for split in splits
        ]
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
            settings=msgspec.to_builtins(self.settings) | resolved,
            versions=library_versions(),
            splits=describe_splits(dataset, splits),
            constant=fmean(constants),
            cells=cells,
            notices=self.notices,
            seconds=time.time() - self.watcher.started,
            **parts,
        )


def open_study(data: Any, settings: Settings, watcher: Watcher | None = None) -> Study:
    """`data` is a path, a DataFrame, a Dataset, or None for the one that the settings name."""
    from catbench.data.load import load_dataset

    watcher = watcher or Watcher()
    if settings.fold_column and (settings.group or settings.time):
        raise CatbenchError("--fold-column sets the splits, so --group and --time could not apply. Keep one of them.")
    source = None if isinstance(data, Dataset) else settings.data if data is None else data
    dataset = data if isinstance(data, Dataset) else load_dataset(source, settings)
    leaks = leak_notices(dataset)
    if settings.split_duplicates:
        dataset = replace(dataset, twins=None)
    elif dataset.groups is None and dataset.times is None and dataset.folds is None:
        dataset = without_chance_twins(dataset)
    _check_parameter_tables(settings)
    study = Study(dataset, settings, choose_objective(dataset, settings), watcher, source=source)
    if settings.params not in ("default", "library"):
        study.tuned = read_parameters(settings.params, dataset)
        if changed := study.tuned.differences(settings, study.objective):
            study.notice(
                f"{settings.params} was tuned with {changed}, and this run is not. Its parameters may not suit."
            )
    for message in [*dataset.notices, *leaks]:
        study.notice(message)
    return study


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


def overlap_of(splits: list[Split]) -> float:
    return sum(len(split.test) for split in splits) / sum(len(split.train) for split in splits)


def _method_label(name: str) -> str:
    return name.strip() if ":" in name or "(" in name else name.strip().lower()


def _check_parameter_tables(settings: Settings) -> None:
    for name in settings.parameters:
        if ":" not in name and name not in METHODS and name not in MODELS:
            raise unknown_name("method or model for [parameters] called", name, [*METHODS, *MODELS])
