import json
import os
import subprocess
import sys
import tomllib

import pandas as pd
from text_cases import reviews

import catbench


def test_widths_per_method():
    counts = (2, 3, 4, 5, 8, 9, 16, 17)
    frame = pd.DataFrame({f"n{count}": [f"v{row % count}" for row in range(48)] for count in counts})
    found = catbench.inspect(frame)
    assert [column.widths["dbe"] for column in found.columns] == [1, 2, 2, 3, 3, 4, 4, 5]
    assert [column.widths["binary"] for column in found.columns] == [2, 2, 3, 3, 4, 4, 5, 5]
    assert found.widths["ohe"] == sum(counts)


def test_json_gives_the_decisions(cli, table, tmp_path):
    table.assign(site="main").to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    found = json.loads(cli("inspect", "t.csv", "-t", "Y", "--methods", "target", "--format", "json").stdout)
    assert found["reading"]["separator"] == ";"
    assert (found["dataset"]["target"], found["dataset"]["task"], found["widths"]) == ("y", "regression", {"target": 4})
    columns = {column["name"]: column for column in found["columns"]}
    assert (columns["shop"]["levels"], columns["size"]["decimal"], columns["site"]["left_out"]) == (20, ",", "constant")


def test_names_stay_text_in_every_format(cli, tmp_path):
    (tmp_path / "t.csv").write_text(f"[/bold]\x1b[31m,=1+1,{'long ' * 12}name\na,b,c\nd,e,f\n")
    shown = cli("inspect", "t.csv").stdout
    assert "[/bold]\\x1b[31m" in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert "\n'=1+1," in cli("inspect", "t.csv", "--format", "csv").stdout
    assert "\\[/bold\\]" in cli("inspect", "t.csv", "--format", "markdown").stdout


def test_any_letter_prints_under_an_ascii_locale(cli, tmp_path):
    (tmp_path / "t.csv").write_text("größe\n1\n2\n", encoding="utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "größe" in cli("inspect", "t.csv", env=os.environ | locale, encoding="utf-8").stdout


def test_a_written_config_repeats_the_run_and_is_never_overwritten(cli, table, tmp_path):
    table.assign(id=range(len(table)), floor=[1, 2, 3] * 80).to_csv(tmp_path / "t.csv", index=False)
    first = cli("inspect", "t.csv", "-t", "y", "--categorical", "floor", "--drop", "age", "--write-config")
    assert tomllib.loads((tmp_path / "catbench.toml").read_text())["columns"]["floor"] == {"kind": "unordered"}
    assert cli("inspect").stdout == first.stdout
    assert cli("inspect", "--write-config").returncode == 2


def test_inspect_and_encode_import_no_heavy_library(table_file, tmp_path):
    code = (
        "import sys, catbench; catbench.inspect('table.csv'); catbench.encode('table.csv', 'dbe', output='o.csv');"
        "print({'pandas', 'sklearn', 'scipy', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "set()"


def test_each_kind_has_a_reason_and_a_flag_that_changes_it_and_survives_a_config(tmp_path):
    table = reviews(200).assign(zip=[90211, 10027, 60614, 73301, 94103] * 40, rooms=[1, 2, 3, 4] * 50, n=range(200))
    table.to_csv(path := tmp_path / "t.csv", index=False)
    found = catbench.inspect(path, target="y", write_config=tmp_path / "c.toml")
    assert [column.kind for column in found.columns] == ["text", "unordered", "unordered", "numeric", "id"]
    assert "codes: scattered" in str(found)
    for place, column in enumerate(found.columns):
        changed = catbench.inspect(path, target="y", **{column.flag[2:]: [column.name]}).columns[place]
        assert (changed.kind != column.kind, changed.doubtful, changed.reason[:6]) == (True, False, "set by")
    assert catbench.inspect(path, config=tmp_path / "c.toml") == found
