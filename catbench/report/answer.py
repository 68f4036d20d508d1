"""A result in plain words."""

from collections import defaultdict

from catbench.base.metrics import METRICS
from catbench.base.results import Cell, Result
from catbench.base.text import counted, listed
from catbench.report.document import Sentence
from catbench.report.precision import Precision


def answer(result: Result) -> list[Sentence]:
    """The recommendation, and how sure it is."""
    best, show, metric = result.best, Precision.of(result), METRICS[result.metric]
    if best is None or best.mean is None:
        return [Sentence("No pipeline was scored.", "bad")]
    name, score = f"Best: {best.name}" if len(result.cells) > 1 else best.name, best.mean
    if chosen := next((blend for blend in result.blends if blend.chosen), None):
        name, score = f"Ensemble: {chosen.strategy} of {counted(len(chosen.members), 'pipeline')}", chosen.mean
    scale = f"A constant prediction scores {show.score(result.constant)}."
    sentences = [Sentence(f"{name}, {metric.title} {show.score(score)}. {scale}", "best")]
    if metric.loss(score) >= metric.loss(result.constant):
        sentences.append(
            Sentence("That is no better than the constant: these features do not predict the target.", "bad")
        )
    if chosen:
        sentences.append(Sentence(f"Best single pipeline: {best.name}, {show.score(best.mean)}."))
    elif best.verdict and sum(cell.verdict is not None for cell in result.cells) > 1:
        sentences += _rivals(result, best)
    return sentences


def caveats(result: Result) -> list[Sentence]:
    """What did not run, and what to keep in mind about what did."""
    sentences = []
    if result.interrupted:
        sentences.append(Sentence(f"Interrupted: this covers {counted(result.splits.count, 'split')}.", "bad"))
    reasons: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell in result.cells:
        for label, reason in (
            [(cell.status, cell.reason or "")] if cell.status != "ok" else [("", n) for n in cell.notes]
        ):
            reasons[label, reason].append(cell)
    for (label, reason), cells in reasons.items():
        text = f"{label.capitalize()} {_names(cells, result)}: {reason.rstrip('.')}.".lstrip()
        sentences.append(Sentence(text, "bad" if label == "failed" else "faint"))
    notes = []
    if optimistic := [cell for cell in result.cells if cell.optimistic]:
        names = _names(optimistic, result)
        sentences.append(Sentence(f"Optimistic, so no verdict: {names} had parameters tuned on these rows.", "bad"))
    if stopped := sum(cell.stopped_early for cell in result.cells):
        notes.append(f"The race stopped {counted(stopped, 'cell')} early; each mean covers only the splits it ran.")
    if clipped := [cell for cell in result.cells if cell.clipped]:
        count = counted(sum(cell.clipped for cell in clipped), "negative prediction")
        notes.append(f"{count} clipped to 0 for RMSLE, from {_names(clipped, result)}.")
    if unseen := max((cell.unseen / len(cell.scores) for cell in result.cells if cell.scores), default=0):
        notes.append(f"Levels unseen in training: {counted(max(round(unseen), 1), 'held-out value')} per split.")
    if reused := sum(cell.cached for cell in result.cells):
        total = sum(len(cell.scores) for cell in result.cells)
        notes.append(f"{reused:,} of {counted(total, 'fit')} reused from the cache, with their first run's times.")
    return sentences + [Sentence(note, "faint") for note in notes]


def tied_cells(result: Result) -> list[Cell]:
    tied = [cell for cell in result.cells if cell.verdict in ("equivalent", "undecided") and not cell.stopped_early]
    return sorted(tied, key=lambda cell: cell.behind or 0)


def _rivals(result: Result, best: Cell) -> list[Sentence]:
    if len(best.scores) < 2:
        return [Sentence("One split cannot show whether any difference is real. Use --repeats 20.")]
    if not (tied := tied_cells(result)):
        raced = any(cell.stopped_early for cell in result.cells)
        return [Sentence(f"Every other pipeline {'is worse or fell behind in the race' if raced else 'is worse'}.")]
    text = f"Cannot be told from it: {listed((cell.name for cell in tied), 5)}."
    if equivalent := sum(cell.verdict == "equivalent" for cell in tied):
        text += f" Shown to be within {result.settings.get('margin', 0.02) * 100:g}% of it: {equivalent}."
    if result.detectable is not None and result.detectable > 0.5:
        text += " So few splits or rows can show only very large differences."
    elif result.detectable is not None:
        size = f"{result.detectable:.{0 if result.detectable >= 0.1 else 1}%}"
        text += f" These splits could have shown a difference of about {size}."
    narrowest = min([best, *tied], key=lambda cell: cell.columns or 0)
    width = counted(narrowest.columns or 0, "column")
    return [Sentence(text), Sentence(f"Narrowest of those: {narrowest.method}, {width}, with {narrowest.model}.")]


def _names(cells: list[Cell], result: Result) -> str:
    methods, models = (list(dict.fromkeys(getattr(cell, part) for cell in cells)) for part in ("method", "model"))
    ran = [cell for cell in result.cells if cell.model in models and cell.status == cells[0].status]
    if len(result.methods) > 1 and len(methods) > 1 and len(cells) == len(ran):
        return listed(models, 10)
    if len(cells) == len(methods) * len(models):
        return f"{listed(methods)} + {listed(models, 10)}"
    return listed((cell.name for cell in cells), 5)
