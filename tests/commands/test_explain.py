import json
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, make_table

import catbench
from catbench import CatbenchError

STORED = ROOT / "tests" / "stored" / "format-1"
QUICK = {"repeats": 2, "jobs": 1, "cache": False}
PLANS = {"basic": -0.6, "plus": 0.0, "gold": 0.6}


def planted(rows=4000, seed=0):
    """`plan` and `size` act, more weakly than the noise that `serial` lets a model learn. `west` is erratic."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "serial": [f"s{code}" for code in random.integers(0, 3000, rows)],
            "plan": random.choice(list(PLANS), rows),
            "size": random.normal(size=rows).round(3),
            "zone": random.choice(["north", "south", "east", "west"], rows, p=[0.3, 0.3, 0.3, 0.1]),
        }
    )
    noise = random.normal(size=rows) * np.where(table.zone == "west", 2.5, 1)
    return table.assign(y=table.plan.map(PLANS) - 0.4 * table["size"] + noise)


@pytest.fixture(scope="module")
def overfitted():
    return catbench.train(planted(), "y", method="ohe", model="ridge(alpha=0.3)", categorical="serial", **QUICK)


def effects(found, column):
    return {item.level: item.effect for item in found.levels if item.column == column}


@pytest.mark.parametrize("seed", [0, 1], ids=["training rows", "fresh rows"])
@pytest.mark.parametrize("labelled", [True, False])
def test_planted_columns_lead_and_a_memorised_one_does_not(overfitted, seed, labelled):
    table = planted(seed=seed)
    found = overfitted.explain(table if labelled else table.drop(columns="y"))
    increases = {item.column: item.increase for item in found.importance}
    assert list(increases)[:2] == ["plan", "size"]
    assert increases["serial"] < 0.25 * increases["size"]
    assert (found.training_rows, found.score is not None) == (labelled and seed == 0, labelled)


def test_effects_have_the_planted_size_and_count_every_row(overfitted):
    table = planted(seed=1)
    found = overfitted.explain(table)
    assert effects(found, "plan") == pytest.approx(PLANS, abs=0.1)
    for column in ("plan", "serial"):
        assert {e.level: e.rows for e in found.levels if e.column == column} == table[column].value_counts().to_dict()
    sizes = [item for item in found.numbers if item.column == "size"]
    for item in sizes:
        inside = table["size"][table["size"].between(item.low, item.high)]
        assert (item.rows, item.effect) == (len(inside), pytest.approx(-0.4 * inside.mean(), abs=0.1))
    assert len(sizes) == 10
    assert (found.errors[0].column, found.errors[0].segment) == ("zone", "west")
    west = table[table.zone == "west"]
    assert found.errors[0].error == pytest.approx((west.y - overfitted.predict(west).y).abs().mean())


def test_thin_levels_that_do_act_keep_their_place_on_training_rows():
    table = planted()
    table["y"] += np.random.default_rng(5).normal(0, 2, 3000)[table.serial.str[1:].astype(int)]
    model = catbench.train(table, "y", method="ohe", model="ridge", categorical="serial", **QUICK)
    assert model.explain(table).importance[0].column == "serial"


def test_a_number_that_a_deep_tree_memorised_gets_no_credit():
    table = planted(2000).assign(serial=np.random.default_rng(3).random(2000))
    model = catbench.train(table, "y", method="ohe", model="tree(max_depth=40,min_samples_leaf=1)", **QUICK)
    increases = {item.column: item.increase for item in model.explain(table).importance}
    assert max(increases["serial"], increases["zone"]) < 0.4 * min(increases["plan"], increases["size"])


def test_levels_that_training_lacked_are_counted_across_batches(overfitted, monkeypatch):
    monkeypatch.setattr("catbench.io.frames._CELLS_PER_PART", 500)
    table = planted(400, seed=1).assign(zone=np.repeat(["up", "down", "west", "up"], 100))
    counts = {item.level: item.rows for item in overfitted.explain(table).levels if item.column == "zone"}
    assert counts == {"up": 200, "down": 100, "west": 100}


def test_training_rows_are_left_out_when_there_are_enough_others(overfitted):
    fresh = planted(500, seed=1)
    found = overfitted.explain(pd.concat([planted(), fresh]))
    assert not found.training_rows and found.rows == 4500
    assert found.score == pytest.approx(overfitted.evaluate(fresh).cells[0].mean)


def test_every_kind_is_explained_as_its_own_column():
    random, rows = np.random.default_rng(0), 1200
    day, shop = random.integers(0, 700, rows), random.integers(100, 125, rows)
    depth = np.where(random.random(rows) < 0.1, -999, random.normal(50, 5, rows).round(1))
    words = random.choice(["red", "big", "old", "dry", "wet", "new", "raw", "hot", "dim", "shy"], (rows, 6))
    table = pd.DataFrame({"day": np.datetime64("2024-01-01") + day.astype("m8[D]"), "shop": shop, "depth": depth})
    table["note"] = [" ".join(row) for row in words]
    table["y"] = 2 * (day % 7 == 5) + 3 * (shop == 111) - 2 * (depth == -999) + (words == "hot").any(axis=1)
    table["y"] += random.normal(0, 0.2, rows)
    model = catbench.train(table[:800], "y", method="ohe", model="lightgbm", text="note", **QUICK)
    found = model.explain(table[800:])
    assert {item.column for item in found.importance if item.increase > 0.05} == {"day", "shop", "depth", "note"}
    by_size = sorted([*found.levels, *found.numbers], key=lambda item: -abs(item.effect))
    strongest = {(item.column, item.label, item.effect > 0) for item in by_size[:3]}
    assert strongest == {("day", "Sat", True), ("shop", "111", True), ("depth", "-999", False)}
    words = effects(found, "note")
    assert max(words, key=words.get) == 'with "hot"'


@pytest.mark.parametrize("classes", [2, 3])
def test_effects_on_classes_are_on_their_probabilities(classes):
    model = catbench.train(make_table(600, classes=classes), "y", method="ohe", model="ridge", **QUICK)
    found = model.explain(make_table(seed=1, classes=classes))
    first, *_, last = (item for item in found.numbers if item.column == "size")
    if classes == 2:
        assert found.explained_class == "class 1" and first.effect < -0.2 and last.effect > 0.2
    else:
        assert (first.raises, last.raises) == ("class 0", "class 2")
        assert sum(last.effects) == pytest.approx(0, abs=1e-6)
    assert "size" in str(found) and "<svg" in found.to_html()


def test_the_command_gives_json_and_a_page_for_a_released_model(cli, tmp_path):
    done = cli(
        "explain", STORED / "regression.catbench", STORED / "new.csv", "--format", "json", "-o", "page.html", fresh=True
    )
    found = json.loads(done.stdout)
    assert {"column", "increase"} <= found["importance"][0].keys()
    assert {"column", "level", "rows", "effect"} <= found["levels"][0].keys()
    assert (tmp_path / "page.html").read_text().startswith("<!DOCTYPE html>")


def test_bad_input_is_refused_and_nothing_is_lost(overfitted, tmp_path):
    table, other = planted(50, seed=1), tmp_path / "result.json"
    with pytest.raises(CatbenchError, match="lacks 1 column"):
        overfitted.explain(table.drop(columns="plan"))
    with pytest.raises(CatbenchError, match="has one row"):
        overfitted.explain(table[:1])
    with pytest.raises(CatbenchError, match="cannot score"):
        catbench.explain(STORED / "regression.catbench", pd.read_csv(STORED / "train.csv").assign(y=-5))
    other.write_text(overfitted.result.to_json())
    with pytest.raises(CatbenchError, match="Will not replace"):
        overfitted.explain(table, other)
    for _ in range(2):
        assert overfitted.explain(table.assign(y=np.nan), tmp_path / "own.json").measure == "prediction"


def test_inspect_describes_a_model(overfitted, cli, tmp_path):
    overfitted.save(tmp_path / "m.catbench")
    card = json.loads(cli("inspect", "m.catbench", "--format", "json").stdout)
    assert card == json.loads(catbench.inspect(overfitted).to_json())
    kinds = {column["name"]: column["kind"] for column in card["columns"]}
    assert kinds == {"serial": "unordered", "plan": "unordered", "size": "numeric", "zone": "unordered"}
    assert card["members"] == [{"method": "ohe", "model": "ridge(alpha=0.3)", "weight": 1.0}]
    assert card["score"] == overfitted.result.cells[0].mean and card["versions"]["numpy"] == np.__version__
    assert "--method ohe --model 'ridge(alpha=0.3)'" in card["command"]
    assert "It needs" in str(catbench.inspect(STORED / "classes.catbench"))
    with pytest.raises(CatbenchError, match="encoder"):
        catbench.inspect(STORED / "encoder.catbench")


def test_inspect_imports_nothing_that_the_file_names(table, tmp_path, monkeypatch):
    model = catbench.train(table, "y", method="ohe", model="sklearn.linear_model:HuberRegressor", **QUICK)
    model.save(tmp_path / "m.catbench")
    for name in ("skops.io", "sklearn.linear_model"):
        monkeypatch.setitem(sys.modules, name, None)
    assert catbench.inspect(tmp_path / "m.catbench").imports == ["sklearn.linear_model:HuberRegressor"]
