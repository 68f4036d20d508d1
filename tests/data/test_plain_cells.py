"""The short cut for plain values must give what reading their text gives, and a dict what its row in a batch gets."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from msgspec.structs import replace

import catbench
from catbench.base.config import make_settings
from catbench.base.settings import Settings
from catbench.data.load import load_dataset
from catbench.data.new_rows import NewRows
from catbench.data.plain_cells import plain_cells
from catbench.io.held import HeldTable

DAY = datetime.date(2020, 1, 2)
MOMENTS = [pd.Timestamp(DAY), pd.Timestamp("2020-01-02 10:00"), pd.Timestamp(DAY, tz="Asia/Tokyo"), pd.NaT]
VALUES = {
    "town": ["Ash", "Elm", "ash", " Elm ", "new", "é", "", None, np.nan, "NA", 7, True, "7.0"],
    "code": [10, 20.0, 99, -0.0, 2.5, "10", "10.0", None, 1e20, np.int64(30), np.float32(10)],
    "size": [1.5, 2, None, np.inf, "2.5", "1.200", "1,200", "", "NA", np.float32(0.1), True, 10**17 + 1, 1e-9, pd.NA],
    "flag": ["yes", "no", "Yes", True, 1, 0.0, 2, None, "t"],
    "grade": ["low", "high", "LOW", "other", "", None],
    "day": ["2021-03-04", "2021-02-30", "25/12/2020", "3/4/2020", "12/25/2020", None, DAY, *MOMENTS],
    "price": ["5 kg", 7, None],
}
USUAL = {name: values[0] for name, values in VALUES.items()}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def training():
    cells = {"town": ["Ash", "Elm", "7"], "code": [10, 20, 30], "size": [1.5, 2.25, 4], "flag": ["yes", "no", None]}
    cells |= {"grade": ["low", "high", "low"], "day": ["25/01/2020", "07/06/2021", None]}
    cells |= {"price": ["1 kg", "2 kg", None]}
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: random.permutation(np.array(own * 30, object)) for name, own in cells.items()})
    options = {"target": "y", "categorical": "code", "columns": {"grade": {"order": ["low", "high"]}}}
    return table.infer_objects().assign(y=random.random(90)), options


@pytest.fixture(scope="module")
def schema(training):
    return load_dataset(training[0], make_settings(training[1])).schema


def narrowed(schema, *names):
    return replace(schema, columns=[column for column in schema.columns if column.name in names])


def outcome(schema, data, as_text):
    reader = NewRows(schema, data, Settings())
    try:
        ((rows, _),) = reader._from_text() if as_text else reader
    except catbench.CatbenchError as error:
        return str(error)
    named = [np.array(levels)[codes].tolist() for levels, codes in zip(rows.levels, rows.codes.T, strict=True)]
    return rows.numbers.astype(str).tolist(), named, reader.notices


@pytest.mark.parametrize("name", VALUES)
def test_values_read_as_their_text_does(schema, name):
    schema = narrowed(schema, name)
    for value in VALUES[name]:
        for data in ({name: value}, *(pd.DataFrame({name: [value] * rows}) for rows in (1, 60))):
            if not plain_cells(HeldTable(data), schema).others:
                assert outcome(schema, data, False) == outcome(schema, data, True), value


def test_usual_values_take_the_short_cut(schema):
    row = USUAL | {"size": "2.5", "day": "25/12/2020", "town": "new"}
    schema = narrowed(schema, *set(VALUES) - {"price"})
    for data in (row, pd.DataFrame([row]), pd.DataFrame([row] * 60), pl.DataFrame([row] * 60)):
        assert plain_cells(HeldTable(data), schema).others == []


def test_another_separator_in_training_leaves_the_format_open(schema):
    schema, row = replace(narrowed(schema, "day", "size"), separator=";"), {"day": "3/4/2020", "size": "1.200"}
    assert [column.name for column in plain_cells(HeldTable(row), schema).others] == ["size", "day"]


@pytest.mark.parametrize("rows", [1, 3, 60])
def test_typed_columns_read_as_their_text_does(schema, rows):
    cells = {"town": ["Elm", None, "new"], "code": [30, None, 5], "size": [0.1, None, 3.0], "flag": [True, None, False]}
    cells |= {"grade": ["high", None, "low"], "day": [DAY, None, DAY], "price": [None] * 3}
    cells = {name: (values * 20)[:rows] for name, values in cells.items()}
    pandas, polars = pd.DataFrame(cells), pl.DataFrame(cells)
    narrow = polars.cast({"town": pl.Categorical, "size": pl.Float32})
    for data in (pandas.astype("category"), pandas.astype({"size": "float32", "day": "M8[s]"}), polars, narrow):
        assert outcome(schema, data, False) == outcome(schema, data, True)


@pytest.mark.parametrize(("method", "name"), [("native", "lightgbm"), ("ohe", "xgboost"), ("target", "svr")])
def test_a_dict_gets_the_answer_of_its_row_in_a_batch(training, tmp_path, method, name):
    model = catbench.train(training[0], method=method, model=name, repeats=1, jobs=1, **training[1])
    # A column is refused if none of it can be read, or if most of it is written the other way.
    refused = ("inf", "True", "2", "2021-02-30", "12/25/2020", "1,200")
    random, rows = np.random.default_rng(1), []
    for row in range(8):
        drawn = {column: values[random.integers(len(values))] for column, values in VALUES.items()}
        rows.append(USUAL | {column: value for column, value in drawn.items() if str(value) not in refused})
        rows[-1]["id"] = f"r{row}"
    batch = pd.DataFrame(rows * 100, dtype=object)
    batch.to_csv(tmp_path / "new.csv", index=False)
    alone = [model.predict(row, interval=0.8) for row in rows]
    for data in (batch, tmp_path / "new.csv"):
        assert alone == model.predict(data, interval=0.8)[-len(rows) :].to_dict("records")

    with pytest.raises(catbench.CatbenchError, match="A dict is one row"):
        model.predict(batch[:2].to_dict("list"))
    with pytest.raises(catbench.CatbenchError, match="lacks 6 columns"):
        model.predict({"town": "Ash"})
