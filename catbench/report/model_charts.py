"""Charts of what `tune`, `ensemble` and `train` add to a result."""

from matplotlib.axes import Axes
from matplotlib.container import BarContainer

from catbench.base.results import Importance, Result
from catbench.report.chart import BLUE, FAINT, INK, MUTED, Chart, Look, add_legend, look, name_rows, rows_height
from catbench.report.precision import Precision
from catbench.report.score_charts import needs_log, ranked_cells, score_label

_MOST_BARS = 20


def tuning_gains(result: Result) -> Chart | None:
    if not (cells := [cell for cell in ranked_cells(result) if cell.default_mean is not None]):
        return None
    looks = {"default": {"color": MUTED, "marker": "o", "markerfacecolor": "white"}, "tuned": look(0)}
    names = [cell.name for cell in cells]
    before, after = [cell.default_mean or 0 for cell in cells], [cell.mean or 0 for cell in cells]

    def draw(axes: Axes) -> None:
        axes.hlines(range(len(cells)), before, after, color=FAINT)
        for scores, own in zip((before, after), looks.values(), strict=True):
            axes.plot(scores, range(len(cells)), linestyle="none", **own)
        axes.set_xscale("log" if needs_log(before + after) else "linear")
        name_rows(axes, names, score_label(result))
        add_legend(axes, looks)

    caption = "Both are scored on the same rows, which the search never saw."
    return Chart("tuning", "Default and tuned parameters", caption, draw, rows_height(names, True))


def strategies(result: Result) -> Chart | None:
    if not result.blends:
        return None
    rows = list(dict.fromkeys(blend.method for blend in result.blends))
    titles = [row or "across encodings" for row in rows]
    names = list(dict.fromkeys(blend.strategy for blend in result.blends))
    looks: dict[str, Look] = {name: look(place) for place, name in enumerate(names)}

    def draw(axes: Axes) -> None:
        for blend in result.blends:
            nudge = 0.2 * (names.index(blend.strategy) - (len(names) - 1) / 2)
            axes.plot(blend.mean, rows.index(blend.method) + nudge, **looks[blend.strategy])
        single: Look = {"color": MUTED, "linestyle": "--", "linewidth": 1}
        if result.best and result.best.mean is not None:
            axes.axvline(result.best.mean, **single)
        name_rows(axes, titles, score_label(result))
        add_legend(axes, looks | {"best single pipeline": single})

    caption = "Scored on rows that did not set the weights."
    return Chart("strategies", "Ways to combine the pipelines", caption, draw, rows_height(titles, True) + 0.4)


def weights(result: Result) -> Chart | None:
    members = sorted((m for blend in result.blends if blend.chosen for m in blend.members), key=lambda m: -m.weight)
    if not (shown := members[:_MOST_BARS]):
        return None
    names = [f"{member.method} + {member.model}" for member in shown]

    def draw(axes: Axes) -> None:
        bars = axes.barh(range(len(shown)), [member.weight for member in shown], 0.65, color=BLUE)
        _label_bars(axes, bars, [f"{member.weight:.3f}" for member in shown])
        name_rows(axes, names, "weight")

    caption = f"The heaviest {len(shown)} of {len(members):,}." if len(shown) < len(members) else ""
    return Chart("weights", "Weights in the chosen ensemble", caption, draw, rows_height(names))


def importance(result: Result) -> Chart | None:
    measure = f"rise in {result.scoring.loss_title}"
    return importance_chart(result.importance, measure, "The rise in held-out loss when a column is shuffled.")


def importance_chart(ranked: list[Importance], measure: str, meaning: str) -> Chart | None:
    if not (columns := ranked[:_MOST_BARS]):
        return None
    names, show = [item.column for item in columns], Precision.for_size(columns[0].increase, digits=3)

    def draw(axes: Axes) -> None:
        increases, spreads = [item.increase for item in columns], [abs(item.std) for item in columns]
        whiskers: Look = {"xerr": spreads, "ecolor": INK, "error_kw": {"lw": 0.9}} if any(spreads) else {}
        bars = axes.barh(range(len(columns)), increases, 0.65, color=BLUE, **whiskers)
        _label_bars(axes, bars, [show.score(increase) for increase in increases])
        name_rows(axes, names, measure)

    caption = meaning + (" Lines span ± one standard deviation." if any(item.std for item in columns) else "")
    caption += f" The first {len(columns)} of {len(ranked):,} are shown." if len(columns) < len(ranked) else ""
    return Chart("importance", "Columns that matter most", caption, draw, rows_height(names))


def _label_bars(axes: Axes, bars: BarContainer, texts: list[str]) -> None:
    axes.bar_label(bars, [text.replace("-", "−") for text in texts], padding=3, size=8)
    axes.margins(x=0.2)
