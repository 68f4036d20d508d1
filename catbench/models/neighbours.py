"""Stored training rows, and the vote of the nearest ones. The same code scores `knn` and predicts from its file."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

_CHUNK_CELLS = 2_000_000  # 16 MB of float64: enough for BLAS to run at speed.
_KERNEL_ARRAYS, _FEWEST_ROWS = 4, 64  # Smaller chunks stay in the cache, but BLAS needs some rows to work on.
_DENSE_SHARE = 0.1  # Of cells that are filled. From here on, a dense product beats a sparse one.
_TIE = 1e-7  # Squared distances this close are equal: above float64's noise, below any real difference.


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
    def of(cls, x: Any) -> Rows:
        return cls(x, x.shape[1]) if isinstance(x, np.ndarray) else cls(x.data, x.shape[1], x.indices, x.indptr)

    def __len__(self) -> int:
        return len(self.values) if self.starts is None else len(self.starts) - 1

    @cached_property
    def matrix(self) -> Any:
        if self.starts is None:
            return self.values.astype(np.float64)
        from scipy.sparse import csr_matrix

        return csr_matrix((self.values.astype(np.float64), self.places, self.starts), (len(self), self.width))

    def distances(self, x: Any) -> Iterator[np.ndarray]:
        """Squared distances from `x` to the stored rows, a chunk of `x` at a time. Zero may come out just below."""
        own = _squared_lengths(self.matrix)
        for part in chunks(x.astype(np.float64), len(own) + self.width):
            # Sparse rows times dense ones is several times as fast as sparse times sparse.
            squares = np.ascontiguousarray((-2 * as_dense(part)) @ self.matrix.T)
            squares += own
            squares += _squared_lengths(part)[:, None]
            yield squares

    def kernel_sums(self, x: Any, gamma: float, weights: np.ndarray) -> np.ndarray:
        if self.starts is not None and len(self.values) < _DENSE_SHARE * len(self) * self.width:
            return np.vstack([np.exp(-gamma * np.maximum(squares, 0)) @ weights for squares in self.distances(x)])
        sums = []
        for part in chunks(x, min(_KERNEL_ARRAYS * (len(self) + self.width), _CHUNK_CELLS // _FEWEST_ROWS)):
            rows = as_dense(part).astype(np.float64)
            extended = gamma * np.column_stack([rows, _squared_lengths(rows), np.ones(len(rows))])
            powers = extended @ self._negated_distance
            sums.append(np.exp(np.minimum(powers, 0, out=powers), out=powers) @ weights)
        return np.vstack(sums)

    @cached_property
    def _negated_distance(self) -> np.ndarray:
        """Times a row, its squared length and 1, it gives minus the squared distance to each stored row."""
        rows = as_dense(self.matrix)
        return np.vstack([2 * rows.T, np.full(len(rows), -1.0), -_squared_lengths(rows)])


class Neighbours(Struct, tag="neighbours"):
    rows: Rows
    answers: np.ndarray  # Rows × outputs: the target, or class indicators.
    count: int
    by_distance: bool
    # Rows that tie for the last places share them, so that the rows' order is of no account. Otherwise the first win.
    shares_ties: bool = False

    def predict(self, x: Any) -> np.ndarray:
        return np.vstack([self._vote(squares) for squares in self.rows.distances(x)])

    def _vote(self, squares: np.ndarray) -> np.ndarray:
        edge = np.partition(squares, self.count - 1, axis=1)[:, self.count - 1]
        row, voter = np.divmod(np.flatnonzero(squares <= edge[:, None] + _TIE), squares.shape[1])
        starts = np.searchsorted(row, np.arange(len(squares)))
        near = squares[row, voter]
        tied = near >= edge[row] - _TIE
        ties = np.bincount(row, tied)
        places_left = self.count - np.bincount(row, ~tied)
        if self.shares_ties:
            weights = np.where(tied, (places_left / ties)[row], 1.0)
        else:
            turn = tied.cumsum() - (ties.cumsum() - ties)[row]
            weights = np.where(tied, turn <= places_left[row], 1.0)
        if self.by_distance:
            same = near < _TIE / 2
            weights *= np.where(np.bincount(row, same)[row] > 0, same, np.maximum(near, _TIE / 2) ** -0.5)
        votes = [np.add.reduceat(weights * answers[voter], starts) for answers in self.answers.T]
        return np.column_stack(votes) / np.bincount(row, weights)[:, None]


def _squared_lengths(x: Any) -> np.ndarray:
    return (x * x).sum(axis=1) if isinstance(x, np.ndarray) else np.asarray(x.multiply(x).sum(axis=1)).ravel()
