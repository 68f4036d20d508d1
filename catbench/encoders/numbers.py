"""Methods that give a level one number, or none."""

import numpy as np

from catbench.encoders.base import Category, Code


def numeric(category: Category) -> Code:
    return Code("rank", [""], category.with_mean_row(np.arange(len(category.levels))[:, None]))


def count(category: Category) -> Code:
    return Code("rank", [""], np.append(category.counts / category.counts.sum(), 0)[:, None])


def native(category: Category) -> Code:
    # Commonest first, so a model with a limit on levels pools the rarest by capping the code.
    rank = np.argsort(np.argsort(-category.counts, kind="stable"))
    return Code("native", [""], np.append(rank, np.nan)[:, None])


def drop(category: Category) -> Code:
    return Code("flag", [], np.empty((len(category.levels) + 1, 0)))
