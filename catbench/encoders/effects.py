"""Each level's effect on the target with every other column held equal, from one ridge fit over all of them.

The system goes to SciPy's conjugate gradients and not to scikit-learn's Ridge, which has one penalty for all columns
and no warm start. Here each column has its own, and each of eight solves starts from the last.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from catbench.encoders.base import FOLDS, Category, Code, Training
from catbench.encoders.target import shrunk_means, smoothing_for, target_mean

STEADY_ROWS = 30  # A level with this many hardly moves with one row's target, so all its rows can share one value.
_FIRST_PENALTY = 5.0  # In rows. Only a start: each column's own is then estimated.
_NUMBER_PENALTY = 5.0  # In rows. Just enough to steady numbers that move together.
_NUMBER_TAIL = 4.0  # Standard deviations. Numbers are clipped here, so that a freak row sets no slope.
_ROUNDS = 2  # Of estimating the penalties again, each at the cost of a solve.
_TOLERANCE, _MOST_STEPS = 1e-4, 200  # Effects end up rounded to a few bits, so they need not be exact.


@dataclass(frozen=True)
class Effects:
    """Shrunk towards zero, which is also the effect of a level never seen."""

    of_levels: np.ndarray
    of_rows: np.ndarray  # From the other folds.
    noise: float  # The variance of the target that is left unexplained.


def effect(category: Category) -> Code:
    """Common levels are not cross-fitted: a value per fold would stop a tree from telling close levels apart."""
    if category.response.shape[1] > 1 or category.training.quantile:  # One least-squares fit serves neither.
        code = target_mean(category)
    else:
        effects = level_effects(category)
        code = Code("effect", [""], np.append(effects.of_levels, 0)[:, None], effects.of_rows[:, None])
    assert code.cross_fitted is not None
    steady = (category.support() >= STEADY_ROWS)[category.codes, None]
    code.cross_fitted = np.where(steady, code.table[category.codes], code.cross_fitted).astype(np.float32)
    return code


def level_effects(category: Category) -> Effects:
    training = category.training
    if category.response.shape[1] > 1:
        return _along_main_direction(category)
    if all(category is not other for other in training.categories):
        # This column has a min_count of its own, so its levels are not those that the others see.
        others = [other for other in training.categories if other.name != category.name]
        return _joint_effects(training, [*others, category])[category.name]
    if "effects" not in training.shared:
        training.shared["effects"] = _joint_effects(training, training.categories)
    return training.shared["effects"][category.name]


def _along_main_direction(category: Category) -> Effects:
    """Many classes have no one order, so take the mix of classes in which the levels differ most."""
    table, cross_fitted = shrunk_means(category)
    prior = table[-1]
    spread = table[:-1] - prior
    direction = np.linalg.eigh((spread.T * category.sizes) @ spread)[1][:, -1]
    direction *= np.sign(direction[np.abs(direction).argmax()])
    return Effects(spread @ direction, (cross_fitted - prior) @ direction, float((category.response @ direction).var()))


def _joint_effects(training: Training, categories: list[Category]) -> dict[str, Effects]:
    y = categories[0].response[:, 0] - np.average(categories[0].response[:, 0], weights=training.weights)
    design = _Design(training.numbers, categories, training.weights)
    # A column that shows nothing alone stays out of the first fit, where thousands of levels would soak up the signal.
    alone = np.array([np.isfinite(_smoothing(category, y)) for category in categories])
    penalties = np.where(alone, _FIRST_PENALTY, np.inf)
    solution = design.solve(y, penalties)
    for _ in range(_ROUNDS):
        residual = y - design.predict(solution)
        parts = zip(categories, design.by_column(solution), strict=True)
        penalties = np.array([_smoothing(category, residual + part[category.codes]) for category, part in parts])
        solution = design.solve(y, penalties, start=solution)

    of_rows = np.zeros((len(categories), len(y)), np.float32)
    errors = np.zeros(len(y))
    for fold in range(FOLDS):
        held = training.folds == fold
        others = design.solve(y, penalties, ~held, solution)
        errors[held] = (y - design.predict(others))[held]
        for row, category, part in zip(of_rows, categories, design.by_column(others), strict=True):
            row[held] = part[category.codes[held]]
    return {
        category.name: Effects(part, row, float(errors.var()))
        for category, part, row in zip(categories, design.by_column(solution), of_rows, strict=True)
    }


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
