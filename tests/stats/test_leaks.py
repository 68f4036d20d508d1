"""Features that give the target away, and the splits that keep customers and dates from doing so."""

import json

import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from encoding_cases import dataset_of, fitted, loss

from catbench.base.config import make_settings
from catbench.base.errors import CatbenchError
from catbench.commands.inspect import inspect
from catbench.data.load import load_dataset
from catbench.data.splits import repeated_splits
from catbench.runner.experiment import open_experiment
from catbench.stats.leaks import leak_notices, leaking_columns


def normal(rows=240):
    return np.random.default_rng(8).normal(size=rows)


@pytest.mark.parametrize(
    "make",
    [
        lambda y: y,
        lambda y: -np.log(y),
        lambda y: y * (1 + 0.03 * normal()),
        lambda y: y.where(normal() > -0.5),
        lambda y: pd.qcut(y, 12, labels=list("abcdefghijkl")).astype(str),
    ],
    ids=["copy", "monotone", "near copy", "copy with gaps", "bands"],
)
def test_names_a_feature_made_from_a_numeric_target(table, make):
    assert leaking_columns(dataset_of(table.assign(leak=make(table.y)))) == ["leak"]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "make",
    [
        lambda y: y.str.upper(),
        lambda y: y.where(np.arange(240) % 100 > 0, "class 0"),
        lambda y: y + pd.Series(np.arange(240) % 9).astype(str),
        lambda y: y.str[-1].astype(int) + 0.1 * normal(),
    ],
    ids=["copy", "near copy", "finer levels", "score"],
)
def test_names_a_feature_made_from_the_class(make, classes):
    table = make_table(classes=classes)
    assert leaking_columns(dataset_of(table.assign(leak=make(table.y)))) == ["leak"]


@pytest.mark.parametrize("cells", [normal(), np.resize(["cost", "moved"], 240)], ids=["numbers", "labels"])
def test_names_a_feature_filled_for_one_class(cells):
    table, some = make_table(classes=3), np.arange(240) % 2 == 0
    table = table.assign(reason=pd.Series(cells).where(some & (table.y == "class 1")))
    (notice,) = leak_notices(dataset_of(table.assign(sparse=pd.Series(cells).where(some))))
    assert notice.startswith("'reason' is filled in only where 'y' is class 1.")


def test_is_quiet_on_strong_features_rare_levels_sorted_files_and_repeated_rows(table):
    table = table.assign(strong=np.log(table.y) + 0.25 * normal(), name=[f"n{row % 230}" for row in range(240)])
    assert table.strong.corr(np.log(table.y)) > 0.9
    assert leaking_columns(dataset_of(table.sort_values("y"), categorical="name")) == []
    assert leaking_columns(dataset_of(pd.concat([table] * 3), categorical="name")) == []


def test_is_quiet_on_the_real_data_sets(shared_data):
    for task in json.loads((shared_data / "tasks.json").read_text()).values():
        settings = make_settings({key: task.get(key) for key in ("target", "categorical")})
        assert leaking_columns(load_dataset(shared_data / task["file"], settings)) == [], task["file"]


def test_commands_give_the_notice(table):
    table = table.assign(tax=0.2 * table.y)
    for notices in (open_experiment(table, make_settings({"target": "y"})).notices, inspect(table, target="y").notices):
        assert any("'tax' alone gives away the target 'y'" in notice for notice in notices)


def customers():
    """Each customer has a nickname and a level of spending, and nothing predicts a new customer's."""
    customer = np.arange(600) // 6
    y = normal(100)[customer] + 0.3 * normal(700)[100:]
    return pd.DataFrame({"customer": customer, "nickname": [f"c{k}" for k in customer], "y": y})


@pytest.mark.parametrize("method", ["ohe", "target", "dbe-sorted", "auto", "category_encoders:TargetEncoder"])
def test_group_splits_give_no_credit_for_knowing_the_customer(method):
    table = customers()
    assert loss(table, method, drop="customer") < 0.6 * table.y.std()
    assert loss(table, method, group="customer") == pytest.approx(loss(table, "drop", group="customer"), rel=0.05)


@pytest.mark.parametrize("method", ["target", "dbe-sorted"])
def test_cross_fitting_keeps_a_group_together(method):
    assert not np.ptp(fitted(dataset_of(customers(), group="customer"), method).block(0), axis=0).any()


def test_cross_fitting_keeps_copies_together():
    table = pd.DataFrame({"name": [f"n{row}" for row in range(50)], "y": normal(50)})
    assert np.ptp(fitted(dataset_of(pd.concat([table] * 4)), "target").block(0)) == 0


def test_rows_identical_by_chance_are_not_folded_by_their_target():
    random = np.random.default_rng(0)
    level, share = random.integers(0, 6, 2000), np.linspace(0.2, 0.8, 6)
    table = pd.DataFrame({"kind": [f"k{k}" for k in level], "y": random.random(2000) < share[level]})
    np.testing.assert_allclose(fitted(dataset_of(table), "target").block(0)[:, 0], share[level], atol=0.1)


def splits_of(table, **options):
    return repeated_splits(dataset_of(table, **options), make_settings({"repeats": 6}))


def test_a_group_stays_on_one_side():
    table = customers()
    for split in splits_of(table, group="customer"):
        assert not set(table.customer[split.train]) & set(table.customer[split.test])
        assert (len(split.train), len(split.test)) == (450, 150)


@pytest.mark.parametrize("options", [{}, {"group": "customer"}])
def test_time_splits_train_on_earlier_days_only(options):
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(600) // 4, "D")
    table = customers().assign(day=days.strftime("%Y-%m-%d")).sample(frac=1, random_state=0).reset_index(drop=True)
    splits = splits_of(table, time="day", **options)
    assert len({table.day[split.test].min() for split in splits}) == 6
    assert table.day[splits[0].test].max() == table.day.max()
    for split in splits:
        assert table.day[split.train].max() < table.day[split.test].min()
        assert not options or not set(table.customer[split.train]) & set(table.customer[split.test])


@pytest.mark.parametrize("options", [{"group": "nobody"}, {"time": "never"}, {"time": "nickname"}])
def test_an_unusable_split_column_is_named(options):
    with pytest.raises(CatbenchError, match=next(iter(options.values()))):
        splits_of(customers(), **options)
