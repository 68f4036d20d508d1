from pathlib import Path
from typing import Annotated, Any

import typer

from catbench.base.options import TrainOptions
from catbench.base.settings import Settings
from catbench.cli.options import DataFile, ModelOutput, Oof, with_settings


def _settings(options: dict[str, Any], config: Path | None, arguments: dict[str, Any]) -> Settings:
    from catbench.commands.train.winner import training_settings

    return training_settings(options, config, arguments["from_result"])


@with_settings(TrainOptions, "target", "format", merge=_settings)
def command(
    settings: Settings,
    data: DataFile = None,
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
    from catbench.commands.train.run import fit_pipeline

    check_files(settings, output, oof, also_read=from_result or (Path(data) if data else None))
    fit_and_save("Training", fit_pipeline, settings, output, oof)
