from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from catbench.base.errors import CatbenchError
from catbench.base.files import all_or_none, check_kind
from catbench.base.options import CompareOptions
from catbench.base.settings import Settings
from catbench.cli.options import DataFile, with_settings


def _settings(options: dict[str, Any], config: Path | None, arguments: dict[str, Any]) -> Settings:
    from catbench.commands.compare.baseline import comparison_settings

    return comparison_settings(options, config)


@with_settings(CompareOptions, "target", "format", merge=_settings)
def command(
    settings: Settings,
    data: DataFile = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also save the JSON.")] = None,
    write_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save what auto chose, for its best model, as a config.")
    ] = None,
) -> None:
    """Find which encoding × model works best, and say which differences are real.

    With no data, target, gate or output, it runs on a built-in synthetic sample.
    """
    from catbench.base.results import Interrupted
    from catbench.cli.output import check_files, finish, show_result, watching
    from catbench.commands.compare.run import run_comparison

    if output and settings.data is None:
        raise CatbenchError("No data was named, and -o never saves the built-in sample. Name a file to compare.")
    check_files(settings, output, write_config)
    check_kind("result", output)
    with all_or_none():
        try:
            with watching("Comparing") as watcher:
                result = run_comparison(None, settings, watcher, write_config)
        except Interrupted as interruption:
            show_result(interruption.result, settings.format)
            raise
        finish(result, settings, output, partial(show_result, saved_as=str(output) if output else None))
