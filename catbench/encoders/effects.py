"""Each level's effect on the target, with every other column held equal."""

from dataclasses import dataclass

import numpy as np

from catbench.encoders.additive import AdditiveFit
from catbench.encoders.base import Category, Code
from catbench.encoders.target import shrunk_means, target_mean

STEADY_ROWS = 30  # A level with this many hardly moves with one row's target, so all its rows can share one value.


@dataclass(frozen=True)
class Effects:
    """Shrunk towards zero, which is also the effect of a level never seen."""

    of_levels: np.ndarray
    of_rows: np.ndarray  # From the other folds.
    noise: float  # The variance of the target that is left unexplained.


def effect(category: Category) -> Code:
    if category.response.shape[1] > 1 or category.training.quantile:  # One least-squares fit serves neither.
        code = target_mean(category)
    else:
        effects = level_effects(category)
        code = Code("effect", [""], np.append(effects.of_levels, 0)[:, None], effects.of_rows[:, None])
    assert code.cross_fitted is not None
    code.cross_fitted = steadied(category, code.table, code.cross_fitted)
    return code


def steadied(category: Category, table: np.ndarray, cross_fitted: np.ndarray) -> np.ndarray:
    """Common levels are not cross-fitted: a value per fold would stop a tree from telling close levels apart."""
    steady = (category.support() >= STEADY_ROWS)[category.codes, None]
    return np.where(steady, table[category.codes], cross_fitted).astype(np.float32)


def level_effects(category: Category) -> Effects:
    training = category.training
    if category.response.shape[1] > 1:
        return _along_main_direction(category)
    if any(category is other for other in training.categories):
        fit = AdditiveFit.of(training)
    else:  # This column has a min_count of its own, so its levels are not those that the others see.
        fit = AdditiveFit(training, [*(own for own in training.categories if own.name != category.name), category])
    effects = fit.effects(category)
    return Effects(effects[-1], effects[training.folds, category.codes].astype(np.float32), fit.noise)


def _along_main_direction(category: Category) -> Effects:
    """Many classes have no one order, so take the mix of classes in which the levels differ most."""
    table, cross_fitted = shrunk_means(category)
    prior = table[-1]
    spread = table[:-1] - prior
    direction = np.linalg.eigh((spread.T * category.sizes) @ spread)[1][:, -1]
    direction *= np.sign(direction[np.abs(direction).argmax()])
    return Effects(spread @ direction, (cross_fitted - prior) @ direction, float((category.response @ direction).var()))
