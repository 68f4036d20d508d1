"""The reader on outside files, when their folders are given."""

import json

import numpy as np
import polars as pl
import pytest

from catbench import CatbenchError, encode, inspect
from catbench.base.config import make_settings
from catbench.data.load import load_dataset
from catbench.data.new_rows import NewRows
from catbench.io.reader import open_table


@pytest.fixture
def load(shared_inputs):
    return lambda name, **options: load_dataset(shared_inputs / name, make_settings({"target": "price"} | options))


@pytest.mark.parametrize(
    "name", ["spreadsheet_european.csv", "spreadsheet_unicode.txt", "money.csv", "trailing_comma.csv", "padded.csv"]
)
def test_same_as_the_clean_file(load, name):
    clean, rows = load("clean.csv"), load(name)
    assert (len(clean), len(clean.levels[0]), rows.levels) == (48, 4, clean.levels)
    for part in ("numbers", "codes", "target"):
        np.testing.assert_array_equal(getattr(rows, part), getattr(clean, part))


@pytest.mark.parametrize(
    ("name", "message"), [("extra_field", "Line 18"), ("header_only", "no rows"), ("duplicate_header", "town")]
)
def test_refused(load, name, message):
    with pytest.raises(CatbenchError, match=message):
        load(f"{name}.csv")


@pytest.mark.parametrize(("name", "levels"), [("na_levels", 6), ("leading_zeros", 4), ("long_ids", 4)])
def test_levels_stay_apart(load, name, levels):
    assert len(load(f"{name}.csv").levels[0]) == levels


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("empty_and_constant", "notes (empty); site (constant)"),
        ("letter_case", "'Low Fat' and 'low fat'). --merge-case"),
        ("words_in_numbers", "size ('ask agent' on line 22)"),
        ("target_gaps", "2 rows with no price"),
    ],
)
def test_reported(load, name, words):
    assert words in load(f"{name}.csv").notices[0]


def test_booleans_dates_and_a_rare_class(load):
    booleans, dates = load("booleans.csv"), load("dates.csv")
    assert [column.kind for column in booleans.schema.columns[:2]] == ["boolean", "boolean"]
    assert np.isnan(booleans.numbers[:, 0]).any()
    np.testing.assert_array_equal(dates.numbers[:, :4], dates.numbers[:, 4:8])
    rare = load("rare_class.csv", target="grade", task="classification")
    assert rare.schema.classes == ["1", "2", "3", "7"]
    assert "class '2'" in rare.notices[0]


def test_encoded_files(shared_inputs):
    def table(name, method, **options):
        return encode(shared_inputs / name, method, **options).table

    assert table("long_ids.csv", "ohe", id="account")["account"][0] == 9007199254740992001
    for method in ("ohe", "dbe"):
        assert table("colliding_names.csv", method)["a_1"][:2].to_list() == [0.5, 1.5]
    for method in ("dbe", "binary"):
        assert table("powers_of_two.csv", method).select(r"^n17_.*$").n_unique() == 17


def test_new_rows(load, shared_inputs):
    schema = load("floors_train.csv", categorical="floor").schema
    [(rows, _)] = NewRows(schema, shared_inputs / "floors_test.csv", make_settings({}))
    spelled = [[levels[code] for levels, code in zip(rows.levels, row, strict=True)] for row in rows.codes]
    assert spelled == [["1", "Lyon"], ["2", "Porto"], ["", "Lyon"]]


def test_csv_spectrum(shared_data, tmp_path):
    def cells(path):
        with open_table(path, make_settings({})) as table:
            return pl.concat(table.batches()).fill_null("").to_dicts()

    paths = sorted((shared_data / "csv-spectrum/csvs").iterdir())
    assert paths
    for path in paths:
        expected = json.loads((shared_data / f"csv-spectrum/json/{path.stem}.json").read_bytes())
        assert cells(path) == expected
        encode(path, "dbe", id=list(expected[0]), output=tmp_path / "copy.csv")
        assert cells(tmp_path / "copy.csv") == expected
        assert len(encode(path, "dbe").table) == len(expected)


def test_every_data_set_is_inspected_and_encoded(shared_data):
    for task in json.loads((shared_data / "tasks.json").read_text()).values():
        path, options = shared_data / task["file"], {"target": task["target"], "categorical": task.get("categorical")}
        found = inspect(path, **options)
        assert found.dataset.task == ("classification" if task["metric"] == "logloss" else "regression")
        assert {column.name for column in found.columns if column.kind in ("id", "text")} == set(task.get("drop", []))
        assert encode(path, "dbe", features=True, **options).table.shape == (found.dataset.rows, found.widths["dbe"])
