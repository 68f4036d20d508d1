"""What the held-out rows say about a score's uncertainty, in a form small enough to send and to cache.

Rows are dealt into blocks that are independent of each other. A fit reports how far each block pushes its loss above
or below the mean. Sums of squares of those pushes, or of their differences between two pipelines, are variances.
"""

import numpy as np

from catbench.base.metrics import Metric, row_shares
from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset

_BLOCKS = 256  # Enough that a test on blocks is as sharp as one on rows.
_PERIODS = 48  # A held-out quarter has a dozen, each long enough to hold a passing shock.


def deal_blocks(dataset: Dataset) -> np.ndarray:
    """Each row's block, for each way in which rows depend on each other: one way, or two for groups in time."""
    ways = []
    if dataset.times is not None:
        ways.append(_BLOCKS + np.searchsorted(np.sort(dataset.times), dataset.times) * _PERIODS // len(dataset))
    if dataset.times is None or dataset.groups is not None:
        unit = np.arange(len(dataset)) if dataset.units is None else np.unique(dataset.units, return_inverse=True)[1]
        ways.append(random_stream("blocks").permutation(unit.max() + 1)[unit] % _BLOCKS)
    return np.array(ways, np.int16)


def block_shares(blocks: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    shares = np.tile(row_shares(blocks.shape[1], weights), len(blocks))
    return np.bincount(blocks.ravel(), shares, _BLOCKS + _PERIODS)


def block_pushes(
    metric: Metric, truth: np.ndarray, predicted: np.ndarray, blocks: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """`blocks` is `deal_blocks` for these rows."""
    pushes = np.zeros(_BLOCKS + _PERIODS)
    if metric.by_row:
        losses, shares = metric.row_losses(truth, predicted, weights), row_shares(len(truth), weights)
        for block in blocks:
            pushes += np.bincount(block, (losses - np.average(losses, weights=weights)) * shares, len(pushes))
        return pushes

    def loss_of(kept: np.ndarray) -> float:
        return metric.loss_of(truth[kept], predicted[kept], None if weights is None else weights[kept])

    # The jackknife works for any metric, at the price of scoring once per block.
    for block in blocks:
        if len(present := np.unique(block)) > 1:
            without = np.array([loss_of(block != left) for left in present])
            pushes[present] = np.nan_to_num(np.nanmean(without) - without) * (1 - 1 / len(present))
    return pushes
