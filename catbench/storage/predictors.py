"""Fitted models as plain arrays. Predicting from them needs no particular version of scikit-learn.

Arithmetic is in float64, so a row's answer does not depend on the rows around it to any digit that is written out.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from catbench.models.neighbours import Rows, chunks

Link = Literal["identity", "exp", "logistic", "softmax"]
Activation = Literal["relu", "tanh", "logistic", "identity"]

_LARGEST_POWER = 700  # Its exponential is still a finite float64.
_DEEPEST_TREE = 50_000  # Far past any fitted tree, and a second's walk.
_DEEPEST_EXPLAINED = 200  # Shapley values take memory and time by the square of the depth.
_COVERS = (1e-6, 1e9)  # They are divided by, and LightGBM holds them in 32 bits.
_CELLS_PER_TREE = 8  # The arrays that a walk holds for each row and tree.
_CELLS_PER_NODE = 50  # Filled in the time that finding a node's column among the used ones takes.


def sigmoid(raw: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-raw, _LARGEST_POWER)))


def linked(raw: np.ndarray, link: Link) -> np.ndarray:
    if link == "identity":
        return raw
    if link == "exp":
        return np.exp(np.minimum(raw, _LARGEST_POWER))
    raw = np.hstack([np.zeros_like(raw), raw]) if link == "logistic" else raw
    powers = np.exp(raw - raw.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


_ACTIVATIONS: dict[Activation, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda raw: np.maximum(raw, 0),
    "tanh": np.tanh,
    "logistic": sigmoid,
    "identity": lambda raw: raw,
}


class Layers(Struct, tag="layers"):
    """A linear model, or a network."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    link: Link
    activation: Activation = "relu"

    def predict(self, x: Any) -> np.ndarray:
        for depth, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = _ACTIVATIONS[self.activation](x) if depth else x.astype(np.float64)
            x = x @ weights.astype(np.float64) + bias
        return linked(x, self.link)


class Kernel(Struct, tag="kernel"):
    """A weighted sum of RBF kernels on stored rows, plus an optional linear part."""

    rows: Rows
    gamma: float
    weights: np.ndarray
    bias: np.ndarray
    linear: np.ndarray | None = None
    link: Link = "identity"

    def predict(self, x: Any) -> np.ndarray:
        raw = self.rows.kernel_sums(x, self.gamma, self.weights) + self.bias
        return linked(raw if self.linear is None else raw + x.astype(np.float64) @ self.linear, self.link)


class CalibratedKernel(Struct, tag="calibrated-kernel"):
    """A support vector classifier: one machine per pair of classes, then a sigmoid per class."""

    pairs: Kernel
    classes: int
    slopes: np.ndarray
    offsets: np.ndarray

    def predict(self, x: Any) -> np.ndarray:
        margins = self.pairs.predict(x)
        if self.classes > 2:
            first, second = (np.eye(self.classes)[side] for side in np.triu_indices(self.classes, 1))
            confidence = margins @ (first - second)
            margins = (margins >= 0) @ first + (margins < 0) @ second + confidence / (3 * (np.abs(confidence) + 1))
        chances = sigmoid(-(margins * self.slopes + self.offsets))
        return np.hstack([1 - chances, chances]) if self.classes == 2 else chances / chances.sum(axis=1, keepdims=True)


class Nodes(Struct):
    """The shape of some trees. The nodes of all of them stand in one list."""

    roots: np.ndarray
    children: np.ndarray  # Nodes × (left, right); -1 at a leaf.
    feature: np.ndarray

    def check(self, width: int) -> None:
        """That every walk ends at a leaf, having read only columns that are there."""
        count, arrays = len(self.feature), (self.roots, self.children, self.feature)
        if any(array.dtype.kind != "i" or not array.size for array in arrays) or self.children.shape != (count, 2):
            raise ValueError("a tree's nodes are incomplete")
        if self.feature.ndim != 1 or not 0 <= self.feature.min() <= self.feature.max() < width:
            raise ValueError("a tree reads a column that is not there")
        is_inner = self.children[:, 0] >= 0
        reached = np.concatenate([self.roots, self.children[is_inner].ravel()])
        # A loop could only be entered at a node that is reached in two ways.
        if reached.min() < 0 or reached.max() >= count or np.bincount(reached).max() > 1:
            raise ValueError("a tree's nodes do not lead to its leaves")
        level = self.roots
        for _ in range(_DEEPEST_TREE):
            if not len(level := self.children[level[is_inner[level]]].ravel()):
                return
        raise ValueError(f"a tree is more than {_DEEPEST_TREE:,} nodes deep")

    def covers(self, of_leaves: np.ndarray) -> np.ndarray | None:
        """How much of the training rows passed each node, from a value per node that is read at the leaves.

        None if a tree is too deep for the libraries' Shapley values.
        """
        covers, is_inner = np.nan_to_num(of_leaves).clip(*_COVERS), self.children[:, 0] >= 0
        levels = [self.roots[is_inner[self.roots]]]
        while len(levels[-1]):
            if len(levels) > _DEEPEST_EXPLAINED:
                return None
            below = self.children[levels[-1]].ravel()
            levels.append(below[is_inner[below]])
        for level in reversed(levels):
            covers[level] = covers[self.children[level]].sum(axis=1)
        return covers

    def leaves(
        self, x: Any, goes_right: Callable[[np.ndarray, np.ndarray], np.ndarray], absent: float = 0.0
    ) -> Iterator[np.ndarray]:
        """Rows × trees, for a chunk of `x` at a time. `goes_right` takes nodes, and the value that each reads."""
        feature, trees = self.feature, len(self.roots)
        if not isinstance(x, np.ndarray) and x.shape[0] * x.shape[1] > _CELLS_PER_NODE * len(feature):
            used, feature = np.unique(feature, return_inverse=True)
            x = x[:, used]
        children, is_inner = self.children.ravel(), self.children[:, 0] >= 0
        for part in chunks(x, _CELLS_PER_TREE * trees + x.shape[1]):
            cells, rows = filled(part, absent).ravel(), part.shape[0]
            leaves, starts = np.tile(self.roots, rows), np.repeat(np.arange(rows) * x.shape[1], trees)
            moving = np.flatnonzero(is_inner.take(leaves))
            while len(moving):
                nodes = leaves.take(moving)
                values = cells.take(starts.take(moving) + feature.take(nodes))
                leaves[moving] = nodes = children.take(2 * nodes + goes_right(nodes, values))
                moving = moving[is_inner.take(nodes)]
            yield leaves.reshape(rows, trees)


class Trees(Nodes, tag="trees"):
    """Trees whose leaves are summed."""

    threshold: np.ndarray  # A value up to this goes left.
    values: np.ndarray  # Nodes × outputs.
    bias: np.ndarray
    link: Link
    # For native categories: per node, its row of `left_levels` or -1. The last level stands for unseen.
    level_set: np.ndarray | None = None
    left_levels: np.ndarray | None = None
    turns: int = 1  # Boosting grows a tree for each class in turn. `values` then has one column.

    def predict(self, x: Any) -> np.ndarray:
        outputs = self.turns * self.values.shape[1]
        sums = [
            self.values[leaves].reshape(len(leaves), len(self.roots) // self.turns, outputs).sum(1, dtype=np.float64)
            for found in self.leaves(x, self._goes_right)
            for leaves in chunks(found, len(self.roots) * self.values.shape[1])
        ]
        return linked(np.vstack(sums) + self.bias, self.link)

    def _goes_right(self, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        right = values > self.threshold.take(nodes)
        if self.level_set is not None and self.left_levels is not None:
            native = np.flatnonzero(self.level_set[nodes] >= 0)
            level = np.nan_to_num(values[native], nan=-1).clip(-1, self.left_levels.shape[1] - 1).astype(np.int64)
            right[native] = ~self.left_levels[self.level_set[nodes[native]], level]
        return right


def filled(x: Any, absent: float, shape: tuple[int, int] | None = None) -> np.ndarray:
    """Compressed sparse rows as an array, which may be given a larger shape."""
    if isinstance(x, np.ndarray):
        return x
    dense = np.full(shape or x.shape, absent, x.dtype)
    dense[np.repeat(np.arange(x.shape[0]), np.diff(x.indptr)), x.indices] = x.data
    return dense
