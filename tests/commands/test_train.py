import json

import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from processes import fits_in, running

import catbench
from catbench import CatbenchError
from catbench.commands.final_model import FitFailedError

RIDGE = {"method": "ohe", "model": "ridge", "repeats": 3}


def test_it_scores_as_compare_does_and_fits_on_all_rows(table):
    table.loc[0, ["town", "y"]] = "only here", 5000.0
    model = catbench.train(table, "y", cache=False, **RIDGE)
    assert (
        model.result.best.scores == catbench.compare(table, "y", methods="ohe", models="ridge", repeats=3).best.scores
    )
    assert catbench.predict(model, table).unseen == {}


def test_the_winner_comes_with_its_comparisons_settings(table_file, tmp_path):
    options = {"repeats": 3, "seed": 7, "drop": "age", "metric": "mae", "params": "library"}
    result = catbench.compare(table_file, "y", methods="drop,ohe", models="tree,ridge", **options)
    (saved := tmp_path / "result.json").write_text(result.to_json())
    for source in (result, saved):
        trained = catbench.train(table_file, from_result=source).result
        assert (trained.best.name, trained.best.scores) == (result.best.name, result.best.scores)
    narrowed = catbench.train(table_file, from_result=saved, model="tree", seed=0).result
    assert (narrowed.best.model, narrowed.settings["seed"], narrowed.metric) == ("tree", 0, "mae")
    with pytest.raises(CatbenchError, match="no such scored pipeline"):
        catbench.train(table_file, from_result=saved, model="knn")


def test_a_result_can_stand_for_the_data_and_is_never_overwritten(cli, table_file, tmp_path):
    result = catbench.compare(table_file, "y", methods="drop,dbe", models="ridge", repeats=2)
    result.settings["data"] = table_file.name
    (tmp_path / "result.json").write_text(result.to_json())
    done = cli("train", "result.json", "-o", "m.catbench", "--format", "json")
    assert json.loads(done.stdout)["cells"][0]["method"] == catbench.load(tmp_path / "m.catbench").result.best.method
    for output in ("result.json", table_file):
        assert "Will not write over" in cli("train", "result.json", "-o", output).stderr


def test_tuned_parameters_pick_their_best_pipeline_and_mark_it(table, tmp_path):
    tuned = catbench.tune(table, "y", methods="drop,ohe", models="ridge", trials=3)
    (tmp_path / "tuned.json").write_text(tuned.to_json())
    cell = catbench.train(table, params=tmp_path / "tuned.json", repeats=2).result.best
    assert (cell.name, cell.optimistic, cell.verdict) == (tuned.best.name, True, None)
    assert cell.params | tuned.best.tuned == cell.params


def test_a_saved_result_imports_only_what_the_user_names(table, tmp_path):
    result = catbench.compare(table, "y", methods="dbe", models="troublemakers:Steady", repeats=2)
    (saved := tmp_path / "result.json").write_text(result.to_json())
    with pytest.raises(CatbenchError, match="name it yourself: --model troublemakers:Steady"):
        catbench.train(table, from_result=saved)
    with pytest.raises(CatbenchError, match="name it yourself: --models troublemakers:Steady"):
        catbench.compare(table, "y", baseline=saved)
    assert catbench.train(table, from_result=saved, model="troublemakers:Steady").result.passed


def test_out_of_fold_rows_line_up_with_the_input(table, tmp_path):
    table.insert(0, "id", [f"{row:05}" for row in range(len(table))])
    table.loc[[3, 239], "y"] = np.nan
    catbench.train(table, "y", oof=tmp_path / "oof.csv", **RIDGE)
    oof = pd.read_csv(tmp_path / "oof.csv", dtype={"id": str})
    assert list(oof) == ["id", "fold", "y"] and oof["id"].tolist() == table["id"].tolist()
    assert oof["y"].isna().equals(table["y"].isna())
    held = oof["fold"] == 2
    alone = catbench.train(table[~held], "y", **RIDGE).predict(table[held])
    np.testing.assert_allclose(oof["y"][held], alone["y"], rtol=1e-6)


def test_the_users_folds_are_used_and_copied(tmp_path):
    table = make_table(classes=3).assign(part=["b", "a", "c"] * 80)
    model = catbench.train(table, "y", fold_column="part", oof=tmp_path / "oof.csv", **RIDGE)
    oof = pd.read_csv(tmp_path / "oof.csv")
    assert list(oof) == ["row", "fold", "class 0", "class 1", "class 2"] and oof["fold"].equals(table["part"])
    chances = pd.Series([oof.loc[row, label] for row, label in table["y"].items()])
    assert model.result.best.scores == pytest.approx((-np.log(chances)).groupby(table["part"]).mean().tolist())


def test_importance_is_by_original_column(table):
    days = np.random.default_rng(1).integers(0, 2000, len(table))
    table["sold"] = (np.datetime64("2015-01-01") + days.astype("timedelta64[D]")).astype(str)
    table["noise"] = np.random.default_rng(2).choice(list("abc"), len(table))
    table["y"] *= np.exp(days / 500)
    ranked = catbench.train(table, "y", importance=True, **RIDGE).result.importance
    assert (ranked[0].column, ranked[-1].column, len(ranked)) == ("sold", "noise", 6)
    assert abs(ranked[-1].increase) < 0.02 < ranked[-2].increase


def test_auto_reports_the_saved_models_choices(table):
    model = catbench.train(table, "y", method="auto", model="ridge", repeats=2)
    assert [choice.column for choice in model.result.best.choices] == ["town", "shop"]
    assert np.corrcoef(model.predict(table)["y"], table["y"])[0, 1] > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "native", "model": "ridge"}, "no categorical splits"), ({"model": "all"}, "use ensemble")],
)
def test_impossible_pipelines_are_refused(table, options, message):
    with pytest.raises(CatbenchError, match=message):
        catbench.train(table, "y", **options)


def test_a_model_that_cannot_be_saved_stops_before_the_long_work(table, tmp_path):
    log = tmp_path / "fits"
    with pytest.raises(CatbenchError, match="cannot be saved without pickle"):
        catbench.train(table, "y", model=f"troublemakers:Unsaveable(log={str(log)!r})", jobs=1)
    assert len(fits_in(log)) == 1


def test_a_failed_fit_exits_1_and_saves_nothing(table_file, tmp_path):
    with pytest.raises(FitFailedError, match="not today"):
        catbench.train(table_file, "y", model="troublemakers:Raises")
    output = tmp_path / "m.catbench"
    with running(
        "catbench", "train", table_file, "-t", "y", "--model", "troublemakers:Raises", "-o", output
    ) as process:
        stderr = process.communicate()[1]
    assert process.returncode == 1 and not output.exists()
    assert "not today" in stderr and "Warning" not in stderr and "Traceback" not in stderr


def test_a_saved_comparison_trains_only_on_its_own_data(table, tmp_path, monkeypatch):
    for folder, rows in (("first", table), ("second", table.head(100))):
        (tmp_path / folder).mkdir()
        rows.to_csv(tmp_path / folder / "train.csv", index=False)
    monkeypatch.chdir(tmp_path / "first")
    result = catbench.compare("train.csv", "y", methods="ohe", models="ridge", repeats=2)
    (tmp_path / "first/r.json").write_text(result.to_json())
    monkeypatch.chdir(tmp_path / "second")
    model = catbench.train(from_result="../first/r.json", metric="rmse")
    assert (model.result.dataset.rows, model.result.settings["log_target"]) == (len(table), False)
    (tmp_path / "first/train.csv").unlink()
    with pytest.raises(catbench.CatbenchError, match="Name the data"):
        catbench.train(from_result="../first/r.json")
