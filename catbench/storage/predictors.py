"""Fitted models as plain arrays. Predicting from them needs no particular version of scikit-learn.

Arithmetic is in float64, so a row's answer does not depend on the rows around it to any digit that is written out.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np
from msgspec import Struct

Link = Literal["identity", "logistic", "softmax"]

_CHUNK_CELLS = 2_000_000


def linked(raw: np.ndarray, link: Link) -> np.ndarray:
    if link == "identity":
        return raw
    raw = np.hstack([np.zeros_like(raw), raw]) if link == "logistic" else raw
    powers = np.exp(raw - raw.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def chunks(x: Any, cells_per_row: int) -> Iterator[Any]:
    step = max(1, _CHUNK_CELLS // max(cells_per_row, 1))
    return (x[start : start + step] for start in range(0, max(x.shape[0], 1), step))


def as_dense(x: Any) -> np.ndarray:
    return x if isinstance(x, np.ndarray) else x.toarray()


class Rows(Struct, dict=True):
    """Stored training rows: dense, or compressed sparse rows if `starts` is set."""

    values: np.ndarray
    width: int
    places: np.ndarray | None = None
    starts: np.ndarray | None = None

    @classmethod
    def of(cls, x: Any) -> "Rows":
        return cls(x, x.shape[1]) if isinstance(x, np.ndarray) else cls(x.data, x.shape[1], x.indices, x.indptr)

    @cached_property
    def matrix(self) -> Any:
        if self.starts is None:
            return self.values.astype(np.float64)
        from scipy.sparse import csr_matrix

        matrix = csr_matrix(
            (self.values.astype(np.float64), self.places, self.starts), (len(self.starts) - 1, self.width)
        )
        matrix.check_format(full_check=True)
        return matrix

    def distances(self, x: Any) -> Iterator[np.ndarray]:
        """Squared distances from `x` to the stored rows, a chunk of `x` at a time."""
        own = _squared_lengths(self.matrix)
        for part in chunks(x.astype(np.float64), len(own)):
            yield np.maximum(_squared_lengths(part)[:, None] - 2 * as_dense(part @ self.matrix.T) + own, 0)

    def kernel_sums(self, x: Any, gamma: float, weights: np.ndarray) -> np.ndarray:
        return np.vstack([np.exp(-gamma * squares) @ weights for squares in self.distances(x)])


class Layers(Struct, tag="layers"):
    """A linear model, or a network whose hidden layers are rectified."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    link: Link

    def predict(self, x: Any) -> np.ndarray:
        for depth, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = (np.maximum(x, 0) if depth else x.astype(np.float64)) @ weights.astype(np.float64) + bias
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
        chances = 1 / (1 + np.exp(np.minimum(margins * self.slopes + self.offsets, 700)))
        return np.hstack([1 - chances, chances]) if self.classes == 2 else chances / chances.sum(axis=1, keepdims=True)


class Neighbours(Struct, tag="neighbours"):
    rows: Rows
    answers: np.ndarray  # Rows × outputs: the target, or class indicators.
    count: int
    by_distance: bool

    def predict(self, x: Any) -> np.ndarray:
        return np.vstack([self._vote(squares) for squares in self.rows.distances(x)])

    def _vote(self, squares: np.ndarray) -> np.ndarray:
        # One-hot rows tie all the time. Rounding, then row order, settles ties the same way in any batch.
        squares = squares.round(7)
        edge = np.partition(squares, self.count - 1, axis=1)[:, self.count - 1, None]
        nearer, tied = squares < edge, squares == edge
        chosen = nearer | (
            tied & (tied.cumsum(axis=1, dtype=np.int32) <= self.count - nearer.sum(axis=1, keepdims=True))
        )
        nearest = np.nonzero(chosen)[1].reshape(len(squares), self.count)
        weights = np.ones(nearest.shape)
        if self.by_distance:
            distance = np.sqrt(np.take_along_axis(squares, nearest, axis=1))
            weights = np.where(
                (distance == 0).any(axis=1, keepdims=True), distance == 0, 1 / np.maximum(distance, 1e-9)
            )
        return (weights[:, :, None] * self.answers[nearest]).sum(axis=1) / weights.sum(axis=1, keepdims=True)


class Trees(Struct, tag="trees"):
    """Trees whose leaves are summed. The nodes of all trees stand in one list."""

    roots: np.ndarray
    children: np.ndarray  # Nodes × (left, right); -1 at a leaf.
    feature: np.ndarray
    threshold: np.ndarray  # A value up to this goes left.
    values: np.ndarray  # Nodes × outputs.
    bias: np.ndarray
    link: Link
    # For native categories: per node, its row of `left_levels` or -1. The last level stands for unseen.
    level_set: np.ndarray | None = None
    left_levels: np.ndarray | None = None

    def __post_init__(self) -> None:
        inner = np.flatnonzero(self.children[:, 0] >= 0)
        if not (self.children[inner] > inner[:, None]).all() or self.children.max() >= len(self.children):
            raise ValueError("a tree's nodes do not lead to its leaves")

    def predict(self, x: Any) -> np.ndarray:
        feature, cells = self.feature, 8 * len(self.roots)
        if not isinstance(x, np.ndarray):
            used, feature = np.unique(feature, return_inverse=True)
            x = x[:, used]
        sums = [self._sum(as_dense(part), feature) for part in chunks(x, cells + x.shape[1])]
        return linked(np.vstack(sums) + self.bias, self.link)

    def _sum(self, x: np.ndarray, feature: np.ndarray) -> np.ndarray:
        leaves = np.tile(self.roots, len(x))
        starts = np.repeat(np.arange(len(x)) * x.shape[1], len(self.roots))
        cells, children, is_inner = x.ravel(), self.children.ravel(), self.children[:, 0] >= 0
        moving = np.flatnonzero(is_inner[leaves])
        while len(moving):
            nodes = leaves[moving]
            value = cells[starts[moving] + feature[nodes]]
            right = value > self.threshold[nodes]
            if self.level_set is not None and self.left_levels is not None:
                native = np.flatnonzero(self.level_set[nodes] >= 0)
                level = np.nan_to_num(value[native], nan=-1).astype(np.int64)
                right[native] = ~self.left_levels[self.level_set[nodes[native]], level]
            leaves[moving] = nodes = children[2 * nodes + right]
            moving = moving[is_inner[nodes]]
        return self.values[leaves].reshape(len(x), len(self.roots), self.values.shape[1]).sum(axis=1, dtype=np.float64)


class Booster(Struct, tag="booster", dict=True):
    """XGBoost's or LightGBM's own model format."""

    library: Literal["xgboost", "lightgbm"]
    content: np.ndarray  # Its bytes.
    binary: bool

    @cached_property
    def _loaded(self) -> Any:
        if self.library == "lightgbm":
            from lightgbm import Booster

            return Booster(model_str=self.content.tobytes().decode()).predict
        from xgboost import Booster as XGBooster

        return XGBooster(model_file=bytearray(self.content.tobytes())).inplace_predict

    def predict(self, x: Any) -> np.ndarray:
        raw = np.asarray(self._loaded(x), np.float64)
        return np.column_stack([1 - raw, raw]) if self.binary else raw


def _squared_lengths(x: Any) -> np.ndarray:
    return (x * x).sum(axis=1) if isinstance(x, np.ndarray) else np.asarray(x.multiply(x).sum(axis=1)).ravel()
