"""What `train` and `ensemble` share: fit, save, and show."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from catbench.base.settings import Settings
from catbench.cli.console import say
from catbench.cli.output import finish, watching
from catbench.commands.final_model import FitFailedError, fit_model


def fit_and_save(
    description: str, fit: Callable[..., Any], settings: Settings, output: Path | None, oof: Path | None
) -> None:
    try:
        with watching(description) as watcher:
            model = fit_model(fit, None, settings, watcher, output=output, oof=oof)
    except FitFailedError as failure:
        say(str(failure), "Error: ")
        if settings.format in ("json", "csv"):
            finish(failure.result, settings)
        raise typer.Exit(1) from None
    try:
        finish(model.result, settings)
    finally:
        for path in filter(None, (output, oof)):
            say(f"Wrote {path}.")
    if not output:
        say("The model was not kept. -o FILE.catbench saves it.", "Note: ")
