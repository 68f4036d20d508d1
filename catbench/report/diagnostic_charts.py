"""Predictions against what happened, for the page."""

import numpy as np
from matplotlib.axes import Axes

from catbench.base.results import Diagnostics, Result
from catbench.base.text import rounded
from catbench.report.chart import BLUE, MUTED, Chart, Look, add_legend, look, plain_ticks
from catbench.report.diagnostics import diagnostic_tables, scored_rows
from catbench.report.document import TextTable
from catbench.report.labels import label

_GUIDE: Look = {"color": MUTED, "linestyle": "--", "linewidth": 1}


def diagnostic_items(result: Result) -> list[Chart | TextTable | None]:
    if not (found := result.diagnostics):
        return []
    charts = [_calibration(result, found), _lift(result, found)] if found.classes else [_deciles(result, found)]
    return [*charts, *diagnostic_tables(result)]


def _calibration(result: Result, found: Diagnostics) -> Chart:
    predicted, actual = [band.predicted for band in found.bands], [band.actual for band in found.bands]
    subject = label(result.positive, 30) if result.positive else "the likeliest class"

    def draw(axes: Axes) -> None:
        ends = [min(predicted + actual), max(predicted + actual)]
        axes.plot(ends, ends, **_GUIDE)
        axes.plot(predicted, actual, **look(0))
        axes.set(xlabel=f"predicted probability of {subject}", ylabel="actual share")
        axes.grid()
        for axis in (axes.xaxis, axes.yaxis):
            plain_ticks(axis, _percent)

    caption = f"Each point is a tenth of {scored_rows(result, found)}. On the dashed line, probabilities come true."
    return Chart("calibration", "Calibration", caption, draw)


def _lift(result: Result, found: Diagnostics) -> Chart | None:
    if not (result.positive and found.actual):
        return None
    shares, actual = np.array([(band.share, band.actual) for band in reversed(found.bands)]).T

    def draw(axes: Axes) -> None:
        axes.axhline(1, **_GUIDE)
        axes.plot(shares.cumsum(), (shares * actual).cumsum() / shares.cumsum() / found.actual, **look(0))
        axes.set(xlabel="share of rows taken, likeliest first", ylabel="lift", xlim=(0, 1.03), ylim=(0, None))
        axes.grid()
        plain_ticks(axes.xaxis, _percent)
        plain_ticks(axes.yaxis, lambda value: f"{value:g}×")

    caption = f"How many times as common {result.positive} is among the rows taken as among all."
    return Chart("lift", "Lift", caption, draw)


def _deciles(result: Result, found: Diagnostics) -> Chart:
    shares, predicted, actual = np.array([(band.share, band.predicted, band.actual) for band in found.bands]).T
    middles = shares.cumsum() - shares / 2
    looks: dict[str, Look] = {"actual": {"color": BLUE, "marker": "o"}, "predicted": look(1) | {"linestyle": "--"}}

    def draw(axes: Axes) -> None:
        for means, own in zip((actual, predicted), looks.values(), strict=True):
            axes.plot(middles, means, **own)
        axes.set(
            xlabel="rows, from the lowest prediction up", ylabel=f"mean {label(result.dataset.target, 30)}", xlim=(0, 1)
        )
        axes.grid(axis="y")
        plain_ticks(axes.xaxis, _percent)
        plain_ticks(axes.yaxis, rounded)
        add_legend(axes, looks)

    return Chart("deciles", "Actual against predicted", f"Each point is a tenth of {scored_rows(result, found)}.", draw)


def _percent(share: float) -> str:
    return f"{round(share * 100, 6):zg}%"
