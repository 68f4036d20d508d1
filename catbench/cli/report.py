from pathlib import Path
from typing import Annotated, Literal

import typer

from catbench.base.text import counted
from catbench.cli.console import say

Plots = Annotated[
    Path | None, typer.Option("--plots", metavar="DIR", help="Write each chart as a file in this folder.")
]
PlotFormat = Annotated[Literal["png", "svg"], typer.Option("--plot-format", help="Format of the files in --plots.")]


def command(
    results: Annotated[list[Path], typer.Argument(metavar="RESULTS...", help="JSON results.", show_default=False)],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The page; - is stdout. Default: report.html."),
    ] = None,
    plots: Plots = None,
    plot_format: PlotFormat = "png",
) -> None:
    """Show saved results as one self-contained HTML page with charts.

    Results for several data sets also get mean ranks, a Friedman test and a critical-difference diagram.
    With --plots and no -o, only the charts are written.
    """
    from catbench.commands.report import report_chapters, write_report
    from catbench.report.page import render_page

    page = output or (None if plots else Path("report.html"))
    to_stdout, page = str(page) == "-", None if str(page) == "-" else page
    if page or plots:
        written = write_report(results, page, plots=plots, plot_format=plot_format)
        made = [str(page)] if page else []
        if plots:
            made.append(f"{counted(len(written) - len(made), 'chart')} in {plots}")
        say(f"Wrote {' and '.join(made)}.")
    if to_stdout:  # Last, so that a closed pipe loses no chart.
        typer.echo(render_page(report_chapters(results)).encode())
