"""What every chart shares: its size, style and colours, and how it becomes an image."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import Any, Literal

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from catbench.base.text import printable
from catbench.report.labels import FONT_POINTS, LINE_INCHES, labels, most_lines, widest_inches

ImageFormat = Literal["png", "svg"]
Look = dict[str, Any]  # Keywords for one of matplotlib's artists.

WIDTH = 4.5  # Inches. Small enough that a phone shows the labels at nearly full size.
INK, MUTED, FAINT, RULE = "#1b2430", "#566170", "#98a2ae", "#e4e8ed"
BLUE, SKY, ORANGE = "#0072b2", "#56b4e9", "#d55e00"
# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers repeat the distinction for print.
_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", SKY, INK)
_MARKERS = "os^DvPX*p<>h"
_SLANT = 35  # Degrees, of the names over a grid.

_STYLE = {
    "text.parse_math": False,  # A $ in a name is a dollar.
    "svg.fonttype": "none",
    "font.size": FONT_POINTS,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": RULE,
    "xtick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": INK,
    "ytick.left": False,
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
    "legend.columnspacing": 1.0,
    "lines.markersize": 5,
}


@dataclass(frozen=True)
class Chart:
    name: str  # Of its file.
    title: str
    caption: str
    draw: Callable[[Axes], None]
    height: float = 3.1
    width: float = WIDTH

    def image(self, format: ImageFormat, titled: bool = True, salt: str = "") -> bytes:
        """`salt` keeps the ids of one SVG apart from those of others on a page."""
        output = io.BytesIO()
        with style.context(["default", _STYLE | {"svg.hashsalt": salt + self.name}]), warnings.catch_warnings():
            # A browser draws an SVG's text in fonts of its own.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = self._under_heading() if titled else Figure((self.width, self.height), layout="constrained")
            self.draw(figure.add_subplot())
            unstamped = dict.fromkeys(("Date", "Creator", "Format", "Type") if format == "svg" else ())
            figure.savefig(output, format=format, dpi=200, metadata=unstamped)
        return output.getvalue()

    def _under_heading(self) -> Figure:
        """A file has no page around it, so it carries its own title and caption."""
        title = wrap(printable(self.title), round(self.width * 10))
        caption = wrap(printable(self.caption), round(self.width * 17))
        title_inches = 0.14 + 0.2 * len(title)
        height = self.height + title_inches + 0.14 * len(caption) + 0.06
        layout = ConstrainedLayoutEngine(rect=(0.01, 0.01, 0.98, self.height / height - 0.01))
        figure = Figure((self.width, height), layout=layout)
        figure.text(0.02, 1 - 0.1 / height, "\n".join(title), size=11, weight="bold", va="top")
        figure.text(0.02, 1 - title_inches / height, "\n".join(caption), size=7.5, color=MUTED, va="top")
        return figure


def look(place: int) -> Look:
    """The colour and marker of a series."""
    return {"color": _COLOURS[place % len(_COLOURS)], "marker": _MARKERS[place % len(_MARKERS)]}


def rows_height(names: Sequence[str], legend: bool = False) -> float:
    row = max(0.3 if len(names) < 12 else 0, row_inches(labels(names)))
    return 0.7 + 0.3 * legend + len(names) * row


def row_inches(texts: Sequence[str]) -> float:
    return LINE_INCHES * most_lines(texts) + 0.02


def name_rows(axes: Axes, names: Sequence[str], measure: str) -> None:
    """One row per name from the top down, and numbers across."""
    axes.set_yticks(range(len(names)), labels(names))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_xlabel(measure)
    axes.grid(axis="x")
    plain_ticks(axes.xaxis)


@dataclass(frozen=True)
class HeatMap:
    """Labelled rows and columns of cells, on a chart that grows until no cell is squeezed."""

    rows: Sequence[str]
    columns: Sequence[str]
    cell: tuple[float, float]  # The least width and height, in inches.

    @property
    def size(self) -> tuple[float, float]:
        """The chart's height and width."""
        across, head, overhang = self.cell[0], LINE_INCHES * most_lines(self.columns), 0.0
        if self._slanted:
            sine, cosine = math.sin(math.radians(_SLANT)), math.cos(math.radians(_SLANT))
            across = max(across, head / sine)
            reaches = (
                widest_inches([name]) * cosine - (place + 0.5) * across for place, name in enumerate(self.columns[::-1])
            )
            head, overhang = head + widest_inches(self.columns) * sine, max(0, *reaches)
        height = 0.2 + head + len(self.rows) * max(self.cell[1], row_inches(self.rows))
        return height, max(WIDTH, 0.15 + widest_inches(self.rows) + across * len(self.columns) + overhang)

    def name(self, axes: Axes) -> None:
        slant: Look = {"rotation": _SLANT, "ha": "left", "rotation_mode": "anchor"} if self._slanted else {}
        axes.tick_params(length=0, labeltop=True, labelbottom=False, labelcolor=INK)
        axes.set_xticks(range(len(self.columns)), self.columns, **slant)
        axes.set_yticks(range(len(self.rows)), self.rows)
        axes.set(xlim=(-0.5, len(self.columns) - 0.5), ylim=(len(self.rows) - 0.5, -0.5), frame_on=False)

    @property
    def _slanted(self) -> bool:
        room = max(self.cell[0], (WIDTH - 0.15 - widest_inches(self.rows)) / len(self.columns))
        return widest_inches(self.columns) + 0.05 > room


def place_across(axes: Axes, left: float, right: float) -> None:
    """Fix the margins, in inches, so that the same length means the same on several charts. Call it last."""
    figure = axes.get_figure(root=True)
    assert figure
    figure.draw_without_rendering()
    box, width = axes.get_position(), figure.get_figwidth()
    figure.set_layout_engine("none")
    axes.set_position((left / width, box.y0, 1 - (left + right) / width, box.height))


def plain_ticks(axis: Axis, write: Callable[[float], str] | None = None) -> None:
    """A few ticks in ordinary figures. Call it once the data are drawn and the scale is set."""
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and high > 5 * low:
        axis.set_major_locator(LogLocator(subs=(1,) if high > 200 * low else (1, 3) if high > 25 * low else (1, 2, 5)))
    else:
        axis.set_major_locator(MaxNLocator(4 if isinstance(axis, XAxis) else 6, steps=(1, 2, 2.5, 5, 10)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: (write or plain_number)(value).replace("-", "−")))


def plain_number(value: float) -> str:
    return f"{round(value, 12):z,.6g}"


def add_legend(axes: Axes, looks: dict[str, Look]) -> None:
    names = labels(list(looks))
    no_line: Look = {"linestyle": "none"}
    handles = [Line2D([], [], **(no_line | own)) for own in looks.values()]
    axes.figure.legend(handles, names, loc="outside lower center", ncols=_legend_columns(names), handlelength=1.4)


def legend_height(names: Sequence[str]) -> float:
    texts = labels(names)
    return math.ceil(len(texts) / _legend_columns(texts)) * row_inches(texts)


def _legend_columns(texts: Sequence[str]) -> int:
    widths, room = [widest_inches([text]) + 0.35 for text in texts], WIDTH - 0.05  # With the marker and the gap.
    return len(texts) if sum(widths) <= room else max(1, int(room / max(widths)))


def draw_boxes(axes: Axes, samples: Sequence[Any], places: Sequence[float], colour: str, **options: Any) -> None:
    """Quartiles and the median, with whiskers over the whole range."""
    line = {"color": colour, "linewidth": 1}
    axes.boxplot(
        samples,
        positions=places,
        whis=(0, 100),
        showcaps=False,
        showfliers=False,
        manage_ticks=False,
        patch_artist=True,
        boxprops={"facecolor": (colour, 0.22), "edgecolor": colour, "linewidth": 0.8},
        whiskerprops=line,
        medianprops=line | {"linewidth": 1.6, "solid_capstyle": "butt"},
        **options,
    )
