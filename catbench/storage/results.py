"""Read saved JSON results."""

from pathlib import Path
from typing import Any

import msgspec

from catbench.base.errors import CatbenchError
from catbench.base.files import PathText
from catbench.base.metrics import Metric
from catbench.base.results import FORMAT, Result


def read_result(path: PathText) -> Result:
    if (content := read_json(path)).get("command") == "suite":
        raise CatbenchError(f"{path} holds a suite, not one table's result. Make one with `catbench compare -o FILE`.")
    return as_document(content, Result, path)


def read_json(path: PathText) -> dict[str, Any]:
    """Any catbench result, checked only as far as its format number."""
    from charset_normalizer import from_bytes

    try:
        # PowerShell's `>` writes UTF-16.
        text = str(from_bytes(Path(path).read_bytes(), cp_isolation=["utf_8", "utf_16"], threshold=1).best() or "")
        content = msgspec.json.decode(text)
    except OSError as error:
        raise CatbenchError(f"Cannot read {path}: {error.strerror}.") from None
    except msgspec.DecodeError, RecursionError:
        raise _not_a_result(path, "it is not complete JSON") from None
    body = "results" if isinstance(content, dict) and content.get("command") == "suite" else "cells"
    if not isinstance(content, dict) or type(content.get("format")) is not int or body not in content:
        raise _not_a_result(path, "it has no format number or no cells")
    if content["format"] > FORMAT:
        raise CatbenchError(f"{path} has result format {content['format']}, from a newer catbench. Upgrade to read it.")
    if not content[body]:
        raise _not_a_result(path, "it has no cells")
    return content


def as_document[Document](content: dict[str, Any], kind: type[Document], path: PathText) -> Document:
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise _not_a_result(path, str(error).replace("`", "")) from None


def _not_a_result(path: PathText, cause: str) -> CatbenchError:
    return CatbenchError(f"{path} is not a catbench result ({cause}). Make one with `catbench compare -o FILE`.")


def read_baseline(path: PathText, target: str, metric: Metric) -> Result:
    """A result that scores of this target and metric can be set against."""
    baseline = read_result(path)
    saved = baseline.scoring
    for what, same, before, now in (
        ("target", baseline.dataset.target.casefold() == target.casefold(), baseline.dataset.target, target),
        ("metric", saved.title == metric.title, saved.name, metric.name),
        ("positive class", not metric.uses_positive or saved.positive == metric.positive, baseline.positive, "another"),
    ):
        if not same:
            raise CatbenchError(
                f"The baseline {path} has the {what} {before}, and this run has {now}, so their scores cannot be "
                f"compared. Use the same {what}, or save a new baseline."
            )
    if baseline.best is None or not baseline.best.scores or not baseline.splits.train_rows:
        raise CatbenchError(f"The baseline {path} has no scored pipeline. Save a new one with `catbench compare -o`.")
    return baseline
