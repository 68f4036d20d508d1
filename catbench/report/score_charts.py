"""Charts of a result's scores, and of the differences between them."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle

from catbench.base.results import Cell, Interval, Result
from catbench.base.text import counted
from catbench.report.chart import (
    BLUE,
    FAINT,
    INK,
    MUTED,
    ORANGE,
    Chart,
    HeatMap,
    Look,
    add_legend,
    draw_boxes,
    name_rows,
    rows_height,
)
from catbench.report.labels import label, labels
from catbench.report.precision import Precision
from catbench.report.tables import mark_of, marks_legend, score_entry

_MOST_ROWS = 60
_MOST_DOTS = 50
# Every shade is light enough for dark text. Only the best cell is white on dark.
_SHADES = LinearSegmentedColormap.from_list("behind", ["#4a9fd4", "#9ccbe8", "#d9ebf6", "#f7fafd"])
_BEST_SHADE = "#0b5c94"
_LOOKS: dict[str, Look] = {
    "best": {"color": INK, "marker": "*", "markersize": 9},
    "cannot be told from it": {"color": BLUE, "marker": "o"},
    "worse": {"color": ORANGE, "marker": "x", "markersize": 6, "markeredgewidth": 1.6},
    "no verdict": {"color": MUTED, "marker": "."},
}


def ranked_cells(result: Result) -> list[Cell]:
    """The scored cells, best first."""
    loss = result.scoring.loss
    return sorted((cell for cell in result.cells if cell.mean is not None), key=lambda cell: loss(result.figure(cell)))


def score_label(result: Result) -> str:
    metric = result.scoring
    return f"{metric.title} ({'higher' if metric.higher_is_better else 'lower'} is better)"


def heat_map(result: Result) -> Chart | None:
    cells, metric, show = ranked_cells(result), result.scoring, Precision.of(result)
    if len(cells) < 2:
        return None
    methods, models = result.methods, result.models
    best, worst = (metric.loss(result.figure(cell)) for cell in (cells[0], cells[-1]))
    # One ruined pipeline should not leave all the others the same shade.
    span = min(worst - best, best or math.inf) or 1.0
    longest = max(len(show.score(cell.mean or 0) + mark_of(cell)) for cell in cells)
    layout = HeatMap(labels(models), labels(methods), (max(0.62, 0.085 * (longest + 0.5)), 0.34))

    def draw(axes: Axes) -> None:
        for cell in result.cells:
            x, y = methods.index(cell.method), models.index(cell.model)
            shade = 1.0 if cell.mean is None else min((metric.loss(result.figure(cell)) - best) / span, 1) ** 0.75
            leads = cell is result.best
            # A score from a sample is not to be set against the others.
            apart = cell.mean is None or (cell.sample_rows and not leads)
            fill = "white" if apart else _BEST_SHADE if leads else _SHADES(shade)
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=fill, edgecolor="white", linewidth=2))
            ink: Look = {"color": "white", "weight": "bold"} if leads else {}
            ink |= {"color": MUTED, "size": 7.5} if apart else {}
            axes.text(x, y, score_entry(result, cell, spread=False).text.strip(), ha="center", va="center", **ink)
        layout.name(axes)

    caption = f"{score_label(result)}, with the better cells darker.{marks_legend(result)}"
    return Chart("heatmap", f"Mean {metric.title} by model and encoding", caption, draw, *layout.size)


def against_constant(result: Result) -> Chart | None:
    """For a single pipeline, which has nothing else to be set against."""
    if len(cells := ranked_cells(result)) != 1:
        return None
    names, scores = [cells[0].name, "constant"], [cells[0].mean or 0, result.constant]

    def draw(axes: Axes) -> None:
        bars = axes.barh([0, 1], scores, 0.6, color=[BLUE, FAINT])
        axes.bar_label(bars, [Precision.of(result).score(score) for score in scores], padding=3)
        axes.margins(x=0.25)
        name_rows(axes, names, score_label(result))

    return Chart(
        "score", "Against a constant prediction", "The constant ignores every feature.", draw, rows_height(names)
    )


def distributions(result: Result) -> Chart | None:
    """Only for cells that ran every split, since splits differ in luck."""
    scored = [cell for cell in ranked_cells(result) if len(cell.scores) > 1 and not cell.stopped_early]
    if not (cells := scored[:_MOST_ROWS]):
        return None
    names = [cell.name for cell in cells]

    def draw(axes: Axes) -> None:
        for row, cell in enumerate(cells):
            colour = _LOOKS[_standing(cell)]["color"]
            draw_boxes(axes, [cell.scores], [row], colour, orientation="horizontal", widths=0.62)
            if len(cell.scores) <= _MOST_DOTS:
                axes.plot(cell.scores, [row] * len(cell.scores), ".", color=colour, markersize=3, alpha=0.7)
        if needs_log([score for cell in cells for score in cell.scores]):
            axes.set_xscale("log")
        name_rows(axes, names, score_label(result))

    caption = "A dot is one split, a box the middle half, and its bar the median. Best mean first."
    if stopped := sum(cell.stopped_early for cell in result.cells):
        caption += f" It leaves out {counted(stopped, 'pipeline')} that stopped early."
    return Chart("splits", "Scores split by split", caption + _cut(scored), draw, rows_height(names))


def behind_best(result: Result) -> Chart | None:
    judged = [cell for cell in ranked_cells(result) if cell.interval or cell.verdict == "best"]
    if len(cells := judged[:_MOST_ROWS]) < 2 or result.best is None:
        return None
    names = [cell.name for cell in cells]
    scale = abs(result.scoring.loss(result.best.mean or 0))
    margin = result.settings.get("margin", 0.02) * scale

    def draw(axes: Axes) -> None:
        axes.axvspan(-margin, margin, color=BLUE, alpha=0.1, linewidth=0)
        looks = [_LOOKS[_standing(cell)] for cell in cells]
        _draw_intervals(axes, [(cell.behind or 0, cell.interval) for cell in cells], looks)
        if scale and axes.get_xlim()[1] > 2 * scale:
            axes.set_xlim(max(axes.get_xlim()[0], -scale), 2 * scale)
            for row in (row for row, cell in enumerate(cells) if (cell.behind or 0) > 2 * scale):
                axes.plot(2 * scale, row, ">", color=looks[row]["color"], clip_on=False)
        name_rows(axes, names, f"{result.scoring.loss_title} minus the best's")
        add_legend(axes, {name: look for name, look in _LOOKS.items() if look in looks})

    caption = (
        "Paired by row, with 95% intervals; the band is the margin that counts as equivalent. Verdicts also allow "
        "for the number of rivals, so an interval may miss zero and still be undecided."
    )
    height = rows_height(names, True)
    return Chart("differences", "How far each pipeline is behind the best", caption + _cut(judged), draw, height)


def encoding_differences(result: Result) -> Chart | None:
    if not (differences := result.differences):
        return None
    names, reference = [item.method for item in differences], differences[0].reference
    looks = {"better": _LOOKS["best"], "unclear": _LOOKS["cannot be told from it"], "worse": _LOOKS["worse"]}

    def draw(axes: Axes) -> None:
        own = [looks[item.reading] for item in differences]
        _draw_intervals(axes, [(item.difference, item.interval) for item in differences], own)
        name_rows(axes, names, f"{result.scoring.loss_title} minus {label(reference, 26)}'s")
        add_legend(axes, {name: look for name, look in looks.items() if look in own})

    caption = "Each encoding under the model that suits it best, with 95% intervals. Left is better."
    return Chart("encodings", f"Each encoding against {reference}", caption, draw, rows_height(names, True))


def needs_log(values: Sequence[float]) -> bool:
    return min(values) > 0 and max(values) > 4 * min(values)


def _draw_intervals(axes: Axes, estimates: list[tuple[float, Interval | None]], looks: list[Look]) -> None:
    axes.axvline(0, color=MUTED, linewidth=0.9)
    for row, ((middle, interval), look) in enumerate(zip(estimates, looks, strict=True)):
        if interval:
            axes.plot(interval, np.full(2, row), color=look["color"], linewidth=1.4)
        axes.plot(middle, row, **look)


def _standing(cell: Cell) -> str:
    if cell.sample_rows:
        return "no verdict"
    if cell.verdict in ("equivalent", "undecided"):
        return "cannot be told from it"
    return cell.verdict or "no verdict"


def _cut(cells: list[Cell]) -> str:
    return f" The best {_MOST_ROWS} of {len(cells):,} are shown." if len(cells) > _MOST_ROWS else ""
