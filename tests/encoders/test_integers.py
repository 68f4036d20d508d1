"""Training rows decide whether whole numbers are a number, a category or both."""

import numpy as np
import pandas as pd
import pytest
from encoding_cases import dataset_of, fitted, loss, records

from catbench.base.config import make_settings
from catbench.data.splits import repeated_splits
from catbench.encoders.scope import encoded_columns, scope_notices

ROWS = 1200


def schools():
    """By their values, `school` and `age` are alike, and `income` is a code."""
    random = np.random.default_rng(0)
    school, age = random.integers(1, 41, (2, ROWS))
    postcode, income = (random.choice(random.integers(10_000, 99_999, 30), ROWS) for _ in range(2))
    effects = random.normal(size=100_000)
    y = effects[school] + effects[postcode] + ((age - 20) / 12) ** 2 + income / 10_000 + random.normal(0, 0.3, ROWS)
    return pd.DataFrame({"school": school, "age": age, "postcode": postcode, "income": income, "y": y})


def test_each_column_gets_the_views_that_the_target_bears_out():
    rows = dataset_of(schools())
    assert [column.kind for column in rows.schema.columns] == ["numeric", "numeric", "unordered", "unordered"]
    assert fitted(rows, "ohe").features.widths(rows.schema) == {"school": 41, "age": 1, "postcode": 30, "income": 1}
    encoded = encoded_columns(rows, repeated_splits(rows, make_settings({"repeats": 2})), False)
    assert "school, postcode (" in scope_notices(rows, encoded)[0]


def test_naming_the_kinds_gains_nothing():
    told = loss(schools(), "ohe", categorical=["school", "postcode"], numeric=["age", "income"])
    assert loss(schools(), "ohe") == pytest.approx(told, rel=0.01)
    assert told < 0.8 * loss(schools(), "ohe", numeric=["school"])


def test_only_the_training_rows_decide():
    table = schools()[["school", "y"]]
    table.loc[: ROWS // 2, "y"] = np.random.default_rng(1).normal(size=ROWS // 2 + 1)
    rows = dataset_of(table)
    assert [fitted(rows.take(half), "ohe").features.width for half in np.split(np.arange(ROWS), 2)] == [1, 41]


def test_copies_of_a_row_are_no_evidence():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"size": random.integers(1, 100, 200), "y": random.normal(size=200)})
    assert fitted(dataset_of(pd.concat([table] * 4)), "ohe").features.width == 1


def test_auto_chooses_for_the_added_levels_within_a_cap():
    (record,) = records(schools(), "auto", max_width=12)
    assert {choice.column for choice in record.choices} == {"school", "postcode"}
    assert record.columns <= 12
