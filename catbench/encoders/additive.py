"""One ridge fit of the target on the numbers and every category's levels: on all rows, and without each fold.

The system goes to SciPy's conjugate gradients and not to scikit-learn's Ridge, which has one penalty for all columns
and no warm start. Here each column has its own, and each of eight solves starts from the last.
"""

from functools import cached_property
from typing import Any

import numpy as np

from catbench.encoders.base import FOLDS, Category, Training
from catbench.encoders.target import smoothing_for

_FIRST_PENALTY = 5.0  # In rows. Only a start: each column's own is then estimated.
_MOST_GROWTH = 4  # Of a column's penalty alone. Columns that overlap would otherwise explain each other away.
_NUMBER_PENALTY = 5.0  # In rows. Just enough to steady numbers that move together.
_NUMBER_TAIL = 4.0  # Standard deviations. Numbers are clipped here, so that a freak row sets no slope.
_ROUNDS = 2  # Of estimating the penalties again, each at the cost of a solve.
_TOLERANCE, _MOST_STEPS = 1e-4, 200  # Effects end up rounded to a few bits, so they need not be exact.


class AdditiveFit:
    """For a response of one output. Its answers come once without each fold, and last from all rows."""

    def __init__(self, training: Training, categories: list[Category]) -> None:
        response = categories[0].response[:, 0]
        self._y = y = response - np.average(response, weights=training.weights)
        self._design = design = _Design(training.numbers, categories, training.weights)
        self._folds = training.folds
        self._places = {category.name: place for place, category in enumerate(categories)}
        # A column that shows nothing alone stays out at first, as thousands of levels would soak up the signal.
        alone = np.array([_smoothing(category, y) for category in categories])
        penalties = np.where(np.isfinite(alone), _FIRST_PENALTY, np.inf)
        solution = design.solve(y, penalties)
        for _ in range(_ROUNDS):
            residual = y - design.predict(solution)
            parts = zip(categories, design.by_column(solution), strict=True)
            penalties = np.array([_smoothing(category, residual + part[category.codes]) for category, part in parts])
            penalties = np.minimum(penalties, _MOST_GROWTH * np.maximum(alone, _FIRST_PENALTY))
            solution = design.solve(y, penalties, start=solution)
        others = [design.solve(y, penalties, training.folds != fold, solution) for fold in range(FOLDS)]
        self._solutions = np.array([*others, solution])

    @classmethod
    def of(cls, training: Training) -> AdditiveFit:
        if "additive" not in training.shared:
            training.shared["additive"] = cls(training, training.categories)
        return training.shared["additive"]

    def effects(self, category: Category) -> np.ndarray:
        """Fits × levels."""
        first = self._design.numbers.shape[1] + self._design.starts[self._places[category.name]]
        return self._solutions[:, first : first + len(category.levels)]

    @cached_property
    def residuals(self) -> np.ndarray:
        """Fits × rows."""
        return np.array([(self._y - self._design.predict(own)).astype(np.float32) for own in self._solutions])

    @cached_property
    def noise(self) -> float:
        """The variance of the errors on rows that a fit left out."""
        return float(self.residuals[self._folds, np.arange(len(self._y))].var())


def _smoothing(category: Category, values: np.ndarray) -> float:
    weights = category.training.weights
    deviation = values - np.average(values, weights=weights)
    totals = np.bincount(category.codes, deviation if weights is None else deviation * weights)
    return smoothing_for(category, deviation, totals)


class _Design:
    """An intercept, the numbers and every level's indicator, as a system for SciPy's conjugate gradients."""

    def __init__(self, numbers: np.ndarray, categories: list[Category], weights: np.ndarray | None) -> None:
        from scipy.sparse import csr_matrix

        rows = len(numbers)
        self.weights = np.ones(rows) if weights is None else weights
        clipped = np.clip(numbers - numbers.mean(axis=0), -_NUMBER_TAIL, _NUMBER_TAIL)
        self.numbers = np.column_stack([np.ones(rows), clipped])
        self.sizes = [len(category.levels) for category in categories]
        self.starts = np.cumsum([0, *self.sizes[:-1]], dtype=np.int32)
        places = (np.column_stack([category.codes for category in categories]) + self.starts).ravel()
        bounds = np.arange(rows + 1) * len(categories)
        self.indicators = csr_matrix((np.ones(len(places)), places, bounds), shape=(rows, sum(self.sizes)))
        self.by_level = self.indicators.T

    def by_column(self, solution: np.ndarray) -> list[np.ndarray]:
        return np.split(solution[self.numbers.shape[1] :], self.starts[1:])

    def predict(self, solution: np.ndarray) -> np.ndarray:
        count = self.numbers.shape[1]
        return self.numbers @ solution[:count] + self.indicators @ solution[count:]

    def solve(
        self, y: np.ndarray, penalties: np.ndarray, rows: np.ndarray | None = None, start: np.ndarray | None = None
    ) -> np.ndarray:
        """The ridge coefficients on `rows`. A column whose penalty is infinite gets zeros."""
        from scipy.sparse.linalg import LinearOperator, cg

        weights = self.weights if rows is None else self.weights * rows
        penalty = np.concatenate(
            [[1e-6], np.full(self.numbers.shape[1] - 1, _NUMBER_PENALTY), np.repeat(penalties, self.sizes)]
        )
        diagonal = np.concatenate(
            [np.einsum("ij,ij,i->j", self.numbers, self.numbers, weights), self.by_level @ weights]
        )
        used = np.isfinite(penalty) & (diagonal > 0)
        penalty = np.where(used, penalty, 1.0)

        def gathered(values: np.ndarray) -> np.ndarray:
            values = values * weights
            return np.concatenate([values @ self.numbers, self.by_level @ values]) * used

        # Scaled to a unit diagonal, so that a rare level converges as surely as a common one.
        scale = (diagonal + penalty) ** -0.5

        def product(x: np.ndarray) -> np.ndarray:
            return scale * (gathered(self.predict(scale * x)) + penalty * scale * x)

        system: Any = LinearOperator((len(scale), len(scale)), product, dtype=np.float64)
        first = None if start is None else start * used / scale
        return scale * cg(system, scale * gathered(y), first, rtol=_TOLERANCE, maxiter=_MOST_STEPS)[0]
