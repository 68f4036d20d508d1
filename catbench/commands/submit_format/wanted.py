"""Turn predictions into what a sample submission asks for: values, labels or probabilities. Never by guessing."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.base.text import counted, listed
from catbench.commands.predict.labels import chosen_rule, cutoff_at, labels_by
from catbench.commands.submit_format.sheet import are_probabilities, as_numbers
from catbench.data.vocabulary import Vocabulary, level_keys
from catbench.io.names import ColumnFinder
from catbench.models.decisions import lost_class
from catbench.storage.saved import SavedModel

_ASK = "Pass --labels or --proba, whichever the competition scores."
_PREDICT_AGAIN = "Run predict with --proba"


@dataclass(frozen=True)
class Labelling:
    """What the user has said about how probabilities become one column."""

    positive: str | None
    model: SavedModel | None
    cutoff: float | None


def as_wanted(
    values: pl.DataFrame, examples: pl.DataFrame, ids: pl.Series, proba: bool | None, labelling: Labelling
) -> tuple[pl.DataFrame, list[str]]:
    """The sample's prediction columns, filled from `values`, and any notices."""
    positive = labelling.positive
    if labelling.cutoff is not None:
        if proba or examples.width > 1 or not are_probabilities(values):
            raise CatbenchError("--cutoff turns what predict --proba wrote into one column of labels. Leave it out.")
        positive, proba = None, False
    if positive is not None and proba is False:
        raise CatbenchError("--positive picks a probability, and --labels writes none. Leave one of them out.")
    proba = True if positive is not None else proba
    if examples.width > 1:
        if proba is False:
            raise CatbenchError(f"--labels fills one column, not {listed(examples.columns)}. Name it with --target.")
        columns = [values[_column_for(name, values.columns)].alias(name) for name in examples.columns]
        _check_values(columns, ids, numeric=True)
        if are_probabilities(values) and not are_probabilities(pl.DataFrame(columns)):
            raise CatbenchError(f"The sample lacks a column for some of the classes {listed(values.columns)}.")
        return pl.DataFrame(columns), []
    example = examples.to_series().drop_nulls()
    example = example.filter(~Vocabulary(example).is_missing_word)
    if values.width > 1 and are_probabilities(values):
        _check_values(values.get_columns(), ids, numeric=True)
        column, notice = _from_probabilities(values, example, proba, labelling)
    else:
        own = values[_column_for(example.name, values.columns)] if values.width > 1 else values.to_series()
        mostly_numbers = 2 * own.cast(pl.Float64, strict=False).count() >= own.count()
        _check_values([own], ids, numeric=mostly_numbers and not _has_text(example))
        column, notice = _from_one_column(own, example, proba)
    return column.alias(example.name).to_frame(), [notice] if notice else []


def _column_for(wanted: str, columns: list[str]) -> str:
    """By name, or for a name such as `class_A` by the label at its end."""
    if found := ColumnFinder(columns).find(wanted):
        return found
    endings = [name for name in columns if re.search(rf"[\W_]{re.escape(name)}$", wanted, re.IGNORECASE)]
    if not endings:
        raise CatbenchError(
            f"The submission needs the column {wanted}, and the predictions have {listed(columns)}. "
            f"If it is a class, {_PREDICT_AGAIN.lower()}. Otherwise add or rename that column."
        )
    return max(endings, key=len)


def _check_values(columns: list[pl.Series], ids: pl.Series, numeric: bool) -> None:
    for column in columns:
        bad = ~column.cast(pl.Float64, strict=False).is_finite().fill_null(False) if numeric else column.is_null()
        if bad.any():
            cells = (f"{id} ({cell or 'empty'})" for id, cell in zip(ids.filter(bad), column.filter(bad), strict=True))
            raise CatbenchError(
                f"{column.name} has {counted(int(bad.sum()), 'missing or non-finite value')}, for {ids.name} "
                f"{listed(cells, 5)}. Every row needs a finite prediction."
            )


def _from_probabilities(
    values: pl.DataFrame, example: pl.Series, proba: bool | None, labelling: Labelling
) -> tuple[pl.Series, str | None]:
    classes = values.columns
    if proba is None:
        proba = True if _shows_probabilities(example) else False if _has_text(example) or len(classes) > 2 else None
    if proba is None:
        shown = f"The sample's {listed(example.unique().sort(), 3)} in" if len(example) else "The column"
        raise CatbenchError(f"{shown} {example.name} could stand for labels or for probabilities. {_ASK}")
    if not proba:
        labels, notice = _labels(values, example.name, labelling)
        return _as_the_sample_spells(labels, example), notice
    chosen = _positive_class(classes, labelling.positive, example.name)
    return values[chosen], f"Wrote the probability of class {chosen}."


def _labels(values: pl.DataFrame, name: str, labelling: Labelling) -> tuple[pl.Series, str]:
    """Probabilities do not carry their model's decision rule, so it matters whether the model was named."""
    model, cutoff = labelling.model, labelling.cutoff
    classes = model.schema.classes if model else values.columns
    if set(classes) != set(values.columns):
        raise CatbenchError(f"The predictions are for {listed(values.columns)}, so they are not from that --model.")
    chances = np.column_stack([as_numbers(values.get_column(label)) for label in classes])
    if cutoff is not None and (labelling.positive or not model):
        chosen = _positive_class(classes, labelling.positive, name)
        labels = cutoff_at(classes.index(chosen), cutoff).labels(chances)
        return pl.Series(classes).gather(labels), f"Wrote {chosen} where its probability is at least {cutoff:g}."
    if model:
        labels = labels_by(chosen_rule(model, cutoff), chances)
        return pl.Series(classes).gather(labels), "Wrote the labels that predict gives."
    if (lost := lost_class(chances)) is not None:
        raise CatbenchError(
            f"The rare class {classes[lost]} is seldom the likeliest, so predict may choose labels by a lower cut-off. "
            "Pass --model FILE for predict's labels, or --cutoff 0.5 for the likeliest class."
        )
    return pl.Series(classes).gather(chances.argmax(axis=1)), (
        "Wrote each row's likeliest class. A model with a decision rule, such as one trained for f1 or kappa, "
        "predicts other labels: pass --model FILE to get those."
    )


def _positive_class(classes: list[str], positive: str | None, name: str) -> str:
    if positive is None and len(classes) == 2 and sorted(truths := _truths(pl.Series(classes))) == [0, 1]:
        positive = classes[truths.index(1)]
    if (chosen := ColumnFinder(classes).find(positive or name)) is None:
        raise CatbenchError(f"Name the class whose probability is wanted with --positive: one of {listed(classes)}.")
    return chosen


def _from_one_column(own: pl.Series, example: pl.Series, proba: bool | None) -> tuple[pl.Series, str | None]:
    numbers, shown = as_numbers(own), set(as_numbers(example).tolist())
    are_labels = _has_text(own) or np.isin(numbers, (0, 1)).all()
    if proba and not _shows_probabilities(own):
        raise CatbenchError(f"--proba needs probabilities, and {own.name} holds none. {_PREDICT_AGAIN}.")
    if proba is None and are_labels and _shows_probabilities(example):
        raise CatbenchError(
            f"The sample's {example.name} holds probabilities, and the predictions are labels. "
            f"{_PREDICT_AGAIN}, or pass --labels to submit labels anyway."
        )
    if _shows_probabilities(own) and (proba is False or (proba is None and shown == {0, 1})):
        raise CatbenchError(
            f"Labels seem to be wanted, and {own.name} holds probabilities. Run predict without --proba, "
            "or pass --proba here to submit them anyway."
        )
    if are_labels and proba is None and shown in ({0}, {1}):
        notice = "Wrote labels, as predicted. If the competition scores probabilities, run predict with --proba."
        return _as_the_sample_spells(own, example), notice
    return _as_the_sample_spells(own, example) if are_labels or _has_text(example) else own, None


def _as_the_sample_spells(labels: pl.Series, example: pl.Series) -> pl.Series:
    """`true` as `True`, and `1.0` as `1`, if the sample has them so."""
    own, theirs = labels.unique(), example.unique(maintain_order=True)
    spellings = dict(zip(level_keys(theirs).str.to_lowercase(), theirs, strict=True)) if len(theirs) else {}
    keys = level_keys(own).str.to_lowercase()
    if keys.is_unique().all():
        labels = labels.replace(own, [spellings.get(key, label) for key, label in zip(keys, own, strict=True)])
    fits = set(keys) & set(spellings) or _shows_probabilities(example) or _has_text(own) == _has_text(example)
    if len(example) and not fits:
        raise CatbenchError(
            f"The sample's {example.name} holds {listed(theirs, 3)}, and the predictions hold {listed(own.sort(), 3)}. "
            "Train on labels that are spelled as the competition spells them, or submit probabilities."
        )
    return labels


def _shows_probabilities(cells: pl.Series) -> bool:
    numbers = as_numbers(cells)
    return bool(((numbers >= 0) & (numbers <= 1)).all() and ((numbers > 0) & (numbers < 1)).any())


def _has_text(cells: pl.Series) -> bool:
    return bool(np.isnan(as_numbers(cells)).any())


def _truths(labels: pl.Series) -> list[float]:
    return np.nan_to_num(Vocabulary(labels).truth, nan=-1).tolist()
