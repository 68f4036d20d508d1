import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

from catbench import CatbenchError, encode

METHOD = "target(smoothing=1)"


def noise(rows, levels, seed=0, number=False, first_id=0):
    """The label has nothing to do with the features, so any link between it and a code is a leak."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"id": first_id + np.arange(rows), "shop": [f"s{k}" for k in random.integers(0, levels, rows)]}
    )
    if number:
        table["size"] = random.normal(size=rows)
    return table.assign(y=random.integers(0, 2, rows))


@pytest.fixture(params=["test", "using"])
def apply(request, tmp_path):
    """The training table's codes and another table's, by either route."""

    def run(train, new, method=METHOD, **options):
        if request.param == "test":
            result = encode(train, method, target="y", test=new, **options)
            return result.table, result.test
        trained = encode(train, method, target="y", save=tmp_path / "e.catbench", **options).table
        return trained, encode(new, using=tmp_path / "e.catbench").table

    return run


@pytest.mark.parametrize("method", [METHOD, "cluster", "dbe-sorted+count"])
@pytest.mark.parametrize("without", [[], ["id", "y"]])
def test_training_rows_among_new_ones_get_their_cross_fitted_codes(apply, table, method, without):
    train, new = table.assign(id=range(240)).iloc[:200], table.assign(id=range(240)).iloc[200:]
    old = train.sample(90, random_state=0)
    old = old.assign(size=old["size"].astype(np.float32), y=old.y.to_numpy()[::-1])
    trained, codes = apply(train, pd.concat([old, new]).drop(columns=without), method)
    encoded = trained.columns.difference(["id", "size", "age", "y"])
    pd.testing.assert_frame_equal(codes.loc[old.index, encoded], trained.loc[old.index, encoded])
    pd.testing.assert_frame_equal(codes.loc[new.index, encoded], apply(train, new, method)[1][encoded])


@pytest.mark.parametrize("options", [{}, {"group": "id"}])
def test_equal_rows_with_different_labels_get_codes_that_hold_neither(apply, options):
    train = noise(300, 30, number=True)
    pairs = train.head(20).assign(shop=[f"own {k}" for k in range(20)])
    train = pd.concat([train, pairs.assign(y=0), pairs.assign(y=1)], ignore_index=True).assign(id=range(340))
    assert apply(train, pairs, **options)[1].shop.to_numpy() == pytest.approx(train.y.mean())


@pytest.mark.parametrize(
    ("levels", "copy"),
    [
        (500, lambda train: train.sample(700, random_state=0).drop(columns=["id", "y"])),
        (500, lambda train: train.sample(700, random_state=0).assign(id=range(5000, 5700))),
        (500, lambda train: pd.concat([train.sample(30, random_state=0), noise(900, 500, 1, first_id=5000)])),
        (500, lambda train: pd.concat([noise(900, 500, 1), train]).drop(columns="id")),
        (4, lambda train: train.sample(100, random_state=0).drop(columns="y")),
        (4, lambda train: train.head(100).drop(columns="id").astype({"y": float})),
    ],
)
def test_copies_of_a_table_of_few_values_are_refused(apply, levels, copy):
    train = noise(1500, levels)
    with pytest.raises(CatbenchError, match="leak"):
        apply(train, copy(train))


@pytest.mark.parametrize(("levels", "rows"), [(3, 1), (3, 1500), (40, 200), (500, 20), (500, 1500)])
def test_new_rows_that_match_by_chance_are_new_whatever_their_labels(apply, levels, rows):
    train, new = noise(1500, levels), noise(rows, levels, seed=1)
    totals, prior = train.groupby("shop").y.agg(["sum", "count"]), train.y.mean()
    expected = new.shop.map((totals["sum"] + prior) / (totals["count"] + 1)).fillna(prior)
    for variant in (new, new.assign(y=1 - new.y), new[["shop"]]):
        assert apply(train, variant)[1].shop.tolist() == pytest.approx(expected.tolist())


def test_equal_rows_that_agree_because_one_label_is_common_are_not_copies(apply):
    train, new = noise(1500, 1000), noise(300, 1000, seed=1)
    train["y"] = (train.id % 20 == 0).astype(int)
    totals, prior = train.groupby("shop").y.agg(["sum", "count"]), train.y.mean()
    expected = new.shop.map((totals["sum"] + prior) / (totals["count"] + 1)).fillna(prior)
    assert apply(train, new[["shop"]])[1].shop.tolist() == pytest.approx(expected.tolist())


def test_a_second_full_grid_is_new(apply):
    grid = [f"s{k}" for k in range(300)]
    train, new = noise(900, 1).assign(shop=grid * 3), noise(300, 1, seed=1, first_id=900).assign(shop=grid)
    assert apply(train, new)[1].shop.equals(apply(train, new.drop(columns="y"))[1].shop)


def test_an_encoder_of_format_1_still_refuses_its_own_file():
    stored = ROOT / "tests/stored/format-1"
    with pytest.raises(CatbenchError, match="leak"):
        encode(stored / "train.csv", using=stored / "encoder.catbench")
