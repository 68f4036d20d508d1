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
from catbench.base.prints import prints_aside
from catbench.base.specs import Spec

FAILURES = (Exception, SystemExit)  # Users' code may give up with `sys.exit`.


def imported_object(path: str) -> Any:
    module_name, _, class_name = path.partition(":")
    try:
        with prints_aside():
            found = getattr(import_module(module_name), class_name, None)
    except ModuleNotFoundError as error:
        raise CatbenchError(
            f"Cannot import {module_name}: {error}. Install it beside catbench or, if it is a file of your own, "
            "put its folder on the path: PYTHONPATH=. for the current one."
        ) from None
    except FAILURES as error:
        raise CatbenchError(f"Cannot import {module_name} ({cause_of(error)}).") from None
    if found is None and module_name == "__main__":
        raise CatbenchError(
            f"Cannot find {path}. Fits run in other processes, which cannot see what a script or a notebook defines. "
            f"Move {class_name} to a module, and name that."
        )
    if found is None:
        raise CatbenchError(f"The module {module_name} has no '{class_name}'. Check the spelling.")
    return found


def cause_of(error: BaseException) -> str:
    """An error of users' code, short enough to quote. Its type often says more than its text, as a KeyError's does."""
    text = " ".join(str(error).split())[:160].rstrip(".")
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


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
