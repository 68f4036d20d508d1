"""Learn from training rows how to turn any rows into a Matrix: fill, scale and encode."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from catbench.base.errors import CatbenchError
from catbench.base.settings import Fill, Settings
from catbench.base.weights import as_rows, linearised, mean_and_spread, median, of_rows
from catbench.data.dataset import UNSEEN_ORDINAL, Dataset
from catbench.data.identity import copy_codes
from catbench.data.schema import MISSING_LEVEL, Column, NumberFeature, Schema
from catbench.encoders.base import Category, LevelReader, Role, Training
from catbench.encoders.crosses import MOST_PAIRS, Cross, fit_crosses
from catbench.encoders.integers import IntegerViews, fit_integer_views
from catbench.encoders.matrix import Matrix, check_dense_size
from catbench.encoders.registry import CROSS, Step, resolve_method
from catbench.encoders.text import Embedding, fit_embedding

POOLED_LEVEL = "(rare)"
_ROLES: dict[str, Role] = {"numeric": "number", "date": "number", "boolean": "flag", "ordinal": "rank"}


@dataclass(frozen=True)
class FeaturePlan:
    """How to encode. `per_column` holds auto's choices; a column's own method in the schema wins over `method`."""

    method: str
    per_column: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    min_count: int = 1
    min_correlation: float | None = None
    max_width: int | None = None

    @classmethod
    def of(cls, method: str, settings: Settings) -> FeaturePlan:
        return cls(method, {}, settings.parameters, settings.min_count, settings.min_correlation, settings.max_width)

    def with_defaults(self, tuned: dict[str, dict[str, Any]]) -> FeaturePlan:
        """The user's own parameters win."""
        merged = {method: params | self.parameters.get(method, {}) for method, params in tuned.items()}
        return replace(self, parameters=self.parameters | merged)

    def method_for(self, column: Column) -> str:
        return self.per_column.get(column.name) or column.method or self.method

    def steps(self, schema: Schema) -> list[list[Step]]:
        """The steps for each of the schema's categories."""
        methods = [self.method_for(column) for column in schema.categories]
        resolved = {method: resolve_method(method, self.parameters) for method in dict.fromkeys(methods)}
        return [resolved[method] for method in methods]


class Scaling(Struct, frozen=True):
    """For the numbers that are kept: their places in a Dataset, and what to fill with, subtract and divide by."""

    kept: np.ndarray
    fill: np.ndarray
    mean: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        values = numbers[:, self.kept]
        np.copyto(values, self.mean, where=values == UNSEEN_ORDINAL)
        np.copyto(values, self.fill, where=np.isnan(values))
        values -= self.centre
        values /= self.scale
        return np.clip(values, -1e30, 1e30, out=values).astype(np.float32, order="C")


class Codebook(Struct, frozen=True):
    """One method's frozen answer for one category."""

    category: int  # Place in Features.categories.
    method: str
    role: Role
    labels: list[str]
    lookup: np.ndarray  # From the schema's level, then any other, to a row of the table.
    table: np.ndarray  # As Code.table.
    reader: LevelReader | None = None

    def places(self, codes: np.ndarray) -> np.ndarray:
        return self.lookup.take(codes, mode="clip")

    def encode(self, codes: np.ndarray, levels: list[str]) -> np.ndarray:
        places = self.places(codes)
        rows = self.table.take(places, axis=0)
        if self.reader is not None and (unseen := places == len(self.table) - 1).any():
            distinct, which = np.unique(codes[unseen], return_inverse=True)
            rows[unseen] = self.reader.rows([levels[code] for code in distinct])[which]
        return rows


class Features(Struct, frozen=True):
    scaling: Scaling
    number_roles: list[Role]
    codebooks: list[Codebook]
    held_dense: bool = False
    views: IntegerViews = msgspec.field(default_factory=IntegerViews)
    embeddings: list[Embedding] = []
    crosses: list[Cross] = []

    def numbers(self, schema: Schema) -> list[NumberFeature]:
        """What the first columns of the Matrix stand for, one for each of `number_roles`."""
        numbers = self.views.schema(schema).numbers
        texts = ((numbers[text.number].column, label) for text in self.embeddings for label in text.labels)
        kept = [numbers[place] for place in self.scaling.kept]
        found = [*kept, *(NumberFeature(f"{column.name}_{label}", column) for column, label in texts)]
        categories = self.categories(schema) if self.crosses else []
        for cross in self.crosses:
            first, place = categories[cross.category], cross.partner.place
            second = (
                kept[place]
                if cross.partner.edges is not None
                else NumberFeature(categories[place].name, categories[place])
            )
            names = ("_".join(filter(None, [first.name, "x", second.name, label])) for label in cross.labels)
            found += [NumberFeature(name, first, second.column) for name in names]
        return found

    def pairs(self, schema: Schema) -> list[tuple[str, str]]:
        numbers = self.numbers(schema) if self.crosses else []
        return list(dict.fromkeys((own.column.name, own.partner.name) for own in numbers if own.partner))

    def categories(self, schema: Schema) -> list[Column]:
        """The schema's categories, then the numbers that are also read as categories."""
        return self.views.schema(schema).categories

    def widths(self, schema: Schema) -> Counter[str]:
        """The Matrix's columns, by the column that they come from."""
        widths, categories = Counter(number.column.name for number in self.numbers(schema)), self.categories(schema)
        for book in self.codebooks:
            widths[categories[book.category].name] += len(book.labels)
        return widths

    def applied(self, rows: Dataset) -> FittedFeatures:
        """For new rows, so nothing is cross-fitted."""
        viewed = self.views.apply(rows)
        scaled = self.scaling.apply(viewed.numbers)
        derived = [text.apply(viewed) for text in self.embeddings]
        derived += [cross.apply(scaled, viewed.codes) for cross in self.crosses]
        return FittedFeatures(self, rows, viewed, _side_by_side(scaled, derived), [None] * len(self.codebooks))

    def transform(self, rows: Dataset) -> Matrix:
        return self.applied(rows).matrix()

    def assemble(self, numbers: np.ndarray, blocks: Iterator[np.ndarray]) -> Matrix:
        """Join the numbers and one block per codebook."""
        groups = sum(book.role == "indicator" for book in self.codebooks)
        roles = self.number_roles + [b.role for b in self.codebooks if b.role != "indicator" for _ in b.labels]
        check_dense_size(len(numbers), self.width if self.held_dense else len(roles))
        values = np.empty((len(numbers), len(roles)), np.float32)
        hot = np.empty((len(numbers), groups), np.int32)
        values[:, : numbers.shape[1]] = numbers
        column, group, indicators = numbers.shape[1], 0, 0
        for book, block in zip(self.codebooks, blocks, strict=True):
            if book.role == "indicator":
                hot[:, group] = np.where(block[:, 0] < 0, -1, block[:, 0] + indicators)
                group, indicators = group + 1, indicators + len(book.labels)
            else:
                values[:, column : column + len(book.labels)] = block
                column += len(book.labels)
        return Matrix(values, np.array(roles, dtype=str), hot, indicators, self.held_dense)

    @property
    def width(self) -> int:
        return len(self.number_roles) + sum(len(book.labels) for book in self.codebooks)

    @property
    def in_matrix_order(self) -> list[Codebook]:
        return sorted(self.codebooks, key=lambda book: book.role == "indicator")

    def unseen(self, rows: Dataset) -> dict[int, int]:
        """Per category of the schema, the number of rows whose level training never saw."""
        books = {book.category: book for book in self.codebooks if book.labels and book.category < len(rows.levels)}
        return {
            category: int(np.count_nonzero(book.places(rows.codes[:, category]) == len(book.table) - 1))
            for category, book in books.items()
        }

    def unseen_numbers(self, rows: Dataset) -> dict[str, int]:
        """The same by name, for the numbers that are also read as categories."""
        encoded = {book.category for book in self.codebooks if book.labels}
        return {
            rows.schema.numbers[view.number].column.name: view.unseen(rows)
            for category, view in enumerate(self.views.added_levels, len(rows.levels))
            if category in encoded
        }


@dataclass(frozen=True)
class FittedFeatures:
    """Features, with what the training rows get from them: cross-fitted values where the target was used."""

    features: Features
    rows: Dataset
    viewed: Dataset  # The rows with Features.views applied.
    numbers: np.ndarray
    cross_fitted: list[np.ndarray | None]  # Per codebook.

    def block(self, index: int, rows: slice = slice(None)) -> np.ndarray:
        book, cross_fitted = self.features.codebooks[index], self.cross_fitted[index]
        if cross_fitted is not None:
            return cross_fitted[rows]
        return book.encode(self.viewed.codes[rows, book.category], self.viewed.levels[book.category])

    def matrix(self, rows: slice = slice(None)) -> Matrix:
        blocks = (self.block(index, rows) for index in range(len(self.cross_fitted)))
        return self.features.assemble(self.numbers[rows], blocks)


def fit_features(
    rows: Dataset, plan: FeaturePlan, log_target: bool, identity: tuple[object, ...], quantile: float | None = None
) -> FittedFeatures:
    """Learn from every one of `rows`. Random choices follow from `identity`."""
    response = response_of(rows, log_target)
    evidence = evidence_of(rows, log_target)
    views = fit_integer_views(rows, evidence)
    viewed = views.apply(rows)
    schema, steps = viewed.schema, plan.steps(viewed.schema)
    methods = [step.method for column in steps for step in column]
    learners = [method.name for method in methods if method.needs_target]
    if response is None and (learners or plan.min_correlation):
        needy = f"The method {learners[0]}" if learners else "--min-correlation"
        raise CatbenchError(f"{needy} learns from the target. Name it with --target.")
    kinds = [number.column.kind for number in schema.numbers]
    scaling = _fit_scaling(viewed, evidence, plan.min_correlation)
    cross_fits = response is not None and (learners or "text" in kinds)
    units = rows.groups if rows.groups is not None else copy_codes(rows) if cross_fits else None
    weights = None if response is None or rows.rate_weights is None else as_rows(rows.rate_weights)
    training = Training(scaling.apply(viewed.numbers), response, schema.classes, units, identity, weights, quantile)

    texts = [fit_embedding(viewed, place, training) for place, kind in enumerate(kinds) if kind == "text"]
    embeddings = [embedding for embedding, _ in texts]
    roles = [_ROLES[kinds[place]] for place in scaling.kept] + [role for text in embeddings for role in text.roles]
    codebooks, cross_fitted = _fit_codebooks(viewed, steps, plan.min_count, training)
    paired = _fit_crosses(viewed, steps, training)
    training.categories, training.shared = [], {}
    crosses = [cross for cross, _ in paired]
    roles += ["effect" for cross in crosses for _ in cross.labels]
    features = Features(scaling, roles, codebooks, any(method.dense for method in methods), views, embeddings, crosses)
    numbers = _side_by_side(training.numbers, [values for _, values in (*texts, *paired)])
    return FittedFeatures(features, rows, viewed, numbers, cross_fitted)


def _fit_codebooks(
    rows: Dataset, steps: list[list[Step]], min_count: int, training: Training
) -> tuple[list[Codebook], list[np.ndarray | None]]:
    columns = [_TrainingLevels(index, column, rows, training) for index, column in enumerate(rows.schema.categories)]
    if any(step.method.looks_across for column in steps for step in column):
        # Other methods get one column at a time, which saves memory on long tables.
        training.categories = [column.pooled(min_count)[0] for column in columns]
    codebooks, cross_fitted = [], []
    for index, column_steps in enumerate(steps):
        for step in column_steps:
            category, lookup = columns[index].pooled(step.min_count or min_count)
            code = step.method.fit(category, **step.params)
            table = code.table.astype(np.int32 if code.role == "indicator" else np.float32)
            codebooks.append(Codebook(index, step.method.name, code.role, code.labels, lookup, table, code.reader))
            cross_fitted.append(code.cross_fitted)
        columns[index].known.clear()
    return codebooks, cross_fitted


def _fit_crosses(rows: Dataset, steps: list[list[Step]], training: Training) -> list[tuple[Cross, np.ndarray]]:
    crossed = {place: step for place, own in enumerate(steps) for step in own if step.method.name == CROSS}
    most = max((step.params.get("pairs", MOST_PAIRS) for step in crossed.values()), default=0)
    return fit_crosses(rows.codes, list(crossed), training, most) if crossed else []


def _side_by_side(numbers: np.ndarray, derived: list[np.ndarray]) -> np.ndarray:
    return np.hstack([numbers, *derived], dtype=np.float32) if derived else numbers


def response_of(rows: Dataset, log_target: bool) -> np.ndarray | None:
    """The target as encoders learn from it; see Training.response."""
    if rows.target is None:
        return None
    if classes := len(rows.schema.classes):
        return (rows.target[:, None] == np.arange(classes == 2, classes)).astype(np.float64)
    return (np.log1p(rows.rates) if log_target else rows.rates)[:, None]


def evidence_of(rows: Dataset, log_target: bool) -> np.ndarray | None:
    """The response with the weights folded in, for tests of whether a column bears on it."""
    response = response_of(rows, log_target)
    return None if response is None else linearised(response, rows.rate_weights)


@dataclass
class _TrainingLevels:
    """One category renumbered to the levels that the training rows hold."""

    index: int
    column: Column
    rows: Dataset
    training: Training
    known: dict[int, tuple[Category, np.ndarray]] = field(default_factory=dict)

    def pooled(self, min_count: int) -> tuple[Category, np.ndarray]:
        if min_count not in self.known:
            self.known[min_count] = self._renumbered(min_count)
        return self.known[min_count]

    def _renumbered(self, min_count: int) -> tuple[Category, np.ndarray]:
        codes, names = np.ascontiguousarray(self.rows.codes[:, self.index]), self.rows.levels[self.index]
        counts = np.bincount(codes, minlength=len(names) + 1)
        gap = names.index(MISSING_LEVEL) if self.column.fill == "mode" and MISSING_LEVEL in names else None
        if gap is not None and counts[gap] < len(codes):
            gaps, counts[gap] = counts[gap], 0
            mode = counts.argmax()
            counts[mode] += gaps
        else:
            gap = None
        kept = np.flatnonzero(counts >= min_count)
        rare = (counts > 0) & (counts < min_count)
        levels = [names[level] for level in kept.tolist()]
        if rare.any():
            levels.append(POOLED_LEVEL)
        lookup = np.full(len(counts), len(levels), np.int32)
        lookup[kept] = np.arange(len(kept))
        lookup[rare] = len(kept)
        if gap is not None:
            lookup[gap] = lookup[mode]
        level_counts = np.bincount(lookup, counts)[: len(levels)].astype(np.int64)
        return Category(self.column.name, levels, lookup[codes], level_counts, self.training), lookup


def _fit_scaling(rows: Dataset, response: np.ndarray | None, min_correlation: float | None) -> Scaling:
    kept, statistics, weights = [], [], None if response is None else rows.weights
    for index, (_, column, _) in enumerate(rows.schema.numbers):
        if column.kind == "text":
            continue
        values = np.ascontiguousarray(rows.numbers[:, index])
        finite = np.isfinite(values)
        present = values if (complete := finite.all()) else values[finite]
        known = of_rows(weights, finite)
        mean = np.average(present, weights=known) if len(present) else 0.0
        fill = _filler(present, known, column.fill or "mean") if len(present) else 0.0
        filled = values if complete else np.where(finite, values, fill)
        standardised = _ROLES[column.kind] == "number"
        if standardised and min_correlation and response is not None and _weak(filled, response, min_correlation):
            continue
        centre, spread = mean_and_spread(filled, weights) if standardised else (0.0, 1.0)
        if standardised and fill == mean:
            centre = float(mean)  # A gap filled with the mean becomes exactly zero.
        kept.append(index)
        statistics.append((fill, mean, centre, spread if spread > 1e-14 * abs(centre) else 1.0))
    return Scaling(np.array(kept, np.int64), *np.array(statistics, np.float64).reshape(-1, 4).T.copy())


def _filler(present: np.ndarray, weights: np.ndarray | None, rule: Fill) -> float:
    if rule == "mode":
        values, which = np.unique(present, return_inverse=True)
        return float(values[np.bincount(which, weights).argmax()])
    return median(present, weights) if rule == "median" else float(np.average(present, weights=weights))


def _weak(values: np.ndarray, response: np.ndarray, min_correlation: float) -> bool:
    covariance = (values - values.mean()) @ response / len(values)
    return not (np.abs(covariance) > min_correlation * values.std() * response.std(axis=0)).any()
