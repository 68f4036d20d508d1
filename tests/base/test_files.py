import os
from pathlib import Path

import polars as pl
import pytest
from conftest import ROOT

import catbench
from catbench import CatbenchError
from catbench.base.file_kinds import kind_of
from catbench.base.files import all_or_none, check_kind, check_outputs, commit_outputs, write_file

STORED = ROOT / "tests/stored/format-1"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def texts():
    return {path.name: path.read_text() for path in Path().iterdir()}


def test_outputs_appear_together_or_not_at_all():
    Path("a").write_text("old")
    with pytest.raises(KeyboardInterrupt), all_or_none():
        write_file("a", "new")
        with all_or_none():
            write_file("b", "new")
        raise KeyboardInterrupt
    assert texts() == {"a": "old"}
    with pytest.raises(SystemExit), all_or_none():
        write_file("a", "new")
        write_file("b", "new")
        commit_outputs()
        raise SystemExit
    assert texts() == {"a": "new", "b": "new"}


def test_earlier_files_come_back_if_a_later_one_cannot_take_its_place():
    Path("a").write_text("old")
    with pytest.raises(CatbenchError, match=r"Cannot write c\b"), all_or_none():
        for name in "abc":
            write_file(name, "new")
        Path("c").mkdir()
    Path("c").rmdir()
    assert texts() == {"a": "old"}


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_known_through_a_link(table_file, link):
    link(table_file, "other.csv")
    for output, source in ((table_file, "other.csv"), ("other.csv", table_file)):
        with pytest.raises(CatbenchError, match="over the input"):
            check_outputs([output], [source])


def test_an_input_is_known_through_a_redirection(cli, table_file):
    before = table_file.read_bytes()
    with table_file.open() as source:
        assert "over the input" in cli("encode", "-", "-m", "ohe", "-o", table_file, stdin=source).stderr
    with table_file.open("a") as sink:
        assert cli("encode", table_file, "-m", "ohe", "-o", "-", capture_output=False, stdout=sink).returncode == 2
    assert table_file.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (STORED / "regression.catbench", "saved model"),
        (STORED / "encoder.catbench", "saved encoder"),
        (STORED / "params.json", "parameter file"),
        (STORED / "result.json", "result"),
        (STORED / "train.csv", "table"),
        (ROOT / "docs/images/tree-ohe.png", "chart"),
        (ROOT / "README.md", None),
        (ROOT / "sample_data/catbench.toml", None),
        (ROOT / "catbench/base/files.py", None),
        ('{"format": 1, "command": "compare"}'.encode("utf-16"), "result"),
        (b'{"name": "package"}', None),
        (b'a;b\r\n1,5;"x\n\ny"\r\n', "table"),
        (b"<!DOCTYPE html>\n", "page"),
        (b"SQLite format 3\0", None),
    ],
)
def test_a_file_is_judged_by_its_content(content, kind):
    Path("file.csv").write_bytes(content.read_bytes() if isinstance(content, Path) else content)
    assert kind_of(Path("file.csv")) == kind


@pytest.mark.parametrize("name", ["o.csv", "o.tsv", "o.csv.gz", "o.parquet", "o.npz"])
@pytest.mark.parametrize("levels", [['[{"a', "b\t\n\nc", "d;e|f", "x = 1"], [f"level {k}" for k in range(6000)]])
def test_every_table_that_is_written_can_be_replaced(name, levels):
    method = "ohe" if len(levels) < 10 else "count"
    catbench.encode(pl.DataFrame({"c": levels * 2}), method, categorical="c", output=name)
    check_kind("table", name)


def test_a_file_of_another_kind_is_kept(table, table_file):
    Path("kept").write_bytes((STORED / "regression.catbench").read_bytes())
    Path("empty").touch()
    for write in (
        lambda: catbench.encode(table, "ohe", output="kept"),
        lambda: catbench.encode(table, "ohe", save="kept"),
        lambda: catbench.train(table, "y", oof="kept"),
        lambda: catbench.predict(STORED / "regression.catbench", STORED / "new.csv", output="kept"),
        lambda: catbench.write_report(STORED / "result.json", "kept", plots="new/plots"),
        lambda: catbench.load("kept").save(table_file),
    ):
        with pytest.raises(CatbenchError, match="delete that file first"):
            write()
    assert sorted(path.name for path in Path().iterdir()) == ["empty", "kept", "table.csv"]
    for _ in range(2):
        catbench.write_report(STORED / "result.json", "empty")
