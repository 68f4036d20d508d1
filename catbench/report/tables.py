"""A result as tables."""

from statistics import fmean

from catbench.base.metrics import METRICS
from catbench.base.results import Blend, Cell, Result
from catbench.base.text import byte_size, counted, duration
from catbench.report.answer import answer, caveats
from catbench.report.document import Block, Emphasis, Entry, Sentence, TextTable
from catbench.report.gates import evaluation_blocks, gate_blocks
from catbench.report.precision import Precision

_MOST_ROWS = 20
_EMPHASES: dict[str, Emphasis] = {"*": "best", "~": "tied", " ": "plain", "!": "faint", "<": "faint"}


def result_blocks(result: Result) -> list[Block]:
    if result.command == "evaluate":
        data = result.dataset
        title = Sentence(f"{data.name}: {data.target}, {counted(data.rows, 'row')}")
        return [title, *evaluation_blocks(result), *gate_blocks(result)]
    return [main_table(result), *detail_tables(result), *caveats(result), *answer(result), *gate_blocks(result)]


def main_table(result: Result) -> TextTable:
    return blend_table(result) if result.blends else tuning_table(result) if result.search else score_table(result)


def detail_tables(result: Result) -> list[TextTable]:
    grids = [_members(result), _differences(result), _choices(result), _importance(result)]
    return [grid for grid in grids if grid.rows]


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
    show, methods = Precision.of(result), result.methods
    rows: list[list[str | Entry]] = [
        [model, *(score_entry(result.cell(method, model), show) for method in methods)] for model in result.models
    ]
    scored = [[cell for cell in result.cells if cell.method == method and cell.status == "ok"] for method in methods]
    most = max(map(len, scored))
    # An average over fewer models would flatter or harm its encoding, so it is bracketed.
    averages = [show.score(fmean(c.mean or 0 for c in cells)) if cells else "" for cells in scored]
    averages = [
        f"{text} " if len(cells) in (0, most) else f"({text})" for text, cells in zip(averages, scored, strict=True)
    ]
    footer: list[list[str | Entry]] = [["average", *averages]] if len(rows) > 1 else []
    for label, measure, write in (
        ("columns", "columns", lambda value: f"{value:,.0f}"),
        ("memory", "matrix_bytes", byte_size),
        ("encode", "encode_seconds", duration),
        ("fit", "fit_seconds", duration),
    ):
        means = [fmean(getattr(cell, measure) or 0 for cell in cells) if cells else None for cells in scored]
        footer.append([label, *("" if mean is None else write(mean) + " " for mean in means)])
    caption = _legend(result) + (
        " ( ) fewer models." if len(rows) > 1 and any("(" in text for text in averages) else ""
    )
    return TextTable(
        heading(result),
        ["model", *(f"{m} " for m in methods)],
        rows,
        footer,
        caption + " Costs are per split and model.",
    )


def tuning_table(result: Result) -> TextTable:
    show, metric = Precision.of(result), METRICS[result.metric]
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
                    score_entry(cell, show),
                    change,
                    str(cell.trials),
                ]
            )
        elif cell.status == "failed":
            rows.append([cell.model, cell.method, "", score_entry(cell, show), "", ""])
    caption = f"{_legend(result)} Scored on rows that the search never saw."
    return TextTable(heading(result), ["model", "method", "default", "tuned ", "loss", "trials"], rows, [], caption, 2)


def blend_table(result: Result) -> TextTable:
    show, metric = Precision.of(result), METRICS[result.metric]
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


def score_entry(cell: Cell | None, show: Precision, spread: bool = True) -> Entry:
    if cell is None or cell.mean is None:
        return Entry(f"{cell.status} " if cell else "", "bad" if cell and cell.status == "failed" else "faint")
    mark = mark_of(cell)
    return Entry(show.with_spread(cell.mean, cell.std if spread else None) + mark, _EMPHASES[mark])


def mark_of(cell: Cell) -> str:
    if cell.optimistic or cell.stopped_early:
        return "!" if cell.optimistic else "<"
    return "*" if cell.verdict == "best" else "~" if cell.verdict in ("equivalent", "undecided") else " "


def _legend(result: Result) -> str:
    metric = METRICS[result.metric]
    text = f"Mean {metric.title} ± standard deviation; {'higher' if metric.higher_is_better else 'lower'} is better."
    return text + marks_legend(result)


def marks_legend(result: Result) -> str:
    text, cells = "", result.cells
    for mark, used in (
        ("* best.", len(cells) > 1 and any(cell.verdict == "best" for cell in cells)),
        ("~ cannot be told from the best.", any(cell.verdict in ("equivalent", "undecided") for cell in cells)),
        ("< stopped early by the race.", any(cell.stopped_early for cell in cells)),
        ("! optimistic.", any(cell.optimistic for cell in cells)),
    ):
        if used:
            text += f" {mark}"
    return text


def _differences(result: Result) -> TextTable:
    show, metric = Precision.of(result), METRICS[result.metric]
    rows: list[list[str | Entry]] = []
    for item in result.differences:
        relative = "" if item.relative is None else f"{item.relative:+z.1%}"
        interval = show.interval(item.interval) if item.interval else ""
        rows.append(
            [item.method, str(len(item.models)), show.change(item.difference), relative, interval, item.reading]
        )
    reference = result.differences[0].reference if rows else ""
    title = f"Each encoding's {metric.loss_title} minus {reference}'s, paired by split"
    return TextTable(title, ["encoding", "models", "difference", "relative", "95% interval", "reading"], rows)


def _members(result: Result) -> TextTable:
    show = Precision.of(result)
    members = [member for blend in result.blends if blend.chosen for member in blend.members]
    rows: list[list[str | Entry]] = []
    for member in sorted(members, key=lambda member: -member.weight):
        cell = result.cell(member.method, member.model)
        rows.append([member.method, member.model, f"{member.weight:.3f}", show.score(cell.mean or 0) if cell else ""])
    return TextTable("Members", ["method", "model", "weight", "alone"], rows, numeric_from=2)


def _choices(result: Result) -> TextTable:
    cells = [cell for cell in result.cells if cell.choices]
    if not cells:
        return TextTable("", [], [])
    # Cells may differ in which whole numbers they read as categories.
    chosen = [{choice.column: choice for choice in cell.choices} for cell in cells]
    every = sorted((choice for cell in cells for choice in cell.choices), key=lambda choice: -(choice.matters or 0))
    order = list(dict.fromkeys(choice.column for choice in every))
    rows: list[list[str | Entry]] = []
    for name in order[:_MOST_ROWS]:
        most = next(choice for choice in every if choice.column == name)
        methods = (own[name].method if name in own else "" for own in chosen)
        rows.append([name, f"{most.levels:,}", f"{most.matters or 0:.1%}", *methods])
    caption = "matters: the loss saved by encoding this column well and not as numeric, for the model most affected."
    return TextTable(
        "What auto chose",
        ["column", "levels", "matters", *(c.model for c in cells)],
        rows,
        [],
        caption + _more(len(order)),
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
