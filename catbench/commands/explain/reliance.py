"""How much a saved model relies on each column, without credit for what it only memorised.

A column of many thin levels lets a model learn its training rows by heart. On those rows, shuffling it then does great
harm, though it is of no use on any other. With L levels and N training rows, chance alone puts L/N of the noise's
variance between the levels, and that part is taken off.
"""

from dataclasses import dataclass

import numpy as np

from catbench.base.results import Importance
from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset
from catbench.data.identity import row_fingerprints
from catbench.data.schema import Column
from catbench.models.objective import to_blend_scale
from catbench.stats.importance import places_of, shuffled_predictions, with_column
from catbench.stats.level_errors import level_error_shares
from catbench.storage.saved import SavedModel

_FEWEST_ROWS, _MOST_ROWS = 500, 10_000  # Shuffled for each column, whatever the budget.
_MOST_REPEATS = 20  # Of a short table's shuffles. Its own luck outweighs theirs by then.
_THIN = 0.005  # Levels per training row. With fewer, there is nothing to take off.
_MOST_UNEXPLAINED = 0.9  # Keeps the noise finite for a model that is hardly better than a constant.


def level_counts(model: SavedModel) -> dict[str, int]:
    """Training's number of levels, for each column that some member reads as a category."""
    read = (member.pipeline.features.categories(model.schema) for member in model.members)
    return {column.name: len(column.levels) for columns in read for column in columns}


def column_importance(model: SavedModel, rows: Dataset, trained_on: bool, budget: int) -> list[Importance]:
    """The rise in loss when a column is shuffled. With no target, the root mean square change in the prediction.

    `budget` is the number of predictions to spend on each column.
    """
    stream, budget = random_stream(model.objective.seed, "explain"), min(max(budget, _FEWEST_ROWS), _MOST_ROWS)
    rows = rows.take(stream.permutation(len(rows))[:budget])
    repeats, levels = min(budget // len(rows), _MOST_REPEATS), level_counts(model)
    trial, found = _Trial(model, rows, model.predict_rows(rows)), []
    for column, shuffles in shuffled_predictions(model.predict_rows, rows, stream, repeats):
        thinness = levels.get(column.name, 0) / model.result.dataset.rows
        if rows.target is None:
            rises = trial.changes(shuffles) * (trial.moved_share(shuffles, thinness) ** 0.5 if thinness > _THIN else 1)
        else:
            rises = trial.rises(shuffles)
            if trained_on and column.kind == "text":
                # No two rows share a text, so all that the model gained by heart is laid at its door.
                rises = np.maximum(rises - trial.optimism(), 0)
            elif trained_on and thinness > _THIN:
                rises *= trial.repeating_share(column, shuffles, thinness)
        found.append(Importance(column=column.name, increase=float(rises.mean()), std=float(rises.std())))
    return sorted(found, key=lambda item: -item.increase)


@dataclass(frozen=True)
class _Trial:
    model: SavedModel
    rows: Dataset
    intact: np.ndarray  # The predictions for the rows as they are.

    def rises(self, shuffles: list[np.ndarray]) -> np.ndarray:
        return np.array([self._loss(shuffled) for shuffled in shuffles]) - self._loss(self.intact)

    def changes(self, shuffles: list[np.ndarray]) -> np.ndarray:
        return np.array([np.sqrt(np.mean((shuffled - self.intact) ** 2)) for shuffled in shuffles])

    def optimism(self) -> float:
        """How much lower the loss is on these rows than it was on held-out ones."""
        return max(self.model.objective.metric.loss(self.model.result.score) - self._loss(self.intact), 0)

    def repeating_share(self, column: Column, shuffles: list[np.ndarray], thinness: float) -> float:
        """Of what the column explains on training rows, the share that one row of a level has in common with others."""
        rows, errors = self.rows, self.model.objective.errors
        squares = [(errors(rows, predictions) ** 2).sum(axis=1).mean() for predictions in (self.intact, *shuffles)]
        explained = (np.mean(squares[1:]) - squares[0]) / 2  # A shuffle loses the right value and adds a wrong one.

        rows = rows.take(np.unique(row_fingerprints(rows), return_index=True)[1])  # Copies agree whatever the column.
        block, places = places_of(rows.schema, column)
        _, codes, sizes = np.unique(getattr(rows, block)[:, places[0]], return_inverse=True, return_counts=True)
        alike = with_column(rows, column, rows, np.full(len(rows), sizes[codes].argmax()))
        left = errors(rows, self.model.predict_rows(alike))
        paired = np.mean(sizes[codes] > 1)
        shared = np.clip(level_error_shares(codes[:, None], left)[0] / paired, 0, 1) if paired else 0.0
        variance = left.var(axis=0).sum()
        chance = (1 - shared) * variance * thinness
        return 1 - chance / max(shared * variance + chance, explained) if chance else 1.0

    def moved_share(self, shuffles: list[np.ndarray], thinness: float) -> float:
        """Of the variance that the column gives the predictions, the share that chance would not.

        There are no errors to measure, so the noise is judged from the model's held-out score.
        """
        result, objective = self.model.result, self.model.objective
        intact, *others = (to_blend_scale(values, objective.log_target) for values in (self.intact, *shuffles))
        moved = np.mean((np.array(others) - intact) ** 2) / 2
        ratio = objective.metric.loss(result.score) / (objective.metric.loss(result.constant) or 1)
        is_root = not (self.model.schema.classes or objective.metric.higher_is_better)
        unexplained = min(ratio**2 if is_root else ratio, _MOST_UNEXPLAINED)
        chance = intact.var(axis=0).mean() * unexplained / (1 - unexplained) * thinness
        return max(1 - chance / moved, 0) if moved else 0.0

    def _loss(self, predictions: np.ndarray) -> float:
        return self.model.objective.metric.loss_of(self.rows.y, self.model.as_scored(predictions), self.rows.weights)
