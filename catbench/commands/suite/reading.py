"""From a suite file to each table's checked settings."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from catbench.base.config import checked_keys, grid_settings, read_toml
from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.files import PathText
from catbench.base.settings import Data, Settings
from catbench.base.specs import parse_spec, split_specs
from catbench.encoders.registry import resolve_method, resolve_methods
from catbench.models.registry import GROUPS, MODELS

Source = PathText | Mapping[str, Any]

_MERGED = ("columns", "parameters")  # An entry adds to these tables. Any other key of its own replaces the shared one.


@dataclass(frozen=True)
class Entry:
    name: str
    settings: Settings
    frame: Data | None  # From Python, in place of a file.


@dataclass(frozen=True)
class Suite:
    name: str
    entries: list[Entry]


def read_suite(source: Source, options: Mapping[str, Any]) -> Suite:
    """Options win over an entry's keys, and those over the keys at the top."""
    if isinstance(source, Mapping):
        keys, folder, where = dict(source), Path(), "the suite"
    elif isinstance(source, str | PathLike):
        keys, folder, where = read_toml(Path(source), "suite"), Path(source).parent, fspath(source)
    else:
        raise CatbenchError(f"A suite is a TOML file or a dict of its keys, not a {type(source).__name__}.")
    tables = keys.pop("data", None)
    if not isinstance(tables, list | tuple) or not tables or not all(isinstance(own, Mapping) for own in tables):
        raise CatbenchError(f"There are no tables in {where}. Give each a [[data]] entry with its data and target.")
    shared, entries = _checked(keys, folder, where), []
    for number, (name, table) in enumerate(zip(_names(tables), tables, strict=True), start=1):
        place, data = f"{where}, table {number}", table.get("data")
        if data is None:
            raise CatbenchError(f'In {place}: no file is named. Add data = "FILE".')
        frame = data if hasattr(data, "shape") else None
        own = {key: value for key, value in table.items() if key != "name" and (key != "data" or frame is None)}
        own = _checked(own, folder, place)
        merged = shared | own | {key: shared.get(key, {}) | own.get(key, {}) for key in _MERGED}
        settings = grid_settings(options, None, merged)
        _check_built_ins(settings)
        entries.append(Entry(name, settings, frame))
    return Suite("Suite" if isinstance(source, Mapping) else Path(source).name, entries)


def _checked(keys: Mapping[str, Any], folder: Path, where: str) -> dict[str, Any]:
    """`method` and `model` are for `train`. Without their lists beside them, they are slips."""
    for key in ("method", "model"):
        if key in keys and f"{key}s" not in keys:
            raise CatbenchError(f"In {where}: a suite has no key '{key}'. Did you mean '{key}s'?")
    return checked_keys(keys, folder, where)


def _check_built_ins(settings: Settings) -> None:
    """A slip in one of our own names is a fault of the file. What cannot be imported fails only its cells."""
    for method in [*(settings.methods or []), *(rule.method for rule in settings.columns.values() if rule.method)]:
        if ":" not in method:
            resolve_methods([method], settings.parameters)
            continue
        for part in split_specs(method, "+"):
            if not parse_spec(part).imported:
                resolve_method(part, settings.parameters)
    for model in settings.models or []:  # Their parameters depend on each table's target.
        spec = parse_spec(model)
        if not spec.imported and spec.name not in MODELS and model.lower() not in GROUPS:
            raise unknown_name("model", spec.name, [*MODELS, *GROUPS])


def _names(tables: list[Mapping[str, Any]] | tuple[Mapping[str, Any], ...]) -> list[str]:
    """Its own name, or else its path as written. Equal names gain their targets, and then their places."""
    paths = [fspath(table["data"]) if isinstance(table.get("data"), str | PathLike) else "table" for table in tables]
    names = [str(table.get("name", path)) for table, path in zip(tables, paths, strict=True)]
    for marks in ([table.get("target") for table in tables], range(1, len(tables) + 1)):
        counts = Counter(names)
        names = [
            f"{name} ({mark})" if counts[name] > 1 and mark else name for name, mark in zip(names, marks, strict=True)
        ]
    return names
