import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_poisson_deviance

import catbench
from catbench import CatbenchError, Settings
from catbench.base.metrics import metric_named
from catbench.encoders.features import FeaturePlan
from catbench.models.fitting import Encoded
from catbench.models.objective import Objective
from catbench.models.pipeline import Pipeline
from catbench.models.registry import MODELS, Candidate
from catbench.runner.experiment import open_experiment
from catbench.search.ensembling.weights import OutOfFold, fit_weights
from catbench.storage.freezing import freeze

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
QUICK = {"methods": "ohe", "models": "ridge", "repeats": 2, "jobs": 1}


def claims(rows=600, seed=0):
    """Counts `n` over an exposure `years`, their cost, and a skewed positive `price`."""
    random = np.random.default_rng(seed)
    town, age, years = random.integers(4, size=rows), random.normal(size=rows), random.uniform(0.1, 2, rows)
    rate = np.exp(0.5 * town + 0.6 * age - 1.2)
    n = random.poisson(rate * years)
    columns = {"n": n, "cost": random.gamma(2 * n, 100), "price": 100 * rate * random.lognormal(0, 0.8, rows)}
    return pd.DataFrame({"town": [f"town {k}" for k in town], "age": age, "years": years, **columns})


def opened(table, target, **options):
    return open_experiment(table[["town", "age", "years", target]], Settings(target=target, **options))


def fitted(experiment, model, rows=600, method="ohe", preset="default"):
    encoded = Encoded(experiment.dataset.take(slice(rows)), FeaturePlan(method), experiment.objective, (0,))
    return Pipeline(encoded.features, encoded.fit(Candidate(model, model, preset)).learner)


def chosen(y, **options):
    table = pd.DataFrame({"x": np.random.default_rng(1).normal(size=len(y)), "y": y})
    return open_experiment(table, Settings(target="y", **options)).objective.metric_name


def tally(*rows):
    return np.repeat(np.arange(len(rows)), rows)


TARGETS = {
    "rare events": (lambda r: tally(940, 54, 5, 1), "poisson"),
    "small counts": (lambda r: r.poisson(1.5, 500), "poisson"),
    "counts with a flat tail": (lambda r: tally(800, 150, 35, 6, 5, 2, 3, 3, 1, 1), "poisson"),
    "counts with extra zeros": (lambda r: r.poisson(2.5, 600) * r.integers(2, size=600), "poisson"),
    "wide counts": (lambda r: r.negative_binomial(1, 0.05, 500), "poisson"),
    "even classes": (lambda r: r.integers(4, size=400), "logloss"),
    "uneven classes": (lambda r: tally(500, 300, 150, 50), "logloss"),
    "a rare third class": (lambda r: tally(900, 70, 30), "logloss"),
    "a stray class": (lambda r: tally(100, 100, 100, 1), "logloss"),
    "stars": (lambda r: 1 + tally(300, 90, 30, 8, 2), "logloss"),
    "claims": (lambda r: r.gamma(2, 400, 500) * (r.random(500) < 0.2), "tweedie"),
    "whole claims": (lambda r: r.gamma(2, 400, 500).round() * (r.random(500) < 0.85), "tweedie"),
    "whole prices, a few free": (lambda r: r.lognormal(5, 0.6, 500).round() * (r.random(500) < 0.97), "rmsle"),
    "marks out of 20": (lambda r: np.append(r.binomial(20, 0.6, 480), r.integers(6, size=20)), "rmsle"),
    "changes": (lambda r: r.normal(size=500) * (r.random(500) < 0.5), "rmse"),
}


@pytest.mark.parametrize("name", TARGETS)
def test_the_default_metric_follows_the_values(name):
    make, expected = TARGETS[name]
    assert chosen(make(np.random.default_rng(0))) == expected


def test_options_keep_a_count_as_it_was_read_before():
    y = tally(940, 54, 5, 1)
    assert chosen(y, metric="accuracy") == "accuracy" and chosen(y, task="classification") == "logloss"
    assert chosen(np.arange(300) // 3 % 12 * (np.arange(300) % 2), log_target=True) == "rmsle"


def test_a_threshold_needs_a_metric_where_the_default_changed(tmp_path):
    table = claims()[["town", "age", "cost"]]
    with pytest.raises(CatbenchError, match=r"changed from RMSLE.*zero in 5.% of rows.*--metric tweedie"):
        catbench.compare(table, "cost", threshold=5, **QUICK)
    (tmp_path / "old.json").write_text(catbench.compare(table, "cost", metric="rmsle", **QUICK).to_json())
    result = catbench.compare(table, "cost", threshold=5, baseline=tmp_path / "old.json", **QUICK)
    assert result.passed and result.metric == "rmsle" and result.best.total_ratio < 0.5


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("target", ["n", "cost"])
def test_every_model_is_positive_unbiased_and_saved_whole_under_a_deviance(model, target):
    experiment = opened(claims(3000), target, exposure="years")
    objective, pipeline, rows = experiment.objective, fitted(experiment, model), experiment.dataset
    fresh = rows.take(slice(600, None))
    predicted, constant = pipeline.predict(fresh), fresh.totals(objective.constant(rows, len(fresh)))
    assert predicted.min() > 0 and predicted.sum() == pytest.approx(fresh.y.sum(), rel=0.15)
    assert objective.metric.score(fresh.y, predicted) < 0.9 * objective.metric.score(fresh.y, constant)
    np.testing.assert_allclose(freeze(pipeline, Candidate(model, model)).predict(fresh), predicted, rtol=1e-3)


def test_a_library_model_never_predicts_zero_under_a_deviance():
    experiment = opened(claims(), "n")
    assert fitted(experiment, "tree", preset="library").predict(experiment.dataset).min() > 0


def test_ridge_reaches_scikit_learns_tweedie_fit():
    table = claims(3000)
    experiment, x = opened(table, "cost", exposure="years"), pd.get_dummies(table[["town", "age"]]).to_numpy(float)
    theirs = TweedieRegressor(power=1.5, alpha=0).fit(x, table.cost / table.years, sample_weight=table.years)
    ours = fitted(experiment, "ridge", rows=3000).predict(experiment.dataset)
    assert np.abs(ours / (theirs.predict(x) * table.years) - 1).mean() < 0.05


@pytest.mark.parametrize("model", MODELS)
def test_every_model_aims_at_the_quantile(model):
    experiment = opened(claims(2000), "price", metric="pinball(q=0.9)")
    fresh = experiment.dataset.take(slice(600, None))
    assert 0.82 < np.mean(fresh.y <= fitted(experiment, model, method="target").predict(fresh)) < 0.95


def test_a_target_encoding_holds_each_levels_quantile():
    table = claims(2000)
    experiment = opened(table, "price", metric="pinball(q=0.9)")
    features = Encoded(experiment.dataset, FeaturePlan("target"), experiment.objective, (0,)).features
    matrix = features.transform(experiment.dataset)
    expected = table.groupby("town").price.transform("quantile", 0.9)
    np.testing.assert_allclose(matrix.values[:, matrix.roles == "effect"][:, 0], expected, rtol=0.1)


@pytest.mark.parametrize("model", ["ridge", "rf", "lightgbm"])
@pytest.mark.parametrize("metric", ["mae", "mape"])
def test_a_model_fitted_to_a_metric_beats_one_fitted_to_squares(model, metric):
    own, squares = (opened(claims(2000), "price", metric=name) for name in (metric, "rmse"))
    fresh, score = own.dataset.take(slice(600, None)), own.objective.metric.score
    assert score(fresh.y, fitted(own, model).predict(fresh)) < score(fresh.y, fitted(squares, model).predict(fresh))


@pytest.mark.parametrize(("metric", "best"), [("poisson", 0), ("mae", 1), ("pinball(q=0.9)", 2)])
def test_ensemble_weights_serve_the_metric(metric, best):
    random = np.random.default_rng(0)
    scales = random.lognormal(size=4000)
    truth, noise = scales * random.lognormal(size=4000), random.lognormal(0, 0.3, (3, 4000))
    members = (
        scales * np.array([[np.exp(0.5)], [1], [np.exp(1.28)]]) * np.where(np.arange(3)[:, None] == best, 1, noise)
    )
    evidence = OutOfFold(members, truth, np.ones(4000), Objective(metric, False, 0))
    weights, score = fit_weights("stack", evidence), metric_named(metric).score
    assert weights[best] > 0.75 and score(truth, weights @ members) < 1.002 * score(truth, members[best])


def test_a_saved_model_multiplies_by_the_new_exposure(tmp_path):
    table, fresh = (claims(seed=seed)[["town", "age", "years", "n"]] for seed in (0, 1))
    options = {"exposure": "years", "oof": tmp_path / "oof.csv", "jobs": 1}
    model = catbench.ensemble(table, "n", methods="ohe", models="ridge,tree", **options)
    model.save(path := tmp_path / "m.catbench")
    once, thrice = (catbench.predict(path, fresh.assign(years=k * fresh.years)).table.n for k in (1, 3))
    np.testing.assert_allclose(thrice, 3 * once, rtol=1e-6)
    assert model.result.metric_reason == "it is a count" and 0.95 < model.result.best.total_ratio < 1.05
    assert model.evaluate(fresh).best.mean == pytest.approx(mean_poisson_deviance(fresh.n, once))
    score = next(blend.mean for blend in model.result.blends if blend.chosen)
    assert mean_poisson_deviance(table.n, pd.read_csv(tmp_path / "oof.csv").n) == pytest.approx(score, rel=0.01)
    with pytest.raises(CatbenchError, match=r"lacks 1 column.*years"):
        catbench.predict(path, fresh.drop(columns="years"))
