from pathlib import Path
from typing import Annotated

import typer
from msgspec import structs

from catbench.cli.options import EXPERIMENT, Data, with_settings
from catbench.settings import Settings


@with_settings(*EXPERIMENT, "methods", "models", "trials", "time_budget", "nested", "margin")
def command(
    settings: Settings,
    data: Data = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the parameters, for --params.")
    ] = None,
) -> None:
    """Search parameters for each encoding × model, and score them on rows that the search never saw."""
    from catbench.cli.console import say
    from catbench.cli.output import check_files, finish, watching
    from catbench.tuning.tuner import run_tuning

    check_files(structs.replace(settings, params="default"), output)
    with watching("Tuning") as watcher:
        result = run_tuning(None, settings, watcher)
    finish(result, settings, output)
    say(f"Wrote {output}. Use it with --params {output}" if output else "Note: -o FILE keeps the parameters.")
