"""A parameter means what its library says, at every table size, or is refused by name."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from conftest import make_table

import catbench
from catbench import CatbenchError, Settings
from catbench.encoders.features import FeaturePlan
from catbench.models.fitting import Encoded
from catbench.models.pipeline import Inputs, Pipeline
from catbench.models.registry import MODELS, resolve_models
from catbench.runner.experiment import open_experiment
from catbench.storage.foreign import ForeignModel
from catbench.storage.freezing import freeze

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SIZES = pytest.mark.parametrize("rows", [200, 2100])


def encode(table, method="dbe", **options):
    experiment = open_experiment(table, Settings(target="y", **options))
    return Encoded(experiment.dataset, FeaturePlan(method), experiment.objective, (0,))


@cache
def encoded(rows, classes=0):
    return encode(make_table(rows, classes=classes), metric=None if classes else "rmse")


def fit(rows, model, preset="default"):
    (candidate,) = resolve_models([model], preset, rows.rows.schema.classes)
    return candidate, rows.fit(candidate)


def saved_predictions(rows, model):
    """For the training rows. Freezing checks the copy against the estimator."""
    candidate, fitted = fit(rows, model)
    frozen = freeze(Pipeline(rows.features, fitted.learner), candidate)
    assert not isinstance(frozen.learner.predictor, ForeignModel)
    return frozen.predict(rows.rows)


@pytest.mark.parametrize(
    ("model", "classes", "named"),
    [
        ("xgboost(missing=0)", 0, "missing"),
        ("xgboost(objective='binary:logitraw')", 2, "objective"),
        ("xgboost(objective='binary:hinge')", 2, "objective"),
        ("xgboost(objective='multi:softmax')", 3, "objective"),
        ("lightgbm(objective=regression)", 2, "objective"),
        ("xgboost(objective='reg:quantileerror', quantile_alpha=[0.1, 0.9])", 0, "quantile_alpha"),
        ("xgboost(eta=0.1, learning_rate=0.2)", 0, "eta and learning_rate"),
        ("lightgbm(scale_pos_weight=3)", 3, "scale_pos_weight"),
        ("lightgbm(class_weight=balanced)", 0, "class_weight"),
        ("lightgbm(linear_tree=true)", 0, "linear_tree"),
        ("rf(class_weight={0: 1, 1: 5})", 2, "class 0, class 1"),
        ("rf(bootstrap=false, max_samples=0.5)", 0, "max_samples"),
        ("svr(epsilon=1)", 2, "epsilon"),
        ("svr(landmarks=20, kernel=poly)", 0, "kernel"),
        ("gbr(loss=huber, l2_regularization=1)", 0, "loss and this l2_regularization"),
        ("gbr(los=huber)", 0, "Did you mean 'loss'"),
        ("ridge(C=1, alpha=1)", 2, "C and alpha"),
        ("ridge(alpha=much)", 2, "alpha"),
        ("tree(max_depth=-1)", 0, "max_depth"),
    ],
)
def test_refused_by_name_before_fitting(model, classes, named):
    with pytest.raises(CatbenchError, match=named):
        resolve_models([model], "default", [f"class {k}" for k in range(classes)])


@pytest.mark.parametrize(
    ("model", "alias", "name", "value"),
    [
        ("xgboost", "eta", "learning_rate", 0.5),
        ("lightgbm", "lambda_l1", "reg_alpha", 500),
        ("lightgbm", "lambda_l2", "reg_lambda", 50),
        ("lightgbm", "min_data_in_leaf", "min_child_samples", 50),
        ("lightgbm", "num_iterations", "n_estimators", 3),
    ],
)
def test_an_alias_replaces_our_default(model, alias, name, value):
    predictions = saved_predictions(encoded(200), f"{model}({alias}={value})")
    np.testing.assert_array_equal(predictions, saved_predictions(encoded(200), f"{model}({name}={value})"))
    assert not np.allclose(predictions, saved_predictions(encoded(200), model))


@SIZES
@pytest.mark.parametrize(
    "model",
    [
        "gbr(loss=quantile, alpha=0.8, n_estimators=40, learning_rate=0.2)",
        "gbr(loss=quantile, quantile=0.8, n_estimators=40, learning_rate=0.2)",
        "lightgbm(objective=quantile, alpha=0.8, n_estimators=40)",
        "xgboost(objective='reg:quantileerror', quantile_alpha=0.8, n_estimators=40)",
    ],
)
def test_a_quantile_has_its_share_of_rows_below_it(model, rows):
    assert np.mean(encoded(rows).rows.y <= saved_predictions(encoded(rows), model)) == pytest.approx(0.8, abs=0.07)


@SIZES
@pytest.mark.parametrize(
    ("model", "classes"),
    [
        ("gbr(loss=huber, n_estimators=5)", 0),
        ("gbr(loss=poisson, n_estimators=5)", 0),
        ("gbr(loss=exponential, n_estimators=5)", 2),
        ("gbr(max_features=sqrt, n_estimators=5)", 3),
        ("rf(bootstrap=false, n_estimators=5)", 0),
        ("mlp(activation=tanh, solver=lbfgs, max_iter=15)", 2),
        ("svr(kernel=linear, C=0.1)", 0),
        ("svr(gamma=0.05)", 2),
        ("ridge(l1_ratio=1)", 3),
        ("xgboost(booster=gblinear, n_estimators=10)", 0),
        ("xgboost(booster=gblinear, n_estimators=10)", 3),
        ("xgboost(booster=dart, rate_drop=0.3, n_estimators=5)", 2),
        ("xgboost(multi_strategy=multi_output_tree, n_estimators=5)", 3),
        ("xgboost(num_parallel_tree=2, n_estimators=5)", 3),
        ("xgboost(objective='count:poisson', n_estimators=5)", 0),
        ("lightgbm(objective=tweedie, n_estimators=5)", 0),
        ("lightgbm(objective=ova, n_estimators=5)", 3),
        ("lightgbm(boosting=rf, bagging_fraction=0.5, n_estimators=5)", 2),
    ],
)
def test_fits_saves_and_beats_a_constant(model, classes, rows):
    data = encoded(rows, classes)
    metric, constant = data.objective.metric, data.objective.constant(data.rows, rows)
    assert metric.score(data.rows.y, saved_predictions(data, model)) < metric.score(data.rows.y, constant)


@SIZES
def test_epsilon_is_in_the_targets_units(rows):
    y = encoded(rows).rows.y
    assert np.ptp(saved_predictions(encoded(rows), f"svr(epsilon={np.ptp(y)})")) < 1e-6
    assert np.corrcoef(saved_predictions(encoded(rows), "svr(epsilon=10)"), y)[0, 1] > 0.8


@pytest.mark.parametrize("histogram", [True, False])
def test_gbr_stops_early_with_more_classes_than_a_tenth_of_the_rows(histogram):
    predictions = saved_predictions(encoded(200, 25), f"gbr(histogram={histogram}, patience=1, n_estimators=2)")
    assert predictions.shape == (200, 25)


def test_pruning_is_in_the_targets_units():
    from sklearn.tree import DecisionTreeRegressor

    data, params = encoded(200), {"min_impurity_decrease": 300, "min_samples_leaf": 5}
    x = data.inputs.matrix.dense()
    expected = DecisionTreeRegressor(**params).fit(x, data.rows.y).predict(x)
    assert len(set(expected)) > 3
    predicted = saved_predictions(data, "tree(min_impurity_decrease=300, min_samples_leaf=5)")
    np.testing.assert_allclose(predicted, expected, rtol=1e-6)


@pytest.mark.parametrize("model", ["ridge", "enet"])
def test_positive_coefficients_never_lower_a_prediction(model):
    size = -np.random.default_rng(0).lognormal(size=200)  # Skewed to the left.
    data = encode(pd.DataFrame({"size": np.sort(size), "y": np.log(-np.sort(size))}))
    assert (np.diff(saved_predictions(data, f"{model}(positive=true)")) >= 0).all()


@pytest.mark.parametrize("model", ["ridge", "tree", "rf", "gbr", "lightgbm"])
@pytest.mark.parametrize(("labels", "key"), [(["no", "yes"], "'no'"), ([1, 2], "1")])
def test_class_weights_go_by_label(model, labels, key):
    table = make_table(classes=2)
    data = encode(table.assign(y=np.where(table.y == "class 0", *labels)))
    plain, weighted = (saved_predictions(data, text) for text in (model, f"{model}(class_weight={{{key}: 20}})"))
    assert weighted[:, 0].mean() > plain[:, 0].mean() + 0.02


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("classes", [0, 2])
def test_every_searched_knob_changes_the_predictions(name, classes):
    data = encoded(200, classes)
    new = Inputs(data.features.transform(encoded(2100, classes).rows.take(slice(100))))
    short = {"n_estimators": 8} if name in ("rf", "gbr", "xgboost", "lightgbm") else {}
    candidate, default = fit(data, name)
    for knob, span in MODELS[name].space.items():
        if knob in default.params or span.unset is not None:
            low, high = (data.fit(candidate.with_params(short | {knob: end}, {})) for end in (span.low, span.high))
            assert not np.allclose(low.learner.predict(new), high.learner.predict(new)), knob


@pytest.mark.parametrize("model", ["gbr", "xgboost", "lightgbm"])
def test_boosters_learn_many_classes_and_save(model, tmp_path):
    table = make_table(3000, classes=20)
    fitted = catbench.train(table, "y", method="target", model=model, repeats=1)
    fitted.save(tmp_path / "m.catbench")
    new = make_table(3000, seed=1, classes=20)
    assert catbench.load(tmp_path / "m.catbench").evaluate(new).score < 0.9 * np.log(20)
