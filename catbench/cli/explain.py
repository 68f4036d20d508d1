from pathlib import Path
from typing import Annotated

import typer

from catbench.base.options import ReadingOptions
from catbench.base.settings import Settings
from catbench.cli.options import AllowImport, ModelFile, NewData, with_settings


@with_settings(ReadingOptions, "format")
def command(
    settings: Settings,
    model_file: ModelFile,
    new_data: NewData,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Also write an HTML page, or the JSON if FILE is .json."),
    ] = None,
    allow_import: AllowImport = None,
) -> None:
    """Show which columns a saved model relies on, and what each level or range does to its predictions.

    If DATA has the target, it also shows where the model errs most.
    """
    from catbench.cli.console import say, show_notices
    from catbench.cli.output import check_files, show_findings
    from catbench.commands.explain.run import run_explanation
    from catbench.report.explanation import explanation_blocks

    check_files(settings, output)
    found = run_explanation(model_file, new_data, settings, output, allow_import or ())
    show_notices(found.notices)
    show_findings(found, explanation_blocks(found), settings.format)
    if output:
        say(f"Wrote {output}.")
