"""New rows as they come from other tools: no header, row names, empty rows and totals."""

import numpy as np
import pandas as pd
import pytest
from conftest import make_table

import catbench
from catbench import CatbenchError

RIDGE = {"method": "ohe", "model": "ridge", "repeats": 2, "cache": False, "jobs": 1}


@pytest.fixture(scope="module")
def model():
    return catbench.train(make_table(), "y", **RIDGE)


@pytest.fixture
def fresh():
    return make_table(20, seed=1).drop(columns="y")


def test_a_file_with_no_header_may_lack_the_target_and_nothing_else(tmp_path):
    path, table = tmp_path / "rows.csv", make_table()[["town", "y", "size", "age"]].assign(ticket=range(240))

    def saved(rows):
        rows.to_csv(path, header=False, index=False)
        return path

    model = catbench.train(saved(table), "column_2", **RIDGE)
    whole = catbench.predict(model, path).table
    without = catbench.predict(model, saved(table.drop(columns="y")))
    pd.testing.assert_frame_equal(without.table, whole)
    assert any("taken to lack the target, column_2" in notice for notice in without.notices)
    assert catbench.explain(model, path).measure == "prediction"
    with pytest.raises(CatbenchError, match="no header and 4 columns, where training had 5"):
        catbench.evaluate(model, path)
    with pytest.raises(CatbenchError, match="no header and 6 columns"):
        catbench.predict(model, saved(table.assign(more=1.5)))


def test_row_names_label_predictions_unless_there_is_an_id(tmp_path, model, fresh):
    fresh.index = [f"car {row}" for row in range(20)]
    fresh.to_csv(tmp_path / "r.csv")
    assert catbench.predict(model, tmp_path / "r.csv").table["column_1"].tolist() == fresh.index.tolist()
    fresh.assign(id=range(20)).to_csv(tmp_path / "r.csv")
    assert catbench.predict(model, tmp_path / "r.csv").table.columns.tolist() == ["id", "y"]


@pytest.mark.parametrize(("end", "notice"), [(",,,", "no values (line 22)"), ("Total,,{},", "(line 22) holds totals")])
def test_a_row_that_is_no_case_is_answered_and_named(tmp_path, model, fresh, end, notice):
    (tmp_path / "new.csv").write_text(fresh.to_csv(index=False) + end.format(fresh["size"].sum()))
    predictions = catbench.predict(model, tmp_path / "new.csv")
    assert predictions.rows == 21
    assert notice in " ".join(predictions.notices)


def test_unseen_levels_are_counted_in_numbers_that_were_found_to_be_categories():
    random = np.random.default_rng(0)
    site = random.integers(0, 12, 400)
    table = pd.DataFrame({"site": site, "y": random.normal(size=12)[site] + random.normal(0, 0.1, 400)})
    model, new = catbench.train(table, "y", **RIDGE), pd.DataFrame({"site": [3, 40, 41, None]})
    assert catbench.inspect(table, target="y").columns[0].kind == "numeric"
    assert catbench.predict(model, new).unseen == {"site": 2}
    assert catbench.encode(table, "ohe", target="y", features=True, test=new).unseen == {"site": 2}
    assert "site (2 rows)" in " ".join(catbench.explain(model, new).notices)
