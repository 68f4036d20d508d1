"""`report`: saved results as one HTML page, and their charts as files."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import get_args

from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.files import PathText, all_or_none, check_kind, check_outputs, making_folder, write_file
from catbench.base.results import Result
from catbench.base.study import StudyResult
from catbench.base.suite import SuiteResult
from catbench.report.chapters import result_chapter, study_chapter
from catbench.report.chart import ImageFormat
from catbench.report.page import Chapter, render_page
from catbench.report.plots import plot_files
from catbench.report.ranking import ranking_chapter
from catbench.report.suite_page import suite_chapter
from catbench.storage.results import as_document, read_json

Saved = Result | StudyResult | SuiteResult
Source = Saved | PathText


def write_report(
    results: Source | Sequence[Source],
    output: PathText | None = "report.html",
    *,
    plots: PathText | None = None,
    plot_format: ImageFormat = "png",
) -> list[Path]:
    """Write the page unless `output` is None, and the charts if `plots` names a folder. Returns the files written."""
    sources = [results] if isinstance(results, Saved | str | PathLike) else list(results)
    if plot_format not in get_args(ImageFormat):
        raise unknown_name("plot format", plot_format, get_args(ImageFormat))
    chapters = report_chapters(sources)
    files = {} if plots is None else plot_files(chapters, plots, plot_format)
    with making_folder(plots), all_or_none():
        check_outputs([output, *files], [source for source in sources if isinstance(source, str | PathLike)])
        check_kind("page", output)
        check_kind("chart", *files)
        if output is not None:
            write_file(output, render_page(chapters))
        for path, chart in files.items():
            write_file(path, chart.image(plot_format))
    return [Path(path) for path in (output, *files) if path is not None]


def report_chapters(sources: Sequence[Source]) -> list[Chapter]:
    if not sources:
        raise CatbenchError("There is no result to report. Make one with `catbench compare -o FILE`.")
    results = [source if isinstance(source, Saved) else _read(source) for source in sources]
    overview = ranking_chapter([result for result in results if isinstance(result, Result)])
    chapters = [
        _chapter(result, None if source is result else str(source))
        for source, result in zip(sources, results, strict=True)
    ]
    return [overview, *chapters] if overview else chapters


def _chapter(result: Saved, saved_as: str | None) -> Chapter:
    if isinstance(result, SuiteResult):
        return suite_chapter(result)
    return study_chapter(result) if isinstance(result, StudyResult) else result_chapter(result, saved_as)


def _read(path: PathText) -> Saved:
    content = read_json(path)
    if content.get("command") == "suite":
        return as_document(content, SuiteResult, path)
    if content.get("command") == "cardinality":
        return as_document(content, StudyResult, path)
    return as_document(content, Result, path)
