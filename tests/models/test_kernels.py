import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from catbench.models.kernels import LandmarkFeatures, fit_in_blocks


def rows_and_target():
    random = np.random.default_rng(0)
    numbers, codes = random.normal(size=(600, 2)), random.integers(0, 80, 600)
    x = np.hstack([numbers, np.eye(80)[codes]]).astype(np.float32)
    return x, 3 + np.sin(2 * numbers[:, 0]) + np.cos(codes) + random.normal(0, 0.1, 600)


def test_landmarks_that_repeat_each_other_still_give_the_kernel():
    x, y = rows_and_target()
    x, y = np.tile(x[:20], (3, 1)), np.tile(y[:20], 3)
    features = LandmarkFeatures(60, 0.3, 1.0, False, 0).fit(x, y).kernel(x)
    assert features.shape == (60, 20)
    np.testing.assert_allclose(features @ features.T, rbf_kernel(x, gamma=0.3), atol=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_fit_in_blocks_is_scikit_learns_ridge(weighted):
    x, y = rows_and_target()
    x, weights = sparse.csr_matrix(x), np.random.default_rng(1).exponential(size=600) if weighted else None
    pipeline = make_pipeline(LandmarkFeatures(40, None, 0.5, True, 0), Ridge(alpha=0.1))
    fit_in_blocks(pipeline, x, y, weights)
    dense = pipeline[0].transform(x).toarray().astype(np.float64)
    np.testing.assert_allclose(pipeline.predict(x), Ridge(alpha=0.1).fit(dense, y, weights).predict(dense), atol=0.02)
