import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import catbench
from catbench.base.config import make_settings
from catbench.data.load import load_dataset
from catbench.data.splits import repeated_splits

REGRESSORS = {
    "ridge": linear_model.Ridge(),
    "enet": linear_model.ElasticNet(),
    "knn": neighbors.KNeighborsRegressor(),
    "svr": svm.SVR(),
    "mlp": neural_network.MLPRegressor(random_state=0),
    "rf": ensemble.RandomForestRegressor(random_state=0),
    "gbr": ensemble.GradientBoostingRegressor(random_state=0),
    "xgboost": XGBRegressor(n_jobs=1),
    "lightgbm": LGBMRegressor(n_jobs=1, verbose=-1),
    "tree": tree.DecisionTreeRegressor(random_state=0),
}
CLASSIFIERS = {
    "ridge": linear_model.LogisticRegression(),
    "knn": neighbors.KNeighborsClassifier(),
    "svr": CalibratedClassifierCV(svm.SVC(), ensemble=False),
    "rf": ensemble.RandomForestClassifier(random_state=0),
    "xgboost": XGBClassifier(n_jobs=1),
    "lightgbm": LGBMClassifier(n_jobs=1, verbose=-1),
}


def plain_pipeline(method, model):
    encoder = OneHotEncoder(sparse_output=False) if method == "ohe" else OrdinalEncoder()
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = ColumnTransformer([("numbers", numbers, ["size", "age"]), ("levels", encoder, ["town", "shop"])])
    return make_pipeline(
        columns, FunctionTransformer(lambda x: x.round(14).astype(np.float32).astype(np.float64)), model
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["ohe", "numeric"])
def test_library_scores_match_a_plain_pipeline(table, method):
    table.loc[::9, "age"] = np.nan
    result = catbench.compare(table, "y", methods=method, params="library", repeats=2, seed=0)
    y = np.log1p(table["y"])
    for name, model in REGRESSORS.items():
        expected = []
        for train, test in ShuffleSplit(2, test_size=0.25, random_state=0).split(table):
            fitted = plain_pipeline(method, model).fit(table.iloc[train], y[train])
            expected.append(root_mean_squared_error(y[test], fitted.predict(table.iloc[test]).clip(0)))
        assert result.cell(method, name).scores == pytest.approx(expected, rel=1e-4), name
        assert result.cell(method, name).estimator == type(model).__name__


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [2, 3])
def test_library_scores_match_a_plain_pipeline_for_classes(classes):
    table = make_table(classes=classes)
    result = catbench.compare(table, "y", methods="ohe", models=list(CLASSIFIERS), params="library", repeats=2)
    y = table["y"].str[-1].astype(int).to_numpy()
    for name, model in CLASSIFIERS.items():
        expected = []
        for train, test in StratifiedShuffleSplit(2, test_size=0.25, random_state=0).split(table, y):
            fitted = plain_pipeline("ohe", model).fit(table.iloc[train], y[train])
            expected.append(log_loss(y[test], fitted.predict_proba(table.iloc[test])))
        assert result.cell("ohe", name).scores == pytest.approx(expected, rel=1e-3), name


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("rows", [60, 2800])
def test_every_default_model_beats_the_constant(classes, rows):
    result = catbench.compare(make_table(rows, classes=classes), "y", methods="target,native", repeats=2)
    ran = [cell for cell in result.cells if cell.status == "ok"]
    assert {cell.model for cell in ran if cell.method == "native"} == {"gbr", "xgboost", "lightgbm"}
    assert len(ran) == 13
    assert max(cell.mean for cell in ran if rows > 60 or cell.model == "ridge") < result.constant


def test_scores_depend_on_neither_workers_nor_other_cells(table):
    whole = catbench.compare(table, "y", methods="ohe,dbe,target", repeats=2, jobs=2, cache=False)
    part = catbench.compare(
        table, "y", methods="target,dbe", models="tree,mlp,lightgbm,svr", repeats=2, jobs=1, cache=False
    )
    for cell in part.cells:
        assert cell.scores == whole.cell(cell.method, cell.model).scores


def test_identical_rows_stay_on_one_side(table):
    doubled = pd.concat([table, table.head(100)], ignore_index=True)
    settings = make_settings({"target": "y", "repeats": 5})
    for split in repeated_splits(load_dataset(doubled, settings), settings):
        assert doubled.iloc[split.train].merge(doubled.iloc[split.test]).empty
        assert len(split.train) + len(split.test) == len(doubled)
    options = {"methods": "ohe", "models": "tree", "params": "library", "repeats": 4}
    leaky = catbench.compare(doubled, "y", split_duplicates=True, **options)
    assert leaky.best.mean < 0.9 * catbench.compare(doubled, "y", **options).best.mean


def test_one_failure_stops_nothing_else(cli, table_file):
    done = cli(
        "compare",
        table_file,
        "-t",
        "y",
        "--models",
        "ridge,tree(monotonic_cst=[1])",
        "--repeats",
        2,
        "--format",
        "json",
    )
    cells = json.loads(done.stdout)["cells"]
    assert done.returncode == 1
    assert {(cell["model"][:4], cell["status"]) for cell in cells if cell["method"] != "native"} == {
        ("ridg", "ok"),
        ("tree", "failed"),
    }
    assert "monotonic_cst" in cells[1]["reason"]


def test_negative_predictions_are_clipped_and_counted():
    x = np.linspace(0, 1, 80) ** 1.01
    table = pd.DataFrame({"kind": list("ab") * 40, "x": x, "y": np.maximum(0, 100 * x - 50)})
    cell = catbench.compare(table, "y", methods="ohe", models="ridge", metric="rmsle", log_target=False, repeats=3).best
    assert cell.clipped > 0
    assert np.isfinite(cell.scores).all()


def test_no_features_scores_the_constant(table):
    result = catbench.compare(table[["town", "y"]], "y", methods="drop", models="ridge,rf", repeats=3)
    assert [cell.mean for cell in result.cells] == pytest.approx([result.constant] * 2)


def test_a_class_of_one_row_breaks_no_model():
    table = make_table(60, classes=3)
    table.loc[7, "y"] = "lonely"
    for params in ("default", "library"):
        result = catbench.compare(table, "y", methods="ohe", repeats=2, params=params)
        assert [cell.status for cell in result.cells] == ["ok"] * 10
    assert any("lonely" in notice for notice in result.notices)


def test_native_pools_levels_past_a_models_limit(table):
    table = make_table(1500).assign(shop=[f"s{row % 300}" for row in range(1500)])
    result = catbench.compare(table, "y", methods="native", models="gbr,lightgbm", repeats=1)
    assert "pooled" in result.cell("native", "gbr").notes[0]
    assert result.cell("native", "lightgbm").notes == []


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t, {"target": "yy"}, "no column 'yy'"),
        (lambda t: t, {"methods": "dbf"}, "Did you mean 'dbe'"),
        (lambda t: t, {"models": "xgb"}, "no model 'xgb'"),
        (lambda t: t, {"models": "ridge(alpah=2)"}, "Did you mean 'alpha'"),
        (lambda t: t, {"metric": "auc"}, "for classification"),
        (lambda t: t, {"repeats": 0}, "repeats"),
        (lambda t: t, {"test_size": 0.999}, "too few rows"),
        (lambda t: t, {"params": "nowhere.json"}, "nowhere.json"),
        (lambda t: t, {"colour": "red"}, "no option 'colour'"),
        (lambda t: t, {"model": "ridge"}, "takes models"),
        (lambda t: t, {"fold_column": "town", "group": "shop"}, "Keep one"),
        (lambda t: t, {"metric": "r2", "test_size": 0.001}, "same target"),
        (lambda t: t.head(8), {}, "too few"),
        (lambda t: t[["y"]], {}, "no column to predict from"),
        (lambda t: t.assign(y=t.y - 100), {"metric": "rmsle"}, "--metric rmse"),
    ],
)
def test_bad_input_is_refused_before_fitting(table, change, options, message, monkeypatch):
    monkeypatch.setattr("catbench.commands.compare.run.open_runner", None)
    with pytest.raises(catbench.CatbenchError, match=message):
        catbench.compare(change(table), **{"target": "y"} | options)


def test_table_fits_80_columns_and_json_is_saved(cli, table_file, tmp_path):
    done = cli("compare", table_file, "-t", "y", "--models", "ridge,lightgbm", "--repeats", 5, "-o", "out.json")
    saved = json.loads((tmp_path / "out.json").read_text())
    best = next(cell for cell in saved["cells"] if cell["verdict"] == "best")
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert "\x1b" not in done.stdout + done.stderr
    for words in (
        f"Best: {best['method']} + {best['model']}",
        "Next: catbench train --from out.json",
        "memory",
        "constant",
        "95% interval",
    ):
        assert words in done.stdout
    assert saved["format"] == 1
    assert saved["dataset"].items() >= {"name": "table.csv", "rows": 240, "target": "y", "task": "regression"}.items()
    assert len(best["scores"]) == 5


def test_the_sample_is_used_only_when_nothing_is_at_stake(cli):
    done = cli("compare", "--models", "ridge", "--repeats", 2, "--format", "json")
    assert json.loads(done.stdout)["dataset"]["synthetic"]
    assert "synthetic" in done.stderr
    for flags in (["-t", "price"], ["-o", "out.json"], ["--threshold", 1], ["missing.csv", "-t", "y"]):
        assert cli("compare", *flags).returncode == 2


def test_flags_win_over_the_config(cli, table_file, tmp_path):
    (tmp_path / "catbench.toml").write_text('data = "table.csv"\ntarget = "y"\nrepeats = 3\nmodels = ["ridge"]\n')
    cells = json.loads(cli("compare", "--repeats", 2, "--methods", "dbe", "--format", "json").stdout)["cells"]
    assert [(cell["model"], len(cell["scores"])) for cell in cells] == [("ridge", 2)]
    (tmp_path / "catbench.toml").write_text("repeets = 3\n")
    assert "Did you mean 'repeats'" in cli("compare").stderr


def test_help_imports_no_numeric_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "catbench", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "compare" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "polars", "sklearn", "scipy"}


def test_default_boosters_learn_how_few_columns_interact():
    first, second = np.random.default_rng(0).integers(0, 2, (2, 600))
    table = pd.DataFrame({"a": np.array(["l", "r"])[first], "b": np.array(["u", "d"])[second], "y": first ^ second})
    table["noise"] = np.random.default_rng(1).normal(size=600)
    result = catbench.compare(table, "y", methods="numeric", models="xgboost,lightgbm,gbr", repeats=2)
    assert max(cell.mean for cell in result.cells) < 0.5 * result.constant


def test_parameters_that_users_set_take_effect(table):
    models = "svr,svr(kernel=linear),svr(gamma=2),lightgbm,lightgbm(subsample=0.5),lightgbm(objective=poisson)"
    result = catbench.compare(table, "y", methods="ohe", models=models, repeats=np.int64(2))
    assert len({cell.mean for cell in result.cells} - {None}) == 6


def test_a_counter_named_as_time_stays_a_feature(table):
    table = table.assign(day=np.arange(len(table)), y=table.y * np.exp(np.arange(len(table)) / 30))
    result = catbench.compare(table, "y", time="day", methods="ohe", models="ridge", repeats=2)
    assert result.best.mean < 0.3 * result.constant


def test_no_output_replaces_the_config(cli, table_file, tmp_path):
    (tmp_path / "catbench.toml").write_text('target = "y"\n')
    assert cli("compare", table_file, "-o", "catbench.toml").returncode == 2
    assert (tmp_path / "catbench.toml").read_text() == 'target = "y"\n'


def test_rows_identical_by_chance_are_not_sorted_by_target():
    random = np.random.default_rng(0)
    shop, day = random.integers(0, 5, (2, 2000))
    table = pd.DataFrame({"shop": [f"s{k}" for k in shop], "day": [f"d{k}" for k in day]})
    table["y"] = random.random(2000) < 0.1 + 0.2 * shop
    result = catbench.compare(table, "y", methods="ohe,target", models="lightgbm", repeats=3)
    assert max(cell.mean for cell in result.cells) < 0.9 * result.constant
    assert any("separate cases" in notice for notice in result.notices)
