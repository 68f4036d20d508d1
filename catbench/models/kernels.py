"""The RBF kernel, computed by BLAS: exactly for support vector machines, or on landmarks for long tables."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from catbench.models.base import fit_weighted

_WIDEST_DENSE_LANDMARKS = 20_000  # Up to here a dense copy is small, and several times as fast to multiply.
# A landmark that the others nearly repeat adds no spread. Scaling that up would magnify float32's noise.
_LEAST_SPREAD = 1e-3
_CANDIDATES = 10  # Rows to choose each landmark from.
_TOLERANCE, _MOST_STEPS = 1e-4, 300
_ROWS_AT_ONCE = 50_000  # On the way, the features take several times their final size.


def kernel_width(x: Any, gamma_scale: float) -> float:
    """Gamma, as a multiple of one over the columns' total variance."""
    squares = x.multiply(x) if sparse.issparse(x) else x * x
    variance = float(squares.sum() / x.shape[0] - np.square(np.asarray(x.mean(axis=0))).sum())
    return gamma_scale / max(variance, 1e-6)


def fit_with_kernel(
    machine: Any, x: Any, y: np.ndarray, weights: np.ndarray | None, gamma_scale: float, precomputed: bool
) -> None:
    """A precomputed kernel is faster, but holds every pair of rows."""
    inner, gamma = getattr(machine, "estimator", machine), kernel_width(x, gamma_scale)
    inner.set_params(**({"kernel": partial(rbf_kernel, gamma=gamma)} if precomputed else {"gamma": gamma}))
    fit_weighted(machine, x, y, weights)


class LandmarkFeatures(TransformerMixin, BaseEstimator):
    """Nyström features beside the columns themselves, which keep the rare levels that no landmark has."""

    linear_weight = 0.25  # Small, so that the kernel does most of the work.

    def __init__(self, landmarks: int, gamma: float | None, gamma_scale: float, keep_sparse: bool, seed: int) -> None:
        self.landmarks, self.gamma, self.gamma_scale = landmarks, gamma, gamma_scale
        self.keep_sparse, self.seed = keep_sparse, seed

    def fit(self, x: Any, y: np.ndarray) -> LandmarkFeatures:
        self.gamma_ = kernel_width(x, self.gamma_scale) if self.gamma is None else self.gamma
        chosen = x[self._chosen_rows(x, y)]
        kernel = rbf_kernel(chosen.astype(np.float64), gamma=self.gamma_)
        root, order, count, _ = lapack.dpstrf(kernel, tol=_LEAST_SPREAD)  # Cholesky's factor, without the repeats.
        chosen = chosen[order[:count] - 1]
        self.rows_ = chosen.toarray() if sparse.issparse(x) and x.shape[1] <= _WIDEST_DENSE_LANDMARKS else chosen
        self.whitening_ = lapack.dtrtri(np.triu(root[:count, :count]))[0].astype(np.float32)
        return self

    def _chosen_rows(self, x: Any, y: np.ndarray) -> np.ndarray:
        """For a number, more often the rows that a linear fit misses, as support vectors are."""
        random = np.random.default_rng(self.seed)
        rows = random.permutation(x.shape[0])[: _CANDIDATES * self.landmarks]
        if y.dtype.kind == "f" and not self.keep_sparse:
            errors = np.abs(y[rows] - Ridge(solver="lsqr", tol=1e-3).fit(x[rows], y[rows]).predict(x[rows]))
            rows = rows[np.argsort(-errors / random.exponential(size=len(rows)), kind="stable")]
        return rows[: self.landmarks]

    def transform(self, x: Any) -> Any:
        parts = [self._features(x[at : at + _ROWS_AT_ONCE]) for at in range(0, x.shape[0], _ROWS_AT_ONCE)]
        if len(parts) == 1:
            return parts[0]
        return sparse.vstack(parts, format="csr") if self.keep_sparse else np.vstack(parts)

    def kernel(self, x: Any) -> np.ndarray:
        return rbf_kernel(x, self.rows_, gamma=self.gamma_) @ self.whitening_

    def _features(self, x: Any) -> Any:
        kernel, linear = self.kernel(x), x * np.float32(self.linear_weight)
        if self.keep_sparse:
            return sparse.hstack([sparse.csr_matrix(kernel), linear], format="csr")
        return np.hstack([kernel, linear.toarray() if sparse.issparse(x) else linear])


def fit_in_blocks(pipeline: Any, x: Any, y: np.ndarray, weights: np.ndarray | None) -> None:
    """Fit landmarks and a Ridge on sparse rows.

    Ridge would need the dense kernel in sparse form, and hundreds of steps for columns of such unlike sizes.
    """
    features, ridge = pipeline[0].fit(x, y), pipeline[-1]
    counted = np.ones(len(y)) if weights is None else weights
    roots, mean = np.sqrt(counted).astype(np.float32), np.average(y, weights=counted)
    dense = np.ones((len(y), 1 + features.whitening_.shape[1]), np.float32)  # The intercept comes first.
    for at in range(0, len(y), _ROWS_AT_ONCE):
        dense[at : at + _ROWS_AT_ONCE, 1:] = features.kernel(x[at : at + _ROWS_AT_ONCE])
    centre = np.append(0, dense[:, 1:].mean(axis=0, dtype=np.float64)).astype(np.float32)
    dense -= centre
    dense *= roots[:, None]
    linear = sparse.diags_array(roots * np.float64(features.linear_weight)) @ x
    count, size = dense.shape[1], dense.shape[1] + x.shape[1]
    penalty = np.append(0, np.full(size - 1, ridge.alpha))
    inverse = np.linalg.pinv(dense.T @ dense + np.diag(penalty[:count]), hermitian=True)
    diagonal = np.asarray(linear.power(2).sum(axis=0)).ravel() + ridge.alpha

    def gathered(rows: np.ndarray) -> np.ndarray:
        return np.concatenate([rows.astype(np.float32) @ dense, linear.T @ rows])

    def product(own: np.ndarray) -> np.ndarray:
        return gathered(dense @ own[:count].astype(np.float32) + linear @ own[count:]) + penalty * own

    def evened(own: np.ndarray) -> np.ndarray:
        return np.concatenate([inverse @ own[:count], own[count:] / diagonal])

    system, preconditioner = (LinearOperator((size, size), own, dtype=np.float64) for own in (product, evened))
    solution = cg(system, gathered((y - mean) * roots), rtol=_TOLERANCE, maxiter=_MOST_STEPS, M=preconditioner)[0]
    ridge.coef_, ridge.intercept_ = solution[1:], float(mean + solution[0] - centre @ solution[:count])
