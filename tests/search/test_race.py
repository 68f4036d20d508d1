import numpy as np
import pandas as pd
import pytest
from conftest import make_table

import catbench
from catbench.base.config import make_settings
from catbench.data.load import load_dataset
from catbench.data.splits import scoring_splits
from catbench.report.tables import result_blocks
from catbench.report.terminal import blocks_text
from catbench.search import race

GRID = {"methods": "ohe,target,numeric,drop", "models": "ridge,knn,tree,lightgbm"}


def outline(result):
    return [(cell.name, cell.scores, cell.verdict, cell.model_verdict, cell.sample_rows) for cell in result.cells]


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(race, "_FIRST_SAMPLE", 150)


@pytest.mark.parametrize("classes", [0, 3])
def test_a_pass_holds_each_row_out_once(classes):
    settings = make_settings({"target": "y"})
    splits = scoring_splits(load_dataset(make_table(classes=classes), settings), settings, passes=2)
    for own in (splits[:4], splits[4:]):
        assert sorted(np.concatenate([split.test for split in own])) == list(range(240))
    assert set(splits[0].test) != set(splits[4].test)


def test_losers_stop_early_and_the_winner_is_the_full_grids():
    table = make_table(600)
    result, full = (catbench.compare(table, "y", repeats=repeats, **GRID) for repeats in (None, 10))
    assert result.best.name == full.best.name
    assert len(result.best.scores) >= 4 and not result.best.stopped_early
    loser = result.cell("drop", "tree")
    assert (len(loser.scores), loser.verdict, loser.stopped_early) == (1, "worse", True)
    assert result.figure(loser) == pytest.approx(result.best.mean + loser.scores[0] - result.best.scores[0])
    assert min(result.cells, key=result.figure) is result.best


def test_what_stops_does_not_depend_on_the_workers(small_samples):
    one, two = (catbench.compare(make_table(800), "y", jobs=jobs, cache=False, **GRID) for jobs in (1, 2))
    assert outline(one) == outline(two)


def test_an_encoding_that_needs_many_rows_survives_the_sample(small_samples):
    random = np.random.default_rng(0)
    shop, size = random.integers(0, 800, 8000), random.normal(size=8000)
    y = random.normal(size=800)[shop] + np.abs(2 * size) + random.normal(0, 0.1, 8000)
    table = pd.DataFrame({"shop": [f"s{k}" for k in shop], "size": size, "y": y})
    result = catbench.compare(table, "y", methods="numeric,drop,count,target", models="ridge,enet,tree,lightgbm")
    sampled = [cell for cell in result.cells if cell.sample_rows]
    assert (result.best.name, result.best.sample_rows) == ("target + lightgbm", None)
    assert {cell.sample_rows for cell in sampled} == {150, 750}
    assert all(cell.stopped_early and "worse" not in (cell.verdict, cell.model_verdict) for cell in sampled)
    assert "@0.15k" in blocks_text(result_blocks(result))


def test_a_race_over_fixed_splits_keeps_their_scores(table):
    options = {"methods": "ohe,target,drop", "models": "ridge,tree", "repeats": 12}
    raced, full = catbench.compare(table, "y", race=True, **options), catbench.compare(table, "y", **options)
    assert (raced.best.name, raced.best.scores) == (full.best.name, full.best.scores)
    assert raced.cell("drop", "tree").stopped_early
    for cell, whole in zip(raced.cells, full.cells, strict=True):
        assert cell.scores == whole.scores[: len(cell.scores)]
        assert cell.stopped_early == (len(cell.scores) < 12)


def test_a_budget_with_no_time_still_scores_one_pipeline(table):
    result = catbench.compare(table, "y", time_budget=0.001, cache=False, **GRID)
    assert result.out_of_time
    assert [cell.name for cell in result.cells if cell.scores] == ["ohe + ridge"]
    assert "time budget" in blocks_text(result_blocks(result))


def test_a_baseline_is_repeated_cell_by_cell(small_samples, tmp_path):
    table, path = make_table(800), tmp_path / "base.json"
    before = catbench.compare(table, "y", seed=7, metric="mae", **GRID)
    path.write_text(before.to_json())
    again = catbench.compare(table, "y", baseline=path, cache=False)
    assert outline(again) == outline(before)
    assert again.passed and all(check.paired for check in again.checks)
    assert not catbench.compare(table, "y", baseline=path, drop="size").passed
    assert catbench.compare(make_table(880), "y", baseline=path).passed


def test_a_baseline_brings_its_repeats(table, tmp_path):
    (path := tmp_path / "base.json").write_text(catbench.compare(table, "y", models="ridge", repeats=3).to_json())
    result = catbench.compare(table, "y", baseline=path)
    assert len(result.best.scores) == 3 and all(check.paired for check in result.checks)


def test_the_columns_that_need_a_good_encoding_are_named():
    table = make_table(1500)
    table["noise"] = [f"n{k}" for k in np.random.default_rng(5).integers(0, 200, 1500)]
    result = catbench.compare(table, "y", methods="ohe,numeric", models="ridge")
    assert {effect.column for effect in result.columns_that_matter} == {"town", "shop"}


def test_a_table_without_categories_has_its_models_ranked_once(table):
    result = catbench.compare(table[["size", "age", "y"]], "y", models="ridge,tree")
    assert [cell.name for cell in result.cells] == ["ohe + ridge", "ohe + tree"]
    assert any("no categories" in notice for notice in result.notices)


@pytest.mark.parametrize("trend", [0, 4])
def test_the_winner_is_checked_forward_in_time(trend):
    table, day = make_table(1200), np.random.default_rng(1).integers(0, 1000, 1200)
    table["sold"] = (np.datetime64("2020-01-01") + day.astype("m8[D]")).astype(str)
    table["y"] *= np.exp(trend * day / 1000 + np.abs(table["age"]))
    result = catbench.compare(table, "y", methods="ohe", models="ridge,lightgbm")
    latest = catbench.compare(table, "y", methods="ohe", models="lightgbm", time="sold", repeats=1)
    assert result.best.model == "lightgbm" and latest.forward is None
    assert result.forward.score == pytest.approx(latest.best.mean, rel=0.05)
    assert (result.forward.worse, result.forward.best_model) == ((True, "ridge") if trend else (False, "lightgbm"))
    assert ("--time sold" in blocks_text(result_blocks(result))) == bool(trend)
