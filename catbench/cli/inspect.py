"""catbench inspect"""

import sys
from typing import Annotated

import typer

from catbench.cli.console import say, show_notices
from catbench.cli.options import COLUMNS, READING, Data, with_settings
from catbench.settings import Settings


@with_settings(*COLUMNS, "methods", "min_count", "group", "time", "fold_column", *READING, "format")
def command(
    settings: Settings,
    data: Data = None,
    write_config: Annotated[
        bool, typer.Option("--write-config", help="Save these decisions as catbench.toml, to edit and reuse.")
    ] = False,
) -> None:
    """Show how a table is read: each column's kind, levels, gaps and encoded width."""
    from catbench.config import DEFAULT_CONFIG
    from catbench.inspection.rendering import render
    from catbench.inspection.run import run_inspect

    found = run_inspect(settings.data, settings, DEFAULT_CONFIG if write_config else None)
    show_notices(found.notices)
    sys.stdout.write(render(found, settings.format))
    if write_config:
        say(f"Wrote {DEFAULT_CONFIG}.")
