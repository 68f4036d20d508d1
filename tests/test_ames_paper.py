import csv
import json
import subprocess
import sys
from collections import Counter

import pytest
from conftest import ROOT

import catbench
from catbench.base.config import make_settings

RECIPE = ROOT / "examples" / "ames-paper.toml"
TABLE_1 = {"knn": (0.180, 0.167), "svr": (0.398, 0.399), "rf": (0.153, 0.145), "gbr": (0.140, 0.138)}


def test_the_recipe_is_plain_configuration():
    settings = make_settings({}, RECIPE)
    assert (settings.methods, settings.models, settings.params) == (["ohe", "dbe"], ["paper"], "library")
    assert (settings.log_target, len(settings.categorical)) == (False, 23)


def test_the_recipe_encodes_none_of_the_papers_numbers(shared_data):
    result = catbench.compare(
        shared_data / "ames" / "train.csv", config=RECIPE, methods="dbe", models="ridge", repeats=2
    )
    assert result.best.columns <= 100


@pytest.mark.parametrize(("method", "columns"), [("ohe", 173), ("dbe", 68)])
def test_the_recipe_gives_the_papers_column_counts(method, columns, shared_data, tmp_path):
    catbench.encode(shared_data / "ames" / "train.csv", method, config=RECIPE, map=tmp_path / "map.csv")
    rows = csv.DictReader((tmp_path / "map.csv").read_text().splitlines())
    widths = Counter(row["source"] for row in rows if row["method"] == method)
    assert (len(widths), widths.total()) == (23, columns)


# The slow models are far enough inside the bound for one split to show it.
@pytest.mark.parametrize(("models", "repeats"), [("knn,svr", 20), ("rf,gbr", 1)])
def test_four_models_land_near_table_1(models, repeats, shared_data):
    result = catbench.compare(shared_data / "ames" / "train.csv", config=RECIPE, models=models, repeats=repeats)
    for model in models.split(","):
        assert [result.cell(method, model).mean for method in ("dbe", "ohe")] == pytest.approx(
            TABLE_1[model], abs=0.025
        )


def test_the_script_runs_every_experiment(shared_data, tmp_path):
    small = ["--models=ridge,knn", "--repeats=2", "--trials=2", "--mappings=2"]
    script = [sys.executable, ROOT / "examples" / "ames_paper.py", shared_data / "ames", tmp_path, *small]
    done = subprocess.run(script, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {path.name for path in tmp_path.glob("*.png")} == {"ames-default.png", "ames-tuned.png"}
    summary = (tmp_path / "summary.md").read_text()
    assert all(title in summary for title in ("Table 1, default", "Table 1, tuned", "Table 2", "Random orders"))
    by_split = json.loads((tmp_path / "mappings.json").read_text())["scores"]["ridge"]["dbe"]
    assert all(first != second for first, second in by_split)
