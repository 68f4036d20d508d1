import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from catbench.base.files import all_or_none, check_kind, check_outputs, write_file
from catbench.base.options import SuiteOptions
from catbench.base.settings import Format
from catbench.cli.console import show_notices
from catbench.cli.options import with_settings

if TYPE_CHECKING:
    from catbench.base.suite import SuiteResult
    from catbench.commands.suite.reading import Suite

_CSV_FIELDS = ("method", "mean_rank", "relative_loss", "wins", "verdict", "failures", "seconds", "columns")


def _read(options: dict[str, Any], config: Path | None, arguments: dict[str, Any]) -> Suite:
    from catbench.commands.suite.reading import read_suite

    return read_suite(arguments["file"], options | {"repeats": arguments["repeats"]})


@with_settings(SuiteOptions, "format", merge=_read, configurable=False)
def command(
    settings: "Suite",  # noqa: UP037 - The signature is read before that is imported.
    file: Annotated[Path, typer.Argument(metavar="SUITE", help="TOML with a [[data]] entry for each table.")],
    outputs: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", metavar="FILE", help="Save the JSON, or the page if FILE is .html. Repeatable."),
    ] = None,
    repeats: Annotated[int | None, typer.Option(metavar="N", help="Splits of each table. Default: 5.")] = None,
) -> None:
    """Compare on many tables, and rank the encodings over them.

    Flags win over the suite's keys. A run that is stopped and started again repeats no finished work.
    """
    from catbench.cli.output import check_files, finish, watching
    from catbench.commands.suite.run import run_suite

    files = outputs or []
    pages = [path for path in files if path.suffix.lower() in (".html", ".htm")]
    results = [path for path in files if path not in pages]
    check_outputs(files, [file])
    for entry in settings.entries:
        check_files(entry.settings, *files)
    check_kind("page", *pages)
    check_kind("result", *results)
    with all_or_none():
        with watching("Comparing") as watcher:
            result = run_suite(settings, watcher)
        for page in pages:
            from catbench.commands.report import write_report

            write_report(result, page)
        for path in results:
            write_file(path, result.to_json())
        finish(result, settings.entries[0].settings, show=_show)


def _show(result: SuiteResult, format: Format) -> None:
    from catbench.cli.output import show_blocks
    from catbench.report.exports import csv_text
    from catbench.report.suite_tables import suite_blocks, troubles

    if format in ("table", "markdown"):
        show_blocks(suite_blocks(result), format)
        return
    show_notices([*troubles(result), *result.notices])
    if format == "json":
        sys.stdout.write(result.to_json())
    else:
        rankings = [("", result.ranking), *((own.model, own.ranking) for own in result.by_model)]
        rows = ([model, *(getattr(own, name) for name in _CSV_FIELDS)] for model, found in rankings for own in found)
        sys.stdout.write(csv_text(("model", *_CSV_FIELDS), rows))
