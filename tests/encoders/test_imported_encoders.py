"""Encoders by import path, with the real libraries."""

import io
import json
import sys

import category_encoders
import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from encoding_cases import dataset_of, fitted, loss
from processes import running
from sklearn.base import BaseEstimator

from catbench import compare
from catbench.base.errors import CatbenchError
from catbench.commands.encode.run import encode
from catbench.encoders.registry import resolve_method

HERE = __name__
calls = []


def function(*arguments):
    calls.append("function")


class NoEstimator:
    def __init__(self):
        calls.append("class")


class Length(BaseEstimator):
    """Takes only a Series, and would use a target if it were given one."""

    def fit(self, column, y=None):
        calls.append(y is not None)
        self.longest_ = column.str.len().max()
        return self

    def transform(self, column):
        return column.str.len()


class Means(BaseEstimator):
    """Needs the target without declaring it."""

    def fit(self, frame, y=None):
        self.means_, self.prior_ = pd.Series(y).groupby(frame.iloc[:, 0]).mean(), y.mean()
        return self

    def transform(self, frame):
        return frame.iloc[:, 0].map(self.means_).fillna(self.prior_)


@pytest.fixture(autouse=True)
def no_calls_yet():
    calls.clear()


@pytest.mark.parametrize("name", ["function", "NoEstimator", "calls"])
def test_what_is_not_an_estimator_class_is_refused_without_being_called(name):
    with pytest.raises(CatbenchError, match="not an estimator class"):
        resolve_method(f"{HERE}:{name}")
    assert calls == []


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("no_such_package:Encoder", r"Cannot import.*PYTHONPATH=\."),
        ("category_encoders:Nothing", "has no 'Nothing'"),
        ("sklearn.linear_model:Ridge", "not an estimator class"),
        ("category_encoders:TargetEncoder(smoothin=3)", "Did you mean 'smoothing'"),
    ],
)
def test_a_bad_path_or_parameter_is_explained(method, message):
    with pytest.raises(CatbenchError, match=message):
        resolve_method(method)


def test_checking_a_name_fits_nothing():
    resolve_method(f"{HERE}:Length(min_count=2)+count")
    assert calls == []


def test_a_module_that_fails_as_it_loads_is_not_called_missing(tmp_path, monkeypatch):
    (tmp_path / "gives_up.py").write_text("raise SystemExit('no licence')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(CatbenchError, match=r"^Cannot import gives_up \(SystemExit: no licence\)\.$"):
        resolve_method("gives_up:Encoder")


def test_an_encoder_that_misbehaves_fails_alone_and_with_its_real_reason(table, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "Local", Length, raising=False)
    reasons = {
        "troublemakers:EndsProcess": "exit status 3",
        "troublemakers:GivesUp": "(SystemExit: no licence)",
        "troublemakers:BadTransform": "(KeyError: 'typo')",
        "__main__:Local": "Move Local to a module",
        "troublemakers:Stuck": "time limit",
    }
    quick = {"models": "troublemakers:Steady", "repeats": 1, "jobs": 1, "time_limit": 2}
    good, *bad = compare(table, "y", methods=["numeric", *reasons], **quick).cells
    assert good.status == "ok"
    for cell, reason in zip(bad, reasons.values(), strict=True):
        assert reason in cell.reason and "CatbenchError" not in cell.reason


@pytest.mark.parametrize(
    ("command", "read"),
    [
        ("compare -t y --models troublemakers:Steady --repeats 1 --format json --methods", json.loads),
        ("encode -o - --method", lambda text: pd.read_csv(io.StringIO(text))["town"]),
    ],
)
def test_what_an_encoder_prints_goes_to_stderr(table_file, command, read):
    with running("catbench", *command.split(), "troublemakers:Chatty", table_file) as process:
        out, err = process.communicate()
    assert len(read(out)) and "said in" not in out
    assert "said in Python" in err and "said in C" in err


def test_a_transformer_of_numbers_is_explained(table):
    with pytest.raises(CatbenchError, match="cannot turn a column of text into numbers"):
        encode(table, "sklearn.preprocessing:StandardScaler")


def test_an_encoder_that_can_do_without_the_target_never_sees_it(table):
    result = fitted(dataset_of(table), f"{HERE}:Length")
    assert calls and not any(calls)
    assert set(result.block(0).ravel()) == {len("town 0")}


def test_an_undeclared_need_for_the_target_is_found_and_no_fold_is_named(table):
    rows = dataset_of(table.assign(shop=[f"s{row}" for row in range(240)]), categorical="shop")
    np.testing.assert_allclose(fitted(rows, f"{HERE}:Means").block(1), table.y.mean(), rtol=1e-6)


def test_new_rows_get_what_the_library_gives_with_its_parameters(table):
    new = make_table(30, seed=1)
    new.loc[0, "shop"] = "unseen"
    result = encode(table, "category_encoders:MEstimateEncoder(m=9)", target="y", test=new)
    expected = category_encoders.MEstimateEncoder(m=9).fit(table[["shop"]], table.y).transform(new[["shop"]])
    np.testing.assert_allclose(result.test["shop"].astype(float), expected["shop"], rtol=1e-6)


@pytest.mark.parametrize(("classes", "width"), [(0, 1), (2, 1), (4, 4)])
def test_width_follows_the_task_even_for_a_whole_number_target(classes, width):
    table = make_table(classes=classes)
    rows = dataset_of(table if classes else table.assign(y=table.y.round().astype(int)))
    assert fitted(rows, "sklearn.preprocessing:TargetEncoder").block(0).shape == (240, width)


def test_a_class_with_one_row_is_cross_fitted():
    table = make_table(classes=3)
    table.loc[0, "y"] = "alone"
    assert np.isfinite(fitted(dataset_of(table), "category_encoders:WOEEncoder").block(0)).all()


def test_an_encoder_that_refuses_unseen_levels_gives_them_the_mean(table):
    book = fitted(dataset_of(table), "sklearn.preprocessing:OneHotEncoder").features.codebooks[0]
    np.testing.assert_allclose(book.table[-1], table.town.value_counts(normalize=True).sort_index(), rtol=1e-6)


def named_things(rows=300, seed=0):
    random = np.random.default_rng(seed)
    kind = random.integers(0, 3, rows)
    names = [f"{['walnut table', 'steel chair', 'linen sofa'][k]} {random.integers(500)}" for k in kind]
    return pd.DataFrame({"thing": names, "y": 10.0 + 3 * kind + random.normal(0, 0.3, rows)})


def test_a_text_encoder_reads_levels_that_training_lacks():
    table = named_things()
    assert loss(table, "skrub:StringEncoder", categorical="thing") < 0.3 * loss(table, "ohe", categorical="thing")


def test_a_saved_model_imports_its_text_encoder_only_with_leave(cli, tmp_path):
    named_things().to_csv(tmp_path / "old.csv", index=False)
    (new := named_things(40, seed=1)).to_csv(tmp_path / "new.csv", index=False)
    flags = ["--categorical", "thing", "--model", "ridge", "--repeats", 1, "--jobs", 1, "-o", "m.catbench"]
    assert cli("train", "old.csv", "-t", "y", "--method", "skrub:StringEncoder", *flags).returncode == 0
    refused = cli("predict", "m.catbench", "new.csv", "-o", "p.csv")
    assert refused.returncode == 2
    assert "--allow-import skrub" in " ".join(refused.stderr.split())
    assert cli("predict", "m.catbench", "new.csv", "-o", "p.csv", "--allow-import", "skrub", fresh=True).returncode == 0
    assert (pd.read_csv(tmp_path / "p.csv").y - new.y).abs().mean() < 0.6
