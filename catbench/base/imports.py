"""Classes and functions that users name by import path, as `package.module:Name`."""

import hashlib
import inspect
import re
import shlex
import sys
from collections.abc import Collection
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.specs import Spec


def imported_object(path: str) -> Any:
    module_name, _, class_name = path.partition(":")
    try:
        return getattr(import_module(module_name), class_name)
    except AttributeError:
        raise CatbenchError(f"The module {module_name} has no '{class_name}'. Check the spelling.") from None
    except Exception as error:
        raise CatbenchError(f"Cannot import {module_name}: {error}. Install it beside catbench.") from None


def package_of(path: str) -> str:
    return path.replace(":", ".").partition(".")[0]


def allowed_packages(allowed: str | Collection[str]) -> set[str]:
    """Each of `allowed` is a package, an import path, or a comma list of them."""
    names = (allowed if isinstance(allowed, str) else ",".join(allowed)).split(",")
    return {package_of(name.strip()) for name in names} - {""}


def estimator_class(path: str, action: str) -> type[Any]:
    """The class at `path`, if it has scikit-learn's interface with the method `action`. Nothing is called."""
    found = imported_object(path)
    needed = ("fit", action, "get_params")
    if not inspect.isclass(found) or not all(hasattr(found, name) for name in needed):
        raise CatbenchError(f"{path} is not an estimator class with fit, {action} and get_params, so it was not used.")
    return found


def refuse_imports(labels: list[str], source: str, flag: str) -> list[str]:
    """For methods, models and metrics that a saved result names. Only the user may name one that is imported."""
    if imported := [label for label in labels if re.search(r"(^|\+)[^(+]*:", label)]:
        raise CatbenchError(
            f"{source} names {imported[0]}, and using it imports code. "
            f"If you trust it, name it yourself: {flag} {shlex.quote(','.join(labels))}"
        )
    return labels


def check_parameters(spec: Spec, found: type[Any]) -> None:
    accepted = inspect.signature(found).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
        for name in spec.params:
            if name not in accepted:
                raise unknown_name(f"parameter of {spec.name} called", name, accepted)


def seeded(found: type[Any], params: dict[str, Any], seed: int) -> Any:
    """An instance that repeats exactly, if the class takes a seed."""
    seeds = {"random_state": seed} if "random_state" in inspect.signature(found).parameters else {}
    return found(**({} if "random_seed" in params else seeds) | params)


def code_version(path: str) -> str:
    """Changes when the package is upgraded or the class's own source file is edited."""
    module_name, _, class_name = path.partition(":")
    found = getattr(import_module(module_name), class_name)
    package = module_name.partition(".")[0]
    try:
        version = metadata.version(package)
    except metadata.PackageNotFoundError:
        version = getattr(sys.modules[package], "__version__", "")
    source = getattr(sys.modules.get(found.__module__), "__file__", None)
    return f"{version} {hashlib.sha256(Path(source).read_bytes()).hexdigest()[:12] if source else ''}".strip()
