"""What `train` and `ensemble` share: fit, save, and show."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from catbench.cli.console import say
from catbench.cli.output import finish, watching
from catbench.experiment.study import open_study
from catbench.out_of_fold import write_oof
from catbench.settings import Settings
from catbench.training import FitFailedError


def fit_and_save(
    description: str, fit: Callable[..., Any], settings: Settings, output: Path | None, oof: Path | None
) -> None:
    try:
        with watching(description) as watcher:
            study = open_study(None, settings, watcher)
            model, (predictions, folds) = fit(study, with_oof=oof is not None)
    except FitFailedError as failure:
        say(str(failure), "Error: ")
        if settings.format in ("json", "csv"):
            finish(failure.result, settings)
        raise typer.Exit(1) from None
    if output:
        model.save(output)
    if oof:
        write_oof(study, predictions, folds, oof)
    try:
        finish(model.result, settings)
    finally:
        for path in filter(None, (output, oof)):
            say(f"Wrote {path}.")
    if not output:
        say("The model was not kept. -o FILE.catbench saves it.", "Note: ")
