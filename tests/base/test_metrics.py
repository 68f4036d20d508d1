import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import catbench
from catbench.base.errors import CatbenchError
from catbench.base.metrics import METRICS, metric_named
from catbench.stats.blocks import block_pushes
from catbench.storage.results import read_result


def smape(truth, predicted, sample_weight):
    return np.average(abs(truth - predicted) / ((truth + predicted) / 2), weights=sample_weight)


def quadratic_kappa(truth, predicted, sample_weight):
    return metrics.cohen_kappa_score(truth, np.rint(predicted), weights="quadratic", sample_weight=sample_weight)


OF_NUMBERS = {
    "rmsle": metrics.root_mean_squared_log_error,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "poisson": metrics.mean_poisson_deviance,
    "tweedie": partial(metrics.mean_tweedie_deviance, power=1.5),
    "tweedie(power=1.2)": partial(metrics.mean_tweedie_deviance, power=1.2),
    "tweedie(power=2)": metrics.mean_gamma_deviance,
    "mape": metrics.mean_absolute_percentage_error,
    "smape": smape,
    "pinball": metrics.mean_pinball_loss,
    "pinball(q=0.9)": partial(metrics.mean_pinball_loss, alpha=0.9),
    "kappa": quadratic_kappa,
}
OF_CHANCES = {
    "logloss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "auc": partial(metrics.roc_auc_score, multi_class="ovr"),
    "pr-auc": metrics.average_precision_score,
}
OF_LABELS = {
    "accuracy": metrics.accuracy_score,
    "balanced-accuracy": metrics.balanced_accuracy_score,
    "f1": lambda truth, labels, **rest: metrics.f1_score(
        truth, labels, average="macro" if truth.max() > 1 else "binary", **rest
    ),
    "mcc": metrics.matthews_corrcoef,
    "kappa": quadratic_kappa,
}
WEIGHTS = pytest.mark.parametrize(
    "weights", [None, np.random.default_rng(1).gamma(2, size=400)], ids=["even", "uneven"]
)


def numbers(metric):
    random = np.random.default_rng(0)
    mean = random.gamma(3, size=400)
    return random.poisson(mean) + float(metric.targets in ("positive", "non-zero")), mean


def classes(count):
    random = np.random.default_rng(0)
    truth = random.choice(count, 400, p=np.arange(count, 0, -1) / sum(range(count + 1)))
    votes = random.integers(1, 12, (400, count)) + 3 * np.eye(count)[truth]
    return truth, votes / votes.sum(axis=1, keepdims=True)


def test_every_metric_is_checked():
    assert METRICS.keys() <= {*OF_NUMBERS, *OF_CHANCES, *OF_LABELS}


@WEIGHTS
@pytest.mark.parametrize("name", OF_NUMBERS)
def test_metrics_of_numbers_equal_scikit_learns(name, weights):
    metric = metric_named(name)
    truth, predicted = numbers(metric)
    assert metric.score(truth, predicted, weights) == pytest.approx(
        OF_NUMBERS[name](truth, predicted, sample_weight=weights)
    )


@WEIGHTS
@pytest.mark.parametrize("count", [2, 4])
def test_metrics_of_classes_equal_scikit_learns(count, weights):
    (truth, chances), positive = classes(count), 1 if count == 2 else None
    for name, function in OF_CHANCES.items():
        expected = function(truth, chances[:, 1] if count == 2 else chances, sample_weight=weights)
        assert metric_named(name, positive).score(truth, chances, weights) == pytest.approx(expected), name
    for name, function in OF_LABELS.items():
        expected = function(truth, chances.argmax(axis=1), sample_weight=weights)
        for given in (chances, chances.argmax(axis=1)):
            assert metric_named(name, positive).score(truth, given, weights) == pytest.approx(expected), name


@WEIGHTS
@pytest.mark.parametrize("name", METRICS)
def test_row_losses_agree_with_the_jackknife(name, weights):
    metric, blocks = metric_named(name), np.arange(400)[None] % 50
    rows = numbers(metric) if metric.task == "regression" else classes(3)
    quick = block_pushes(metric, *rows, blocks, weights)
    slow = block_pushes(replace(metric, by_row=None, function=metric.score), *rows, blocks, weights)
    assert np.linalg.norm(quick - slow) < 0.15 * np.linalg.norm(slow)


@pytest.mark.parametrize("name", ["rmsle", "rmse", "mae", "poisson", "mape", "pinball(q=0.9)"])
def test_no_constant_beats_the_best_one(name):
    metric, (truth, weights) = metric_named(name), np.random.default_rng(0).lognormal(size=(2, 99))
    best = metric.score(truth, np.full(99, metric.best_constant(truth, weights)), weights)
    assert best <= min(metric.score(truth, np.full(99, other), weights) for other in truth)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rsme", "Did you mean 'rmse'"),
        ("tweedie(power=0.5)", "runs from 1"),
        ("pinball(q=90)", "between 0 and 1"),
        ("pinball(alpha=0.9)", "Choose from: q"),
        ("pinball(q=high)", "must be a number"),
        ("poisson(power=2)", "takes no parameters"),
    ],
)
def test_a_bad_name_is_explained(name, message):
    with pytest.raises(CatbenchError, match=message):
        metric_named(name)


QUICK = {"method": "ohe", "model": "ridge", "repeats": 2, "jobs": 1}


def table(common, rare):
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    return pd.DataFrame({"x": x, "y": np.where(x + random.normal(size=200) > 0.8, rare, common)})


@pytest.mark.parametrize(
    ("common", "rare", "given", "expected"),
    [("yes", "no", None, "yes"), ("stays", "leaves", None, "leaves"), (0, 1, 0, "0"), ("a", "b", "A", "a")],
)
def test_the_positive_class(common, rare, given, expected):
    rows = table(common, rare)
    model = catbench.train(rows, "y", metric="pr-auc", positive=given, **QUICK)
    assert model.result.positive == expected
    chances = model.predict(rows, proba=True)[expected]
    score = metrics.average_precision_score(rows.y.astype(str) == expected, chances)
    assert catbench.evaluate(model, rows).best.mean == pytest.approx(score)


def test_the_users_own_metric_is_imported_only_when_they_ask(tmp_path, monkeypatch):
    (tmp_path / "own_gain.py").write_text("def gain(y_true, y_proba):\n    return -abs(y_true - y_proba).mean()\n")
    monkeypatch.syspath_prepend(tmp_path)
    rows, path, saved = table("no", "yes"), tmp_path / "model.catbench", tmp_path / "result.json"
    trained = catbench.train(rows, "y", metric="own_gain:gain", **QUICK)
    trained.save(path)
    saved.write_text(trained.result.to_json())
    del sys.modules["own_gain"]

    assert read_result(saved).scoring.higher_is_better
    chances = catbench.load(path).predict(rows, proba=True)["yes"]
    with pytest.raises(CatbenchError, match="--allow-import own_gain"):
        catbench.evaluate(path, rows)
    for use in (partial(catbench.compare, baseline=saved), partial(catbench.train, from_result=saved)):
        with pytest.raises(CatbenchError, match="--metric own_gain:gain"):
            use(rows, "y")
    assert "own_gain" not in sys.modules
    score = catbench.evaluate(path, rows, allow_import="own_gain").best.mean
    assert score == pytest.approx(-abs((rows.y == "yes") - chances).mean())
