import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, make_table
from processes import fits_in

import catbench
from catbench import CatbenchError
from catbench.report.exports import markdown
from catbench.report.tables import result_blocks

GRID = {"methods": "ohe,target", "models": "ridge", "repeats": 6}
ONE = {"method": "ohe", "model": "ridge", "repeats": 3, "jobs": 1}


@pytest.fixture
def save(tmp_path):
    def saved(result):
        (tmp_path / "base.json").write_text(result.to_json())
        return tmp_path / "base.json"

    return saved


@pytest.fixture(scope="module")
def model():
    return catbench.train(make_table(rows=800), "y", method="ohe", model="ridge", repeats=8, cache=False)


def noisier(table, spread):
    return table.assign(y=table["y"] * np.exp(np.random.default_rng(3).normal(0, spread, len(table))))


def test_the_same_run_passes_on_the_baselines_grid(table, save):
    result = catbench.compare(table, "y", repeats=8, baseline=save(catbench.compare(table, "y", **GRID)))
    assert [(check.name, check.paired, check.change) for check in result.checks] == [
        ("ohe + ridge", True, 0),
        ("target + ridge", True, 0),
    ]
    assert result.passed


def test_a_paired_loss_fails_beyond_the_tolerance(table, save):
    base = save(catbench.compare(table, "y", **GRID))
    result = catbench.compare(table, "y", repeats=6, baseline=base, drop="age")
    check = result.checks[0]
    assert not result.passed and check.paired and 0 < check.interval[0] < check.change < check.interval[1]
    assert "| ohe + ridge |" in markdown(result_blocks(result)).partition("Gate: against")[2]
    worst = max(check.change for check in result.checks)
    assert catbench.compare(table, "y", repeats=6, baseline=base, drop="age", tolerance=worst + 0.001).passed


def test_grown_data_is_compared_unpaired(save):
    grown = make_table(rows=600)
    base = save(catbench.compare(grown.head(500), "y", **GRID))
    result = catbench.compare(grown, "y", repeats=6, baseline=base)
    assert result.passed and not any(check.paired for check in result.checks)
    assert not catbench.compare(noisier(grown, 0.15), "y", repeats=6, baseline=base).passed


def test_a_large_loss_that_the_data_cannot_prove_says_so(save):
    small, options = make_table(rows=30), {"methods": "dbe", "models": "ridge", "repeats": 2}
    base = save(catbench.compare(small, "y", **options))
    result = catbench.compare(noisier(small, 0.45), "y", baseline=base, **options)
    assert result.checks[0].interval[0] < 0 and result.passed
    assert "too small to tell" in markdown(result_blocks(result))


def test_higher_is_better_for_accuracy(save):
    table, options = make_table(classes=2), GRID | {"metric": "accuracy"}
    weak, strong = (catbench.compare(table, "y", drop=drop, **options) for drop in ("size", ""))
    assert catbench.compare(table, "y", baseline=save(weak), threshold=0.7, **options).passed
    assert not catbench.compare(table, "y", baseline=save(strong), drop="size", **options).passed
    assert not catbench.compare(table, "y", threshold=0.999, **options).passed


def test_a_cell_that_stopped_running_fails(table, save):
    before = catbench.compare(table, "y", methods="ohe,native", models="ridge", repeats=2)
    before.cells[1].status, before.cells[1].mean, before.cells[1].scores = "ok", 0.2, [0.2, 0.2]
    result = catbench.compare(table, "y", repeats=2, baseline=save(before))
    assert [(check.passed, check.reason) for check in result.checks] == [(True, "ok"), (False, "stopped running")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "size", "metric": "rmse"}, "has the target y"),
        ({"metric": "mae"}, "has the metric rmsle"),
        ({}, "none of the baseline's pipelines"),
        ({"baseline": "nowhere.json"}, "Cannot read"),
        ({"baseline": __file__}, "not a catbench result"),
    ],
)
def test_a_bad_baseline_is_refused_before_any_fit(table, save, tmp_path, options, message):
    given = {"target": "y", "baseline": save(catbench.compare(table, "y", **GRID))} | options
    with pytest.raises(CatbenchError, match=message):
        catbench.compare(table, models=f"troublemakers:Steady(log={str(tmp_path / 'fits')!r})", **given)
    assert not fits_in(tmp_path / "fits")


def test_evaluate_passes_sound_rows_and_fails_a_bad_load(model, save):
    fresh = make_table(seed=1)
    sound = model.evaluate(fresh)
    error = np.sqrt(np.mean((np.log1p(model.predict(fresh)["y"]) - np.log1p(fresh["y"])) ** 2))
    assert (sound.passed, sound.shifts, sound.best.mean) == (True, [], pytest.approx(error))
    assert sound.checks[0].reference == pytest.approx(model.result.best.mean)
    dearer = fresh.assign(y=fresh["y"] * 1.5)
    bad = model.evaluate(dearer)
    assert not bad.passed and [shift.what for shift in bad.shifts] == ["target"]
    assert not model.evaluate(dearer.head(10)).passed
    assert model.evaluate(dearer, threshold=1).passed and not model.evaluate(fresh, threshold=0.01).passed
    again, _ = model.evaluate(fresh[::-1], baseline=save(sound)).checks
    assert again.paired and again.passed


def test_training_rows_cannot_hide_a_bad_load(model):
    training, fresh = make_table(rows=800), make_table(rows=20, seed=1)
    fresh["y"] *= 1.5
    mixed = model.evaluate(pd.concat([training, fresh]))
    assert not mixed.passed and mixed.best.mean == model.evaluate(fresh).best.mean
    assert "Left out 800 training rows" in mixed.shifts[0].message
    only = model.evaluate(training)
    assert (only.best.optimistic, only.checks, only.shifts[0].what) == (True, [], "training rows")


def test_evaluate_reports_duplicates_and_refuses_what_it_cannot_score(model):
    fresh = make_table(seed=1)
    assert [shift.what for shift in model.evaluate(pd.concat([fresh, fresh.head(50)])).shifts] == ["duplicates"]
    with pytest.raises(CatbenchError, match="lacks 1 column that training had: y"):
        model.evaluate(fresh.drop(columns="y"))
    with pytest.raises(CatbenchError, match="negative value"):
        model.evaluate(fresh.assign(y=-1.5))


def test_an_ensemble_is_held_to_its_own_score(table):
    model = catbench.ensemble(table, "y", methods="ohe,target", models="ridge,tree", strategy="mean")
    check, _ = model.evaluate(make_table(seed=1)).checks
    assert check.reference == pytest.approx(next(blend.mean for blend in model.result.blends if blend.chosen))


def test_evaluate_with_classes():
    model = catbench.train(make_table(rows=800, classes=3), "y", method="ohe", model="ridge", repeats=5)
    fresh = make_table(seed=1, classes=3)
    assert model.evaluate(fresh).passed
    assert not model.evaluate(fresh.assign(y=fresh["y"].to_numpy()[::-1])).passed
    assert [shift.what for shift in model.evaluate(fresh[fresh["y"] == "class 1"]).shifts] == ["target"]


@pytest.fixture(scope="module")
def rare():
    """A class of one row in twenty."""
    random = np.random.default_rng(0)
    x = random.normal(size=5000)
    table = pd.DataFrame({"x": x, "y": np.where(x + random.normal(size=5000) > 2.3, "yes", "no")})
    return catbench.train(table[:2000], "y", metric="auc", **ONE), table[2000:]


def test_sound_batches_with_a_rare_class_pass_and_shuffled_labels_fail(rare):
    model, fresh = rare
    assert sum(not model.evaluate(fresh[start : start + 100]).passed for start in range(0, 3000, 100)) <= 1
    assert not model.evaluate(fresh.assign(y=fresh["y"].to_numpy()[::-1])).passed


def test_a_batch_that_is_too_small_passes_and_says_so(model, rare):
    classifier, fresh = rare
    common = fresh[fresh["y"] == "no"]
    for result in (
        *(model.evaluate(make_table(seed=1).head(rows)) for rows in (1, 8)),
        classifier.evaluate(common.head(20)),
    ):
        assert result.passed and "too small to tell" in markdown(result_blocks(result))
    with pytest.raises(CatbenchError, match="Check the file's labels"):
        classifier.evaluate(common)


def test_a_model_that_is_no_better_than_a_constant_fails():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(1300, 4)), columns=["a", "b", "c", "y"])
    for name, rows in (("ridge", 1000), ("knn", 1000), ("knn", 20)):
        model = catbench.train(noise[:300], "y", **ONE | {"model": name})
        own, constant = model.evaluate(noise[300:].head(rows)).checks
        assert own.passed and not constant.passed and "than a constant" in constant.reason


def test_evaluate_weighs_rows_as_training_did():
    training, fresh = (make_table(seed=seed).assign(w=lambda rows: 1 + rows.index % 7) for seed in (0, 1))
    model = catbench.train(training, "y", weight="w", metric="mae", **ONE)
    errors = abs(model.predict(fresh)["y"] - fresh["y"])
    assert model.evaluate(fresh).best.mean == pytest.approx(np.average(errors, weights=fresh["w"]))


def test_lost_claims_fail_and_exposures_in_another_unit_are_named():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=3000), "years": random.uniform(0.1, 1, 3000)})
    table["y"] = random.poisson(0.2 * np.exp(table.x) * table.years)
    model, fresh = catbench.train(table[:1500], "y", exposure="years", **ONE), table[1500:]
    assert model.evaluate(fresh.assign(y=0)).checks[1].reason == "every row has the same target"
    assert (
        "times the actual total" in model.evaluate(fresh.assign(y=fresh.y * (fresh.index % 3 == 0))).checks[-1].reason
    )
    assert model.evaluate(fresh).passed
    assert model.evaluate(fresh.assign(y=0).head(30)).passed
    assert model.evaluate(fresh.assign(y=0, years=0.001)).passed
    assert not model.evaluate(fresh[fresh.years < 0.4]).shifts
    (shift,) = model.evaluate(fresh.assign(years=fresh.years * 12)).shifts
    assert "per unit of years" in shift.message and shift.now == pytest.approx(fresh.y.sum() / fresh.years.sum() / 12)


def test_a_new_code_for_a_gap_is_named(model):
    fresh = make_table(seed=1)
    fresh.loc[::10, "size"] = -9
    for shifts in (model.evaluate(fresh).shifts, catbench.predict(model, fresh).shifts):
        assert [(shift.column, shift.now) for shift in shifts if "outside training" in shift.message] == [("size", 0.1)]


def test_evaluate_names_a_number_that_has_moved(model):
    fresh = make_table(seed=1)
    moved = fresh.assign(size=fresh["size"] + fresh["size"].std())
    (shift,) = model.evaluate(moved).shifts
    assert (shift.what, shift.column) == ("values", "size") and shift.now > shift.before + 0.2


def test_tuned_parameters_bring_their_task_and_metric(table, save):
    table = table.assign(y=(table["y"].rank() // 100).clip(0, 3))
    tuned = catbench.tune(table, "y", task="regression", metric="mae", methods="ohe", models="ridge", trials=2)
    result = catbench.compare(table, "y", params=save(tuned), repeats=2)
    assert (result.dataset.task, result.metric) == ("regression", "mae")


def test_a_bad_nightly_load_of_real_prices(shared_data):
    houses = pd.read_csv(shared_data / "melbourne.csv").sample(frac=1, random_state=0)
    model = catbench.train(houses[200:], "Price", method="target", model="lightgbm", repeats=3)
    load = houses[:200]
    assert model.evaluate(load).passed
    check, _ = model.evaluate(load.assign(Price=load["Price"] * 1.3)).checks
    assert not check.passed and check.change > 0.4


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_the_example_script(table, table_file, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}

    def gate(*options):
        command = ["sh", ROOT / "examples/ci_gate.sh", table_file, "y", "base.json", *options]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True).returncode

    assert gate() == 2
    (tmp_path / "base.json").write_text(catbench.compare(table, "y", **GRID).to_json())
    assert gate("--repeats", "6") == 0
    noisier(table, 0.5).to_csv(table_file, index=False)
    assert gate("--repeats", "6", "--jobs", "1") == 1
    summary = (tmp_path / "summary.md").read_text()
    assert "Gate passed" in summary and "Gate failed" in summary
