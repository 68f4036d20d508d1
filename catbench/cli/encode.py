"""catbench encode"""

from dataclasses import replace
from typing import Annotated

import typer

from catbench.base.options import EncodeOptions
from catbench.base.settings import Settings
from catbench.base.text import counted
from catbench.cli.console import say, show_notices
from catbench.cli.options import AllowImport, DataFile, with_settings


def _file(help: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, help=help, metavar="FILE", show_default=False)


@with_settings(EncodeOptions, "method")
def command(
    settings: Settings,
    data: DataFile = None,
    output: Annotated[
        str | None,
        _file(
            "A .csv, .tsv, .csv.gz, .parquet or sparse .npz file, or - for stdout. Default: STEM.METHOD.csv.",
            "--output",
            "-o",
        ),
    ] = None,
    test: Annotated[str | None, _file("Also encode this table, in the same layout.")] = None,
    test_output: Annotated[str | None, _file("Where the test table goes. Default: beside the output.")] = None,
    save: Annotated[str | None, _file("Keep the fitted encoder.")] = None,
    using: Annotated[str | None, _file("Apply a saved encoder instead of fitting one.")] = None,
    allow_import: AllowImport = None,
    features: Annotated[bool, typer.Option("--features", help="Write the exact matrix that models see.")] = False,
    map: Annotated[str | None, _file("List the source column and level of each output column.")] = None,
) -> None:
    """Replace the categorical columns of a table, and copy the rest."""
    from catbench.commands.encode.delivery import default_name
    from catbench.commands.encode.run import EncodeRequest, chosen_method, run_encode, with_encoder

    request = EncodeRequest(output=output, test=test, test_output=test_output, save=save, features=features, map=map)
    request = with_encoder(request, using, tuple(allow_import or ()))
    method = chosen_method(settings, request)
    output = output or default_name(settings.data, method)
    test_output = test_output or (test and default_name(test, method, like=output))
    result = run_encode(settings.data, settings, replace(request, output=output, test_output=test_output))
    show_notices(result.notices)
    if output != "-":
        say(f"Wrote {output} with {counted(len(result.columns), 'column')}.")
    for path in (test_output, save, map):
        if path not in (None, "-"):
            say(f"Wrote {path}.")
