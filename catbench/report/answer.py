"""A result in plain words."""

import shlex
from collections import defaultdict

from catbench.base.results import Cell, Forward, Result
from catbench.base.text import counted, duration, listed
from catbench.report.command_line import train_command
from catbench.report.document import Sentence
from catbench.report.precision import Precision

_TRIFLE = 0.01  # The best of many pipelines beats a constant by this much through luck alone.
_WORTH_SAVING = 0.7  # Of the best pipeline's time. Timings wobble by less.


def answer(result: Result, saved_as: str | None = None) -> list[Sentence]:
    """The recommendation, how sure it is, and what to do next. `saved_as` names the file that holds the result."""
    best, show, metric = result.best, Precision.of(result), result.scoring
    if best is None or best.mean is None:
        return [Sentence("No pipeline was scored.", "bad")]
    name, score = f"Best: {best.name}" if len(result.cells) > 1 else best.name, best.mean
    if chosen := next((blend for blend in result.blends if blend.chosen), None):
        name, score = f"Ensemble: {chosen.strategy} of {counted(len(chosen.members), 'pipeline')}", chosen.mean
    scale = f"A constant prediction scores {show.score(result.constant)}."
    sentences = [Sentence(f"{name}, {metric.title} {show.score(score)}. {scale}", "best")]
    if is_idle := metric.loss(score) >= (1 - _TRIFLE) * metric.loss(result.constant):
        sentences.append(
            Sentence("That is no better than the constant, or hardly: these features do not predict the target.", "bad")
        )
    sentences += _objective(result, (chosen or best).total_ratio)
    if chosen:
        sentences.append(Sentence(f"Best single pipeline: {best.name}, {show.score(best.mean)}."))
    elif best.verdict and sum(cell.verdict is not None for cell in result.cells) > 1:
        sentences += _rivals(result, best)
    if best.default_mean is not None and metric.loss(best.default_mean) < metric.loss(best.mean):
        text = f"Its defaults scored {show.score(best.default_mean)} on these rows, so tuning has shown no gain."
        sentences.append(Sentence(text))
    if not is_idle and (effects := result.columns_that_matter):
        columns = listed((f"{effect.column} ({counted(effect.levels, 'level')})" for effect in effects), 4)
        sentences.append(Sentence(f"The encoding matters most for {columns}."))
    if result.forward:
        sentences.append(_forward(result, best, result.forward))
    if result.command == "compare" and not result.checks and (command := train_command(result, best, saved_as)):
        sentences.append(Sentence(f"Next: {command}", verbatim=True))
    return sentences


def caveats(result: Result) -> list[Sentence]:
    """What did not run, and what to keep in mind about what did."""
    sentences = []
    if result.interrupted:
        done = "the trials so far" if result.search else counted(result.splits.count, "split")
        sentences.append(Sentence(f"Interrupted: this covers {done}.", "bad"))
    if result.out_of_time:
        sentences.append(Sentence("The time budget ran out before the answer was settled.", "bad"))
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
        sentences.append(Sentence(f"Optimistic, so no verdict: these rows helped to tune or train {names}.", "bad"))
    if clipped := [cell for cell in result.cells if cell.clipped]:
        count = counted(sum(cell.clipped for cell in clipped), "negative prediction")
        notes.append(f"{count} clipped to 0 for {result.scoring.title}, from {_names(clipped, result)}.")
    if unseen := max(
        (cell.unseen / len(cell.scores) for cell in result.cells if cell.scores and not cell.sample_rows), default=0
    ):
        notes.append(f"Levels unseen in training: {counted(max(round(unseen), 1), 'held-out value')} per split.")
    if reused := sum(cell.cached for cell in result.cells):
        total = sum(len(cell.scores) for cell in result.cells)
        notes.append(f"{reused:,} of {counted(total, 'fit')} reused from the cache, with their first run's times.")
    return sentences + [Sentence(note, "faint") for note in notes]


def tied_cells(result: Result) -> list[Cell]:
    tied = [cell for cell in result.cells if cell.verdict in ("equivalent", "undecided") and cell.behind is not None]
    tied = [cell for cell in tied if not cell.sample_rows or not result.search]
    return sorted(tied, key=lambda cell: cell.behind or 0)


def _objective(result: Result, total_ratio: float | None) -> list[Sentence]:
    parts = []
    if result.metric_reason:
        parts.append(f"{result.dataset.target} is scored by {result.scoring.title}, as {result.metric_reason}.")
    if total_ratio is not None:
        parts.append(f"Predictions add up to {total_ratio:.0%} of the actual total.")
    return [Sentence(" ".join(parts))] if parts else []


def _rivals(result: Result, best: Cell) -> list[Sentence]:
    margin, tied = result.settings.get("margin", 0.02), tied_cells(result)
    if not tied:
        sampled = any(cell.sample_rows for cell in result.cells)
        which = "other pipeline" if all(cell.status == "ok" for cell in result.cells) else "other pipeline that ran"
        return [Sentence(f"Every {which} is worse{', or fell behind on a sample' if sampled else ''}.")]
    text = f"Cannot be told from it: {listed((cell.name for cell in tied), 4)}."
    if (gain := result.possible_gain) is not None:
        text += f" None is better by more than {_percent(gain)}." if gain >= 0.0005 else " None of them is better."
    scale = abs(result.scoring.loss(best.mean or 0))
    as_good = [cell for cell in tied if (cell.behind or 0) <= margin * scale]
    cheapest = min([best, *as_good], key=lambda cell: cell.seconds)
    if cheapest.seconds > _WORTH_SAVING * best.seconds:
        return [Sentence(text), Sentence("Nothing as good is much cheaper.")]
    most = f". It could be up to {_percent(cheapest.interval[1] / scale)} worse" if cheapest.interval and scale else ""
    cost = f"{duration(cheapest.seconds)} a fit against {duration(best.seconds)}"
    return [Sentence(text), Sentence(f"Cheapest that scored as well: {cheapest.name}, {cost}{most}.")]


def _forward(result: Result, best: Cell, forward: Forward) -> Sentence:
    show, rows = Precision.of(result), f"Trained on earlier rows by {forward.column} and scored on the latest"
    other = f"{forward.best_method} + {forward.best_model}"
    if not forward.worse and other == best.name:
        return Sentence(f"{rows}, it scores {show.score(forward.score)}, so the answer holds.")
    text = f"{rows}, it scores {show.score(forward.score)}"
    text += ", which is worse than random splits promise" if forward.worse else ""
    text += "" if other == best.name else f", and {other} is better at {show.score(forward.best_score)}"
    return Sentence(f"{text}. To predict the future, compare with --time {shlex.quote(forward.column)}", "bad")


def _percent(share: float) -> str:
    return f"{share:.{0 if share >= 0.1 else 1}%}"


def _names(cells: list[Cell], result: Result) -> str:
    methods, models = (list(dict.fromkeys(getattr(cell, part) for cell in cells)) for part in ("method", "model"))
    ran = [cell for cell in result.cells if cell.model in models and cell.status == cells[0].status]
    if len(result.methods) > 1 and len(methods) > 1 and len(cells) == len(ran):
        return listed(models, 10)
    if len(cells) == len(methods) * len(models):
        return f"{listed(methods)} + {listed(models, 10)}"
    return listed((cell.name for cell in cells), 5)
