"""From a suite file to each table's checked settings."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from catbench.base.config import checked_keys, grid_settings, read_toml
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText
from catbench.base.settings import Data, Settings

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
    shared, entries = checked_keys(keys, folder, where), []
    for number, (name, table) in enumerate(zip(_names(tables), tables, strict=True), start=1):
        place, data = f"{where}, table {number}", table.get("data")
        if data is None:
            raise CatbenchError(f'In {place}: no file is named. Add data = "FILE".')
        frame = data if hasattr(data, "shape") else None
        own = {key: value for key, value in table.items() if key != "name" and (key != "data" or frame is None)}
        own = checked_keys(own, folder, place)
        merged = shared | own | {key: shared.get(key, {}) | own.get(key, {}) for key in _MERGED}
        entries.append(Entry(name, grid_settings(options, None, merged), frame))
    return Suite("Suite" if isinstance(source, Mapping) else Path(source).name, entries)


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
