import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from encoding_cases import dataset_of, fitted, loss

import catbench

pytestmark = pytest.mark.filterwarnings("ignore")


def interacting(rows=1500, seed=0):
    """Neither `a` nor `b` says anything alone. `c` acts alone, and `d` is noise."""
    random = np.random.default_rng(seed)
    a, b, c, d = random.integers(0, 6, (4, rows))
    y = 2.0 * ((a + b) % 2) + 0.5 * c + random.normal(0, 0.3, rows)
    columns = {name: [f"{name}{code}" for code in codes] for name, codes in zip("abcd", (a, b, c, d), strict=True)}
    return pd.DataFrame(columns | {"size": random.normal(size=rows).round(3), "y": y - 5})


def pairs_of(table, method="ohe+cross"):
    rows = dataset_of(table)
    numbers = fitted(rows, method).features.numbers(rows.schema)
    return [{number.column.name, number.partner.name} for number in numbers if number.partner]


def test_finds_the_planted_pair_and_no_other():
    assert pairs_of(interacting()) == [{"a", "b"}]


def test_finds_a_category_that_turns_a_number_round():
    table = interacting()
    table["y"] = np.where(table.d < "d3", 1, -1) * table["size"] + np.random.default_rng(1).normal(0, 0.3, len(table))
    assert pairs_of(table) == [{"d", "size"}]


@pytest.mark.parametrize("seed", range(3))
def test_columns_that_add_up_get_no_pair(seed):
    table = make_table(1000, seed)
    assert pairs_of(table.assign(y=np.log(table.y) - 5)) == []


def test_a_linear_model_reaches_the_noise():
    assert loss(interacting(), "ohe") > 0.95
    assert loss(interacting(), "ohe+cross") < 0.37
    assert loss(interacting(), "cross") == loss(interacting(), "effect+cross")


def test_new_rows_get_what_their_pair_adds_and_an_unseen_pair_nothing():
    table, new = interacting(), interacting(50, seed=1).drop(columns="y")
    new.loc[0, "a"] = "another"
    encoder = catbench.CategoryEncoder("drop+cross").set_output(transform="pandas")
    codes = encoder.fit(table.drop(columns="y"), table.y).transform(new).filter(like="_x_").squeeze()
    planted = [2 * ((int(a[1]) + int(b[1])) % 2) - 1 for a, b in zip(new.a[1:], new.b[1:], strict=True)]
    assert codes[0] == 0
    assert codes[1:].tolist() == pytest.approx(planted, abs=0.25)


def test_a_rows_own_target_does_not_reach_a_thin_pairs_value():
    table = interacting(500)
    table["a"] += np.random.default_rng(1).choice(["x", "y"], len(table))
    encoder = catbench.CategoryEncoder("drop+cross").set_output(transform="pandas")
    before, after = (
        encoder.fit_transform(table.drop(columns="y"), y).filter(like="_x_").iloc[:, 0]
        for y in (table.y, table.y + (table.index == 0))
    )
    assert abs(after[0] - before[0]) < 0.01 < 0.08 < (after - before).abs().max()


@pytest.mark.parametrize("model", ["ridge", "knn"])
def test_a_saved_model_credits_both_columns(model, tmp_path):
    catbench.train(interacting(), "y", method="ohe+cross", model=model, repeats=1).save(tmp_path / "m.catbench")
    answers = catbench.load(tmp_path / "m.catbench").predict(interacting(60, seed=1).drop(columns="y"), reasons=5)
    assert [set(pair) for pair in catbench.inspect(tmp_path / "m.catbench").pairs] == [{"a", "b"}]
    names, sizes = (answers.filter(regex=pattern).to_numpy() for pattern in (r"reason_\d$", r"contribution_\d$"))
    credit = {name: np.abs(sizes[names == name].astype(float)).mean() for name in "abd"}
    assert min(credit["a"], credit["b"]) > 2 * credit["d"]


@pytest.mark.parametrize("groups", [10, 60])
def test_few_groups_neither_hide_a_pair_nor_make_one(groups):
    table, random = interacting(), np.random.default_rng(2)
    group = random.integers(0, groups, len(table))
    table = table.assign(g=[f"g{code}" for code in group], y=table.y + random.normal(size=groups)[group])
    table["site"] = [f"s{code % 4}" for code in group]  # A fact about the group, not the row.
    rows = dataset_of(table, group="g")
    assert list(map(set, fitted(rows, "ohe+cross").features.pairs(rows.schema))) == [{"a", "b"}]
