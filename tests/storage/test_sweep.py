"""Swept sums against the libraries' own, on shapes of trees that default models seldom have."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from xgboost import XGBRegressor

from catbench.storage import sweep
from catbench.storage.lightgbm_trees import LightGBMTrees
from catbench.storage.xgboost_trees import XGBoostTrees


@pytest.fixture
def rows(monkeypatch):
    monkeypatch.setattr(sweep, "_CHUNK_ROWS", 700)
    monkeypatch.setattr(sweep, "_LEAVES_AT_ONCE", 8)
    random = np.random.default_rng(0)
    x = np.column_stack([random.integers(70, size=2001), random.normal(size=(2001, 3)).round(1)]).astype(np.float32)
    return x, random.normal(size=70)[x[:, 0].astype(int)] + x[:, 1] * x[:, 2] + random.normal(size=2001)


@pytest.mark.parametrize("options", [{"num_leaves": 2}, {"num_leaves": 400}, {"min_split_gain": 1e9}])
def test_lightgbm(rows, options):
    x, y = rows
    model = LGBMRegressor(n_estimators=9, min_child_samples=2, min_data_per_group=2, n_jobs=1, verbose=-1, **options)
    booster = model.fit(x, y, categorical_feature=[0]).booster_
    x[:30, 0] = [np.nan, 69, 500] * 10
    trees = LightGBMTrees.read(booster.model_to_string().encode())
    np.testing.assert_array_equal(trees.swept()(x).ravel(), booster.predict(x, num_threads=1))


@pytest.mark.parametrize("options", [{"max_depth": 1}, {"max_depth": 12}, {"gamma": 1e9}, {"gamma": 30}])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_xgboost(rows, options, form):
    x, y = rows
    x[::7, 0] = x[::5, 1] = np.nan
    model = XGBRegressor(n_estimators=9, feature_types=[*"cqqq"], enable_categorical=True, n_jobs=1, **options)
    trees = XGBoostTrees.read(bytes(model.fit(form(x), y).get_booster().save_raw("ubj")))
    np.testing.assert_array_equal(trees.swept()(form(x)).ravel(), model.predict(form(x)))
