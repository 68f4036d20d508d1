from typing import Annotated

import typer

from catbench.base.options import PredictOptions
from catbench.base.settings import Settings
from catbench.cli.options import AllowImport, ModelFile, NewData, with_settings


@with_settings(PredictOptions)
def command(
    settings: Settings,
    model_file: ModelFile,
    new_data: NewData,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="A CSV or Parquet file, or - for stdout.")
    ] = "predictions.csv",
    proba: Annotated[bool, typer.Option("--proba", help="Write one probability per class, not the label.")] = False,
    interval: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Add the ends of a range that holds the truth this often, such as 0.9."),
    ] = None,
    cutoff: Annotated[
        float | None,
        typer.Option(metavar="P", help="Give the positive class from this probability on. Default: the saved rule."),
    ] = None,
    reasons: Annotated[
        int | None, typer.Option(metavar="N", help="Add each row's N strongest columns, with their contributions.")
    ] = None,
    allow_import: AllowImport = None,
) -> None:
    """Predict for each row, in order: the id column if there is one, then the target."""
    from catbench.base.text import counted
    from catbench.cli.console import say, show_notices
    from catbench.commands.predict.columns import Wanted
    from catbench.commands.predict.run import run_prediction

    wanted = Wanted(proba, interval, cutoff, reasons)
    predictions = run_prediction(model_file, new_data, settings, output, wanted, allow_import or ())
    show_notices(predictions.notices)
    if output != "-":
        say(f"Wrote {output} with {counted(predictions.rows, 'row')}.")
