from pathlib import Path
from typing import Annotated

import typer

from catbench.base.errors import CatbenchError
from catbench.base.options import CompareOptions
from catbench.base.settings import Settings
from catbench.cli.options import DataFile, with_settings


@with_settings(CompareOptions, "target", "format")
def command(
    settings: Settings,
    data: DataFile = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also save the JSON.")] = None,
    write_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save what auto chose, for its best model, as a config.")
    ] = None,
) -> None:
    """Score every encoding × model on the same splits, and say which differences are real.

    With no data, target, gate or output, it runs on a built-in synthetic sample.
    """
    from catbench.cli.output import check_files, finish, show_result, watching
    from catbench.commands.compare import Interrupted, run_comparison

    if output and settings.data is None:
        raise CatbenchError("No data was named, and -o never saves the built-in sample. Name a file to compare.")
    check_files(settings, output, write_config)
    try:
        with watching("Comparing") as watcher:
            result = run_comparison(None, settings, watcher, write_config)
    except Interrupted as interruption:
        show_result(interruption.result, settings.format)
        raise
    finish(result, settings, output)
