"""A suite's ranking as a page."""

from collections.abc import Callable
from dataclasses import replace

from matplotlib.axes import Axes

from catbench.base.suite import FailedTable, ModelRanking, Standing, SuiteResult, TableResult
from catbench.base.text import counted, listed, rounded
from catbench.report.chart import FAINT, Chart, Look, add_legend, legend_height, look, plain_number, plain_ticks
from catbench.report.cost_charts import frontier, short_duration
from catbench.report.document import Entry, Sentence, TextTable
from catbench.report.page import Chapter, sections
from catbench.report.rank_words import friedman_words
from catbench.report.ranking import rank_diagram
from catbench.report.score_charts import needs_log
from catbench.report.suite_tables import by_table_table, overall_table, standings_table, suite_answer, suite_heading
from catbench.stats.standings import ranks_of

_COSTS: dict[str, tuple[str, str, Callable[[float], str]]] = {
    "time": ("seconds", "time to encode, fit and predict one split", short_duration),
    "width": ("columns", "columns after encoding", plain_number),
}


def suite_chapter(result: SuiteResult) -> Chapter:
    items: dict[str, list] = {}
    if result.test:
        ranks = ranks_of(result.ranking, result.test)
        items["Ranking"] = [
            replace(overall_table(result), title="Over all tables"),
            rank_diagram(ranks, "encoding") if len(ranks.names) > 1 else None,
        ]
        items["Loss against cost"] = [_cost_chart(result.ranking, cost) for cost in _COSTS]
    for under in result.by_model if len(result.models) > 1 else []:
        items[f"With {under.model}"] = _model_items(under)
    items["Tables"] = [result.test and by_table_table(result.ranking, result.test), _tables(result)]
    compared = [table for table in result.results if isinstance(table, TableResult)]
    items["Notes"] = [Sentence(f"{table.name}: {text}", "faint") for table in compared for text in table.notices]
    return Chapter("suite", result.name, suite_heading(result), suite_answer(result), sections(items))


def _model_items(under: ModelRanking) -> list[TextTable | Chart]:
    ranks, tables = ranks_of(under.ranking, under.test), under.test.tables
    title, caption = f"Ranking with {under.model}", f"On {counted(len(tables), 'table')}: {listed(tables)}."
    if len(ranks.names) < 2:
        return [standings_table(title, under.ranking, caption)]
    diagram = rank_diagram(ranks, "encoding")
    return [
        standings_table(title, under.ranking, f"{caption} {friedman_words(ranks)}"),
        replace(diagram, name=f"critical-difference-{under.model}", title=f"{diagram.title}, with {under.model}"),
    ]


def _tables(result: SuiteResult) -> TextTable:
    rows: list[list[str | Entry]] = []
    for table in result.results:
        if isinstance(table, FailedTable):
            rows.append([table.name, Entry("failed", "bad"), "", "", "", "", ""])
            continue
        best, data = table.best, table.dataset
        sizes = [f"{data.rows:,}", str(table.splits.count)]
        score = rounded(table.score) if best else ""
        rows.append([table.name, data.target, best.name if best else "", table.scoring.title, score, *sizes])
    header = ["table", "target", "best pipeline", "metric", "score", "rows", "splits"]
    return TextTable("Each table's best", header, rows, numeric_from=4)


def _cost_chart(ranking: list[Standing], cost: str) -> Chart | None:
    field, axis_label, write = _COSTS[cost]
    looks: dict[str, Look] = {own.method: look(place) for place, own in enumerate(ranking)}
    points = sorted(
        (own.relative_loss - 1, getattr(own, field), own.method)
        for own in ranking
        if own.relative_loss and getattr(own, field)
    )
    if not points:
        return None
    losses, prices, methods = zip(*points, strict=True)
    # The figures of one that failed somewhere come from other tables, perhaps the easy ones, so it can beat none.
    partial = [own.method for own in ranking if own.failures and own.method in methods]
    whole = [place for place, method in enumerate(methods) if method not in partial]
    unbeaten = [whole[place] for place in frontier([prices[place] for place in whole])]
    for method in partial:
        looks[method] |= {"markerfacecolor": "none", "markeredgecolor": looks[method]["color"], "markeredgewidth": 1}
    edge: Look = {"markeredgecolor": "white", "markeredgewidth": 0.5}

    def draw(axes: Axes) -> None:
        axes.step([prices[p] for p in unbeaten], [losses[p] for p in unbeaten], color=FAINT, linewidth=1, where="pre")
        for loss, price, method in reversed(points):
            axes.plot(price, loss, **edge | looks[method], markersize=7)
        axes.set(xscale="log" if needs_log(prices) else "linear", xlabel=axis_label, ylabel="loss above the lowest")
        axes.margins(0.08)
        axes.grid()
        plain_ticks(axes.xaxis, write)
        plain_ticks(axes.yaxis, lambda share: f"{plain_number(100 * share)}%")
        add_legend(axes, {method: looks[method] for method in methods})

    caption = "A point is one encoding, over all tables. The line joins those that no other beats on both counts."
    if partial:
        caption += (
            f" Hollow points rest only on the tables where they have a score, and stay off it: {listed(partial)}."
        )
    return Chart(f"loss-against-{cost}", f"Loss against {cost}", caption, draw, 3 + legend_height(methods))
