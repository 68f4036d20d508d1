"""The encoded rows that a model sees."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from catbench.base.errors import KnownLimitError
from catbench.base.text import byte_size

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

MAX_DENSE_BYTES = 2_000_000_000  # Models copy it, often as float64, so more would exhaust an ordinary machine.


def check_dense_size(rows: int, columns: int) -> None:
    if (size := rows * columns * 4) > MAX_DENSE_BYTES:
        raise KnownLimitError(
            f"A dense matrix of {rows:,} rows × {columns:,} columns needs {byte_size(size)}, past the limit of "
            f"{byte_size(MAX_DENSE_BYTES)}. Use sparse ohe, a narrower method such as dbe or target, or --min-count."
        )


@dataclass(frozen=True, eq=False)
class Matrix:
    """Ordinary columns, then indicator columns. Indicators are held as the place of each row's 1."""

    values: np.ndarray  # float32, rows × ordinary columns
    roles: np.ndarray  # The Role of each ordinary column.
    hot: np.ndarray  # int32, rows × indicator groups; a place among the indicator columns, or -1 for none
    indicators: int
    held_dense: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return self.values.shape[1] + self.indicators

    @property
    def is_sparse(self) -> bool:
        return self.indicators > 0 and not self.held_dense

    @property
    def nbytes(self) -> int:
        """Size as float32, in compressed sparse rows if the encoding is sparse."""
        if self.is_sparse:
            return 8 * (self.values.size + int(np.count_nonzero(self.hot >= 0))) + 4 * (len(self) + 1)
        return 4 * len(self) * self.width

    def take(self, rows: np.ndarray | slice) -> Matrix:
        return Matrix(self.values[rows], self.roles, self.hot[rows], self.indicators, self.held_dense)

    def dense(self) -> np.ndarray:
        if not self.indicators:
            return self.values
        check_dense_size(len(self), self.width)
        ordinary = self.values.shape[1]
        result = np.zeros((len(self), self.width), np.float32)
        result[:, :ordinary] = self.values
        rows, groups = np.nonzero(self.hot >= 0)
        result[rows, ordinary + self.hot[rows, groups]] = 1
        return result

    def sparse(self) -> csr_matrix:
        """Zeros among the ordinary columns are stored, because XGBoost reads an absent entry as missing."""
        from scipy.sparse import csr_matrix

        ordinary = self.values.shape[1]
        present = np.hstack([np.ones(self.values.shape, bool), self.hot >= 0])
        first = np.broadcast_to(np.arange(ordinary, dtype=np.int32), self.values.shape)
        places = np.hstack([first, self.hot + ordinary])[present]
        entries = np.hstack([self.values, np.ones(self.hot.shape, np.float32)])[present]
        starts = np.concatenate([[0], np.cumsum(present.sum(axis=1))])
        return csr_matrix((entries, places, starts), shape=(len(self), self.width))
