"""The RBF kernel, computed by BLAS: exactly for support vector machines, or on landmarks for long tables."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel


def kernel_width(x: Any, gamma_scale: float) -> float:
    """Gamma, as a multiple of one over the columns' total variance."""
    squares = x.multiply(x) if sparse.issparse(x) else x * x
    variance = float(squares.sum() / x.shape[0] - np.square(np.asarray(x.mean(axis=0))).sum())
    return gamma_scale / max(variance, 1e-6)


def fit_with_kernel(machine: Any, x: Any, y: np.ndarray, gamma_scale: float) -> None:
    inner = getattr(machine, "estimator", machine)
    if inner.kernel == "rbf" and inner.gamma == "scale":  # Unless the user has set either.
        inner.set_params(kernel=partial(rbf_kernel, gamma=kernel_width(x, gamma_scale)))
    machine.fit(x, y)


class LandmarkFeatures(TransformerMixin, BaseEstimator):
    """Nyström features beside the columns themselves, which keep the rare levels that no landmark has."""

    linear_weight = 0.25

    def __init__(self, landmarks: int, gamma_scale: float, keep_sparse: bool, seed: int) -> None:
        self.landmarks, self.gamma_scale, self.keep_sparse, self.seed = landmarks, gamma_scale, keep_sparse, seed

    def fit(self, x: Any, y: object = None) -> "LandmarkFeatures":
        gamma = kernel_width(x, self.gamma_scale)
        chosen = x[np.random.default_rng(self.seed).permutation(x.shape[0])[: self.landmarks]]
        # Sparse rows times dense landmarks is several times as fast as sparse times sparse.
        chosen = chosen.toarray() if sparse.issparse(x) and x.shape[1] <= 20_000 else chosen
        self.map_ = Nystroem(gamma=gamma, n_components=self.landmarks, random_state=self.seed).fit(chosen)
        return self

    def transform(self, x: Any) -> Any:
        kernel, linear = self.map_.transform(x), x * np.float32(self.linear_weight)
        if self.keep_sparse:
            return sparse.hstack([sparse.csr_matrix(kernel), linear], format="csr")
        return np.hstack([kernel, linear.toarray() if sparse.issparse(x) else linear])
