import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from catbench import CategoryEncoder, encode


def test_one_hot_agrees_with_scikit_learn(table):
    X = table[["town", "shop"]]
    ours, theirs = CategoryEncoder("ohe", sparse_output=True).fit(X), OneHotEncoder().fit(X)
    np.testing.assert_array_equal(ours.transform(X).toarray(), theirs.transform(X).toarray())
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()


def test_it_gives_the_matrix_of_encode_and_cross_fits(table):
    X, encoder = table.drop(columns="y"), CategoryEncoder("target", log_target=True)
    expected = encode(table, "target", target="y", features=True, test=table.assign(age=0.5))
    np.testing.assert_array_equal(encoder.fit_transform(X, table.y), expected.table)
    np.testing.assert_array_equal(encoder.transform(X.assign(age=0.5)), expected.test)
    assert not expected.table.equals(expected.test)


def test_searches_pickles_and_clones(table):
    X, y = table.drop(columns="y"), np.log(table.y)
    grid = {"categoryencoder__method": ["drop", "target"], "categoryencoder__min_count": np.arange(1, 2)}
    search = GridSearchCV(make_pipeline(CategoryEncoder(), Ridge()), grid, cv=3).fit(X, y)
    assert search.best_params_["categoryencoder__method"] == "target"
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_[0]).transform(X)


def test_dataframes_out(table):
    rows = table.iloc[10:50]
    columns = make_column_transformer((CategoryEncoder("numeric"), ["town"])).set_output(transform="pandas")
    result = columns.fit_transform(rows)
    assert (list(result), result.index[0]) == (["categoryencoder__town"], 10)
    encoder = CategoryEncoder("numeric").set_output(transform="polars")
    assert encoder.fit_transform(pl.DataFrame({"a": ["y", "x"]}))["a"].to_list() == [1, 0]


def test_arrays_and_lists():
    encoder = CategoryEncoder("binary", categorical="all").fit(np.array([[5], [7], [9]]))
    assert encoder.transform([[9.0], [4]]).tolist() == [[1, 1], [0, 0]]
    assert encoder.get_feature_names_out(["floor"]).tolist() == ["floor_1", "floor_2"]
    with pytest.raises(ValueError, match="expecting 1 features"):
        encoder.transform([[1, 2]])


def test_a_method_that_learns_needs_y(table):
    with pytest.raises(ValueError, match="requires y"):
        CategoryEncoder("target").fit(table)
