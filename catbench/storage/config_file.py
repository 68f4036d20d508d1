"""Write the options in force, and every column's kind, as a config to edit."""

import os
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, check_outputs
from catbench.base.settings import Data, Settings
from catbench.data.schema import DROPPED, Schema
from catbench.io.names import ColumnFinder
from catbench.io.reader import is_path

_HEAD = """\
# Any catbench option can go here; flags win.
# A column takes: kind (numeric, boolean, ordinal, unordered, date, text, id), order, missing, fill, method.
# doubtful lets training rows read whole numbers the other way too. Remove it to settle the kind.

"""
# What these said is now under each column, or concerned only this run.
_NOT_SAVED = ("data", "categorical", "numeric", "text", "id", "columns", "format")


def check_new_config(path: PathText) -> None:
    if Path(path).exists():
        raise CatbenchError(f"{path} exists, and may hold your edits. Move it away to write a new one.")
    check_outputs([path])


def config_text(data: Data, settings: Settings, schema: Schema, folder: Path) -> str:
    defaults = msgspec.to_builtins(Settings())
    options: dict[str, Any] = {}
    if is_path(data) and Path(data).is_file():
        options["data"] = str(data) if Path(data).is_absolute() else os.path.relpath(data, folder)
    for name, value in msgspec.to_builtins(settings).items():
        if value != defaults[name] and name not in _NOT_SAVED:
            options[name.replace("_", "-")] = value
    if schema.target is not None:
        options |= {"target": schema.target.name, "task": schema.task}
    if ids := [column.name for column in schema.columns if column.kind == "id" and column.name == schema.id]:
        options["id"] = ids

    columns = [*schema.columns, *filter(None, [schema.target])]
    finder = ColumnFinder([column.name for column in columns])
    rules = {finder.require(name): msgspec.to_builtins(rule) for name, rule in settings.columns.items()}
    forced = {finder.require(name) for name in settings.numeric if finder.has(name)}
    sections = []
    for column in columns:
        detected = column is not schema.target and column.left_out not in (DROPPED, "empty")
        rule = rules.get(column.name, {}) | ({"kind": column.kind} if detected or column.name in forced else {})
        rule = {key: value for key, value in (rule | {"doubtful": column.doubtful}).items() if value is not False}
        sections += [tomli_w.dumps({"columns": {column.name: rule}})] if rule else []
    return _HEAD + "\n".join([tomli_w.dumps(options), *sections])
