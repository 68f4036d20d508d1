"""From cells to kinds and values."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from catbench import CatbenchError
from catbench.base.config import make_settings
from catbench.data.load import load_dataset
from catbench.io import delimited

NAN = np.nan


def load(columns, /, **options):
    rows = len(next(iter(columns.values())))
    frame = pl.DataFrame({"y": np.arange(rows) * 1.5} | columns)
    return load_dataset(frame, make_settings({"target": "y"} | options))


def load_text(path, text, **options):
    path.write_text(text)
    return load_dataset(path, make_settings({"target": "y"} | options))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2.5", "1e3", "+4"], [1, -2.5, 1000, 4]),
        (["$1,200.50", "-$3", "($40)", "$-5"], [1200.5, -3, -40, -5]),
        (["1.200,5 €", "3 €", "0,25 €"], [1200.5, 3, 0.25]),
        (["1 234,5", "12\u202f000", "−7"], [1234.5, 12000, -7]),
        (["1'234.5", "12,34,567", "１２"], [1234.5, 1234567, 12]),
        (["5%", "12.5 %", "0"], [5, 12.5, 0]),
        (["1248 CC", "998 cc", "1500"], [1248, 998, 1500]),
        (["1", "N/A", "?", "", "#DIV/0!", "null", "3"], [1, NAN, NAN, NAN, NAN, NAN, 3]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1.234", "2.500.000"], [1234, 2_500_000]),
    ],
)
def test_numbers_as_people_write_them(cells, values):
    rows = load({"x": cells})
    np.testing.assert_array_equal(rows.numbers[:, 0], values)
    assert rows.notices == []


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["TRUE", "false", "", "True"], "boolean"),
        ("x", ["Y", "n", "NA"], "boolean"),
        ("x", ["0", "1", "1.0"], "boolean"),
        ("x", ["F", "M"], "unordered"),
        ("x", ["T", "N"], "unordered"),
        ("x", ["Y", "", "Y"], "unordered"),
        ("x", ["1", "", "1"], "unordered"),
        ("x", ["02116", "2116", "501"], "unordered"),
        ("x", ["9007199254740992001", "9007199254740992002"], "unordered"),
        ("x", ["3G", "4G", "5G"], "unordered"),
        ("x", ["0", "1", "2"] * 10 + ["3+"] * 2, "unordered"),
        ("x", ["1.2.10", "1.3.11"], "unordered"),
        ("x", [f"name {n}" for n in range(30)], "id"),
        ("x", [f"name {n}" for n in range(8)], "unordered"),
        ("x", [str(n) for n in range(892, 930)], "id"),
        ("x", [str(n) for n in range(8)], "numeric"),
        ("x", [str(n) for n in range(1980, 2020)], "numeric"),
        ("area", [str(n * n) for n in range(40)], "numeric"),
        ("price_index", [str(n * n) for n in range(40)], "numeric"),
        ("ID", [str(n * n) for n in range(40)], "id"),
        ("userId", [f"{n * 7919 % 1000}.0" for n in range(40)], "id"),
        ("Unnamed: 0", ["0", "4", "9"], "id"),
        ("x", [f"2024-01-{n:02}" for n in range(1, 30)], "date"),
    ],
)
def test_kind(name, cells, kind):
    assert load({name: cells}).schema.columns[0].kind == kind


@pytest.mark.parametrize(
    "cells",
    [
        ["31/01/2024", "2/3/2024"],
        ["1/31/24", "3/2/24"],
        ["31.01.2024", "02.03.2024"],
        ["2024/01/31", "2024/3/2"],
        ["31-Jan-24", "2 March 2024"],
        ["Jan 31, 2024", "Saturday, March 2nd, 2024"],
        ["2024-01-31T00:00:00Z", "2024-03-02 12:00 AM"],
    ],
)
def test_dates_as_people_write_them(cells):
    assert load({"x": cells}).numbers.tolist() == [[19753, 2024, 1, 2], [19784, 2024, 3, 5]]


def test_times_of_day_become_a_feature():
    rows = load({"x": ["2024-01-31 6:30 PM", "2024-01-31 09:00:00.000"]})
    assert rows.schema.numbers[-1].name == "x_hour"
    assert rows.numbers[:, -1].tolist() == [18.5, 9]


def test_dates_that_read_both_ways():
    both = ["01/02/2024", "03/04/2024"]
    assert "--date-order" in load({"x": both}).notices[0]
    for rows in (load({"x": both}, date_order="dmy"), load({"x": both, "z": ["30/01/2024", "01/01/2024"]})):
        assert rows.numbers[:, 2].tolist() == [2, 4]
        assert rows.notices == []


def test_a_mark_that_reads_both_ways(tmp_path):
    path = tmp_path / "t.csv"
    with pytest.raises(CatbenchError, match=r"'1\.234' on line 2.*--decimal"):
        load_text(path, "x;y\n1.234;a\n2.500;b\n")
    assert load_text(path, "x;y\n1.234;a\n2.500;b\n", decimal=".").numbers[0, 0] == 1.234
    assert load_text(path, "x;y\n1.234;0,5\n2.500;1,5\n").numbers[0, 0] == 1234


def test_words_and_other_units_among_numbers_are_reported():
    sizes = [f"{n * 3} kg" for n in range(1, 30)]
    rows = load({"a": [*sizes, "ask"], "b": [*sizes, "500 g"], "c": sizes[:15] + [f"{n} lb" for n in range(1, 16)]})
    assert np.isnan(rows.numbers[-1]).tolist() == [True, True]
    text = " ".join(rows.notices)
    assert "a ('ask' on row 30)" in text
    assert "b ('500 g' on row 30)" in text
    assert "units differ: c" in text


def test_levels():
    columns = {"a": ["NA", "None", "", "DE", "Ko\u0308ln", "Köln"], "b": ["10", "9", "9.0", "", "100", "9"]}
    rows = load(columns, categorical="B")
    assert rows.levels == [["DE", "Köln", "NA", "None", ""], ["9", "10", "100", ""]]
    assert rows.codes.T.tolist() == [[2, 3, 4, 0, 1, 1], [1, 0, 0, 3, 2, 0]]


def test_letter_case_is_merged_only_on_request():
    columns = {"x": ["low fat", "Low Fat", "low fat", "Regular"]}
    assert "'Low Fat' and 'low fat'). --merge-case" in load(columns).notices[0]
    assert load(columns, merge_case=True).levels == [["Regular", "low fat"]]


def test_columns_left_out_are_named():
    columns = {"a": ["", "", ""], "b": ["k", "k", "k"], "c": ["1", "", "2"], "d": list("xyx"), "e": list("xyy")}
    rows = load(columns, max_missing=0.3, drop="e")
    assert [column.name for column in rows.schema.features] == ["d"]
    assert rows.notices == ["Left out: a (empty); b (constant); c (missing in over 30%)."]


def test_rules_of_the_config():
    rules = {"q": {"order": ["NA", "low", "high"]}, "n": {"missing": [-999], "fill": "median"}}
    rows = load({"q": ["high", "NA", "", "odd"], "n": ["-999.0", "1", "5", "2"], "c": list("abab")}, columns=rules)
    np.testing.assert_array_equal(rows.numbers.T, [[2, 0, NAN, np.inf], [NAN, 1, 5, 2]])
    assert [column.fill for column in rows.schema.columns] == ["mean", "median", None]
    assert "'odd'" in rows.notices[0]


def test_digits_read_as_text_are_reported():
    assert "x ('007' on row 2). --numeric" in load({"x": ["12", "007", "5"]}).notices[0]
    assert load({"x": ["12", "007", "5"]}, numeric="x").numbers[:, 0].tolist() == [12, 7, 5]


@pytest.mark.parametrize(
    ("cells", "task", "classes"),
    [
        ([str(n % 21) for n in range(100)], "regression", []),
        (["1.0", "0.0"] * 9, "classification", ["0.0", "1.0"]),
        (["10", "2", "3"] * 9, "classification", ["2", "3", "10"]),
        (["yes", "No", "Yes", "Yes"] * 2, "classification", ["No", "Yes"]),
        (["b", "NA", "a"] * 2, "classification", ["NA", "a", "b"]),
        (["$1,000.50", "$20", "$35"], "regression", []),
    ],
)
def test_task(cells, task, classes):
    schema = load({"y": cells}).schema
    assert (schema.task, schema.classes) == (task, classes)


def test_rows_without_a_target_and_identical_rows():
    rows = load({"x": list("abcab"), "y": ["1.5", "", "2", "1.5", "7"]})
    assert rows.positions.tolist() == [0, 2, 3, 4]
    assert rows.twins.tolist() == [0, 1, 0, 2]
    assert rows.notices == ["Left out 1 row with no y (row 2)."]


def test_group_time_and_fold_columns():
    columns = {"g": ["b", "a", "", ""], "t": [f"2024-01-0{n}" for n in (2, 1, 3, 4)], "f": [7, 3, 7, 3]}
    rows = load(columns, group="g", time="t", fold_column="f")
    assert (rows.groups.tolist(), rows.folds.tolist()) == ([1, 0, 2, 3], [1, 0, 1, 0])
    assert np.argsort(rows.times).tolist() == [1, 0, 2, 3]
    assert [column.name for column in rows.schema.features] == ["t"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"x": list("abc")}, {"target": None}, "--target. Likely columns.* y"),
        ({"x": list("abc")}, {"drop": "z"}, "no column 'z'"),
        ({"x": list("abc")}, {"drop": "y"}, "is the target"),
        ({"x": list("abc")}, {"numeric": "x"}, "holds no numbers"),
        ({"x": list("abc")}, {"time": "x"}, "no date or number on row 1"),
        ({"ab": list("abc"), "AB": list("abc")}, {"drop": "Ab"}, "letter case"),
        ({"y": list("aaa")}, {}, "same in every row"),
        ({"y": ["", ""]}, {}, "no values"),
        ({"y": list("abc")}, {"task": "regression"}, "holds text"),
        ({"y": [f"n{n}" for n in range(40)]}, {}, "too many"),
        ({"x": ["a", "b", "c", "Total"], "y": [1, 2, 4, 7]}, {}, "holds totals"),
    ],
)
def test_refusals(columns, options, message):
    with pytest.raises(CatbenchError, match=message):
        load(columns, **options)


def test_a_kind_holds_for_the_whole_column(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200_000)
    lines = [f"{n % 3000},{n * 0.37:.2f},{n % 2999},{n % 7}.5" for n in range(20_000)]
    lines += [f"K{n},ask,{n:05},1.5" if n == 0 else f"K{n},1,2,1.5" for n in range(300)]
    rows = load_text(tmp_path / "t.csv", "\n".join(["a,b,c,y", *lines]))
    assert [column.kind for column in rows.schema.columns] == ["unordered", "numeric", "unordered"]
    assert len(rows.levels[0]) == 3300
    assert rows.numbers[19_999, 0] == 7399.63
    assert "'ask' on line 20002" in rows.notices[0]


def test_a_dataframe_gets_the_kinds_of_its_csv(tmp_path):
    frame = pd.DataFrame(
        {
            "n": [1.234, NAN, 2.5, 8],
            "c": pd.Categorical(["a", None, "b", "a"]),
            "d": pd.to_datetime(["2024-01-31", None, "2024-03-02", "2021-01-01"]),
            "b": [True, False, True, True],
            "o": [True, None, False, True],
            "y": [1.5, 2, 3, 9],
        }
    )
    expected = load_text(tmp_path / "t.csv", frame.to_csv(index=False))
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (frame, pl.from_pandas(frame), tmp_path / "t.parquet"):
        rows = load_dataset(data, make_settings({"target": "y"}))
        assert [column.kind for column in rows.schema.columns] == ["numeric", "unordered", "date", "boolean", "boolean"]
        assert rows.levels == expected.levels
        np.testing.assert_array_equal(rows.numbers, expected.numbers)


def test_a_metric_for_numbers_makes_few_whole_numbers_a_quantity():
    grades = {"y": [0, 2, 4, 6] * 9, "size": np.arange(36) / 7}
    assert [load(grades, metric=metric).schema.task for metric in (None, "rmse")] == ["classification", "regression"]
