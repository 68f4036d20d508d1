"""The decision-tree study as tables and sentences."""

from collections.abc import Callable
from itertools import product

from catbench.base.study import TREE, StudyResult
from catbench.base.text import byte_size, counted, duration, listed
from catbench.report.document import Block, Entry, Sentence, TextTable

_COSTS: dict[str, tuple[str, Callable[[float], str]]] = {
    "columns": ("columns", lambda value: f"{value:,.0f}"),
    "memory": ("matrix_bytes", byte_size),
    "fit": ("fit_seconds", duration),
    "leaves": ("leaves", lambda value: f"{value:,.0f}"),
    "depth": ("depth", lambda value: f"{value:,.0f}"),
}


def study_blocks(result: StudyResult) -> list[Block]:
    tables = [*accuracy_tables(result), *cost_tables(result), *crossover_tables(result)]
    return [*tables, *study_answer(result), *study_caveats(result)]


def study_heading(result: StudyResult) -> str:
    design = result.settings
    facts = [counted(design.runs, "run"), f"{counted(design.rows_per_level, 'row')} per level"]
    if TREE in result.models:
        facts.append(f"depth {design.depth}")
    if design.noise:
        facts.append(f"{percent(design.noise)} of labels flipped")
    return f"Accuracy on {'fresh' if design.held_out else 'the training'} rows; {', '.join(facts)}"


def percent(share: float) -> str:
    return f"{share * 100:g}%"


def for_model(result: StudyResult, model: str) -> str:
    """The end of a title. The study's own tree goes without saying."""
    return "" if result.models == [TREE] else f" ({model})"


def accuracy_tables(result: StudyResult) -> list[TextTable]:
    grids = []
    for model, positive in product(result.models, result.shares):
        rows = [
            [f"{levels:,}", *_accuracies(result, model=model, positive=positive, levels=levels)]
            for levels in result.levels
        ]
        mean = ["mean", *_accuracies(result, model=model, positive=positive)]
        title = f"Mean accuracy with {percent(positive)} of levels positive{for_model(result, model)}"
        grids.append(TextTable(title, ["levels", *result.methods], rows, [mean], f"{study_heading(result)}."))
    return grids


def cost_tables(result: StudyResult) -> list[TextTable]:
    grids, levels = [], result.levels[-1]
    for model in result.models:
        rows: list[list[str | Entry]] = []
        for name, (measure, write) in _COSTS.items():
            means = [result.average(measure, model=model, method=method, levels=levels) for method in result.methods]
            if any(mean is not None for mean in means):
                rows.append([name, *("" if mean is None else write(mean) for mean in means)])
        title = f"Mean cost at {levels:,} levels{for_model(result, model)}"
        grids.append(TextTable(title, ["", *result.methods], rows, caption="Memory is the encoded training matrix."))
    return [grid for grid in grids if grid.rows]


def crossover_tables(result: StudyResult) -> list[TextTable]:
    grids, shares = [], result.shares
    for model in result.models:
        points: dict[tuple[str, str], dict[float, str]] = {}
        for point in (point for point in result.crossovers if point.model == model):
            points.setdefault((point.method, point.behind), {})[point.positive] = f"{point.levels:,}"
        # Encodings that are ahead from the same points on share a row.
        ahead: dict[tuple[str, ...], list[str]] = {}
        for (method, other), found in points.items():
            ahead.setdefault((method, *(found.get(share, "never") for share in shares)), []).append(other)
        rows: list[list[str | Entry]] = [[key[0], listed(others, 3), *key[1:]] for key, others in ahead.items()]
        header = ["encoding", "falls behind", *(f"{percent(share)} positive" for share in shares)]
        caption = "From this many levels on, it is less accurate at every count that was run (paired t-test, 5%)."
        grids.append(TextTable(f"Crossover points{for_model(result, model)}", header, rows, [], caption, 2))
    return [grid for grid in grids if grid.rows]


def study_answer(result: StudyResult) -> list[Sentence]:
    sentences = []
    for model in result.models:
        means = {method: result.average("mean", model=model, method=method) for method in result.methods}
        if not (ranked := sorted(((m, v) for m, v in means.items() if v is not None), key=lambda pair: -pair[1])):
            continue
        scores = listed((f"{method} {mean:.3f}" for method, mean in ranked), 16)
        sentences.append(Sentence(f"Mean accuracy{for_model(result, model)}: {scores}.", "best"))
        first: dict[str, str] = {}
        for point in (point for point in result.crossovers if point.model == model):
            first.setdefault(point.method, f"{point.method} from {point.levels:,} levels")
        if first:
            sentences.append(Sentence(f"Less accurate than another encoding: {listed(first.values(), 16)}."))
        elif len(ranked) > 1:
            single = "One run cannot show a crossover. Use more --runs."
            sentences.append(
                Sentence(single if result.settings.runs == 1 else "No encoding is shown to fall behind another.")
            )
    return sentences or [Sentence("Nothing was scored.", "bad")]


def study_caveats(result: StudyResult) -> list[Sentence]:
    unscored: dict[tuple[str, str, str], list[int]] = {}
    reasons: dict[tuple[str, str, str], str] = {}
    for cell in (cell for cell in result.cells if cell.status != "ok"):
        unscored.setdefault((cell.status, cell.method, cell.model), []).append(cell.levels)
        reasons[cell.status, cell.method, cell.model] = (cell.reason or "").rstrip(".")
    sentences = [
        Sentence(
            f"{status.capitalize()} {method} + {model} at {listed(sorted(set(levels)), 4)} levels: "
            f"{reasons[status, method, model]}.",
            "bad" if status == "failed" else "faint",
        )
        for (status, method, model), levels in unscored.items()
    ]
    if result.settings.held_out and not result.settings.noise:
        sentences.append(Sentence("Without --noise, fresh rows are the same as the training rows.", "faint"))
    if result.scored(method="native", model=TREE):
        sentences.append(Sentence("Under native the tree is one XGBoost tree; otherwise scikit-learn's.", "faint"))
    return sentences


def _accuracies(result: StudyResult, **wanted: object) -> list[str | Entry]:
    means = [result.average("mean", method=method, **wanted) for method in result.methods]
    return [Entry("none", "faint") if mean is None else f"{mean:.3f}" for mean in means]
