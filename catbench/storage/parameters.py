"""The file that `tune` writes: parameters per pipeline, and which rows chose them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs

from catbench.base.errors import CatbenchError
from catbench.base.imports import refuse_imports
from catbench.base.results import Result, SearchedRows
from catbench.base.settings import Settings
from catbench.base.specs import parse_spec
from catbench.data.dataset import Dataset
from catbench.data.identity import fingerprinted_columns, row_fingerprints
from catbench.models.objective import Objective
from catbench.storage.results import read_result


@dataclass(frozen=True)
class TunedParameters:
    result: Result
    search: SearchedRows

    @property
    def methods(self) -> list[str]:
        return self._searched.methods

    @property
    def models(self) -> list[str]:
        return self._searched.models

    @property
    def _searched(self) -> Result:
        return structs.replace(self.result, cells=[c for c in self.result.cells if self.get(*c.key) is not None])

    def get(self, method: str, model: str) -> dict[str, Any] | None:
        cell = self.result.cell(method, model)
        if not cell or cell.status != "ok" or cell.stopped_early:
            return None
        tuned = dict(cell.tuned)
        if "epsilon" in tuned.keys() - parse_spec(model, self.result.settings.get("parameters")).params.keys():
            # Format 1 searched epsilon_scale under this name, also where the model had no use for it.
            epsilon = tuned.pop("epsilon")
            tuned |= {"epsilon_scale": epsilon} if cell.estimator == "SVR" else {}
        return tuned

    def encoding(self, method: str, model: str) -> dict[str, dict[str, Any]]:
        cell = self.result.cell(method, model)
        return cell.tuned_encoding if cell else {}

    def with_objective(self, settings: Settings) -> Settings:
        """For the same target, the search's task, metric, weight and exposure stand in for any that were not given."""
        tuned = self.result.dataset
        if (settings.target or "").casefold() != tuned.target.casefold() or settings.task not in (None, tuned.task):
            return settings
        for name in ("weight", "exposure"):
            if not getattr(settings, name) and (column := self.result.settings.get(name)):
                settings = structs.replace(settings, **{name: str(column)})
        if settings.metric:
            return structs.replace(settings, task=tuned.task)
        (metric,) = refuse_imports([self.result.metric], settings.params, "--metric")
        logged = self.result.settings.get("log_target") is True if settings.log_target is None else settings.log_target
        positive = settings.positive or self.result.positive
        return structs.replace(settings, task=tuned.task, metric=metric, log_target=logged, positive=positive)

    def check_task(self, dataset: Dataset, path: str) -> None:
        if (task := self.result.dataset.task) != dataset.schema.task:
            raise CatbenchError(f"{path} was tuned for {task}, and this is {dataset.schema.task}. Tune again.")

    def seen_rows(self, dataset: Dataset) -> np.ndarray:
        """Whether the search saw each row. If the columns have changed there is no telling, so all count as seen."""
        if fingerprinted_columns(dataset) != self.search.columns:
            return np.ones(len(dataset), bool)
        packed = self.search.fingerprints
        seen = np.frombuffer(packed, "<u8", len(packed) // 8)
        return np.isin(row_fingerprints(dataset), seen) | np.isin(row_fingerprints(dataset, with_target=False), seen)

    def differences(self, settings: Settings, objective: Objective) -> str:
        """The search's flags for columns and metric that this run does not share."""
        tuned = self.result.settings
        flags = [] if self.result.metric == objective.metric_name else [f"--metric {self.result.metric}"]
        for name in ("drop", "categorical", "numeric"):
            if absent := [str(column) for column in tuned.get(name) or () if column not in getattr(settings, name)]:
                flags.append(f"--{name} {','.join(absent)}")
        return " ".join(flags)


def describe_search(dataset: Dataset, rows: np.ndarray, nested: bool) -> SearchedRows:
    whole, features = (np.unique(row_fingerprints(dataset, with_target)[rows]) for with_target in (True, False))
    # Where features alone tell rows apart, they still do after the target has been rescaled.
    packed = (features if len(features) == len(whole) else whole).astype("<u8").tobytes()
    return SearchedRows(
        rows=len(rows),
        nested=nested,
        columns=fingerprinted_columns(dataset),
        fingerprints=packed,
    )


def read_parameters(path: str) -> TunedParameters:
    try:
        result = read_result(path)
    except CatbenchError as error:
        raise CatbenchError(f"--params takes 'default', 'library' or a file from tune. {error}") from None
    if result.search is None:
        raise CatbenchError(f"{path} comes from {result.command}. --params takes the file that `tune -o` writes.")
    return TunedParameters(result, result.search)
