"""Tables with types of their own."""

import pandas as pd
import polars as pl
import pytest

from catbench import CatbenchError, inspect, predict, train
from catbench.base.config import make_settings
from catbench.io.reader import open_table


def read(data):
    with open_table(data, make_settings({})) as table:
        return pl.concat(table.batches()).to_dict(as_series=False), table.declared


def test_pandas_categories_are_declared():
    floors = pd.Categorical([3, None, 1], [3, 2, 1], ordered=True)
    cells, declared = read(pd.DataFrame({0: floors, 1: pd.Categorical(["b ", "a", "a"]), 2: [1, 2, 3]}))
    assert cells == {"0": ["3", None, "1"], "1": ["b", "a", "a"], "2": ["1", "2", "3"]}
    assert declared == {"0": (["3", "2", "1"], True), "1": (["a", "b"], False)}


def test_polars_and_parquet_categories_are_declared(tmp_path):
    frame = pl.DataFrame({"a": ["2", "1"], "b": ["y", "x"]}, {"a": pl.Enum(["2", "1", "0"]), "b": pl.Categorical})
    frame.write_parquet(tmp_path / "t.parquet")
    assert (
        read(frame)[1] == read(tmp_path / "t.parquet")[1] == {"a": (["2", "1", "0"], False), "b": (["x", "y"], False)}
    )
    pd.DataFrame({"zone": pd.Categorical([10, 9]), "n": [1, 2]}).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet")[1] == {"zone": (["9", "10"], False)}


def test_a_timestamp_keeps_its_offset():
    frame = pd.DataFrame({"at": pd.to_datetime(["2024-01-05 10:00", "2024-07-05 10:00"]).tz_localize("Europe/Paris")})
    for data in (frame, pl.from_pandas(frame)):
        assert [(cell[11:16], cell[-6:]) for cell in read(data)[0]["at"]] == [("10:00", "+01:00"), ("10:00", "+02:00")]


def test_nested_columns_are_refused_only_as_features():
    plain = pl.DataFrame({"town": ["a", "b", "c"] * 10, "price": [n * 1.5 for n in range(30)]})
    nested = plain.with_columns(tags=pl.lit(["x", "y"]), raw=pl.lit(b"\xc8"))
    with pytest.raises(CatbenchError, match=r"tags.*raw.*--drop"):
        inspect(nested, target="price")
    model = train(nested, target="price", drop="tags,raw", model="ridge", method="ohe")
    assert predict(model, nested).table.equals(predict(model, plain).table)
    with pytest.raises(CatbenchError, match="lists"):
        predict(model, plain.with_columns(town=pl.lit(["a"])))
