"""How much a saved model relies on each column, without credit for what it only memorised.

On its training rows, shuffling any column that a model learned them by does great harm, even one that is of no use on
other rows. So there a column keeps only what can be shown, in whichever of two ways shows more: the rise beyond the
loss on held-out rows, or the share of its rise that different rows of one level or range have in common.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from catbench.base.results import Importance
from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset
from catbench.data.identity import row_fingerprints
from catbench.data.schema import Column
from catbench.models.objective import to_blend_scale
from catbench.stats.importance import shuffled_predictions, with_column
from catbench.stats.level_errors import level_error_shares
from catbench.stats.segments import segments_of
from catbench.storage.saved import SavedModel

_FEWEST_ROWS, _MOST_ROWS = 500, 10_000  # Shuffled for each column, whatever the budget.
_MOST_REPEATS = 20  # Of a short table's shuffles. Its own luck outweighs theirs by then.
_THIN = 0.005  # Levels per training row. With fewer, chance puts next to nothing between them.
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
            if trained_on and rises.mean() > 0:
                # Shuffled thin levels hand each row another's noise, which can do more harm than new rows ever see.
                beyond = 1 - trial.optimism / rises.mean() if thinness <= _THIN else 0
                rises *= max(beyond, trial.repeating_share(column, shuffles, column.name in levels, thinness))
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

    @cached_property
    def distinct(self) -> Dataset:
        """Without copies, which agree whatever the column."""
        return self.rows.take(np.unique(row_fingerprints(self.rows), return_index=True)[1])

    @cached_property
    def optimism(self) -> float:
        """How much lower the loss is on these rows than it was on held-out ones."""
        return max(self.model.objective.metric.loss(self.model.result.score) - self._loss(self.intact), 0)

    def repeating_share(self, column: Column, shuffles: list[np.ndarray], as_levels: bool, thinness: float) -> float:
        """Of what the column explains on training rows, the share that a row has in common with others like it."""
        rows, errors = self.distinct, self.model.objective.errors
        squares = [(errors(self.rows, own) ** 2).sum(axis=1).mean() for own in (self.intact, *shuffles)]
        explained = (np.mean(squares[1:]) - squares[0]) / 2  # A shuffle loses the right value and adds a wrong one.

        segments = segments_of(rows, column, as_levels)
        usual = max(segments, key=lambda segment: len(segment.rows)).rows[0]
        left = errors(rows, self.model.predict_rows(with_column(rows, column, rows, np.full(len(rows), usual))))
        cuts: dict[str | None, np.ndarray] = defaultdict(lambda: np.zeros(len(rows), np.int64))
        for code, segment in enumerate(segments, start=1):
            cuts[segment.part][segment.rows] = code
        shared = max(_shared_variance(codes, left) for codes in cuts.values())
        # With L levels and N training rows, chance puts L/N of the noise between the levels.
        chance = (left.var(axis=0).sum() - shared) * thinness
        return shared / max(shared + chance, explained) if shared else 0.0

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


def _shared_variance(codes: np.ndarray, errors: np.ndarray) -> float:
    """Between the codes, beyond chance. A row that is alone in its code says nothing either way."""
    paired = np.mean(np.bincount(codes)[codes] > 1)
    share = np.clip(level_error_shares(codes[:, None], errors)[0] / paired, 0, 1) if paired else 0.0
    return float(share * errors.var(axis=0).sum())
