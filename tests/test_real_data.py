"""Every real data set goes through the main commands with only its target named."""

import json

import pytest

import catbench

NAMES = [
    *("ames", "employee_salaries", "melbourne", "used_cars", "bigmart", "mercedes", "student_por"),
    *("amazon_access", "bank", "titanic", "midwest_survey"),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_from_file_to_predictions(shared_data, name, tmp_path):
    task = json.loads((shared_data / "tasks.json").read_text())[name]
    path, options = shared_data / task["file"], {"target": task["target"], "categorical": task.get("categorical")}
    assert task["target"] in str(catbench.inspect(path, **options))
    encoded = catbench.encode(path, "dbe", **options).table
    result = catbench.compare(path, methods="dbe,target", models="ridge,lightgbm", repeats=1, **options)
    assert (result.metric == "logloss") == (task["metric"] == "logloss")
    assert result.best.mean < 0.9 * result.constant
    catbench.train(path, method="target", model="ridge", repeats=1, **options).save(tmp_path / "m.catbench")
    assert len(catbench.load(tmp_path / "m.catbench").predict(path)) == len(encoded) == result.dataset.rows


def test_awkward_spellings_of_one_table_give_the_same_scores(shared_inputs):
    def scores(name):
        return (
            catbench.compare(shared_inputs / name, "price", methods="dbe,target", models="ridge", repeats=3)
            .to_frame()
            .scores
        )

    others = ("spreadsheet_european.csv", "spreadsheet_unicode.txt", "money.csv", "trailing_comma.csv", "padded.csv")
    for name in others:
        assert scores(name).tolist() == scores("clean.csv").tolist(), name


@pytest.mark.parametrize(
    ("name", "options", "metric"),
    [
        ("markup.csv", {"target": "price"}, "rmsle"),
        ("negative_target.csv", {"target": "price"}, "rmse"),
        ("rare_class.csv", {"target": "grade", "task": "classification"}, "logloss"),
    ],
)
def test_every_model_runs_on_awkward_files(shared_inputs, name, options, metric):
    result = catbench.compare(shared_inputs / name, methods="ohe", repeats=2, **options)
    assert [cell.status for cell in result.cells] == ["ok"] * 10
    assert result.metric == metric
