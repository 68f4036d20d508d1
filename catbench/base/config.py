"""Turn a config file and the options given on top of it into checked Settings."""

import re
import reprlib
import tomllib
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import msgspec

from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.settings import ColumnRule, Settings
from catbench.base.specs import split_specs

DEFAULT_CONFIG = Path("catbench.toml")

_SPEC_LISTS = ("methods", "models")
_TEXT_LISTS = ("categorical", "numeric", "text", "drop", "id", "missing")
_COLUMN_NAMES = ("target", "weight", "exposure", "group", "time", "fold_column")
_PATHS = ("data", "baseline", "params")
_NOT_PATHS = ("-", "default", "library")


def make_settings(
    options: Mapping[str, Any], config: str | PathLike[str] | None = None, inherited: Mapping[str, Any] | None = None
) -> Settings:
    """Options that are not None win over the config, and that over what a saved result passes on."""
    given = _normalised({name: value for name, value in options.items() if value is not None})
    stored = {name: value for name, value in (inherited or {}).items() if value is not None}
    stored |= _read_config(Path(config)) if config is not None else {}
    try:
        return msgspec.convert(stored | given, Settings)
    except msgspec.ValidationError as error:
        raise CatbenchError(explained(error, stored | given)) from None


def grid_settings(
    options: Mapping[str, Any], config: str | PathLike[str] | None, inherited: Mapping[str, Any] | None = None
) -> Settings:
    """For a function that takes lists, where `method` or `model` would otherwise be passed over."""
    for name in ("method", "model"):
        if options.get(name) is not None:
            raise CatbenchError(f"This function takes {name}s, not {name}.")
    return make_settings(options, config, inherited)


def read_toml(path: Path, noun: str) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise CatbenchError(f"Cannot read the {noun} {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise CatbenchError(f"The {noun} {path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise CatbenchError(f"The {noun} {path} is not valid TOML: {error}.") from None


def checked_keys(keys: Mapping[str, Any], folder: Path, where: str) -> dict[str, Any]:
    """A file's keys as options, with their paths taken from `folder`."""
    try:
        stored = _normalised(keys)
        msgspec.convert(stored, Settings)
    except msgspec.ValidationError as error:
        raise CatbenchError(f"In {where}: {explained(error, stored)}") from None
    except CatbenchError as error:
        raise CatbenchError(f"In {where}: {error}") from None
    for name in _PATHS:
        if stored.get(name) not in (None, *_NOT_PATHS):
            stored[name] = str(folder / Path(stored[name]).expanduser())
    return stored


def _read_config(path: Path) -> dict[str, Any]:
    return checked_keys(read_toml(path, "config"), path.parent, str(path))


def _normalised(options: Mapping[str, Any]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in options.items():
        name = key.replace("-", "_")
        if name == "no_cache" and isinstance(value, bool):
            name, value = "cache", not value
        if name not in Settings.__struct_fields__:
            raise unknown_name("option", key, Settings.__struct_fields__)
        value = value.tolist() if hasattr(value, "tolist") else value  # From NumPy or pandas.
        if (name in _COLUMN_NAMES and type(value) is int) or (name == "positive" and isinstance(value, int | float)):
            value = str(value)
        elif name in _TEXT_LISTS and isinstance(value, list | tuple | set):
            value = [str(item) for item in value]
        elif isinstance(value, PathLike):
            value = fspath(value)
        elif isinstance(value, str) and name in _SPEC_LISTS:
            value = split_specs(value)
        elif isinstance(value, str) and name in _TEXT_LISTS:
            value = _split_names(value)
        elif name == "columns" and isinstance(value, Mapping):
            value = {column: _column_rule(column, rule) for column, rule in value.items()}
        result[name] = value
    return result


def _split_names(text: str) -> list[str]:
    """A comma list, in which `\\,` stands for a comma inside a name."""
    return [name.replace("\\,", ",").strip() for name in re.split(r"(?<!\\),", text) if name.strip()]


def _column_rule(column: str, rule: Any) -> Any:
    if not isinstance(rule, Mapping):
        return rule
    for key in rule:
        if key not in ColumnRule.__struct_fields__:
            raise unknown_name(f"key for column '{column}' called", key, ColumnRule.__struct_fields__)
    # People write order = [1, 2, 3] and missing = [-999]; cells are text.
    return {key: [str(item) for item in value] if isinstance(value, list) else value for key, value in rule.items()}


def explained(error: msgspec.ValidationError, options: Mapping[str, Any]) -> str:
    problem, _, place = str(error).replace("`", "").partition(" - at $.")
    problem = problem.replace("Invalid enum value", "there is no choice").replace(" | null", "")
    value = f" = {reprlib.repr(options[place])}" if place in options else ""
    return f"Bad value for {place.replace('_', '-')}{value}: {problem[0].lower()}{problem[1:]}."
