"""What goes on the page for each kind of result, and in which order."""

from dataclasses import replace

from catbench.base.results import Result
from catbench.base.study import StudyResult
from catbench.report import model_charts, score_charts, study_charts, study_tables
from catbench.report.answer import answer, caveats
from catbench.report.cost_charts import cost_charts
from catbench.report.document import Sentence, TextTable
from catbench.report.gates import evaluation_blocks, gate_blocks
from catbench.report.page import Chapter, sections
from catbench.report.rerun import rerun_items, study_rerun_items
from catbench.report.tables import detail_tables, heading, main_table
from catbench.report.tree_drawing import tree_chart


def result_chapter(result: Result) -> Chapter:
    is_fresh, remarks = result.command == "evaluate", caveats(result)
    outcome = [*(evaluation_blocks(result) if is_fresh else answer(result)), *gate_blocks(result)]
    headline = [block for block in outcome if isinstance(block, Sentence)]
    checks = [block for block in outcome if isinstance(block, TextTable)]
    scores = [] if is_fresh else [replace(main_table(result), title="Scores and their spread")]
    notes = [remark for remark in remarks if remark.emphasis != "bad"]
    headline += [] if is_fresh else [remark for remark in remarks if remark.emphasis == "bad"]
    leading = [model_charts.strategies(result), model_charts.weights(result), model_charts.tuning_gains(result)]
    overview = [score_charts.heat_map(result), score_charts.against_constant(result)]
    items: dict[str, list] = {
        # Where a gate was asked for, its outcome is the news.
        "Checks": checks,
        "Scores": [*leading, *overview, score_charts.encoding_differences(result), *scores],
        "Spread and differences": [score_charts.distributions(result), score_charts.behind_best(result)],
        "Costs": cost_charts(result),
        "Details": [model_charts.importance(result), *detail_tables(result)],
        "Notes": notes + [Sentence(notice, "faint") for notice in result.notices],
        "To run it again": rerun_items(result),
    }
    subtitle = heading(result).removeprefix(f"{result.dataset.name}: ")
    return Chapter(result.command, result.dataset.name, subtitle, headline, sections(items))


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
