"""Commands to copy: the one that would give a result again, and the one that comes after it."""

import shlex
from collections.abc import Mapping
from typing import Any

import msgspec
import tomli_w

from catbench.base.options import TrainOptions
from catbench.base.results import Cell, Result
from catbench.base.settings import Settings

RERUN_CONFIG = "rerun.toml"
# Written as flags. Any other setting goes in a config, which every command takes.
_COMMON = (
    "target",
    "metric",
    "positive",
    "params",
    "repeats",
    "test_size",
    "seed",
    "categorical",
    "numeric",
    "drop",
    "id",
    "weight",
    "exposure",
)
FLAGS = {
    "compare": (*_COMMON, "methods", "models", "time_budget"),
    "tune": (*_COMMON, "methods", "models", "trials", "time_budget", "nested"),
    "train": (*_COMMON, "method", "model", "importance"),
    "ensemble": (*_COMMON, "methods", "models", "strategy", "time_budget"),
    "evaluate": ("baseline", "tolerance", "threshold"),
}
_OUTPUTS = {"tune": "params.json", "train": "model.catbench", "ensemble": "ensemble.catbench"}
_NO_BEARING = ("data", "jobs", "cache", "scheduler", "format")


def rerun_command(result: Result) -> tuple[str, str]:
    """A command line, and the TOML that it reads, if it needs any."""
    changed = _deliberate(result)
    flags = {name: changed.pop(name) for name in FLAGS[result.command] if name in changed}
    words = ["catbench", result.command]
    if result.command == "evaluate":
        words.append("MODEL.catbench")
    if result.dataset.synthetic:
        return shlex.join(words + flag_words({k: v for k, v in flags.items() if k != "target"})), ""
    # The task is recorded even when it was detected, and alone it is not worth a config.
    if changed.keys() == {"task"} and result.command != "evaluate":
        flags["task"] = changed.pop("task")
    data = result.settings.get("data")
    words += [data if isinstance(data, str) and data != "-" else result.dataset.name, *flag_words(flags)]
    words += ["--config", RERUN_CONFIG] if changed else []
    words += ["-o", _OUTPUTS[result.command]] if result.command in _OUTPUTS else []
    return shlex.join(words), tomli_w.dumps(_without_nulls(changed))


def train_command(result: Result, cell: Cell, saved_as: str | None) -> str | None:
    """None if the settings are more than flags can say, and the result that holds them was not saved."""
    output = ["-o", _OUTPUTS["train"]]
    if saved_as:
        return shlex.join(["catbench", "train", "--from", saved_as, *output])
    changed = _deliberate(result)
    flags = {name: value for name, value in changed.items() if name in TrainOptions.__annotations__ or name == "target"}
    flags = {name: value for name, value in flags.items() if name not in ("method", "model")}
    data = result.settings.get("data")
    if not isinstance(data, str) or data == "-" or any(isinstance(value, dict) for value in flags.values()):
        return None
    flags |= {"method": cell.method, "model": cell.model}
    return shlex.join(["catbench", "train", data, *flag_words(flags), *output])


def _deliberate(result: Result) -> dict[str, Any]:
    changed = changed_settings(result.settings, Settings())
    if changed.get("log_target") == (result.scoring.rewards == "log mean") and not result.scoring.relative:
        del changed["log_target"]
    return changed


def changed_settings(settings: Mapping[str, Any], defaults: msgspec.Struct) -> dict[str, Any]:
    usual = msgspec.to_builtins(defaults)
    return {k: v for k, v in settings.items() if k in usual and k not in _NO_BEARING and v != usual[k]}


def flag_words(flags: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in flags.items():
        if isinstance(value, list | tuple):
            # Methods and models keep their commas inside brackets; a column's name needs them escaped.
            comma = "," if name in ("methods", "models") else "\\,"
            value = ",".join(str(item).replace(",", comma) for item in value)
        flag = f"{'no_' if value is False else ''}{name}".replace("_", "-")
        words += [f"--{flag}"] if isinstance(value, bool) else [f"--{flag}", str(value)]
    return words


def _without_nulls(value: Any) -> Any:
    """TOML cannot write them."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value if item is not None] if isinstance(value, list) else value
