"""A saved model predicts what the fitted one did, and its stored score describes it."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import structs
from threadpoolctl import threadpool_limits

import catbench
from catbench import CatbenchError, Settings
from catbench.data.splits import all_rows
from catbench.encoders.features import FeaturePlan
from catbench.models.base import Family, Recipe
from catbench.models.fitting import Encoded
from catbench.models.pipeline import Inputs, Pipeline
from catbench.models.registry import MODELS, Candidate
from catbench.runner.experiment import open_experiment
from catbench.storage import freezing
from catbench.storage.foreign import ForeignModel
from catbench.storage.freezing import freeze
from catbench.storage.saved import SavedMember, SavedModel, load_model, profile_of, save

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SHORT = {"mlp": {"max_iter": 8}} | {name: {"n_estimators": 8} for name in ("rf", "gbr", "xgboost", "lightgbm")}
VARIANTS = {"svr": {"landmarks": 40}, "rf": {"extra_trees": True}, "gbr": {"histogram": True}, "mlp": {"layers": 2}}


@st.composite
def tables(draw):
    """With ties, zeros, gaps and rare levels, and perhaps sorted by the target."""
    random = np.random.default_rng(draw(st.integers(0, 999)))
    rows, levels = draw(st.sampled_from([60, 200])), draw(st.sampled_from([3, 12, 70]))
    shop, size = random.integers(levels, size=rows), random.normal(size=rows).round(draw(st.sampled_from([0, 2])))
    signal = random.normal(size=levels)[shop] + size + random.normal(size=rows)
    if classes := draw(st.sampled_from([0, 2, 4])):
        y = [f"class {k}" for k in signal.argsort().argsort() * classes // rows]
    else:
        y = (signal * draw(st.sampled_from([1e-2, 1e4])) + draw(st.sampled_from([0, 1e5]))).round(6)
    size[random.random(rows) < draw(st.sampled_from([0, 0.2]))] = np.nan
    table = pd.DataFrame({"shop": [f"shop {k}" for k in shop], "size": size, "y": y})
    return table.sort_values("y") if draw(st.booleans()) else table


def odd_rows(dataset):
    """Some of the rows, given zeros, gaps and unseen levels."""
    rows = dataset.take(np.arange(0, len(dataset), 2))
    rows.numbers[::3], rows.numbers[1::7], rows.codes[::4] = 0, np.nan, [len(levels) for levels in rows.levels]
    return replace(rows, levels=[[*levels, "new"] for levels in rows.levels])


def fitted(experiment, method, candidate, rows=slice(None)):
    encoded = Encoded(experiment.dataset.take(rows), FeaturePlan(method), experiment.objective, (0,))
    return Pipeline(encoded.features, encoded.fit(candidate).learner)


def as_model(experiment, pipeline):
    dataset, objective = experiment.dataset, experiment.objective
    result = experiment.result("train", [replace(all_rows(dataset), test=np.arange(9))], [])
    return SavedModel(
        dataset.schema, objective, [SavedMember("", "", 1.0, pipeline)], profile_of(dataset, objective), result
    )


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=12, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    tables(), st.sampled_from(["native", "ohe", "dbe", "target"]), st.sampled_from(["default", "library", "variant"])
)
def test_the_file_predicts_what_the_fitted_model_did(tmp_path, name, table, method, preset):
    params = SHORT.get(name, {}) | (VARIANTS.get(name, {}) if preset == "variant" else {})
    candidate = Candidate(name, name, "library" if preset == "library" else "default", params)
    method = "ohe" if method == "native" and not candidate.native_levels else method
    experiment = open_experiment(table, Settings(target="y"))
    rows = odd_rows(experiment.dataset)
    with threadpool_limits(1):
        live = fitted(experiment, method, candidate)
        save(as_model(experiment, freeze(live, candidate)), tmp_path / "m.catbench")
        expected, predicted = live.predict(rows), load_model(tmp_path / "m.catbench").predict_rows(rows)
    np.testing.assert_allclose(predicted, expected, rtol=1e-5, atol=1e-3 * expected.std())


@settings(max_examples=15, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(tables(), st.sampled_from(["default", "library"]))
def test_neighbours_do_not_depend_on_the_rows_order(table, preset):
    """Scores come from shuffled rows, and the saved model from the file's own order."""
    experiment, candidate = open_experiment(table, Settings(target="y")), Candidate("knn", "knn", preset)
    rows, shuffled = odd_rows(experiment.dataset), np.random.default_rng(0).permutation(len(table))
    scored = fitted(experiment, "ohe", candidate, shuffled).predict(rows)
    saved = freeze(fitted(experiment, "ohe", candidate), candidate).predict(rows)
    np.testing.assert_allclose(saved, scored, rtol=1e-6, atol=1e-4 * scored.std())


def test_the_score_describes_a_model_from_a_sorted_file():
    def sample(seed):
        random = np.random.default_rng(seed)
        town = random.integers(3, size=900)
        y = np.where(random.random(900) < 0.2 + 0.3 * town, "yes", "no")
        return pd.DataFrame({"town": [f"town {k}" for k in town], "y": y}).sort_values("y")

    model = catbench.train(sample(0), "y", model="knn", repeats=3, jobs=1)
    assert model.evaluate(sample(1)).cells[0].mean == pytest.approx(model.result.best.mean, abs=0.06)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
@pytest.mark.parametrize(("method", "classes"), [("native", 0), ("native", 3), ("ohe", 2)])
def test_many_rows_get_the_same_bits_as_few(name, method, classes):
    """Many are swept, or go through the library."""
    table = make_table(400, classes=classes).assign(code=[f"c{row * 7 % 90}" for row in range(400)])
    experiment, candidate = open_experiment(table, Settings(target="y")), Candidate(name, name, params=SHORT[name])
    pipeline = freeze(fitted(experiment, method, candidate), candidate)
    x = Inputs(pipeline.features.transform(odd_rows(experiment.dataset))).formatted(pipeline.learner.form)
    trees = pipeline.learner.predictor.trees
    np.testing.assert_array_equal(trees.compiled()(x).ravel(), trees.margins(x).ravel())
    np.testing.assert_array_equal(trees.swept()(x).ravel(), trees.margins(x).ravel())


def test_a_few_rows_need_no_model_library(tmp_path, table_file):
    for name in ("xgboost", "lightgbm"):
        catbench.train(table_file, "y", model=f"{name}(n_estimators=3)", repeats=1, jobs=1).save(tmp_path / name)
    script = """import catbench, sys
for name in ("xgboost", "lightgbm"):
    catbench.predict(name, "table.csv", output=name + ".csv")
assert not {"sklearn", "xgboost", "lightgbm"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_copy_that_differs_on_odd_rows_is_not_saved(table, monkeypatch):
    def blind_to_unseen(estimator):
        booster = freezing._xgboost(estimator)
        booster.trees.missing_left = ~booster.trees.missing_left
        return booster

    monkeypatch.setitem(freezing._COPIERS, "get_booster", blind_to_unseen)
    experiment, candidate = open_experiment(table, Settings(target="y")), Candidate("x", "xgboost", params=SHORT["rf"])
    with pytest.raises(CatbenchError, match="cannot be saved as arrays"):
        freeze(fitted(experiment, "native", candidate), candidate)


def test_a_model_that_would_not_open_is_not_written(table, tmp_path):
    experiment, candidate = open_experiment(table, Settings(target="y")), Candidate("ridge", "ridge")
    model = as_model(experiment, freeze(fitted(experiment, "ohe", candidate), candidate))
    with pytest.raises(CatbenchError, match="members"):
        save(structs.replace(model, members=[]), tmp_path / "m.catbench")
    assert not (tmp_path / "m.catbench").exists()


@pytest.mark.parametrize(
    ("module", "kind", "as_arrays"),
    [
        ("linear_model", "BayesianRidge", True),
        ("tree", "ExtraTreeRegressor", True),
        ("linear_model", "PoissonRegressor", False),
        ("ensemble", "AdaBoostRegressor", False),
    ],
)
def test_a_new_family_can_be_saved_with_no_further_code(table, tmp_path, monkeypatch, module, kind, as_arrays):
    def build(shape, knobs=None):
        return Recipe(getattr(pytest.importorskip(f"sklearn.{module}"), kind)())

    monkeypatch.setitem(MODELS, "new", Family("new", (), build, lambda shape: {}, build))
    experiment, candidate = open_experiment(table, Settings(target="y")), Candidate("new", "new", "library")
    live = fitted(experiment, "dbe", candidate)
    save(as_model(experiment, freeze(live, candidate)), tmp_path / "m.catbench")
    loaded = load_model(tmp_path / "m.catbench", () if as_arrays else "sklearn")
    assert isinstance(loaded.members[0].pipeline.learner.predictor, ForeignModel) != as_arrays
    np.testing.assert_allclose(loaded.predict_rows(experiment.dataset), live.predict(experiment.dataset), rtol=1e-5)
