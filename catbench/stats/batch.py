"""What one batch of fresh rows says about a model: its loss, a constant's, and how far chance could move them."""

from dataclasses import dataclass

import numpy as np

from catbench.base.metrics import Metric
from catbench.stats.blocks import block_pushes
from catbench.stats.estimates import Estimate

_BLOCKS = 128  # The user's own metric is scored twice for each.
# Below these, a batch can still show a fault, but its passing shows nothing.
_FEWEST_ROWS, FEWEST_UNUSUAL = 30, 10


def effective_rows(weights: np.ndarray) -> float:
    """As many rows of equal weight would say as much."""
    return float(weights.sum() ** 2 / (weights @ weights))


@dataclass(frozen=True)
class Batch:
    loss: Estimate
    constant_loss: float
    behind_constant: Estimate  # The model's loss minus the constant's, paired by row.
    rows: float  # Effective ones.
    unusual: int  # Rows without the commonest target: those of the rarer classes, or the amounts that are not zero.

    @classmethod
    def of(
        cls,
        metric: Metric,
        truth: np.ndarray,
        predicted: np.ndarray,
        constant: np.ndarray,
        weights: np.ndarray | None,
        identities: np.ndarray,
    ) -> Batch:
        """Rows with the same identity are copies, and count as one piece of evidence."""
        blocks = np.unique(identities, return_inverse=True)[1][None] % _BLOCKS
        freedom = int(blocks.max())
        loss, constant_loss = (metric.loss_of(truth, answers, weights) for answers in (predicted, constant))
        own, plain = (block_pushes(metric, truth, answers, blocks, weights) for answers in (predicted, constant))
        unbiased = (1 + 1 / max(freedom, 1)) ** 0.5
        return cls(
            Estimate(loss, float(np.linalg.norm(own)) * unbiased, freedom),
            constant_loss,
            Estimate(loss - constant_loss, float(np.linalg.norm(own - plain)) * unbiased, freedom),
            len(truth) if weights is None else effective_rows(weights),
            len(truth) - int(np.unique(truth, return_counts=True)[1].max()),
        )

    @property
    def is_small(self) -> bool:
        return self.rows < _FEWEST_ROWS or self.unusual < FEWEST_UNUSUAL
