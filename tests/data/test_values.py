"""Times, limits, sentinels, counters and labels, and rows that keep their answers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from catbench import CatbenchError
from catbench.base.config import make_settings
from catbench.data import scan
from catbench.data.identity import without_chance_twins
from catbench.data.load import load_dataset
from catbench.data.new_rows import NewRows

SIZES = [f"{20 + 1.7 * n:.1f}" for n in range(40)]
SHUFFLED = np.random.default_rng(0).permutation(60)


def load(columns, /, **options):
    rows = len(next(iter(columns.values())))
    return load_dataset(pl.DataFrame({"y": np.arange(rows) * 1.5} | columns), make_settings({"target": "y"} | options))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["16:06:09", "8:26", "12:30 AM", "1:00 pm"], [57969, 30360, 1800, 46800]),
        (["3 days 20:26:07", "-1 days +23:00:00", "1 day, 0:00:01.5"], [332767, -3600, 86401.5]),
        (["1h 30min", "45 min", "PT2H", "1:23.5"], [5400, 2700, 7200, 83.5]),
        (["59:30", "1:02:03"], [3570, 3723]),
        ([*SIZES, ">90", "< 0.5", "90+"], [*map(float, SIZES), 90, 0.5, 90]),
        (["3/15/55", "12/31/99", "1/1/04"], [-5406, 10956, 12418]),
        (["2024-01-31", "45353"], [19753, 19784]),
    ],
)
def test_values(cells, values):
    assert load({"x": cells}).numbers[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("day", range(1, 61), "numeric"),
        ("Number", SHUFFLED + 101, "id"),
        ("sale_date", SHUFFLED * 3 + 45000, "date"),
        ("screen_type", [*SIZES, "ask"], "numeric"),
        ("x", ["20240131", "20231201", "19991005.0"], "date"),
        ("x", ["20240131", "20231301", "19990230"], "numeric"),
        ("order_id", ["20240101", "20240102", "20240103"], "id"),
        ("id", ["1,001", "1,002", "1,003"], "id"),
        ("id", ["999", "1.000", "1.001"], "id"),
        ("x", ["1E5", "10E4", "2E3"], "unordered"),
        ("x", ["3.1", "3.10", "3.2"] * 2, "unordered"),
        ("x", [">50K", "<=50K"] * 5, "unordered"),
        ("x", ["<5", ">5", "5"] * 5, "unordered"),
    ],
)
def test_kind(name, cells, kind):
    assert load({name: list(cells)}).schema.columns[0].kind == kind


@pytest.mark.parametrize(
    ("cells", "sentinels"),
    [
        ([*SIZES, "-999", "9999", "9999"], [-999, 9999]),
        ([*SIZES, "-1", "-1"], [-1]),
        ([*SIZES, "9999"], []),
        ([str(n) for n in range(-20, 40)] + ["-1"] * 30, []),
        ([str(n) for n in range(-1, 30)] * 2, []),
        (["99", "149", "199", "299", "999", "999"], []),
        ([*"12345", "98", "99"] * 3, [98, 99]),
        ([*"12345", "77", "88", "-9"] * 3, [-9, 77, 88]),
        ([*"12345", "-7", "-8", "-9"] * 3, [-9, -8, -7]),
        ([*"1234567", "-1", "-8", "-9"] * 3, [-9, -8, -1]),
        ([*"012", "-1", "-2", "-9"] * 3, [-9]),
        ([str(n) for n in range(-9, 10)] * 2, []),
        ([str(n) for n in range(-3, 4)] * 2, []),
        ([str(n) for n in range(60, 100)] * 2, []),
        ([*"12345", "97", "98"], []),
    ],
)
def test_sentinels(cells, sentinels):
    assert load({"x": cells}).schema.columns[0].sentinels == sentinels


def test_a_sentinel_is_a_gap_with_a_flag_and_stays_in_a_target():
    cells = [*SIZES, "-999"]
    rows = load({"x": cells, "y": cells})
    np.testing.assert_array_equal(rows.numbers[-2:], [[86.3, 0], [np.nan, 1]])
    assert rows.y[-1] == -999
    assert ["x (-999)" in rows.notices[0], "y (-999)" in rows.notices[1]] == [True, True]
    assert load({"x": cells}, numeric="x").numbers[-1].tolist() == [-999]


def test_dates_without_marks_are_read_in_a_long_table_too():
    days = pd.date_range("1970-01-01", periods=4000).strftime("%Y%m%d").tolist()
    assert load({"x": days}).numbers[:, 0].tolist() == list(range(4000))
    assert load({"x": SHUFFLED * 1.5, "y": days[: len(SHUFFLED)]}).y[1] == 19700102


def test_a_counter_with_european_thousands_is_an_id():
    rows = load({"n": [f"1.{n:03}" for n in range(60)], "size": [f"{n},5" for n in range(60)]})
    assert [column.kind for column in rows.schema.columns] == ["id", "numeric"]


def test_visits_get_a_hint_to_group_and_keep_age_a_number():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(150), random.integers(2, 9, 150))
    ages, clinics = random.integers(30, 75, 150), random.choice(random.integers(10_000, 99_999, 12), 150)
    table = {"patient_id": patient, "age": ages[patient], "clinic": clinics[patient]}
    rows = load(table)
    assert [column.kind for column in rows.schema.columns[1:]] == ["numeric", "unordered"]
    assert "patient_id (150 values" in rows.notices[0] and "--group" in rows.notices[0]
    assert "--group" not in " ".join(load(table, group="patient_id").notices)


def test_labels_stay_apart():
    assert load({"y": ["3.1", "3.10", "3.2"] * 4}, task="classification").schema.classes == ["3.1", "3.10", "3.2"]
    assert load({"y": ["1", "2", "None", "NA"] * 9}).schema.classes == ["1", "2", "None"]
    assert "--merge-case" in load({"y": ["Spam", "spam", "ham"] * 3}).notices[0]


def test_a_counter_that_tells_the_target_is_named():
    assert "give the target away: n " in " ".join(load({"n": range(60)}).notices)
    assert "away" not in " ".join(load({"n": SHUFFLED}).notices)


def test_a_frame_keeps_its_own_types():
    ordered = pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"a": pd.Categorical([5, 7, 9]), "b": ordered, "y": [1.5, 2, 4]})
    rows = load_dataset(frame, make_settings({"target": "y"}))
    assert (rows.levels, rows.numbers[:, 0].tolist()) == ([["5", "7", "9"]], [0, 2, 1])


def test_time_orders_by_the_instant():
    rows = load({"t": ["2024-03-01T09:40:00+09:00", "2024-02-29T17:00:00-08:00", "2024-03-01T00:20:00Z"]}, time="t")
    assert (np.argsort(rows.times).tolist(), rows.numbers[1, -1]) == ([2, 0, 1], 17)


def test_copies_are_found_despite_their_ids_and_chance_makes_none():
    copies = load({"id": range(80), "x": SIZES + [f"{size}0" for size in SIZES], "y": SIZES * 2})
    assert without_chance_twins(copies).twins.tolist() == [*range(40)] * 2
    assert without_chance_twins(load({"id": range(80), "x": list("ab") * 40, "y": list("pq") * 40})).twins is None


def test_a_long_column_is_read_as_a_short_one(monkeypatch):
    random = np.random.default_rng(0)
    gappy = [*map(str, random.normal(size=4997).round(4)), "NA", "-999", "7"]
    columns = {"a": gappy, "b": random.permutation(5000), "c": [*map(str, random.integers(0, 9000, 4999)), "1.234"]}
    long = load(columns, missing="7")
    monkeypatch.setattr(scan, "TRIAL_ROWS", 10**6)
    short = load(columns, missing="7")
    assert (long.schema, long.notices) == (short.schema, short.notices)
    np.testing.assert_array_equal(long.numbers, short.numbers)


@pytest.fixture
def read(tmp_path):
    (tmp_path / "t.csv").write_text(
        "w,day,share,y\n8.366,25/09/2024,63%,1.5\n2.5,11/05/2024,61%,2.5\n3,1/1/2024,2%,4\n"
    )
    schema = load_dataset(tmp_path / "t.csv", make_settings({"target": "y"})).schema

    def run(text, labelled=False):
        (tmp_path / "new.csv").write_text(text)
        new = NewRows(schema, tmp_path / "new.csv", make_settings({}), labelled)
        return np.vstack([rows.numbers for rows, _ in new])[:, [0, 3, 5]], new.notices

    return run


def test_no_row_bears_on_another(read):
    values, notices = read('w,day,share\n1.234,01/02/2024,28%\n,,\n"1,5",01/13/2024,5%\n')
    np.testing.assert_array_equal(values, [[1.234, 2, 28], [np.nan] * 3, [1.5, 1, 5]])
    assert "'1,5' on line 4" in notices[-1]


def test_a_table_saved_the_european_way(read):
    assert read("w;day;share\n1,234;01.02.2024;28,5%\n")[0].tolist() == [[1.234, 2, 28.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("w,day,share\n1,,0.28\n1,,0\n", r"share .*'0\.28'.*'12\.5%'"),
        ("w,day,share\n1,,28 lb\n", "share .*'28 lb'"),
        ("w;day;share\n1,234;;\n", "--decimal"),
        ("w,day,share\n1,01/02/2024,\n" + "1,01/25/2024,\n" * 3, "--date-order"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(read, text, message):
    with pytest.raises(CatbenchError, match=message):
        read(text)


def test_totals_are_not_scored_and_a_film_is_no_total(read):
    with pytest.raises(CatbenchError, match="holds totals"):
        read("name,w,day,share,y\na,1,,,1\nb,2,,,2\nc,3,,,4\nTotal,6,,,7\n", labelled=True)
    assert len(load({"title": ["a", "b", "c", "Total Recall"], "stars": [1, 2, 1, 4], "y": [3, 5, 2, 1]})) == 4
