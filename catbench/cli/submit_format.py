from typing import Annotated

import typer

from catbench.base.options import FileOptions
from catbench.base.settings import Settings
from catbench.cli.options import AllowImport, with_settings


@with_settings(FileOptions, configurable=False)
def command(
    settings: Settings,
    predictions: Annotated[str, typer.Argument(metavar="PREDICTIONS", help="What predict wrote, or - for stdin.")],
    sample: Annotated[
        str | None, typer.Option(metavar="FILE", help="The competition's sample: its header, ids and order.")
    ] = None,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="A file, or - for stdout.")
    ] = "submission.csv",
    id: Annotated[str | None, typer.Option(metavar="NAME", help="The submission's id column.")] = None,
    target: Annotated[
        str | None, typer.Option("--target", "-t", metavar="NAME", help="With no sample: its prediction column.")
    ] = None,
    ids: Annotated[
        str | None, typer.Option(metavar="FILE", help="With no sample: a table with the ids in the wanted order.")
    ] = None,
    proba: Annotated[
        bool | None, typer.Option("--proba/--labels", help="What the competition wants, where that is unclear.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The class whose probability is wanted.")
    ] = None,
    by_position: Annotated[
        bool, typer.Option("--by-position", help="For predictions without ids: they are in the sample's order.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(metavar="FILE", help="Turn probabilities into labels by this model's decision rule.")
    ] = None,
    cutoff: Annotated[
        float | None, typer.Option(metavar="P", help="Or write the positive class from this probability on.")
    ] = None,
    allow_import: AllowImport = None,
) -> None:
    """Write and check a competition file."""
    from catbench.base.text import counted
    from catbench.cli.console import say, show_notices
    from catbench.commands.submit_format.run import SubmissionRequest, run_submission

    request = SubmissionRequest(
        sample, id, target, ids, proba, positive, by_position, model, cutoff, allow_import or ()
    )
    submission = run_submission(predictions, request, settings, output)
    show_notices(submission.notices)
    if output != "-":
        say(f"Wrote {output} with {counted(len(submission.table), 'row')}: {','.join(submission.table.columns)}.")
