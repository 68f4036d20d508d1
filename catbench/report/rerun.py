"""The command, settings and versions that would give a result again."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

import msgspec
import tomli_w

from catbench.base.results import Result
from catbench.base.settings import Settings
from catbench.base.study import Design, StudyResult
from catbench.report.document import Entry, TextTable
from catbench.report.page import Item, Listing

_CONFIG = "rerun.toml"
# Written as flags. Any other setting goes in a config, which every command takes.
_COMMON = ("target", "metric", "params", "repeats", "test_size", "seed", "categorical", "numeric", "drop", "id")
_FLAGS = {
    "compare": (*_COMMON, "methods", "models"),
    "tune": (*_COMMON, "methods", "models", "trials", "time_budget", "nested"),
    "train": (*_COMMON, "method", "model", "importance"),
    "ensemble": (*_COMMON, "methods", "models", "strategy", "time_budget"),
    "evaluate": ("baseline", "tolerance", "threshold"),
}
_OUTPUTS = {"tune": "params.json", "train": "model.catbench", "ensemble": "ensemble.catbench"}
_NO_BEARING = ("data", "jobs", "cache", "scheduler", "format")


def rerun_items(result: Result) -> list[Item]:
    command, config = rerun_command(result)
    items: list[Item] = [Listing("Command", command)]
    if config:
        items.append(Listing(f"Its config, {_CONFIG}", config))
    data, splits = result.dataset, result.splits
    facts = {"data": data.name, "SHA-256": data.sha256, "rows": f"{data.rows:,}"}
    facts |= {"training rows": f"{splits.train_rows:,.0f}", "held-out rows": f"{splits.test_rows:,.0f}"}
    used = {name: value for name, value in result.settings.items() if name in _FLAGS[result.command]}
    shown = facts | used | _changed(result.settings, Settings()) | {"log_target": result.settings.get("log_target")}
    return [*items, _facts("Settings", {k: v for k, v in shown.items() if k != "columns"}), _versions(result.versions)]


def rerun_command(result: Result) -> tuple[str, str]:
    """A command line, and the TOML that it reads, if it needs any."""
    changed = _changed(result.settings, Settings())
    if changed.get("log_target") == (result.metric == "rmsle"):
        del changed["log_target"]
    flags = {name: changed.pop(name) for name in _FLAGS[result.command] if name in changed}
    words = ["catbench", result.command]
    if result.command == "evaluate":
        words.append("MODEL.catbench")
    if result.dataset.synthetic:
        return shlex.join(words + _flag_words({k: v for k, v in flags.items() if k != "target"})), ""
    # The task is recorded even when it was detected, and alone it is not worth a config.
    if changed.keys() == {"task"} and result.command != "evaluate":
        flags["task"] = changed.pop("task")
    data = result.settings.get("data")
    words += [data if isinstance(data, str) and data != "-" else result.dataset.name, *_flag_words(flags)]
    words += ["--config", _CONFIG] if changed else []
    words += ["-o", _OUTPUTS[result.command]] if result.command in _OUTPUTS else []
    return shlex.join(words), tomli_w.dumps(_without_nulls(changed))


def study_rerun_items(result: StudyResult) -> list[Item]:
    settings = msgspec.to_builtins(result.settings)
    flags = _changed(settings, Design()) | ({"seed": result.seed} if result.seed else {})
    command = Listing("Command", shlex.join(["catbench", "cardinality", *_flag_words(flags)]))
    return [command, _facts("Settings", settings | {"seed": result.seed}), _versions(result.versions)]


def _changed(settings: Mapping[str, Any], defaults: msgspec.Struct) -> dict[str, Any]:
    usual = msgspec.to_builtins(defaults)
    return {k: v for k, v in settings.items() if k in usual and k not in _NO_BEARING and v != usual[k]}


def _flag_words(flags: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in flags.items():
        if isinstance(value, list | tuple):
            # Methods and models keep their commas inside brackets; a column's name needs them escaped.
            comma = "," if name in ("methods", "models") else "\\,"
            value = ",".join(str(item).replace(",", comma) for item in value)
        words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return words


def _without_nulls(value: Any) -> Any:
    """TOML cannot write them."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value if item is not None] if isinstance(value, list) else value


def _versions(versions: Mapping[str, str]) -> TextTable:
    return TextTable(
        "Versions", ["software", "version"], [[name, text] for name, text in versions.items()], [], "", None
    )


def _facts(title: str, facts: Mapping[str, Any]) -> TextTable:
    rows: list[list[str | Entry]] = [
        [name.replace("_", "-"), _written(value)] for name, value in facts.items() if value not in (None, [], "")
    ]
    return TextTable(title, ["name", "value"], rows, numeric_from=None)


def _written(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
