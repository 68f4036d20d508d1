from pathlib import Path
from typing import Annotated

import typer
from msgspec import structs

from catbench.base.files import check_kind
from catbench.base.options import TuneOptions
from catbench.base.settings import Settings
from catbench.cli.options import DataFile, with_settings


@with_settings(TuneOptions, "target", "format")
def command(
    settings: Settings,
    data: DataFile = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the parameters, for --params.")
    ] = None,
) -> None:
    """Search parameters for each encoding × model, and score them on rows that the search never saw."""
    from catbench.base.results import Interrupted
    from catbench.cli.console import say
    from catbench.cli.output import check_files, finish, watching
    from catbench.commands.tune import run_tuning

    check_files(structs.replace(settings, params="default"), output)
    check_kind("parameter file", output)
    try:
        with watching("Tuning") as watcher:
            result = run_tuning(None, settings, watcher)
    except Interrupted as interruption:
        result = interruption.result
    finish(result, settings, output)
    say(f"Wrote {output}. Use it with --params {output}" if output else "Note: -o FILE keeps the parameters.")
    if result.interrupted:
        raise KeyboardInterrupt
