"""A suite's ranking as tables and sentences."""

from collections import Counter, defaultdict

from catbench.base.results import Check
from catbench.base.suite import FailedTable, RankTest, Standing, SuiteResult, TableResult
from catbench.base.text import counted, duration, listed
from catbench.report.document import Block, Emphasis, Entry, Sentence, TextTable
from catbench.report.precision import Precision
from catbench.report.rank_words import rank_answer, roughness
from catbench.stats.standings import ranks_of

_EMPHASES: dict[str, Emphasis] = {"best": "best", "equivalent": "tied"}
_MARKS = {"best": "*", "worse": "<"}
_MEANING = "Rank is a mean. Loss is over each table's lowest. Loss, time per split and columns are geometric means."


def suite_blocks(result: SuiteResult) -> list[Block]:
    tables = [overall_table(result), by_model_table(result)] if result.test else []
    return [*filter(None, tables), *suite_answer(result)]


def suite_heading(result: SuiteResult) -> str:
    encodings = _some_of(len(result.ranking) or len(result.methods), len(result.methods), "encoding")
    tables = _some_of(len(result.test.tables) if result.test else 0, len(result.results), "table")
    return f"{encodings} × {counted(len(result.models), 'model')} on {tables}"


def _some_of(some: int, count: int, noun: str) -> str:
    return counted(count, noun) if some == count else f"{some} of {counted(count, noun)}"


def suite_answer(result: SuiteResult) -> list[Sentence]:
    answer = []
    if result.test:
        ranks = ranks_of(result.ranking, result.test)
        answer = rank_answer(ranks, "encoding") + (roughness(len(result.test.tables)) if len(ranks.names) > 1 else [])
    answer += [Sentence(text, "bad") for text in troubles(result)]
    return answer + [Sentence(notice, "faint") for notice in result.notices]


def troubles(result: SuiteResult) -> list[str]:
    """Each table that failed, each pipeline with no score though others have one, each leak and each failed gate."""
    found = [
        f"{table.name} failed, and is not ranked: {table.reason}"
        for table in result.results
        if isinstance(table, FailedTable)
    ]
    compared = [table for table in result.results if isinstance(table, TableResult)]
    applies = {cell.key for cell in result.cells if cell.status != "skipped"}
    places: dict[tuple[str, str, str], list[tuple[str, str]]] = defaultdict(list)
    broken: dict[tuple[str, str], list[str]] = defaultdict(list)
    for table in compared:
        at_fault = _models_at_fault(table)
        for fault in at_fault.items():
            broken[fault].append(table.name)
        for cell in table.cells:
            reason = (cell.reason or "").rstrip(".")
            if cell.status != "ok" and cell.key in applies and at_fault.get(cell.model) != reason:
                what = "failed" if cell.status == "failed" else "was skipped"
                places[cell.method, what, reason].append((cell.model, table.name))
    for (model, reason), tables in broken.items():
        found.append(f"{model} failed with every encoding on {listed(tables)}: {reason}.")
    for (method, what, reason), where in places.items():
        models, names = (listed(dict.fromkeys(part)) for part in zip(*where, strict=True))
        found.append(f"{method} {what} with {models} on {names}, and ranks last there: {reason}.")
    checks = ((table, check) for table in compared for check in table.checks if not check.passed)
    return [*found, *result.leaks, *(_gate_words(table, check) for table, check in checks)]


def _models_at_fault(table: TableResult) -> dict[str, str]:
    """Those that fail whatever the encoding, each with the reason that several encodings share."""
    reasons = defaultdict(list)
    for cell in table.cells:
        if cell.status != "skipped":
            reasons[cell.model].append((cell.reason or "").rstrip(".") if cell.status == "failed" else "")
    commonest = {model: Counter(own).most_common(1)[0] for model, own in reasons.items() if all(own)}
    return {model: reason for model, (reason, count) in commonest.items() if count > 1}


def _gate_words(table: TableResult, check: Check) -> str:
    figures = ""
    if check.score is not None and check.reference is not None:
        show = Precision.of(table)
        figures = f", with {table.scoring.title} {show.score(check.score)} against {show.score(check.reference)}"
    return f"{table.name} failed its gate. {check.name}: {check.reason}{figures}."


def overall_table(result: SuiteResult) -> TextTable:
    best_model = "On each table, an encoding counts with its best model. " if len(result.models) > 1 else ""
    return standings_table(f"{result.name}: {suite_heading(result)}", result.ranking, best_model + _MEANING)


def standings_table(title: str, ranking: list[Standing], caption: str) -> TextTable:
    any_failed = any(own.failures for own in ranking)
    rows: list[list[str | Entry]] = [
        [
            Entry(own.method, _EMPHASES.get(own.verdict, "plain")),
            f"{own.mean_rank:.2f}",
            _ratio(own.relative_loss),
            str(own.wins),
            *([str(own.failures)] if any_failed else []),
            "" if own.seconds is None else duration(own.seconds),
            "" if own.columns is None else f"{own.columns:,.0f}",
            own.verdict,
        ]
        for own in ranking
    ]
    header = [
        "encoding",
        "rank",
        "loss",
        "wins",
        *(["failed"] if any_failed else []),
        "time",
        "columns",
        "verdict",
    ]
    return TextTable(title, header, rows, caption=caption)


def by_model_table(result: SuiteResult) -> TextTable | None:
    if len(result.models) < 2 or not result.by_model:
        return None

    def entry(method: str, ranking: list[Standing]) -> str | Entry:
        if (own := next((own for own in ranking if own.method == method), None)) is None:
            return ""
        loss = "" if own.relative_loss is None else f" ({own.relative_loss:.3f})"
        return Entry(f"{own.mean_rank:.2f}{loss}{_MARKS.get(own.verdict, ' ')}", _EMPHASES.get(own.verdict, "plain"))

    # A model that ran on fewer tables may rank encodings that the overall ranking lacks.
    rankings = (result.ranking, *(under.ranking for under in result.by_model))
    rows: list[list[str | Entry]] = [
        [method, *(entry(method, under.ranking) for under in result.by_model)]
        for method in dict.fromkeys(own.method for ranking in rankings for own in ranking)
    ]
    footer: list[list[str | Entry]] = [
        ["tables", *(f"{len(under.test.tables)} " for under in result.by_model)],
        ["Friedman p", *(f"{under.test.p_value:.2g} " for under in result.by_model)],
        ["critical difference", *(f"{under.test.critical_difference:.2f} " for under in result.by_model)],
    ]
    header = ["encoding", *(f"{under.model} " for under in result.by_model)]
    return TextTable("Mean rank (and loss) by model", header, rows, footer, "* best. < shown to be worse.")


def by_table_table(ranking: list[Standing], test: RankTest) -> TextTable:
    def entry(ratio: float | None, rank: float) -> Entry:
        if ratio is None:
            return Entry(f"rank {rank:g}", "faint")
        return Entry(_ratio(ratio), "best" if ratio == 1 else "plain")

    rows: list[list[str | Entry]] = [
        [own.method, *map(entry, own.relative_losses, own.ranks, strict=True)] for own in ranking
    ]
    caption = "Where an encoding has no score, or the lowest loss is zero, its rank is given."
    return TextTable("Loss over each table's lowest", ["encoding", *test.tables], rows, caption=caption)


def _ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"
