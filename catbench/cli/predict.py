import sys
from typing import Annotated

import typer

from catbench.cli.options import READING, AllowImport, ModelFile, NewData, with_settings
from catbench.settings import Settings


@with_settings(*READING, "id")
def command(
    settings: Settings,
    model_file: ModelFile,
    new_data: NewData,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="A CSV or Parquet file, or - for stdout.")
    ] = "predictions.csv",
    proba: Annotated[bool, typer.Option("--proba", help="Write one probability per class, not the label.")] = False,
    allow_import: AllowImport = None,
) -> None:
    """Predict for each row, in order: the id column if there is one, then the target."""
    from catbench.cli.console import say, show_notices
    from catbench.prediction.run import run_prediction
    from catbench.text import counted

    if not allow_import:
        # LightGBM and XGBoost import scikit-learn if they can. That takes a second, and predicting needs none of it.
        sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
    predictions = run_prediction(model_file, new_data, settings, output, proba, allow_import or ())
    show_notices(predictions.notices)
    if output != "-":
        say(f"Wrote {output} with {counted(predictions.rows, 'row')}.")
