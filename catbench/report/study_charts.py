"""Charts of the decision-tree study."""

from itertools import product

from matplotlib.axes import Axes

from catbench.base.study import StudyResult
from catbench.report.chart import (
    Chart,
    Look,
    add_legend,
    draw_boxes,
    legend_height,
    look,
    name_rows,
    plain_number,
    plain_ticks,
    rows_height,
)
from catbench.report.cost_charts import Cost, short_duration, short_size
from catbench.report.study_tables import for_model, percent

_COSTS = (
    Cost("training time", "fit_seconds", "time to fit", short_duration),
    Cost("memory", "matrix_bytes", "size of the training matrix", short_size),
    Cost("tree size", "leaves", "leaves", plain_number),
    Cost("tree depth", "depth", "depth", plain_number),
)
_BOXES = "A box is the middle half of the runs, a marker their mean, and the whiskers their whole range."


def accuracy_charts(result: StudyResult) -> list[Chart]:
    cases = product(result.models, result.shares)
    return [_accuracy(result, model, share) for model, share in cases if result.scored(model=model, positive=share)]


def box_charts(result: StudyResult) -> list[Chart]:
    cases = product(result.models, result.methods)
    return [_boxes(result, model, method) for model, method in cases if result.scored(model=model, method=method)]


def balance_charts(result: StudyResult) -> list[Chart]:
    return [_pooled_boxes(result, model) for model in result.models if result.scored(model=model)]


def study_cost_charts(result: StudyResult) -> list[Chart]:
    cases = product(result.models, _COSTS)
    return [_cost(result, model, cost) for model, cost in cases if result.average(cost.field, model=model)]


def _accuracy(result: StudyResult, model: str, positive: float) -> Chart:
    def draw(axes: Axes) -> None:
        _draw_lines(axes, result, "mean", model=model, positive=positive)
        _accuracy_axis(axes, result)

    title = f"Accuracy with {percent(positive)} of levels positive{for_model(result, model)}"
    name = f"accuracy-{positive * 100:g}{for_model(result, model)}"
    return Chart(
        name, title, "Means over the runs. Where lines coincide, their markers nest.", draw, _lines_height(result)
    )


def _cost(result: StudyResult, model: str, cost: Cost) -> Chart:
    def draw(axes: Axes) -> None:
        _draw_lines(axes, result, cost.field, model=model)
        axes.set(yscale="linear" if cost.field == "depth" else "log", ylabel=cost.label)
        plain_ticks(axes.yaxis, cost.write)

    title = cost.name.capitalize() + for_model(result, model)
    return Chart(title, title, "Means over the runs and the balances.", draw, _lines_height(result))


def _boxes(result: StudyResult, model: str, method: str) -> Chart:
    levels, shares = result.levels, result.shares

    def draw(axes: Axes) -> None:
        for place, positive in enumerate(shares):
            if cells := result.scored(model=model, method=method, positive=positive):
                across = [levels.index(cell.levels) + _beside(place, len(shares)) for cell in cells]
                draw_boxes(axes, [c.scores for c in cells], across, look(place)["color"], widths=0.7 / len(shares))
                axes.plot(across, [cell.mean or 0 for cell in cells], linestyle="none", markersize=2.5, **look(place))
        _levels_axis(axes, levels)
        _accuracy_axis(axes, result)
        _balance_legend(axes, shares)

    suffix = for_model(result, model)
    return Chart(f"boxes-{method}{suffix}", f"{method} by level count and balance{suffix}", _BOXES, draw)


def _pooled_boxes(result: StudyResult, model: str) -> Chart:
    shares, methods = result.shares, result.methods

    def draw(axes: Axes) -> None:
        for (row, method), (place, positive) in product(enumerate(methods), enumerate(shares)):
            if scores := [
                s for cell in result.scored(model=model, method=method, positive=positive) for s in cell.scores
            ]:
                down = row + _beside(place, len(shares))
                draw_boxes(
                    axes, [scores], [down], look(place)["color"], widths=0.7 / len(shares), orientation="horizontal"
                )
                axes.plot(sum(scores) / len(scores), down, **look(place))
        name_rows(axes, methods, "accuracy")
        _balance_legend(axes, shares)

    suffix, height = for_model(result, model), rows_height(list(methods) * len(shares), True) * 0.85
    return Chart(f"balance{suffix}", f"All level counts together{suffix}", _BOXES, draw, height)


def _draw_lines(axes: Axes, result: StudyResult, measure: str, **wanted: object) -> None:
    levels, looks = result.levels, dict[str, Look]()
    for place, method in enumerate(result.methods):
        means = [result.average(measure, method=method, levels=count, **wanted) for count in levels]
        if points := [(x, mean) for x, mean in enumerate(means) if mean is not None]:
            size = 8 - 4.5 * place / max(len(result.methods) - 1, 1)
            looks[method] = look(place) | {"linestyle": "-", "linewidth": 1.2, "markersize": size}
            axes.plot(*zip(*points, strict=True), **looks[method])
    _levels_axis(axes, levels)
    add_legend(axes, looks)


def _lines_height(result: StudyResult) -> float:
    return 2.9 + legend_height(result.methods)


def _levels_axis(axes: Axes, levels: list[int]) -> None:
    every = -(-len(levels) // 7)
    axes.set_xticks(range(0, len(levels), every), [f"{count:,}" for count in levels[::every]])
    axes.set_xticks(range(len(levels)), minor=True)
    axes.set(xlim=(-0.6, len(levels) - 0.4), xlabel="levels")
    axes.grid(axis="y")


def _accuracy_axis(axes: Axes, result: StudyResult) -> None:
    """The same range on every chart, so that they can be set side by side."""
    lowest = min(0.5, *(min(cell.scores) for cell in result.scored()))
    axes.set(ylim=(lowest - 0.03, 1.03), ylabel="accuracy")


def _balance_legend(axes: Axes, shares: list[float]) -> None:
    add_legend(axes, {f"{percent(share)} positive": look(place) for place, share in enumerate(shares)})


def _beside(place: int, count: int) -> float:
    return 0.84 * (place - (count - 1) / 2) / count
