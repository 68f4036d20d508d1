from pathlib import Path
from typing import Annotated

import typer

from catbench.base.options import EvaluateOptions
from catbench.base.settings import Settings
from catbench.cli.options import AllowImport, ModelFile, NewData, with_settings


@with_settings(EvaluateOptions, "format")
def command(
    settings: Settings,
    model_file: ModelFile,
    new_data: NewData,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also save the JSON.")] = None,
    allow_import: AllowImport = None,
) -> None:
    """Score a saved model on fresh labelled rows, and show what has shifted since training.

    With no --baseline or --threshold, it exits 1 if the model is shown to be worse than its own held-out score, or
    no better than a constant. A batch that is too small to tell passes, and says so.
    """
    from catbench.base.files import check_kind, check_outputs
    from catbench.cli.console import show_notices
    from catbench.cli.output import check_files, finish
    from catbench.commands.evaluate import run_evaluation
    from catbench.storage.saved import load_model

    check_files(settings, output, also_read=model_file)
    check_outputs([output], [new_data])
    check_kind("result", output)
    result = run_evaluation(load_model(model_file, allow_import or ()), new_data, settings)
    show_notices(result.notices)
    finish(result, settings, output)
