"""Each pipeline's score against what it costs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes

from catbench.base.results import Cell, Result
from catbench.base.text import byte_size, duration
from catbench.report.chart import FAINT, Chart, add_legend, legend_height, look, plain_number, plain_ticks
from catbench.report.labels import labels, most_lines
from catbench.report.score_charts import needs_log, ranked_cells, score_label


@dataclass(frozen=True)
class Cost:
    name: str
    field: str
    label: str
    write: Callable[[float], str]


def short_duration(seconds: float) -> str:
    return duration(seconds).replace(".0 ", " ") if seconds >= 1e-4 else f"{seconds * 1e6:.0f} µs"


def short_size(size: float) -> str:
    return byte_size(size).replace(".0 ", " ")


_COSTS = (
    Cost("columns", "columns", "columns after encoding", plain_number),
    Cost("memory", "matrix_bytes", "size of the training matrix", short_size),
    Cost("time", "seconds", "time to encode, fit and predict one split", short_duration),
)


def cost_charts(result: Result) -> dict[str, Chart]:
    cells = [cell for cell in ranked_cells(result) if not cell.sample_rows]
    varied = [cost for cost in _COSTS if len({getattr(cell, cost.field) for cell in cells}) > 1]
    return {cost.name: _cost_chart(result, cells, cost) for cost in varied}


def frontier(prices: Sequence[float]) -> list[int]:
    """With the best score first, each that is cheaper than all before it is beaten by none on both counts."""
    return [place for place, price in enumerate(prices) if all(price < other for other in prices[:place])]


def _cost_chart(result: Result, cells: list[Cell], cost: Cost) -> Chart:
    prices, scores = [getattr(cell, cost.field) or 0 for cell in cells], [result.figure(cell) for cell in cells]
    unbeaten, best = frontier(prices), labels([cells[0].name])
    looks = {method: look(place) for place, method in enumerate(result.methods)}

    def draw(axes: Axes) -> None:
        axes.step([prices[p] for p in unbeaten], [scores[p] for p in unbeaten], color=FAINT, linewidth=1, where="pre")
        for cell, price, score in reversed(list(zip(cells, prices, scores, strict=True))):
            axes.plot(price, score, **looks[cell.method], markersize=6, markeredgecolor="white", markeredgewidth=0.5)
        axes.set(xscale="log" if needs_log(prices) else "linear", yscale="log" if needs_log(scores) else "linear")
        axes.margins(x=0.08, y=0.09 + 0.07 * most_lines(best))
        axes.set(xlabel=cost.label, ylabel=score_label(result))
        axes.grid()
        plain_ticks(axes.xaxis, cost.write)
        plain_ticks(axes.yaxis)
        _name_point(axes, best[0], prices[0], scores[0], above=scores[0] > scores[-1])
        add_legend(axes, {method: own for method, own in looks.items() if any(c.method == method for c in cells)})

    caption = "A point is one pipeline. The line joins those that no other beats on both counts; the best is named."
    return Chart(f"cost-{cost.name}", f"Score against {cost.name}", caption, draw, 3 + legend_height(result.methods))


def _name_point(axes: Axes, name: str, x: float, y: float, above: bool) -> None:
    across = (axes.transScale + axes.transLimits).transform((x, y))[0]
    side = "left" if across < 0.3 else "right" if across > 0.7 else "center"
    offset = (0, 5 if above else -6)
    edge = "bottom" if above else "top"
    axes.annotate(name, (x, y), offset, textcoords="offset points", ha=side, va=edge, size=8, weight="bold")
