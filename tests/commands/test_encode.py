import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import load_npz

from catbench import CatbenchError, encode
from catbench.commands.encode import rendering, replay
from catbench.encoders.registry import METHODS
from catbench.io import delimited

MIXED = '''\
account,town,lift,price,day,note,site,y
9007199254740992001,Lyon,yes,1.50,31/01/2024,"a, ""b""",main,010
9007199254740992002,Oslo,no,1e3,01/02/2024,=1+1,main,
9007199254740992003,,,N/A,02/02/2024,"x
y",main,7.0
'''


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_only_categories_change(cli):
    Path("t.csv").write_text(MIXED)
    assert cli("encode", "t.csv", "--method", "ohe", "--id", "account,note", "-t", "y").returncode == 0
    expected = MIXED.replace("town", "town_Lyon,town_Oslo,town_missing").replace("Lyon,yes", "1,0,0,1")
    assert Path("t.ohe.csv").read_text() == expected.replace("Oslo,no", "0,1,0,0").replace("3,,,", "3,0,0,1,0.5,")


def test_nothing_to_encode_is_a_copy(cli):
    done = cli("encode", "-", "-m", "dbe", input="a,b\n1.0,0\n2.50,1\n")
    assert done.stdout == "a,b\n1.0,0\n2.50,1\n"
    assert "Nothing to encode" in done.stderr


@pytest.mark.parametrize("method", ["ohe", "dbe"])
def test_names_are_unique_and_copied_columns_keep_theirs(method):
    frame = pl.DataFrame({"a": ["b_c", "1", "x"], "a_b": ["c", "d", "c"], "a_1": [0.5, 1.5, 2.5]})
    result = encode(frame, method)
    assert result.table["a_1"].to_list() == [0.5, 1.5, 2.5]
    assert [column.column for column in result.columns] == result.table.columns


@pytest.mark.parametrize("method", [*METHODS, "target+count"])
def test_every_format_holds_the_same_values(method, table, table_file, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 3000)
    monkeypatch.setattr(rendering, "_CELLS_AT_ONCE", 1000)
    monkeypatch.setattr(replay, "_MOST_KEPT_BYTES", 10_000)
    new = table.head(5).assign(town=["new", None, "town 1", "TOWN 2", "town 3"])
    expected = encode(table, method, target="y", test=new)
    for suffix, read in ((".csv.gz", pd.read_csv), (".parquet", pd.read_parquet)):
        encode(table_file, method, target="y", output=f"o{suffix}", test=new, test_output=f"n{suffix}")
        pd.testing.assert_frame_equal(read(f"o{suffix}"), expected.table, check_dtype=False)
        pd.testing.assert_frame_equal(read(f"n{suffix}"), expected.test, check_dtype=False)
    encode(table_file, method, target="y", output="o.npz")
    matrix = encode(table, method, target="y", features=True).table
    np.testing.assert_array_equal(load_npz("o.npz").toarray(), matrix.to_numpy())


def test_a_test_table_and_a_saved_encoder_give_the_same_layout(cli, table_file):
    Path("new.csv").write_text("Size,comment,shop,town,age\n1.50,hi,shop 01,Porto,2\n")
    done = cli("encode", table_file, "-m", "binary", "-t", "y", "--test", "new.csv", "--save", "e.catbench")
    assert "town (1 row)" in done.stderr
    assert "comment" in done.stderr
    header, row = Path("new.binary.csv").read_text().splitlines()
    assert Path("table.binary.csv").read_text().startswith(f"{header},y\n")
    assert row == "0,0,0,0,1,0,0,0,1.50,2"
    assert cli("encode", "new.csv", "--using", "e.catbench", "-o", "-").stdout == f"{header}\n{row}\n"


def test_a_bad_row_late_in_the_test_table_changes_no_file(table, table_file, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 3000)
    outputs = {"output": "o.csv", "test_output": "n.csv", "save": "e.catbench", "map": "m.csv"}
    encode(table_file, "ohe", test=table, **outputs)
    Path("new.csv").write_text(table.to_csv(index=False) + "1,2,3,4,5,6,7\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(CatbenchError, match="242"):
        encode(table_file, "dbe", test="new.csv", **outputs)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_test_table_with_missing_columns_leaves_no_files(table, table_file):
    assert "taken to be the target" in encode(table, "dbe", test=table.drop(columns="y")).notices[0]
    for column in ("town", "age"):
        with pytest.raises(CatbenchError, match=f"training had: {column}"):
            encode(table_file, "dbe", target="y", output="o.csv", test=table.drop(columns=column))
    assert not Path("o.csv").exists()


def test_an_encoder_that_ignores_the_target_gives_its_own_table_again(table_file):
    encode(table_file, "dbe", save="e.catbench")
    assert encode(table_file, using="e.catbench").table.equals(encode(table_file, "dbe").table)


def test_rows_without_a_target_keep_their_place(table):
    table.loc[[3, 7], "y"] = np.nan
    result = encode(table, "target", target="y", test=table)
    labelled = encode(table.dropna(), "target", target="y").table
    pd.testing.assert_frame_equal(result.table.drop([3, 7]), labelled)
    pd.testing.assert_frame_equal(result.table.loc[[3, 7]], result.test.loc[[3, 7]])


def test_features_are_scaled_and_use_the_logged_target(table):
    matrix = encode(table, "target", target="y", features=True).table
    assert list(matrix) == ["size", "age", "town", "shop"]
    assert matrix["size"].std(ddof=0) == pytest.approx(1)
    assert matrix["town"].mean() == pytest.approx(np.log1p(table.y).mean(), rel=0.01)
    assert encode(table, "target", target="y").table["town"].mean() == pytest.approx(table.y.mean(), rel=0.05)


def test_ordinals_dropped_columns_and_the_map():
    frame = pl.DataFrame({"q": ["high", "low", "mid"], "c": ["=a", "b", "b"], "gone": [1, 2, 5]})
    result = encode(frame, "ohe", drop="gone", columns={"q": {"order": ["low", "mid", "high"]}}, map="map.csv")
    assert result.table.rows() == [(2, 1, 0), (0, 0, 1), (1, 0, 1)]
    assert Path("map.csv").read_text() == "column,source,method,level\nq,q,ordinal,\nc_=a,c,ohe,'=a\nc_b,c,ohe,b\n"


def test_parquet_gets_numeric_types_only_where_no_digit_is_lost():
    Path("t.csv").write_text("a,b,c,d\n1,0.5,007,0.12345678901234567891\n2,,8,1\n")
    encode("t.csv", "ohe", id="c", output="o.parquet")
    assert pl.read_parquet("o.parquet").dtypes == [pl.Int64, pl.Float64, pl.String, pl.String]


def test_a_table_too_wide_is_refused_but_can_be_sparse():
    frame = pl.DataFrame({"c": [f"v{n % 25_000}" for n in range(50_000)]})
    with pytest.raises(CatbenchError, match=r"\.npz"):
        encode(frame, "ohe", output="o.csv")
    encode(frame, "ohe", output="o.npz")
    assert load_npz("o.npz").shape == (50_000, 25_000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--method"),
        ({"method": "dbx"}, "Did you mean 'dbe'"),
        ({"method": "target"}, "--target"),
        ({"method": "dbe", "output": "table.csv"}, "over the input"),
        ({"method": "dbe", "output": "no/o.csv"}, "folder does not exist"),
        ({"method": "dbe", "output": "new/"}, "it is a folder"),
        ({"method": "dbe", "output": "o.xlsx"}, "as .xlsx"),
        ({"method": "drop", "drop": "size,age,y"}, "No column"),
    ],
)
def test_refusals(table_file, options, message):
    with pytest.raises(CatbenchError, match=message):
        encode(table_file, **options)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_an_error(cli, table_file):
    done = cli("encode", table_file, "-m", "ohe", "-o", "/dev/full")
    assert done.returncode == 2
    assert "No space" in done.stderr


def test_a_closed_pipe_ends_quietly_and_loses_no_file(table):
    pd.concat([table] * 50).to_csv("t.csv", index=False)
    command = [sys.executable, "-m", "catbench", "encode", "t.csv", "-m", "ohe", "-o", "-", "--map", "m.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b"Wrote m.csv.\n"
    assert process.returncode == 0 and Path("m.csv").exists()


def test_gzip_on_standard_input(cli, table):
    packed = io.BytesIO()
    table.to_csv(packed, index=False, compression="gzip")
    done = cli("encode", "-", "-m", "numeric", input=packed.getvalue(), text=False)
    assert pd.read_csv(io.BytesIO(done.stdout)).town.tolist() == table.town.str[-1].astype(int).tolist()


@pytest.mark.parametrize("method", ["dbe", "target"])
def test_codes_take_the_decimal_mark_of_the_copied_numbers(tmp_path, table, method):
    european = {"sep": ";", "decimal": ","}
    plain, other, saved, out = (tmp_path / name for name in ("plain.csv", "other.csv", "e.catbench", "out.csv"))
    table.to_csv(plain, index=False)
    table.to_csv(other, index=False, **european)
    encode(plain, method, target="y", output=out)
    expected = pd.read_csv(out)
    assert "decimal commas" in encode(other, method, target="y", output=out, save=saved).notices[0]
    pd.testing.assert_frame_equal(pd.read_csv(out, **european), expected)
    for form in ({}, european):
        table.assign(size=table["size"] + 0.25).to_csv(other, index=False, **form)
        encode(other, using=saved, output=out)
        assert pd.read_csv(out, **form).select_dtypes("number").shape == expected.shape
