import pickle

import numpy as np
import polars as pl
import pytest
from conftest import make_table
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

import catbench

QUICK = {"method": "ohe", "model": "ridge"}
# The whole set passes too, but fits hundreds of models.
CHECKS = (
    *("cloneable", "fit2d_1sample", "fit2d_1feature", "classifiers_classes", "unfitted", "n_features_in_after"),
    "sample_weight",
)


@pytest.mark.parametrize("kind", [catbench.Regressor, catbench.Classifier])
def test_scikit_learns_checks(kind):
    checks = estimator_checks_generator(kind(**QUICK, n_jobs=1))
    chosen = [(estimator, check) for estimator, check in checks if any(name in repr(check) for name in CHECKS)]
    assert len(chosen) >= 12
    for estimator, check in chosen:
        check(estimator)


def test_a_search_finds_the_model_that_train_makes(table):
    X, y = table.drop(columns="y"), table.y
    pipeline = make_pipeline(catbench.Regressor(model="ridge", n_jobs=1))
    search = GridSearchCV(pipeline, {"regressor__method": ["drop", "ohe"]}, cv=2).fit(X, y)
    expected = catbench.train(table, "y", jobs=1, **QUICK).predict(X, interval=0.8).to_numpy()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), expected[:, 0])
    np.testing.assert_array_equal(search.best_estimator_[0].predict_interval(X, 0.8), expected[:, 1:])


@pytest.mark.parametrize("labels", [[False, True], [10, 9], [1.0, 2.0], ["yes", "no"], ["10", "9"]])
def test_classes_keep_their_type_and_order(labels):
    X = np.random.default_rng(0).normal(size=(60, 1))
    y = np.array(labels)[(X[:, 0] > 0) * 1]
    fitted = catbench.Classifier(**QUICK, n_jobs=1).fit(X, y)
    assert fitted.predict([[-2], [2]]).tolist() == labels
    assert fitted.classes_[fitted.predict_proba([[-2], [2]]).argmax(axis=1)].tolist() == labels


def test_sample_weight_sets_how_much_each_row_counts():
    random = np.random.default_rng(0)
    X = pl.DataFrame({"sample_weight": ["a", "b"] * 100})  # A feature may have that name.
    y, weights = random.normal(size=200) + np.tile([0, 0, 10, 20], 50), np.tile([1, 3, 3, 1], 50)
    fitted = catbench.Regressor("ohe", "tree", metric="rmse", n_jobs=1).fit(X, y, sample_weight=weights)
    means = [np.average(y[start::2], weights=weights[start::2]) for start in (0, 1)]
    assert fitted.predict(X[:2]) == pytest.approx(means, rel=1e-4)
    with pytest.raises(catbench.CatbenchError, match="is -1"):
        fitted.fit(X, y, sample_weight=-weights)
    with pytest.raises(catbench.CatbenchError, match="weights once"):
        fitted.set_params(options={"weight": "sample_weight"}).fit(X, y, sample_weight=weights)


def test_a_class_of_no_weight_is_not_learned():
    table = make_table(classes=3)
    X, y = table.drop(columns="y"), table.y
    fitted = catbench.Classifier(**QUICK, n_jobs=1).fit(X, y, sample_weight=y != "class 1")
    assert fitted.predict_proba(X)[:, 1].max() < 0.01
    assert (fitted.predict(X) == y)[y != "class 1"].mean() > 0.9


def test_a_time_budget_gives_an_ensemble():
    table = make_table(classes=3)
    fitted = catbench.Classifier(["ohe", "target"], "ridge", time_budget=1, n_jobs=1)
    assert fitted.fit(table.drop(columns="y"), table.y).model_.result.command == "ensemble"


def test_the_target_may_be_held_apart(table):
    options = {"methods": "ohe", "models": "ridge", "repeats": 2, "jobs": 1}
    X, expected = table.drop(columns="y").set_axis(table.index[::-1]), catbench.compare(table, "y", **options)
    for data, y in ((X, table.y), (pl.DataFrame(X.to_dict("list")), table.y.tolist()), (X.to_numpy(), table[["y"]])):
        assert catbench.compare(data, y, **options).best.scores == pytest.approx(expected.best.scores)
    assert "y" not in X
    model = catbench.train(X.to_numpy(), table.y.rename("price"), jobs=1, **QUICK)
    assert list(model.predict(X.to_numpy())) == ["price"]
    for data, y, words in ((X, [1, 2], "240 rows and y has 2"), (table, table.y, "Drop it"), ("a.csv", [1], "a file")):
        with pytest.raises(catbench.CatbenchError, match=words):
            catbench.tune(data, y)


def test_jupyter_gets_tables_with_text_escaped(table):
    hostile = table.rename(columns={"y": "<script>y", "town": "<img src=x>"})
    model = catbench.train(hostile, "<script>y", jobs=1, **QUICK)
    for shown in (model._repr_html_(), model.result._repr_html_()):
        assert "<table>" in shown
        assert "&lt;script&gt;y" in shown
        assert "<script" not in shown
        assert "<img" not in shown
    assert f"<td>ohe</td><td>ridge</td><td>{model.result.score:.4g}</td>" in model.result._repr_html_()
