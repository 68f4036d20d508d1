"""An explanation as one page."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from catbench.base.text import counted
from catbench.report.chart import BLUE, MUTED, ORANGE, WIDTH, Chart, HeatMap, place_across, row_inches
from catbench.report.document import Sentence
from catbench.report.explanation import (
    Explanation,
    LevelEffect,
    RangeEffect,
    columns_that_matter,
    effect_precision,
    effect_words,
    effects_of,
    errors_table,
    importance_words,
    subject,
    summary,
)
from catbench.report.labels import labels, widest_inches
from catbench.report.model_charts import importance_chart
from catbench.report.page import Chapter, render_page, sections

_MOST_CHARTS = 10  # Each takes a moment to draw, and few readers go further.
_MOST_LEVELS = 14
_MOST_CLASSES = 9  # Columns of numbers that fit a chart.
_LEAST_BAR_INCHES = 1.4
_MANY_CLASSES = "An effect is how far a value moves each class's probability from the average, in percentage points."

Panels = dict[str, Sequence[LevelEffect | RangeEffect]]  # By column.


def explanation_page(found: Explanation) -> str:
    columns, many = columns_that_matter(found)[:_MOST_CHARTS], len(found.classes) > 2
    panels = {column: effects for column in columns if (effects := effects_of(found, column, _MOST_LEVELS))}
    meaning = _MANY_CLASSES if many else effect_words(found)
    key = Sentence(f"{meaning} The charts share one scale. The number of rows is in brackets.", "faint")
    errors = [errors_table(found)] if found.errors else []
    items: dict[str, list] = {
        "Overview": [importance_chart(found.importance, *importance_words(found)), *errors],
        "What each value does": [key, *(_class_charts if many else _bar_charts)(found, panels)] if panels else [],
        "Notes": [Sentence(notice, "faint") for notice in found.notices],
    }
    subtitle = f"{found.model}, predicting {subject(found)}"
    return render_page([Chapter("explain", found.data, subtitle, summary(found), sections(items))])


def _bar_charts(found: Explanation, panels: Panels) -> list[Chart]:
    """All on one scale and between the same margins, so that a longer bar is a larger effect anywhere on the page."""
    show, names = effect_precision(found), {column: _names(effects) for column, effects in panels.items()}
    every = [0, *(item.effect for effects in panels.values() for item in effects)]
    pad = 0.02 * (max(every) - min(every)) or 1
    left = widest_inches([name for own in names.values() for name in own]) + 0.12
    right = widest_inches([_signed(show.change(size)) for size in every]) + 0.12

    def draw(column: str, axes: Axes) -> None:
        sizes = [item.effect for item in panels[column]]
        axes.barh(range(len(sizes)), sizes, 0.7, color=[BLUE if size > 0 else ORANGE for size in sizes])
        axes.axvline(0, color=MUTED, linewidth=0.9)
        axes.set(xlim=(min(every) - pad, max(every) + pad), ylim=(len(sizes) - 0.5, -0.5), xticks=[], frame_on=False)
        axes.set_yticks(range(len(sizes)), names[column])
        # In a column of their own, the numbers cannot run into the names.
        numbers = axes.secondary_yaxis("right")
        numbers.set_yticks(range(len(sizes)), [_signed(show.change(size)) for size in sizes])
        numbers.tick_params(length=0)
        numbers.spines["right"].set_visible(False)
        place_across(axes, left, right)

    width = max(WIDTH, left + _LEAST_BAR_INCHES + right)
    return [
        Chart(
            "effects",
            column,
            _caption(found, column, len(own)),
            partial(draw, column),
            0.15 + len(own) * (row_inches(own) + 0.02),
            width,
        )
        for column, own in names.items()
    ]


def _class_charts(found: Explanation, panels: Panels) -> list[Chart]:
    """A shade means the same in all of them, and stays light enough for dark text."""
    points = {column: 100 * np.array([item.effects for item in effects]) for column, effects in panels.items()}
    limit = 1.6 * max((np.abs(own).max() for own in points.values()), default=0) or 1

    def chart(column: str) -> Chart:
        shown = np.sort(np.argsort(-np.abs(points[column]).max(axis=0))[:_MOST_CLASSES])
        own = points[column][:, shown]
        layout = HeatMap(_names(panels[column]), labels([found.classes[place] for place in shown]), (0.28, 0.21))

        def draw(axes: Axes) -> None:
            axes.pcolormesh(range(len(shown)), range(len(own)), own, cmap="RdBu", vmin=-limit, vmax=limit)
            for (row, place), value in np.ndenumerate(own):
                axes.text(place, row, _signed(f"{value:+z.0f}"), ha="center", va="center", size=8)
            layout.name(axes)

        return Chart("effects", column, _caption(found, column, len(own)), draw, *layout.size)

    return [chart(column) for column in panels]


def _names(effects: Sequence[LevelEffect | RangeEffect]) -> list[str]:
    names = labels([item.label for item in effects])
    return [f"{name} ({item.rows:,})" for name, item in zip(names, effects, strict=True)]


def _caption(found: Explanation, column: str, shown: int) -> str:
    levels = sum(item.column == column for item in found.levels)
    return f"The {shown} of {counted(levels, 'level')} that do most." if levels > shown else ""


def _signed(number: str) -> str:
    return number.replace("-", "−")
