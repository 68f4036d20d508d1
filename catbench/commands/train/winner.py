"""Which pipeline `train` fits, and with what settings, when a saved result names it."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from msgspec import structs

from catbench.base.config import make_settings
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText
from catbench.base.imports import refuse_imports
from catbench.base.results import Cell, Result
from catbench.base.settings import Settings
from catbench.base.text import listed
from catbench.storage.results import read_result

# These say how and where the saved run went, and not what its pipelines are.
_NOT_INHERITED = (
    *("methods", "models", "race", "baseline", "tolerance", "threshold", "trials", "time_budget", "nested"),
    *("strategy", "importance", "jobs", "time_limit", "cache", "scheduler", "format"),
)


def is_result_name(data: object) -> bool:
    return isinstance(data, str | PathLike) and Path(data).suffix.lower() == ".json"


def training_settings(
    options: Mapping[str, Any], config: PathText | None, source: Result | PathText | None
) -> Settings:
    """Options win over the saved result's settings, and those over the config."""
    given = {name: value for name, value in options.items() if value is not None}
    if source is None and is_result_name(given.get("data")):
        source = given.pop("data")
    settings = make_settings(given, config)
    if source is None:
        if settings.params in ("default", "library") or (settings.method and settings.model):
            return settings
        source, given = settings.params, given | {"params": None, "method": settings.method, "model": settings.model}

    result, name = (source, "The result") if isinstance(source, Result) else (read_result(source), fspath(source))
    cell = _best_cell(result, name, given.get("method"), given.get("model"))
    inherited = {
        key: value
        for key, value in result.settings.items()
        if key in Settings.__struct_fields__
        if key not in _NOT_INHERITED
    }
    if settings.data or inherited.get("data") == "-":
        inherited["data"] = settings.data
    elif inherited.get("data") and not isinstance(source, Result):
        inherited["data"] = _same_data(str(inherited["data"]), result, name)
    if given.get("metric", result.metric) != result.metric:
        inherited.pop("log_target", None)  # It followed from the old metric.
    if result.search:
        if isinstance(source, Result):
            raise CatbenchError("Tuned parameters are read from a file. Save the result, and pass its path as params.")
        inherited["params"] = name
    chosen = {key: value for key, value in given.items() if value is not None}
    merged = make_settings(inherited | chosen | {"method": cell.method, "model": cell.model}, config)
    if not isinstance(source, Result):
        own = {label.lower() for label, _ in _named(settings)}
        for label, flag in _named(merged):
            refuse_imports([] if label.lower() in own else [label], name, flag)
    return merged


def _same_data(data: str, result: Result, name: str) -> str:
    """The path is relative to wherever the saved run was made, so the content decides which file is meant."""
    for path in (Path(data), Path(name).parent / data):
        with suppress(OSError), path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == result.dataset.sha256:
                return str(path)
    raise CatbenchError(f"The {data} that {name} was made from is not here, or has changed. Name the data to train on.")


def _named(settings: Settings) -> list[tuple[str, str]]:
    """Every method, model and metric in the settings, each with the way to name it."""
    named = [(label, "--method") for label in (settings.method, *(settings.methods or ()))]
    named += [(label, "--model") for label in (settings.model, *(settings.models or ()))]
    named += [(rule.method, f"in the config, columns.{column}.method =") for column, rule in settings.columns.items()]
    return [(label, flag) for label, flag in (*named, (settings.metric, "--metric")) if label]


def _best_cell(result: Result, name: str, method: str | None, model: str | None) -> Cell:
    if result.command in ("ensemble", "evaluate"):
        raise CatbenchError(f"{name} comes from {result.command}. train takes the result of compare or tune.")
    cells = [
        cell
        for cell in result.cells
        if (method or cell.method).lower() == cell.method.lower()
        and (model or cell.model).lower() == cell.model.lower()
    ]
    if (best := structs.replace(result, cells=cells).best) is None:
        scored = listed(cell.name for cell in result.cells if cell.status == "ok") or "none"
        raise CatbenchError(f"{name} has no such scored pipeline. It has: {scored}.")
    return best
