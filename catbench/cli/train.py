from pathlib import Path
from typing import Annotated, Any

import typer

from catbench.cli.options import EXPERIMENT, Data, ModelOutput, Oof, with_settings
from catbench.settings import Settings


def _settings(options: dict[str, Any], config: Path | None, arguments: dict[str, Any]) -> Settings:
    from catbench.winner import training_settings

    return training_settings(options, config, arguments["from_result"])


@with_settings(*EXPERIMENT, "method", "model", "importance", merge=_settings)
def command(
    settings: Settings,
    data: Data = None,
    output: ModelOutput = None,
    from_result: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Take the winner and the settings of a saved compare or tune."),
    ] = None,
    oof: Oof = None,
) -> None:
    """Score one pipeline, fit it on all rows and save it.

    DATA can also be a saved comparison, which then names the data as well as the winner.
    """
    from catbench.cli.fitting import fit_and_save
    from catbench.cli.output import check_files
    from catbench.training import fit_study

    check_files(settings, output, oof, also_read=from_result or (Path(data) if data else None))
    fit_and_save("Training", fit_study, settings, output, oof)
