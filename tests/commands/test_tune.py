import json

import numpy as np
import pytest
from conftest import make_table
from sklearn.linear_model import Ridge

import catbench
from catbench.base.config import make_settings
from catbench.base.results import Interrupted
from catbench.commands.tune import run_tuning
from catbench.data.splits import repeated_splits
from catbench.models.paths import RIDGE_PENALTIES
from catbench.runner.experiment import Watcher, open_experiment


@pytest.mark.parametrize("classes", [0, 3])
def test_every_model_is_searched_with_equal_trials_per_encoding(classes):
    result = catbench.tune(make_table(120, classes=classes), "y", methods="ohe,dbe", trials=2)
    for model in result.models:
        first, second = result.cell("ohe", model), result.cell("dbe", model)
        assert (first.status, second.status) == ("ok", "ok"), first.reason
        assert first.trials == second.trials == 2
        assert len(first.scores) == len(first.default_scores)


def test_a_search_mends_a_poor_default():
    table = make_table(600).assign(noise=[f"n{k}" for k in np.random.default_rng(0).integers(0, 300, 600)])
    table["y"] = np.exp(np.random.default_rng(1).normal(5, 1, 600) + 0.3 * table["size"])
    cell = catbench.tune(table, "y", methods="ohe", models="ridge").best
    assert cell.tuned["alpha"] > 10
    assert cell.mean < 0.98 * cell.default_mean


def test_the_search_never_sees_the_rows_that_score_it(table):
    options = {"methods": "target", "models": "ridge,tree,svr", "trials": 8, "cache": False}
    experiment = open_experiment(table, make_settings({"target": "y"}))
    held_out = repeated_splits(experiment.dataset, experiment.settings)[0].test
    changed = table.copy()
    changed.loc[held_out, "y"] *= 7
    before, after = (catbench.tune(rows, "y", jobs=jobs, **options) for rows, jobs in ((table, 1), (changed, 2)))
    assert any(cell.tuned for cell in before.cells)
    assert [cell.tuned for cell in before.cells] == [cell.tuned for cell in after.cells]
    assert before.best.mean != after.best.mean


def test_nested_search_uses_the_splits_of_compare(table):
    options = {"methods": "dbe", "models": "knn", "repeats": 3}
    cell = catbench.tune(table, "y", nested=True, trials=3, **options).best
    assert cell.default_scores == catbench.compare(table, "y", **options).best.scores
    assert len(cell.scores) == 3


def test_tuned_parameters_are_optimistic_only_on_rows_that_chose_them(cli, table, table_file, tmp_path):
    assert (
        cli("tune", table_file, "-t", "y", "--methods", "ohe,dbe", "--models", "ridge", "-o", "p.json").returncode == 0
    )
    tuned = json.loads((tmp_path / "p.json").read_text())["cells"][0]["tuned"]
    options = {"params": tmp_path / "p.json", "repeats": 3}
    for seen in (table_file, table.iloc[::-1], table.drop(columns="age"), table.assign(y=table.y * 100)):
        result = catbench.compare(seen, "y", **options)
        assert [(cell.optimistic, cell.verdict) for cell in result.cells] == [(True, None)] * 2
    fresh = catbench.compare(make_table(seed=5), "y", **options)
    assert not any(cell.optimistic for cell in fresh.cells)
    assert tuned
    assert fresh.cell("ohe", "ridge").params.items() >= tuned.items()
    assert catbench.ensemble(table, "y", params=tmp_path / "p.json").result.cell("ohe", "ridge").params == tuned


def test_ridge_path_equals_separate_fits():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 4)), random.normal(size=50)
    for alpha, predictions in RIDGE_PENALTIES.follow(Ridge(solver="cholesky"), x, y, None, x[:5]):
        assert predictions == pytest.approx(Ridge(alpha).fit(x, y).predict(x[:5]))


def test_a_budget_too_short_for_any_trial_fails_and_keeps_the_earlier_parameters(cli, table_file, tmp_path):
    earlier = '{"format": 1, "command": "tune"}'
    (tmp_path / "params.json").write_text(earlier)
    done = cli("tune", table_file, "-t", "y", "--models", "ridge", "--time-budget", 0.01, "-o", "params.json")
    assert done.returncode == 2 and "before any trial" in done.stderr
    assert (tmp_path / "params.json").read_text() == earlier


def test_with_no_grid_named_the_trials_go_to_contenders(table):
    result = catbench.tune(table, "y", trials=6)
    scored = [cell for cell in result.cells if cell.status == "ok"]
    assert len(scored) > 50
    assert {cell.trials for cell in scored} == {0, 2, 4, 6}
    assert all(cell.stopped_early == (cell.trials == 0) for cell in scored)
    assert not any(cell.trials for cell in scored if cell.model == "tree")
    assert result.best.trials


def test_the_encoders_parameters_are_searched_and_then_used(tmp_path):
    table = make_table(600).assign(noise=[f"n{k}" for k in np.random.default_rng(0).integers(0, 150, 600)])
    options = {"methods": "ohe", "models": "ridge(alpha=0.01)", "trials": 8}
    result = catbench.tune(table, "y", **options)
    (tmp_path / "p.json").write_text(result.to_json())
    assert result.best.tuned_encoding["ohe"]["min_count"] > 3
    assert result.best.mean < result.best.default_mean
    assert catbench.train(table, "y", params=tmp_path / "p.json").result.best.columns < 100
    assert catbench.tune(table, "y", **options | {"methods": "ohe(min_count=2)"}).best.tuned_encoding == {}


def test_an_interruption_keeps_the_best_so_far(table):
    def interrupt(done, total):
        raise KeyboardInterrupt

    settings = make_settings({"target": "y", "methods": "ohe", "models": "knn"})
    with pytest.raises(Interrupted) as stopped:
        run_tuning(table, settings, Watcher(progress=interrupt))
    cell, whole = stopped.value.result.best, catbench.tune(table, "y", methods="ohe", models="knn", trials=2).best
    assert (cell.trials, cell.tuned, cell.mean) == (2, whole.tuned, whole.mean)


def test_parameters_bring_the_weight_that_they_were_tuned_with(table, tmp_path):
    table["share"] = np.arange(len(table)) % 3 + 0.5
    options = {"methods": "ohe", "models": "ridge"}
    (tmp_path / "p.json").write_text(catbench.tune(table, "y", weight="share", trials=2, **options).to_json())
    assert catbench.compare(table, "y", params=tmp_path / "p.json", repeats=2).settings["weight"] == "share"


def test_a_screen_that_runs_out_of_time_still_leaves_the_likely_pipelines(table, monkeypatch):
    monkeypatch.setattr("catbench.search.tuning.screen._BUDGET_SHARE", -1)
    result = catbench.tune(table, "y", time_budget=600, trials=2, cache=False)
    assert {cell.name: cell.trials for cell in result.cells if cell.status == "ok"} == {
        "auto + lightgbm": 2,
        "effect+cross + svr": 2,
    }
    assert not any("time budget" in notice for notice in result.notices)
