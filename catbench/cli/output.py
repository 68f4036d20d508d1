"""What the commands that fit models share: watching the work, and showing and saving its result."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from catbench.base.files import check_outputs, commit_outputs, write_file
from catbench.base.results import Cell, Key, Result
from catbench.base.settings import Format, Settings
from catbench.cli.console import progress_bar, show_notices, silence, unguarded

if TYPE_CHECKING:
    from catbench.base.study import StudyResult
    from catbench.base.suite import SuiteResult
    from catbench.report.document import Block
    from catbench.report.explanation import Explanation
    from catbench.report.model_card import ModelCard
    from catbench.runner.experiment import Watcher

_CSV_FIELDS = (
    *("method", "model", "status", "reason", "mean", "std", "verdict", "p_value", "columns", "matrix_bytes"),
    *("encode_seconds", "fit_seconds", "predict_seconds", "clipped", "unseen", "cached", "stopped_early", "optimistic"),
    *("model_verdict", "sample_rows"),
)


def check_files(settings: Settings, *outputs: Path | None, also_read: Path | None = None) -> None:
    if any(str(output) == "-" for output in outputs):
        raise typer.BadParameter("stdout holds the result, so name a file. For JSON on stdout, use --format json.")
    check_outputs(outputs, [settings.data, settings.params, settings.baseline, also_read])


@contextmanager
def watching(description: str) -> Iterator[Watcher]:
    # Start-up is all computing, so the processor time used so far says when the command began.
    started = time.time() - time.process_time()
    from catbench.runner.experiment import Watcher

    cells: dict[Key, Cell] = {}

    def scores_so_far(console: Any) -> list[Any]:
        from catbench.report.tables import live_table
        from catbench.report.terminal import laid_out

        return [laid_out([live_table(list(cells.values()))], console)] if cells else []

    with progress_bar(description, scores_so_far) as progress:
        yield Watcher(lambda text: show_notices([text]), progress, lambda cell: cells.update({cell.key: cell}), started)


def show_result(result: Result, format: Format, saved_as: str | None = None) -> None:
    if format == "json":
        sys.stdout.write(result.to_json())
        return
    from catbench.report import exports, tables

    if format == "csv":
        fields = (*_CSV_FIELDS, "default_mean", "trials") if result.search else _CSV_FIELDS
        sys.stdout.write(exports.csv_text(fields, ([getattr(cell, name) for name in fields] for cell in result.cells)))
    else:
        show_blocks(tables.result_blocks(result, saved_as), format)


def show_blocks(blocks: list[Block], format: Format) -> None:
    if format == "markdown":
        from catbench.report.exports import markdown

        sys.stdout.write(markdown(blocks))
    else:
        from catbench.report.terminal import print_blocks

        with redirect_stdout(unguarded(sys.stdout)):
            print_blocks(blocks)


def show_findings(found: Explanation | ModelCard, blocks: list[Block], format: Format) -> None:
    if format in ("json", "csv"):
        sys.stdout.write(found.to_json() if format == "json" else found.to_csv())
    else:
        show_blocks(blocks, format)


def finish(
    result: Result | StudyResult | SuiteResult,
    settings: Settings,
    json_file: Path | None = None,
    show: Callable[..., None] = show_result,
) -> None:
    """Save first, so that a closed pipe loses nothing; and let no closed pipe hide a failure.

    Inside `all_or_none`, the command's other files are kept with the JSON, even if a gate then fails.
    """
    try:
        if json_file:
            write_file(json_file, result.to_json())
        commit_outputs()
    finally:
        try:
            show(result, settings.format)
            sys.stdout.flush()
        except BrokenPipeError:
            silence(sys.stdout)
    if not result.passed:
        raise typer.Exit(1)
