"""One HTML page that needs nothing but itself."""

import re
from dataclasses import dataclass, field
from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from catbench import __version__
from catbench.base.text import printable
from catbench.report.chart import Chart
from catbench.report.document import Sentence, TextTable, entry

_WIDEST_HALF = 62  # Characters. A wider table gets a row of the page to itself.


@dataclass(frozen=True)
class Listing:
    """Text to copy, such as a command."""

    title: str
    text: str


Item = Chart | TextTable | Sentence | Listing


@dataclass
class Section:
    title: str
    items: list[Item]


@dataclass
class Chapter:
    """What a page says about one result, or about several together."""

    command: str
    title: str
    subtitle: str
    answer: list[Sentence] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    further_charts: list[Chart] = field(default_factory=list)  # Only for files: the page says the same another way.

    @property
    def charts(self) -> list[Chart]:
        shown = [item for section in self.sections for item in section.items if isinstance(item, Chart)]
        return shown + self.further_charts


def sections(items: dict[str, list]) -> list[Section]:
    """Leave out the items that are None, and then the sections that are empty."""
    return [Section(title, kept) for title, own in items.items() if (kept := [item for item in own if item])]


def render_page(chapters: list[Chapter]) -> str:
    salts = count()
    environment = Environment(
        loader=PackageLoader("catbench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {
        "kind": lambda item: type(item).__name__,
        "entry": entry,
        "svg": lambda chart: _inline_svg(chart, str(next(salts))),
        "is_wide": _is_wide,
    }
    return environment.get_template("page.html").render(chapters=chapters, version=__version__).strip()


def _inline_svg(chart: Chart, salt: str) -> Markup:
    """Matplotlib escapes every label, so its output is safe to include as it stands."""
    svg = chart.image("svg", titled=False, salt=salt).decode()
    # The groups' ids are the same in every chart, and nothing refers to them.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))


def _is_wide(grid: TextTable) -> bool:
    columns = zip(grid.header, *grid.rows, *grid.footer, strict=False)
    width = sum(max(len(entry(value).text) for value in column) + 2 for column in columns)
    return width > _WIDEST_HALF and len(grid.header) > 2
