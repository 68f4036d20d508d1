"""Fit an encoder on a whole table, and apply one to a table part by part."""

import shlex
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from catbench.base.errors import CatbenchError
from catbench.base.settings import Settings
from catbench.base.text import counted, listed
from catbench.commands.encode.recognition import restore_cross_fitted, with_lookalikes_grouped
from catbench.commands.encode.replay import Replay
from catbench.data.dataset import Dataset
from catbench.data.load import Survey, survey
from catbench.data.new_rows import BatchReader
from catbench.data.schema import CODE_REASONS, Schema
from catbench.encoders.base import Method
from catbench.encoders.features import FeaturePlan, Features, FittedFeatures, fit_features
from catbench.encoders.registry import AUTO, resolve_method
from catbench.io.table import Batch, Table
from catbench.storage.saved_encoder import SeenRows

_AUTO_MODEL = "lightgbm"  # The default of `train`.


@dataclass(frozen=True)
class EncodedBatch:
    """A part of the input, and where its rows are in `fitted`."""

    part: Batch
    fitted: FittedFeatures
    rows: slice


def learns_from_target(method: str, settings: Settings) -> bool:
    return _needs_numbers(method, settings) or any(used.needs_target for used in _methods_used(method, settings))


def fit_table(
    table: Table,
    method: str,
    settings: Settings,
    *,
    as_matrix: bool,
    for_models: bool,
    numbers: bool,
    replay: Replay | None = None,
) -> FittedFeatures:
    """Covers every row. One without a target is encoded like a new row, and its target is NaN."""
    learns = learns_from_target(method, settings) and settings.target is not None
    may_learn = learns or (for_models and settings.target is not None)
    # Rows that learn from the target are later recognised by all their features, numbers included.
    numbers = numbers or as_matrix or learns or _needs_numbers(method, settings)
    parts = replay.record if replay else None
    found = survey(table, settings, twins=may_learn, numbers=numbers, for_matrix=as_matrix, parts=parts)
    schema = found.rows.schema
    found.rows.notices.extend(_codes_notices(schema))
    if not (learns or (may_learn and (schema.doubtful or schema.texts))):
        return fit_method(found.rows, method, settings, log_target=False)
    rows = with_lookalikes_grouped(found.labelled())
    fitted = fit_method(rows, method, settings, logs_target(rows, settings, for_models))
    return fitted if rows.positions is None else _for_all_rows(fitted, found)


def training_batches(replay: Replay, copied: Iterable[str], fitted: FittedFeatures) -> Iterator[EncodedBatch]:
    start = 0
    for part in replay.parts(copied):
        rows = slice(start, start := start + len(part.lines))
        if start <= len(fitted.rows):
            yield EncodedBatch(part, fitted, rows)
    if start != len(fitted.rows):
        raise CatbenchError(f"{replay.table.name} changed while it was being read. Run the command again.")


@dataclass
class NewTable:
    """A table that the encoder is applied to."""

    table: Table
    schema: Schema
    features: Features
    reader: BatchReader
    seen: SeenRows | None
    unseen: Counter[str] = field(default_factory=Counter)
    recognised: int = 0

    def batches(self) -> Iterator[EncodedBatch]:
        for part, rows in self.reader:
            categories = self.schema.categories
            self.unseen.update({categories[place].name: count for place, count in self.features.unseen(rows).items()})
            self.unseen.update(self.features.unseen_numbers(rows))
            encoded = self.features.applied(rows)
            if self.seen is not None:
                self.recognised += restore_cross_fitted(encoded, self.seen)
            yield EncodedBatch(part, encoded, slice(None))

    @property
    def unseen_by_column(self) -> dict[str, int]:
        return {name: rows for name, rows in self.unseen.most_common() if rows}

    @property
    def notices(self) -> list[str]:
        counts = [f"{name} ({counted(rows, 'row')})" for name, rows in self.unseen_by_column.items()]
        unseen = [f"Unseen levels in {self.table.name}: {listed(counts)}."] if counts else []
        known = (
            f"{counted(self.recognised, 'row')} of {self.table.name} had been in training, and got cross-fitted codes."
        )
        return [*self.reader.notices, *unseen, *([known] if self.recognised else [])]


def fit_method(rows: Dataset, method: str, settings: Settings, log_target: bool) -> FittedFeatures:
    plan = FeaturePlan.of(method, settings)
    if any(plan.method_for(column) == AUTO for column in rows.schema.encodable):
        rows, plan = _with_auto_chosen(rows, plan, settings)
    return fit_features(rows, plan, log_target, (settings.seed,))


def _with_auto_chosen(rows: Dataset, plan: FeaturePlan, settings: Settings) -> tuple[Dataset, FeaturePlan]:
    from catbench.auto.choice import choose_methods, with_choices
    from catbench.models.objective import choose_objective
    from catbench.models.registry import resolve_models

    if rows.target is None:
        raise CatbenchError("The method auto learns from the target. Name it with --target.")
    objective = choose_objective(rows, settings)
    model, *others = resolve_models(
        [settings.model or _AUTO_MODEL], settings.params, rows.schema.classes, settings.parameters
    )
    if others:
        raise CatbenchError("auto chooses for one model at a time. Name one with --model, such as ridge.")
    with warnings.catch_warnings(action="ignore"):
        choices = choose_methods(rows, plan, model.family.column_use, objective)
    chosen = listed((f"{choice.column}: {choice.method}" for choice in choices), 20)
    notice = f"auto chose, for {model.label}: {chosen}."
    return replace(rows, notices=[*rows.notices, notice]), with_choices(plan, choices)


def _codes_notices(schema: Schema) -> list[str]:
    if not (names := [column.name for column in schema.categories if column.reason in CODE_REASONS]):
        return []
    flag = shlex.quote(",".join(name.replace(",", "\\,") for name in names))
    return [f"Whole numbers taken for codes, by their values: {listed(names)}. --numeric {flag} keeps them numbers."]


def _method_texts(method: str, settings: Settings) -> list[str]:
    return [method, *(rule.method for rule in settings.columns.values() if rule.method)]


def _methods_used(method: str, settings: Settings) -> list[Method]:
    texts = _method_texts(method, settings)
    return [step.method for text in texts if text != AUTO for step in resolve_method(text, settings.parameters)]


def _needs_numbers(method: str, settings: Settings) -> bool:
    """Whether the numbers bear on the encoding, and are not just copied."""
    looks_across = any(used.looks_across for used in _methods_used(method, settings))
    return looks_across or AUTO in _method_texts(method, settings) or bool(settings.min_correlation)


def logs_target(rows: Dataset, settings: Settings, for_models: bool) -> bool:
    if not for_models and not settings.log_target:
        return False
    from catbench.models.objective import choose_objective

    return choose_objective(rows, settings).log_target


def _for_all_rows(fitted: FittedFeatures, found: Survey) -> FittedFeatures:
    assert found.targets is not None
    lacking = counted(int(np.isnan(found.targets).sum()), "row")
    notice = f"{lacking} with no target taught the encoder nothing, but still got their codes."
    every = fitted.features.applied(replace(found.rows, target=found.targets, notices=[*found.rows.notices, notice]))
    every.numbers[fitted.rows.positions] = fitted.numbers  # The scores of free text are cross-fitted too.
    for index, cross_fitted in enumerate(fitted.cross_fitted):
        if cross_fitted is not None:
            block = every.block(index)
            block[fitted.rows.positions] = cross_fitted
            every.cross_fitted[index] = block
    return every
