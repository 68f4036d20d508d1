"""What `explain` finds, and how it reads as text. Its JSON is the Explanation, field for field."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from catbench.base.results import Importance
from catbench.base.text import counted, rounded, short_names, shortened
from catbench.report.document import Block, Entry, Sentence, TextTable
from catbench.report.exports import csv_text, notebook_html
from catbench.report.precision import Precision
from catbench.report.terminal import blocks_text

_MOST_COLUMNS = 12  # In the table of importance.
_DETAILED_COLUMNS = 4  # With their effects, in a terminal.
_MOST_LEVELS = 6  # Of one column, in a terminal.
_SLIGHT = 0.01  # Of the first column's importance. Below it, a column is not said to matter.
_SLIGHT_CYCLE = 0.5  # Of a date's largest effect. A month or weekday that does less is mostly the luck of its dates.
_BAR, _LONGEST_NAME = 20, 28  # Characters. A table then fits 80.


class Effect(Struct, kw_only=True):
    """How far the prediction moves from its average when a row is given these values."""

    column: str
    rows: int
    effect: float  # In the target's units, or in the probability of `explained_class`, or else of `raises`.
    raises: str | None = None  # With more than two classes, the one that gains most,
    effects: list[float] | None = None  # and the effect on each.


class LevelEffect(Effect, kw_only=True):
    level: str

    @property
    def label(self) -> str:
        return self.level


class RangeEffect(Effect, kw_only=True):
    range: str
    # Both included; for dates, days since 1970. None for gaps, for codes such as -999, and for a `part`.
    low: float | None
    high: float | None
    part: str | None  # Of a date: month, weekday or hour.

    @property
    def label(self) -> str:
        return self.range


class WeakSegment(Struct, kw_only=True):
    column: str
    segment: str
    rows: int
    error: float
    # Means of the target, or shares of `explained_class`. None with more than two classes.
    actual: float | None
    predicted: float | None


class Explanation(Struct, kw_only=True):
    format: int = 1
    command: Literal["explain"] = "explain"
    data: str
    rows: int
    model: str
    target: str
    classes: list[str]
    explained_class: str | None  # Of two.
    metric: str
    metric_title: str
    loss_title: str
    held_out_score: float  # From training.
    score: float | None = None  # On these rows, if they have the target.
    training_rows: bool  # Whether `score` and `errors` come from rows that the model trained on.
    measure: Literal["loss", "prediction"]  # What an importance is a change in.
    importance: list[Importance]  # Largest first. `levels` and `numbers` follow this order of columns.
    levels: list[LevelEffect]
    numbers: list[RangeEffect]
    error_name: str | None = None
    error: float | None = None  # The mean over all rows.
    errors: list[WeakSegment] = []
    notices: list[str] = []

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"

    def to_csv(self) -> str:
        """A line for each level or range."""
        increases = {item.column: item.increase for item in self.importance}
        effects: list[LevelEffect | RangeEffect] = [*self.levels, *self.numbers]
        lines = ([e.column, increases[e.column], e.label, e.rows, e.effect, e.raises] for e in effects)
        return csv_text(["column", "increase", "level", "rows", "effect", "raises"], lines)

    def to_html(self) -> str:
        """A page that needs nothing but itself."""
        from catbench.report.explanation_page import explanation_page

        return explanation_page(self)

    def _repr_html_(self) -> str:
        return notebook_html(explanation_blocks(self))

    def __repr__(self) -> str:
        return blocks_text(explanation_blocks(self))


def explanation_blocks(found: Explanation) -> list[Block]:
    weak = [errors_table(found)] if found.errors else []
    title = Sentence(f"{found.model} on {found.data}: {subject(found)}")
    return [title, _importance_table(found), *_effects_table(found), *weak, *summary(found)]


def subject(found: Explanation) -> str:
    task = f"{len(found.classes)} classes" if found.classes else "regression"
    return f"{found.target} ({task}), {counted(found.rows, 'row')}"


def summary(found: Explanation) -> list[Sentence]:
    if columns := columns_that_matter(found):
        then = f", then on {' and '.join(columns[1:3])}" if columns[1:] else ""
        sentences = [Sentence(f"It relies most on {columns[0]}{then}.", "best")]
    else:
        sentences = [Sentence("No column makes a difference on these rows.", "bad")]
    if found.score is None:
        return [*sentences, Sentence(f"To see where it errs, give rows that have {found.target}.")]
    if found.errors and found.error:
        worst = found.errors[0]
        times = f"{worst.error / found.error:.1f} times as much as on all rows"
        sentences.append(Sentence(f"It errs most where {worst.column} is {worst.segment}: {times}."))
    else:
        sentences.append(Sentence("No level or range has clearly larger errors than the rest."))
    scores = f"Its {found.metric_title} is {rounded(found.score)} here, and was {rounded(found.held_out_score)}"
    sentences.append(Sentence(f"{scores} on held-out rows in training."))
    if found.training_rows:
        text = "These are its training rows, on which it errs less than on new ones."
        sentences.append(Sentence(text, "bad"))
    return sentences


def columns_that_matter(found: Explanation) -> list[str]:
    least = _SLIGHT * max((item.increase for item in found.importance), default=0)
    return [item.column for item in found.importance if item.increase > max(least, 0)]


def importance_words(found: Explanation) -> tuple[str, str]:
    """The measure's name, and what it means."""
    if found.measure == "loss":
        loss = found.loss_title
        return f"rise in {loss}", f"How much {loss} rises when the column is shuffled."
    what = "the probabilities" if found.classes else "the prediction"
    return f"change in {what}", f"How far a shuffle of the column moves {what}, as a root mean square."


def effect_words(found: Explanation) -> str:
    if len(found.classes) > 2:
        what = "the probability of the class that it raises most"
    elif found.classes:
        what = f"the probability that {found.target} is {found.explained_class}"
    else:
        what = f"the predicted {found.target}"
    return f"An effect is how far a value moves {what} from the average, with the other columns as they are."


def effects_of(found: Explanation, column: str, most_levels: int) -> Sequence[LevelEffect | RangeEffect]:
    """Ranges in their order. Of more levels than fit, those that move the most rows furthest, highest first."""
    if ranges := [item for item in found.numbers if item.column == column]:
        least = _SLIGHT_CYCLE * max(abs(item.effect) for item in ranges)
        parts = {None} | {item.part for item in ranges if abs(item.effect) > least}
        return [item for item in ranges if item.part in parts]
    levels = sorted((e for e in found.levels if e.column == column), key=lambda e: -e.rows * e.effect**2)
    return sorted(levels if len(levels) <= most_levels + 2 else levels[:most_levels], key=lambda item: -item.effect)


def effect_precision(found: Explanation) -> Precision:
    if found.classes:
        return Precision(3)
    return Precision.for_size(max((abs(item.effect) for item in (*found.levels, *found.numbers)), default=0))


def errors_table(found: Explanation) -> TextTable:
    header, rows = ["where", "rows", "error"], list[list[str | Entry]]()
    means = Precision(3) if found.classes else Precision.for_size(max(abs(e.actual or 0) for e in found.errors))
    names = _short_columns(found)
    for weak in found.errors:
        where = f"{names[weak.column]}: {shortened(weak.segment, _LONGEST_NAME)}"
        own = [means.score(mean) for mean in (weak.actual, weak.predicted) if mean is not None]
        rows.append([where, f"{weak.rows:,}", f"{weak.error / (found.error or 1):.1f}×", *own])
    caption = f"Error is the mean {found.error_name}, as a multiple of the {rounded(found.error or 0)} on all rows."
    if len(found.classes) <= 2:
        header += ["actual", "predicted"]
        caption += (
            f" Actual and predicted are {f'shares of class {found.explained_class}' if found.classes else 'means'}."
        )
    return TextTable("Where it errs most", header, rows, caption=caption)


def _short_columns(found: Explanation) -> dict[str, str]:
    return short_names((item.column for item in found.importance), _LONGEST_NAME)


def _importance_table(found: Explanation) -> TextTable:
    shown, (measure, caption) = found.importance[:_MOST_COLUMNS], importance_words(found)
    largest = max((item.increase for item in shown), default=0)
    show, names = Precision.for_size(largest, digits=3), _short_columns(found)
    rows: list[list[str | Entry]] = [
        [
            names[item.column],
            "█" * round(_BAR * item.increase / largest) if largest > 0 else "",
            show.score(item.increase),
        ]
        for item in shown
    ]
    if len(shown) < len(found.importance):
        caption += f" The JSON has all {len(found.importance):,} columns."
    return TextTable("Columns that matter most", ["column", "", measure], rows, caption=caption, numeric_from=2)


def _effects_table(found: Explanation) -> list[TextTable]:
    show, many, rows = effect_precision(found), len(found.classes) > 2, list[list[str | Entry]]()
    header = ["column", "value", *(["raises"] if many else []), "rows", "effect"]
    names = _short_columns(found)
    for column in columns_that_matter(found)[:_DETAILED_COLUMNS]:
        effects = effects_of(found, column, _MOST_LEVELS)
        for item in effects:
            raised = [item.raises or ""] if many else []
            name = names[column] if item is effects[0] else ""
            rows.append(
                [name, shortened(item.label, _LONGEST_NAME), *raised, f"{item.rows:,}", show.change(item.effect)]
            )
        if (others := sum(item.column == column for item in found.levels) - len(effects)) > 0:
            rows.append(["", Entry(f"and {others:,} more", "faint"), *[""] * (len(header) - 2)])
    caption = f"{effect_words(found)} The JSON has every column and level."
    table = TextTable("What their values do", header, rows, caption=caption, numeric_from=len(header) - 2)
    return [table] if rows else []
