"""What goes on the page for each kind of result, and in which order."""

from dataclasses import replace

from catbench.base.results import Result
from catbench.base.study import StudyResult
from catbench.report import model_charts, score_charts, study_charts, study_tables
from catbench.report.answer import answer, caveats
from catbench.report.cost_charts import cost_charts
from catbench.report.diagnostic_charts import diagnostic_items
from catbench.report.document import Sentence, TextTable
from catbench.report.gates import evaluation_blocks, gate_blocks
from catbench.report.page import Chapter, sections
from catbench.report.rerun import rerun_items, study_rerun_items
from catbench.report.tables import blend_table, encoding_tables, heading, score_table, tuning_table
from catbench.report.tree_drawing import tree_chart


def result_chapter(result: Result, saved_as: str | None = None) -> Chapter:
    """`saved_as` names the file that holds the result."""
    is_fresh, remarks = result.command == "evaluate", caveats(result)
    outcome = [*(evaluation_blocks(result) if is_fresh else answer(result, saved_as)), *gate_blocks(result)]
    headline = [block for block in outcome if isinstance(block, Sentence)]
    headline += [] if is_fresh else [remark for remark in remarks if remark.emphasis == "bad"]
    notes = [remark for remark in remarks if remark.emphasis != "bad"]
    heat_map, costs = score_charts.heat_map(result), cost_charts(result)
    further = [score_charts.encoding_differences(result), model_charts.strategies(result), *costs.values()]
    further += [model_charts.tuning_gains(result), heat_map]
    items: dict[str, list] = {
        # Where a gate was asked for, its outcome is the news.
        "Checks": [block for block in outcome if isinstance(block, TextTable)],
        "Scores": [
            replace(tuning_table(result), title="Default and tuned parameters") if result.search else None,
            replace(blend_table(result), title="Ways to combine the pipelines") if result.blends else None,
            model_charts.weights(result),
            None if result.search else heat_map or score_charts.against_constant(result),
        ],
        "How sure it is": [score_charts.behind_best(result), score_charts.distributions(result)],
        "Encodings": encoding_tables(result),
        "Predicted and actual": diagnostic_items(result),
        "Columns": [model_charts.importance(result)],
        "Costs": [costs.get("time"), None if is_fresh else _cost_table(result)],
        "Notes": notes + [Sentence(notice, "faint") for notice in result.notices],
        "To run it again": rerun_items(result),
    }
    shown = [item for own in items.values() for item in own]
    subtitle = heading(result).removeprefix(f"{result.dataset.name}: ")
    spare = [chart for chart in further if chart and chart not in shown]
    return Chapter(result.command, result.dataset.name, subtitle, headline, sections(items), spare)


def _cost_table(result: Result) -> TextTable | None:
    """The foot of the terminal's table of scores, with a row for each encoding."""
    names, *columns = zip(*score_table(result).footer, strict=True)
    rows = [[method, *costs] for method, costs in zip(result.methods, columns, strict=True) if any(costs)]
    header = ["encoding", *(f"{name} " for name in names)]
    return TextTable("Cost of each encoding", header, rows, caption="Per split and model.") if rows else None


def study_chapter(result: StudyResult) -> Chapter:
    items: dict[str, list] = {
        "Accuracy": [*study_charts.accuracy_charts(result), *study_tables.accuracy_tables(result)],
        "Where encodings part": [*study_charts.balance_charts(result), *study_tables.crossover_tables(result)],
        "Spread over runs": study_charts.box_charts(result),
        "Costs": [*study_charts.study_cost_charts(result), *study_tables.cost_tables(result)],
        "A small tree under each encoding": [tree_chart(drawing) for drawing in result.drawings],
        "To run it again": study_rerun_items(result),
    }
    headline = study_tables.study_answer(result) + study_tables.study_caveats(result)
    return Chapter(
        result.command,
        "Encodings as a column gains levels",
        study_tables.study_heading(result),
        headline,
        sections(items),
    )
