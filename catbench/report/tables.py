"""A result as tables."""

from collections.abc import Sequence
from statistics import fmean

from msgspec import structs

from catbench.base.results import Blend, Cell, Result
from catbench.base.text import byte_size, counted, duration, listed, rounded
from catbench.report.answer import answer, caveats
from catbench.report.diagnostics import diagnostic_tables
from catbench.report.document import Block, Emphasis, Entry, Sentence, TextTable
from catbench.report.gates import evaluation_blocks, gate_blocks
from catbench.report.precision import Precision

_MOST_ROWS = 20
_EMPHASES: dict[str, Emphasis] = {"*": "best", "~": "tied", " ": "plain", "<": "plain"}
_MEANINGS = {
    "*": "* best.",
    "~": "~ cannot be told from the best.",
    "<": "< worse, and stopped early.",
    "@": "@ stopped on a sample of this many rows.",
    "!": "! optimistic.",
}


def result_blocks(result: Result, saved_as: str | None = None) -> list[Block]:
    if result.command == "evaluate":
        data = result.dataset
        title = Sentence(f"{data.name}: {data.target}, {counted(data.rows, 'row')}")
        return [title, *diagnostic_tables(result), *evaluation_blocks(result), *gate_blocks(result)]
    return [
        main_table(result),
        *detail_tables(result),
        *caveats(result),
        *answer(result, saved_as),
        *gate_blocks(result),
    ]


def main_table(result: Result) -> TextTable:
    return blend_table(result) if result.blends else tuning_table(result) if result.search else score_table(result)


def detail_tables(result: Result) -> list[TextTable]:
    return [grid for grid in (_members(result), *encoding_tables(result), _importance(result)) if grid.rows]


def encoding_tables(result: Result) -> list[TextTable]:
    return [grid for grid in (_differences(result), _by_model(result), _choices(result)) if grid.rows]


def heading(result: Result) -> str:
    data, splits = result.dataset, result.splits
    if result.search and not result.search.nested:
        kind = f"{splits.count * splits.test_rows:,.0f} held out"
    elif splits.kind == "time":
        kind = f"{counted(splits.count, 'split')} in time"
    else:
        kind = counted(splits.count, f"{splits.kind} {'fold' if result.blends or splits.kind == 'given' else 'split'}")
    task = f"{len(data.classes)} classes" if data.classes else "regression"
    return f"{data.name}: {data.target} ({task}), {counted(data.rows, 'row')}, {kind}"


def score_table(result: Result) -> TextTable:
    methods = result.methods
    rows: list[list[str | Entry]] = [
        [model, *(score_entry(result, result.cell(method, model)) for method in methods)] for model in result.models
    ]
    whole = [cell for cell in result.cells if cell.status == "ok" and not cell.sample_rows]
    footer: list[list[str | Entry]] = []
    for label, measure, write in (
        ("columns", "columns", lambda value: f"{value:,.0f}"),
        ("memory", "matrix_bytes", byte_size),
        ("encode", "encode_seconds", duration),
        ("fit", "fit_seconds", duration),
    ):
        costs = ([getattr(cell, measure) or 0 for cell in whole if cell.method == method] for method in methods)
        footer.append([label, *(f"{write(fmean(own))} " if own else "" for own in costs)])
    caption = f"{_legend(result)} Costs are per split and model."
    return TextTable(heading(result), ["model", *(f"{method} " for method in methods)], rows, footer, caption)


def live_table(cells: Sequence[Cell]) -> TextTable:
    """The scores so far, with the splits that each has run."""
    methods, models = (list(dict.fromkeys(cell.key[part] for cell in cells)) for part in (0, 1))
    texts = {cell.key: _so_far(cell) for cell in cells}
    rows: list[list[str | Entry]] = [[model, *(texts.get((m, model), "") for m in methods)] for model in models]
    return TextTable("", ["model", *methods], rows)


def _so_far(cell: Cell) -> Entry:
    if cell.mean is None:
        return Entry("·" if cell.reason is None else cell.status, "bad" if cell.status == "failed" else "faint")
    return Entry(rounded(cell.mean) + (sample_mark(cell.sample_rows) if cell.sample_rows else f" ×{len(cell.scores)}"))


def tuning_table(result: Result) -> TextTable:
    show, metric = Precision.of(result), result.scoring
    rows: list[list[str | Entry]] = []
    for cell in sorted(result.cells, key=lambda cell: result.models.index(cell.model)):
        if cell.mean is not None and cell.default_mean is not None:
            before = metric.loss(cell.default_mean)
            change = f"{metric.loss(cell.mean) / before - 1:+z.1%}" if before else ""
            rows.append(
                [
                    cell.model,
                    cell.method,
                    show.score(cell.default_mean),
                    score_entry(result, cell),
                    change,
                    str(cell.trials),
                ]
            )
        elif cell.status == "failed":
            rows.append([cell.model, cell.method, "", score_entry(result, cell), "", ""])
    searched = [cell for cell in result.cells if not cell.stopped_early]
    caption = f"{_legend(structs.replace(result, cells=searched))} Scored on rows that the search never saw."
    if len(searched) > 1 and not result.settings.get("nested"):
        caption += " The search's own folds help to pick the best."
    if screened := len(result.cells) - len(searched):
        caption += f" {counted(screened, 'other pipeline')} fell behind on a sample, and got no trials."
    return TextTable(heading(result), ["model", "method", "default", "tuned ", "loss", "trials"], rows, [], caption, 2)


def blend_table(result: Result) -> TextTable:
    show, metric = Precision.of(result), result.scoring
    strategies = list(dict.fromkeys(blend.strategy for blend in result.blends))
    by_method: dict[str | None, list[Blend]] = {}
    for blend in result.blends:
        by_method.setdefault(blend.method, []).append(blend)

    def row(method: str | None) -> list[str | Entry]:
        entries = [
            Entry(show.with_spread(blend.mean, blend.std) + " *"[blend.chosen], "best" if blend.chosen else "plain")
            for blend in by_method[method]
        ]
        return [method or "across encodings", str(len(by_method[method][0].members)), *entries]

    caption = f"Mean {metric.title} ± standard deviation, on rows that did not set the weights. * chosen."
    header = ["encoding", "pipelines", *(f"{strategy} " for strategy in strategies)]
    return TextTable(heading(result), header, [row(method) for method in by_method if method], [row(None)], caption)


def score_entry(result: Result, cell: Cell | None, spread: bool = True) -> Entry:
    if cell is None or cell.mean is None:
        return Entry(f"{cell.status} " if cell else "", "bad" if cell and cell.status == "failed" else "faint")
    mark, std = mark_of(cell), cell.std if spread and _shows_spread(result) else None
    return Entry(Precision.of(result).with_spread(result.figure(cell), std) + mark, _EMPHASES.get(mark, "faint"))


def mark_of(cell: Cell) -> str:
    if cell.optimistic:
        return "!"
    if cell.sample_rows and cell.verdict != "best":
        return sample_mark(cell.sample_rows)
    if cell.verdict in ("best", "equivalent", "undecided"):
        return "*" if cell.verdict == "best" else "~"
    return "<" if cell.stopped_early else " "


def sample_mark(rows: int) -> str:
    return f"@{rows / 1000:g}k"


def _shows_spread(result: Result) -> bool:
    """Not where cells ran different numbers of splits, some of them only one."""
    return all(not cell.stopped_early and cell.std is not None for cell in result.cells if cell.scores)


def _legend(result: Result) -> str:
    metric, spread = result.scoring, " ± standard deviation" if _shows_spread(result) else ""
    direction = "higher" if metric.higher_is_better else "lower"
    return f"Mean {metric.title}{spread}; {direction} is better.{marks_legend(result)}"


def marks_legend(result: Result) -> str:
    marks = {mark_of(cell)[0] for cell in result.cells if cell.mean is not None} if len(result.cells) > 1 else set()
    marks |= {"!" for cell in result.cells if cell.optimistic}
    text = "".join(f" {meaning}" for mark, meaning in _MEANINGS.items() if mark in marks)
    if any(cell.stopped_early and not cell.sample_rows for cell in result.cells):
        text += " A cell that ran fewer splits is placed by its gap to the best on those."
    return text


def _differences(result: Result) -> TextTable:
    show, rows = Precision.of(result), list[list[str | Entry]]()
    for item in result.differences:
        relative = "" if item.relative is None else f"{item.relative:+z.1%}"
        interval = show.interval(item.interval) if item.interval else ""
        if item.interval and item.relative:
            interval = " to ".join(f"{end * item.relative / item.difference:+z.1%}" for end in item.interval)
        rows.append([item.method, listed(item.models, 2), relative, interval, item.reading])
    first = result.differences[0] if rows else None
    reference = " + ".join(filter(None, [first.reference, first.reference_model])) if first else ""
    header = ["encoding", "with", "loss", "95% interval", "reading"]
    caption = "On the splits that both ran." if len({len(cell.scores) for cell in result.cells} - {0}) > 1 else ""
    return TextTable(f"Each encoding at its best, against {reference}", header, rows, [], caption, 2)


def _by_model(result: Result) -> TextTable:
    rows: list[list[str | Entry]] = []
    for model in result.models if len(result.models) > 1 and result.command == "compare" else ():
        judged = [cell for cell in result.cells if cell.model == model and cell.model_verdict]
        if len(judged) > 1 and not any(cell.optimistic for cell in result.cells if cell.model == model):
            best, worse = ([cell.method for cell in judged if cell.model_verdict == v] for v in ("best", "worse"))
            rows.append([model, *best, ", ".join(worse)])
    return TextTable(
        "If the model is already chosen", ["model", "best encoding", "shown to be worse"], rows, numeric_from=None
    )


def _members(result: Result) -> TextTable:
    show = Precision.of(result)
    members = [member for blend in result.blends if blend.chosen for member in blend.members]
    rows: list[list[str | Entry]] = []
    for member in sorted(members, key=lambda member: -member.weight):
        cell = result.cell(member.method, member.model)
        rows.append([member.method, member.model, f"{member.weight:.3f}", show.score(cell.mean or 0) if cell else ""])
    return TextTable("Members", ["method", "model", "weight", "alone"], rows, numeric_from=2)


def _choices(result: Result) -> TextTable:
    cells = [cell for cell in result.cells if cell.choices and (not result.search or cell is result.best)]
    if not cells:
        return TextTable("", [], [])
    # Cells may differ in which whole numbers they read as categories.
    chosen = [{choice.column: choice for choice in cell.choices} for cell in cells]
    every = sorted((choice for cell in cells for choice in cell.choices), key=lambda choice: -(choice.matters or 0))
    order = list(dict.fromkeys(choice.column for choice in every))
    measured = any(choice.matters is not None for choice in every)
    rows: list[list[str | Entry]] = []
    for name in order[:_MOST_ROWS]:
        most = next(choice for choice in every if choice.column == name)
        methods = (own[name].method if name in own else "" for own in chosen)
        rows.append([name, f"{most.levels:,}", *([f"{most.matters or 0:.1%}"] if measured else []), *methods])
    caption = "matters: the loss saved by encoding this column well and not as numeric, for the model most affected."
    return TextTable(
        "What auto chose",
        ["column", "levels", *(["matters"] if measured else []), *(c.model for c in cells)],
        rows,
        [],
        ((caption if measured else "") + _more(len(order))).strip(),
    )


def _importance(result: Result) -> TextTable:
    show = Precision.of(result)
    rows: list[list[str | Entry]] = [
        [item.column, show.change(item.increase), show.score(item.std)] for item in result.importance[:_MOST_ROWS]
    ]
    caption = "Rise in held-out loss when the column is shuffled." + _more(len(result.importance))
    return TextTable("Permutation importance", ["column", "increase", "spread"], rows, [], caption)


def _more(count: int) -> str:
    return f" The JSON has all {count:,} columns." if count > _MOST_ROWS else ""
