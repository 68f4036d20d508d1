import re

import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from sklearn.metrics import root_mean_squared_log_error

import catbench
from catbench.models.objective import Objective
from catbench.search.ensembling.weights import OutOfFold, fit_mix, fit_weights


def evidence(truth, predictions, metric="rmse"):
    constant = np.full(len(truth), truth.mean())
    return OutOfFold(np.array(predictions), truth, constant, Objective(metric, metric == "rmsle", 0))


def test_weighted_follows_the_papers_formula():
    truth = np.linspace(10, 20, 50)
    off_by = [(truth + 1) * np.exp(error) - 1 for error in (0.1, 0.4, 1.5)]
    assert fit_weights("weighted", evidence(truth, off_by, "rmsle")) == pytest.approx([0.6, 0.4, 0])
    relative = [truth + share * truth.std() for share in (0.5, 0.75)]
    assert fit_weights("weighted", evidence(truth, relative)) == pytest.approx([2 / 3, 1 / 3])
    assert fit_weights("weighted", evidence(truth, [truth + 100, truth - 200])) == pytest.approx([0.5, 0.5])


def test_stack_weights_independent_errors_by_inverse_variance():
    random = np.random.default_rng(0)
    truth = random.normal(size=20_000)
    members = [truth + random.normal(0, spread, len(truth)) for spread in (1, 2, 1e9)]
    assert fit_weights("stack", evidence(truth, members)) == pytest.approx([0.8, 0.2, 0], abs=0.02)


def test_stack_recovers_a_mixture_of_probabilities():
    random = np.random.default_rng(0)
    members = random.dirichlet([0.3] * 3, (3, 20_000))
    truth = (random.random((20_000, 1)) > (0.7 * members[0] + 0.3 * members[1]).cumsum(axis=1)).sum(axis=1)
    assert fit_weights("stack", evidence(truth, members, "logloss")) == pytest.approx([0.7, 0.3, 0], abs=0.03)


def test_mean_is_the_average_of_its_members_on_the_log_scale(table):
    new = make_table(30, seed=3)
    model = catbench.ensemble(table, "y", methods="ohe,numeric", models="ridge,tree", strategy="mean")
    alone = [
        catbench.train(table, "y", method=method, model=name, repeats=1).predict(new)["y"]
        for method in ("ohe", "numeric")
        for name in ("ridge", "tree")
    ]
    assert model.predict(new)["y"].to_numpy() == pytest.approx(np.expm1(np.log1p(alone).mean(axis=0)))
    assert {(blend.method, blend.strategy) for blend in model.result.blends} == {
        (method, strategy) for method in ("ohe", "numeric", None) for strategy in ("mean", "weighted", "stack")
    }


def test_out_of_fold_file_reproduces_the_score_on_the_users_folds(table, tmp_path):
    table["fold"] = np.arange(len(table)) % 3
    model = catbench.ensemble(
        table, "y", methods="ohe,target", models="ridge,knn", fold_column="fold", oof=tmp_path / "o.csv"
    )
    written = pd.read_csv(tmp_path / "o.csv")
    scores = [root_mean_squared_log_error(table.y[table.fold == k], written.y[table.fold == k]) for k in range(3)]
    assert written["fold"].tolist() == table["fold"].tolist()
    assert next(blend for blend in model.result.blends if blend.chosen).scores == pytest.approx(scores)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("classes", "budget"), [(0, None), (3, None), (0, 4), (2, 0.01)])
def test_the_portfolio_gives_a_model_that_holds_on_new_rows(classes, budget, tmp_path):
    model = catbench.ensemble(make_table(200, classes=classes), "y", time_budget=budget)
    new = make_table(400, seed=8, classes=classes)
    model.save(tmp_path / "m.catbench")
    assert [cell.reason for cell in model.result.cells if cell.status != "ok"] == []
    assert sum(member.weight for member in model.saved.members) == pytest.approx(1)
    assert catbench.load(tmp_path / "m.catbench").predict(new).equals(model.predict(new))
    assert model.evaluate(new).best.mean < 0.7 * model.result.constant


def test_a_failed_member_is_reported_and_the_rest_are_saved(cli, table_file, tmp_path):
    done = cli(
        "ensemble",
        table_file,
        "-t",
        "y",
        "--methods",
        "ohe",
        "--models",
        "ridge,tree(monotonic_cst=[1])",
        "-o",
        "m.catbench",
    )
    assert done.returncode == 1
    assert "Failed ohe + tree" in done.stdout
    assert [member.model for member in catbench.load(tmp_path / "m.catbench").saved.members] == ["ridge"]


def test_calibration_undoes_a_known_distortion():
    random = np.random.default_rng(0)
    chances = random.dirichlet([0.7] * 3, 20_000)
    truth = (random.random((20_000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    blurred = np.sqrt(chances) * [1, 2, 1]
    held_out = evidence(truth, [blurred / blurred.sum(axis=1, keepdims=True)], "logloss")
    mix = fit_mix("stack", held_out)
    assert mix.calibration.sharpness == pytest.approx(2, abs=0.1)
    assert np.abs(mix.predict(held_out) - chances).mean() < 0.01
    assert fit_mix("mean", held_out).calibration is None


@pytest.mark.filterwarnings("ignore")
def test_with_no_time_the_saved_model_is_the_one_that_was_scored(tmp_path):
    table = make_table(3000)
    model = catbench.ensemble(table, "y", time_budget=0.01, oof=tmp_path / "o.csv")
    written = pd.read_csv(tmp_path / "o.csv")
    first = written.fold == 0
    assert written.y.notna().all()
    assert model.predict(table[first])["y"].to_numpy() == pytest.approx(written.y[first].to_numpy(), rel=1e-4)
    assert model.result.cells[0].sample_rows == 500
    assert re.search(
        "More time would go to fitting .* on all 3,000 rows, up from 500.*unscored", model.result.notices[-1]
    )


@pytest.mark.filterwarnings("ignore")
def test_every_command_counts_a_bagged_pipeline_once(table):
    model = catbench.ensemble(table, "y", methods="ohe", models="mlp,lightgbm", strategy="mean", time_budget=600)
    assert len(model.saved.members) > 2
    assert len(next(blend for blend in model.result.blends if blend.chosen).members) == 2
    assert model.saved.name == "ensemble of 2 pipelines"
    assert model.evaluate(make_table(seed=1)).cells[0].model == "2 pipelines"


def test_under_time_the_first_fold_is_the_latest(table, tmp_path):
    table["when"] = pd.date_range("2020-01-01", periods=len(table))
    catbench.ensemble(table, "y", methods="ohe", models="ridge", time="when", oof=tmp_path / "o.csv")
    assert pd.read_csv(tmp_path / "o.csv").fold.dropna().is_monotonic_decreasing
