import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from catbench.base.files import all_or_none, check_kind, making_folder
from catbench.base.options import RunningOptions
from catbench.base.settings import Format, Settings
from catbench.cli.options import with_settings
from catbench.cli.report import PlotFormat, Plots

if TYPE_CHECKING:
    from catbench.base.study import StudyResult

_CSV_FIELDS = (
    *("method", "model", "levels", "positive", "status", "reason", "mean", "std"),
    *("columns", "matrix_bytes", "encode_seconds", "fit_seconds", "leaves", "depth"),
)


@with_settings(RunningOptions, "seed", "format")
def command(
    settings: Settings,
    levels: Annotated[str | None, typer.Option(metavar="LIST", help="Level counts. Default: 8,16,32 … 8192.")] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LIST", help="Shares of levels that are positive. Default: 0.25,0.5.")
    ] = None,
    runs: Annotated[int | None, typer.Option(metavar="N", help="Random tables per case. Default: 250.")] = None,
    depth: Annotated[int | None, typer.Option(metavar="N", help="The tree's greatest depth. Default: 30.")] = None,
    methods: Annotated[
        str | None, typer.Option(metavar="LIST", help="Comma list, or 'all'. Default: native,numeric,ohe,binary.")
    ] = None,
    models: Annotated[str | None, typer.Option(metavar="LIST", help="Comma list, or 'all'. Default: tree.")] = None,
    params: Annotated[
        Literal["default", "library"] | None, typer.Option(help="Parameters for models other than tree.")
    ] = None,
    rows_per_level: Annotated[int | None, typer.Option(metavar="N", help="Rows of each level. Default: 1.")] = None,
    noise: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Chance that a row's label is flipped. Default: 0.")
    ] = None,
    held_out: Annotated[bool, typer.Option("--held-out", help="Score on fresh rows, not the training rows.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also save the JSON.")] = None,
    plots: Plots = None,
    plot_format: PlotFormat = "png",
) -> None:
    """Run the decision-tree study: how encodings hold up as one synthetic column gains levels."""
    from catbench.base.study import make_design
    from catbench.cli.output import check_files, finish, watching
    from catbench.commands.cardinality.run import run_study

    data = {"levels": levels, "positive": positive, "rows_per_level": rows_per_level, "noise": noise}
    fitting = {"methods": methods, "models": models, "params": params, "depth": depth}
    design = make_design(data | fitting | {"runs": runs, "held_out": held_out})
    with making_folder(plots), all_or_none():
        check_files(settings, output)
        check_kind("result", output)
        with watching("Fitting") as watcher:
            result = run_study(design, settings, watcher)
        if plots:
            from catbench.commands.report import write_report

            write_report(result, None, plots=plots, plot_format=plot_format)
        finish(result, settings, output, show=_show)


def _show(result: StudyResult, format: Format) -> None:
    from catbench.cli.output import show_blocks
    from catbench.report.exports import csv_text
    from catbench.report.study_tables import study_blocks

    if format == "json":
        sys.stdout.write(result.to_json())
    elif format == "csv":
        sys.stdout.write(csv_text(_CSV_FIELDS, ([getattr(c, name) for name in _CSV_FIELDS] for c in result.cells)))
    else:
        show_blocks(study_blocks(result), format)
