import tracemalloc

import pandas as pd
import polars as pl
import pytest
from conftest import make_table

import catbench
from catbench import CatbenchError
from catbench.io import delimited

RIDGE = {"method": "ohe", "model": "ridge", "repeats": 2, "cache": False}


@pytest.fixture(scope="module")
def model():
    return catbench.train(make_table(), "y", **RIDGE)


@pytest.fixture
def fresh():
    return make_table(seed=1).drop(columns="y")


def shifts(model, data):
    return [(shift.what, shift.column) for shift in catbench.predict(model, data).shifts]


def test_columns_match_by_name(model, fresh):
    other = fresh[fresh.columns[::-1]].rename(columns=str.upper).assign(extra=1)
    assert model.predict(other).equals(model.predict(fresh))
    with pytest.raises(CatbenchError, match="lacks 1 column that training had: shop"):
        model.predict(fresh.drop(columns="shop"))


def test_frames_come_back_in_kind(model, fresh):
    fresh = fresh.set_index(fresh.index + 100).assign(row_id=range(500, 740))
    predicted = model.predict(fresh)
    assert predicted["row_id"].equals(fresh["row_id"])
    assert model.predict(pl.DataFrame(fresh.to_dict("list"))).to_dict(as_series=False) == predicted.to_dict("list")


def test_unseen_levels_are_counted_and_gaps_are_not_among_them(model, fresh):
    fresh.loc[:2, "town"], fresh.loc[3, "town"] = "new town", None
    predictions = catbench.predict(model, fresh)
    assert (predictions.unseen, predictions.shifts) == ({"town": 3}, [])


def test_jumps_and_new_kinds_are_named(model, fresh):
    assert shifts(model, fresh) == []
    assert shifts(model, fresh.assign(size=fresh["size"].mask(fresh.index < 60))) == [("missing", "size")]
    assert shifts(model, fresh.assign(shop=fresh["shop"].mask(fresh.index < 60))) == [("missing", "shop")]
    assert shifts(model, fresh.assign(shop=fresh["shop"].mask(fresh.index < 60, "new"))) == [("unseen", "shop")]
    assert shifts(model, fresh.assign(age=["1"] + ["old"] * 239, town=7)) == [("kind", "town"), ("kind", "age")]


def test_far_out_predictions_are_named(fresh):
    model = catbench.train(make_table(), "y", params="library", **RIDGE)
    fresh.loc[4, "size"] = 30
    with pytest.warns(UserWarning, match="1 prediction far outside the training range .* for row 5"):
        model.predict(fresh)


@pytest.mark.parametrize(
    "labels", [["01", "02", "3"], ["No", "Yes"], ["False", "True"], ["0.0", "1.0"], ["=a", "b, c"]]
)
def test_labels_and_ids_keep_their_spelling(tmp_path, labels):
    table = make_table(classes=len(labels))
    table["y"] = [labels[int(label[-1])] for label in table["y"]]
    table.insert(0, "Id", [f"00{row}" if row % 2 else f"{10**20 + row}" for row in range(len(table))])
    table.to_csv(data := tmp_path / "data.csv", index=False)
    model = catbench.train(data, "y", task="classification", **RIDGE)
    for proba in (False, True):
        catbench.predict(model, data, output=tmp_path / f"{proba}.csv", proba=proba)
    chosen, chances = (pd.read_csv(tmp_path / f"{proba}.csv", dtype=str) for proba in (False, True))
    assert chosen["Id"].tolist() == chances["Id"].tolist() == table["Id"].tolist()
    assert list(chances) == ["Id", *labels]
    assert chosen["y"].tolist() == chances[labels].astype(float).idxmax(axis=1).tolist()
    assert (chosen["y"] == table["y"]).mean() > 0.8


def test_batches_change_nothing(model, fresh, tmp_path, monkeypatch):
    fresh.loc[::7, "shop"] = [f"new {row}" for row in range(35)]
    fresh.to_csv(data := tmp_path / "fresh.csv", index=False)
    whole = catbench.predict(model, data, output=tmp_path / "whole.csv")
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 700)
    assert catbench.predict(model, data, output=tmp_path / "pieces.csv") == whole
    assert (tmp_path / "pieces.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_a_wide_dense_encoding_is_predicted_in_small_pieces():
    table = make_table(rows=4000).assign(shop=[f"s{row % 2000}" for row in range(4000)])
    model = catbench.train(table, "y", method="ohe-dense", model="tree(max_depth=2)", repeats=1)
    many = pd.concat([table] * 25)
    tracemalloc.start()
    assert len(model.predict(many)) == 100_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 2000 * 4 / 8


def test_the_command(cli, model, fresh, tmp_path):
    model.save(tmp_path / "m.catbench")
    fresh.to_csv(tmp_path / "fresh.csv", index=False)
    assert "Wrote predictions.csv with 240 rows" in cli("predict", "m.catbench", "fresh.csv").stderr
    piped = cli("predict", "m.catbench", "-", "-o", "-", input=fresh.to_csv(index=False))
    assert piped.stdout == (tmp_path / "predictions.csv").read_text()
    for output in ("m.catbench", "fresh.csv"):
        with pytest.raises(CatbenchError, match="Will not write over"):
            catbench.predict(tmp_path / "m.catbench", tmp_path / "fresh.csv", output=tmp_path / output)
    with pytest.raises(CatbenchError, match="--proba is for classes"):
        model.predict(fresh, proba=True)


def test_levels_written_another_way(shared_inputs):
    model = catbench.train(shared_inputs / "floors_train.csv", "price", categorical="floor", **RIDGE)
    assert list(catbench.predict(model, shared_inputs / "floors_test.csv").unseen) == ["town"]
