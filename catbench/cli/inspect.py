"""catbench inspect"""

import sys
from typing import Annotated

import typer

from catbench.base.options import InspectOptions
from catbench.base.settings import Settings
from catbench.cli.console import say, show_notices
from catbench.cli.options import DataFile, with_settings


@with_settings(InspectOptions, "format")
def command(
    settings: Settings,
    data: DataFile = None,
    write_config: Annotated[
        bool, typer.Option("--write-config", help="Save these decisions as catbench.toml, to edit and reuse.")
    ] = False,
) -> None:
    """Show how a table is read: each column's kind, levels, gaps and encoded width.

    Given a saved model in place of DATA, show the columns that it needs, its members, its score and what made it.
    """
    from catbench.base.config import DEFAULT_CONFIG
    from catbench.cli.output import show_findings
    from catbench.commands.inspect import run_inspect
    from catbench.commands.inspect_model import inspect_model
    from catbench.report.inspection import render
    from catbench.report.model_card import card_blocks

    if card := inspect_model(settings.data, write_config):
        show_findings(card, card_blocks(card), settings.format)
        return
    found = run_inspect(settings.data, settings, DEFAULT_CONFIG if write_config else None)
    show_notices(found.notices)
    sys.stdout.write(render(found, settings.format))
    if write_config:
        say(f"Wrote {DEFAULT_CONFIG}.")
