"""An explanation as one page."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from catbench.base.text import counted
from catbench.report.chart import BLUE, MUTED, ORANGE, Chart, label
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
from catbench.report.model_charts import importance_chart
from catbench.report.page import Chapter, render_page, sections

_MOST_CHARTS = 10  # Each takes a moment to draw, and few readers go further.
_MOST_LEVELS = 14
_MOST_CLASSES = 9  # Columns of numbers that fit a chart.
_LONGEST_LEVEL = 32  # Characters.
_MANY_CLASSES = "An effect is how far a value moves each class's probability from the average, in percentage points."


def explanation_page(found: Explanation) -> str:
    columns = [column for column in columns_that_matter(found)[:_MOST_CHARTS] if effects_of(found, column, 1)]
    meaning = effect_words(found) if len(found.classes) <= 2 else _MANY_CLASSES
    effects = [Sentence(f"{meaning} The number of rows is in brackets.", "faint")] if columns else []
    errors = [errors_table(found)] if found.errors else []
    items: dict[str, list] = {
        "Overview": [importance_chart(found.importance, *importance_words(found)), *errors],
        "What each value does": [*effects, *(_effects_chart(found, column) for column in columns)],
        "Notes": [Sentence(notice, "faint") for notice in found.notices],
    }
    subtitle = f"{found.model}, predicting {subject(found)}"
    return render_page([Chapter("explain", found.data, subtitle, summary(found), sections(items))])


def _effects_chart(found: Explanation, column: str) -> Chart:
    effects = effects_of(found, column, _MOST_LEVELS)
    names = [f"{label(item.label, _LONGEST_LEVEL)} ({item.rows:,})" for item in effects]
    many = len(found.classes) > 2

    def draw(axes: Axes) -> None:
        (_draw_classes if many else _draw_bars)(axes, found, effects)
        axes.set_yticks(range(len(names)), names)

    levels = sum(item.column == column for item in found.levels)
    caption = f"The {len(effects)} of {counted(levels, 'level')} that do most." if levels > len(effects) else ""
    return Chart("effects", column, caption, draw, 0.21 * len(effects) + (1 if many else 0.15))


def _draw_bars(axes: Axes, found: Explanation, effects: Sequence[LevelEffect | RangeEffect]) -> None:
    sizes, show = [item.effect for item in effects], effect_precision(found)
    axes.barh(range(len(sizes)), sizes, 0.7, color=[BLUE if size > 0 else ORANGE for size in sizes])
    axes.axvline(0, color=MUTED, linewidth=0.9)
    axes.set(ylim=(len(sizes) - 0.5, -0.5), xticks=[], frame_on=False)
    # In a column of their own, the numbers cannot run into the names.
    numbers = axes.secondary_yaxis("right")
    numbers.set_yticks(range(len(sizes)), [show.change(size).replace("-", "−") for size in sizes])
    numbers.tick_params(length=0)
    numbers.spines["right"].set_visible(False)


def _draw_classes(axes: Axes, found: Explanation, effects: Sequence[LevelEffect | RangeEffect]) -> None:
    points = 100 * np.array([item.effects for item in effects])
    shown = np.sort(np.argsort(-np.abs(points).max(axis=0))[:_MOST_CLASSES])
    points, limit = points[:, shown], 1.6 * np.abs(points).max() or 1  # Shades stay light enough for dark text.
    axes.pcolormesh(range(len(shown)), range(len(points)), points, cmap="RdBu", vmin=-limit, vmax=limit)
    for (row, place), value in np.ndenumerate(points):
        axes.text(place, row, f"{value:+z.0f}".replace("-", "−"), ha="center", va="center", size=8)
    names = [label(found.classes[place], 18) for place in shown]
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.set_xticks(range(len(shown)), names, rotation=40, ha="left", rotation_mode="anchor")
    axes.set(ylim=(len(points) - 0.5, -0.5), frame_on=False)
