"""Name the image files of a page's charts."""

import re
from pathlib import Path

from catbench.base.files import PathText
from catbench.report.chart import Chart, ImageFormat
from catbench.report.page import Chapter

_LONGEST_NAME = 80


def plot_files(chapters: list[Chapter], folder: PathText, format: ImageFormat) -> dict[Path, Chart]:
    """Where each chart goes. With several results, a name starts with its result's place on the page."""
    files: dict[Path, Chart] = {}
    for number, chapter in enumerate(chapters, start=1):
        for chart in chapter.charts:
            name = chart.name if len(chapters) == 1 else f"{number}-{chapter.title[:40]}-{chart.name}"
            stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:_LONGEST_NAME]
            if Path(folder, f"{stem}.{format}") in files:
                stem += f"-{len(files)}"
            files[Path(folder, f"{stem}.{format}")] = chart
    return files
