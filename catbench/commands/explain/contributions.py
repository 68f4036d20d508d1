"""Split each prediction into a base and one contribution for each of the user's columns.

Boosters give their own Shapley values, and a linear model its coefficients. Any other model is walked from reference
rows to the row, a column at a time. All of it is then carried to the prediction's own scale.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix

from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset
from catbench.encoders.matrix import Matrix
from catbench.models.objective import to_blend_scale
from catbench.models.pipeline import Inputs, Pipeline
from catbench.stats.reference_rows import SET_ROWS, ReferenceRows
from catbench.storage.boosters import Booster
from catbench.storage.predictors import Layers, linked
from catbench.storage.saved import SavedModel

_MOST_CELLS = 4_000_000  # Rows × outputs × encoded columns, held at once.
_ORDERS = 8  # In which the columns are walked: four, and each in reverse.
_LEGS = 4  # Of the way from the base, where classes compete. More would hardly move the shares.
_NUDGE = 1e-3  # Relative. A slope taken over less would drown in XGBoost's float32.

Link = Callable[[np.ndarray], np.ndarray]  # From rows × outputs of sums to one value for each row.


@dataclass(frozen=True)
class Contributions:
    base: np.ndarray  # Per row. It differs only between classes.
    columns: np.ndarray  # Rows × the schema's features.


def contributions(model: SavedModel, rows: Dataset, classes: np.ndarray | None) -> Contributions:
    """In the target's units or, given a class for each row, in its probability."""
    reference = (model.profile.reference_rows or ReferenceRows.blank(model.schema)).dataset(model.schema)
    log, base, columns = (
        model.objective.log_target,
        np.zeros(len(rows)),
        np.zeros((len(rows), len(rows.schema.features))),
    )
    for member in model.members:
        step = max(_MOST_CELLS // (len(model.profile.constant) * (member.pipeline.features.width + 1)), 1)
        for part in (slice(start, start + step) for start in range(0, len(rows), step)):
            chosen = None if classes is None else classes[part]
            own = _Member(member.pipeline, rows.take(part), reference, model.profile.mean_prediction, chosen, log)
            found = own.contributions()
            base[part] += member.weight * found.base
            columns[part] += member.weight * found.columns
    if model.calibration and classes is not None:
        return _stretched(base, columns, model.predict_rows(rows)[np.arange(len(rows)), classes])
    lowest = 0 if model.objective.metric.never_negative else -np.inf
    return _carried(
        base[:, None], columns[:, None], lambda sums: np.maximum(np.expm1(sums) if log else sums, lowest)[:, 0]
    )


def _stretched(base: np.ndarray, columns: np.ndarray, predictions: np.ndarray) -> Contributions:
    """What calibration changes is shared among the columns, by the size of their parts."""
    sizes, change = np.abs(columns).sum(axis=1), predictions - base - columns.sum(axis=1)
    shares = np.abs(columns) / np.where(sizes, sizes, 1)[:, None]
    return Contributions(base + change * (sizes == 0), columns + shares * change[:, None])


def _carried(base: np.ndarray, parts: np.ndarray, link: Link) -> Contributions:
    """From parts of sums (rows × outputs × columns) to parts of what `link` makes of them.

    Each output's parts are scaled by the link's mean slope on the way from the base, so they still add up.
    """
    sums, legs = base.astype(np.float64), _LEGS if base.shape[1] > 1 else 1
    moves, nudges = parts.sum(axis=2), _NUDGE * np.maximum(np.abs(base), 1)
    probes, slopes = np.where(np.abs(moves) < nudges, nudges, moves), np.zeros_like(sums)
    for output in list(range(base.shape[1])) * legs:
        start, before = sums[:, output].copy(), link(sums).copy()
        sums[:, output] = start + probes[:, output] / legs
        slopes[:, output] += (link(sums) - before) / probes[:, output]
        sums[:, output] = start + moves[:, output] / legs
    return Contributions(link(base), (parts * slopes[:, :, None]).sum(axis=1))


@dataclass(frozen=True)
class _Member:
    """One pipeline's contributions, on the scale on which members are blended."""

    pipeline: Pipeline
    rows: Dataset
    reference: Dataset
    mean_prediction: list[float]
    classes: np.ndarray | None
    log_target: bool

    def contributions(self) -> Contributions:
        learner, transform = self.pipeline.learner, self.pipeline.features.transform
        predictor, matrix = learner.predictor, transform(self.rows)
        if isinstance(predictor, Booster) and predictor.explainer:
            shares = predictor.explainer(Inputs(matrix).formatted(learner.form)).astype(np.float64)
            parts = np.stack([own @ self._membership for own in shares[:, :, :-1].swapaxes(0, 1)], axis=1)
            return _carried(shares[:, :, -1], parts, lambda sums: self._blendable(predictor.finished(sums)))
        if isinstance(predictor, Layers) and len(predictor.weights) == 1:
            own, usual = (self._linear_parts(predictor, rows) for rows in (matrix, transform(self.reference)))
            base = np.tile(usual.mean(axis=0).sum(axis=1) + predictor.biases[0], (len(matrix), 1))
            return _carried(base, own - usual.mean(axis=0), lambda sums: self._blendable(linked(sums, predictor.link)))
        return self._walked(matrix, self._typical_set(transform(self.reference)))

    def _typical_set(self, reference: Matrix) -> Matrix:
        """The set whose mean prediction is nearest the model's."""
        if len(reference) <= SET_ROWS or not self.mean_prediction:
            return reference.take(slice(SET_ROWS))
        predictions = to_blend_scale(self.pipeline.learner.predict(Inputs(reference)), self.log_target)
        means = predictions.reshape(len(reference) // SET_ROWS, SET_ROWS, -1).mean(axis=1)
        start = SET_ROWS * int(np.linalg.norm(means - self.mean_prediction, axis=1).argmin())
        return reference.take(slice(start, start + SET_ROWS))

    def _linear_parts(self, predictor: Layers, matrix: Matrix) -> np.ndarray:
        x = csr_matrix(Inputs(matrix).formatted(self.pipeline.learner.form), dtype=np.float64)
        weighted = (self._membership.multiply(weights[:, None]) for weights in predictor.weights[0].T)
        return np.stack([(x @ own).toarray() for own in weighted], axis=1)

    def _walked(self, matrix: Matrix, reference: Matrix) -> Contributions:
        """Sampled Shapley values. Every row takes the same walks, so none depends on another."""
        base, columns = np.zeros(len(matrix)), np.zeros((len(matrix), len(self.rows.schema.features)))
        (first_owners, second_owners), of_groups = self._owners
        for walk, order in enumerate(_orders(columns.shape[1])):
            turn = np.argsort(order)  # What comes from a pair of columns changes with the later of the two.
            of_values = np.where(turn[first_owners] > turn[second_owners], first_owners, second_owners)
            state = reference.take(np.full(len(matrix), walk % len(reference)))
            first = self.pipeline.learner.predict(Inputs(state.take(slice(1))))
            now = self._chosen(np.repeat(first, len(matrix), axis=0))
            base += now
            for column in order:
                differs = np.zeros(len(matrix), bool)
                for held, own, places in (
                    (state.values, matrix.values, of_values == column),
                    (state.hot, matrix.hot, of_groups == column),
                ):
                    differs |= (held[:, places] != own[:, places]).any(axis=1)
                    held[:, places] = own[:, places]
                if differs.any():
                    after = self._chosen(self.pipeline.learner.predict(Inputs(state.take(differs))), differs)
                    columns[differs, column] += after - now[differs]
                    now[differs] = after
        return Contributions(base / _ORDERS, columns / _ORDERS)

    def _blendable(self, raw: np.ndarray) -> np.ndarray:
        return self._chosen(self.pipeline.learner.output.apply(raw))

    def _chosen(self, predictions: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        if self.classes is None:
            exposures = 1 if self.rows.exposures is None else self.rows.exposures[rows]
            return to_blend_scale(predictions * exposures, self.log_target)
        return predictions[np.arange(len(predictions)), self.classes[rows]]

    @cached_property
    def _owners(self) -> tuple[np.ndarray, np.ndarray]:
        """Places among the features: two for each of a Matrix's ordinary columns, and one for each group of indicators.

        The two are the same, unless the column comes from a pair.
        """
        schema, features = self.rows.schema, self.pipeline.features
        place = {column.name: place for place, column in enumerate(schema.features)}
        owner = [place[column.name] for column in features.categories(schema)]
        values = [(place[own.column.name], place[(own.partner or own.column).name]) for own in features.numbers(schema)]
        books = [book for book in features.codebooks if book.role != "indicator"]
        values += [(owner[book.category], owner[book.category]) for book in books for _ in book.labels]
        groups = [owner[book.category] for book in features.codebooks if book.role == "indicator"]
        return np.array(values, np.int64).reshape(-1, 2).T, np.array(groups, np.int64)

    @cached_property
    def _membership(self) -> csr_matrix:
        """Encoded columns × features."""
        values, groups = self._owners
        widths = [len(book.labels) for book in self.pipeline.features.codebooks if book.role == "indicator"]
        indicators = np.repeat(groups, np.array(widths, np.int64))
        owners = np.hstack([values, [indicators, indicators]])
        shape = owners.shape[1], len(self.rows.schema.features)
        return csr_matrix((np.full(owners.size, 0.5), (np.tile(np.arange(shape[0]), 2), owners.ravel())), shape)


def _orders(columns: int) -> Iterator[np.ndarray]:
    stream = random_stream("reasons")
    for _ in range(_ORDERS // 2):
        yield (order := stream.permutation(columns))
        yield order[::-1]
