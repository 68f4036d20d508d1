"""New rows are read the way training rows were."""

import numpy as np
import pytest

from catbench import CatbenchError
from catbench.base.config import make_settings
from catbench.data.load import load_dataset
from catbench.data.new_rows import NewRows
from catbench.io import delimited

TRAINING = """\
id;floor;town;size;day;y
1;1;Lyon;1.200,5;31/01/2024;a
2;2;Oslo;80,5;01/03/2024;b
3;1;Lyon;61;02/03/2024;a
4;2;Oslo;75;05/03/2024;b
"""


@pytest.fixture
def conform(tmp_path):
    (tmp_path / "train.csv").write_text(TRAINING)
    schema = load_dataset(tmp_path / "train.csv", make_settings({"target": "y", "categorical": "floor"})).schema

    def run(text, labelled=False):
        (tmp_path / "new.csv").write_text(text)
        return NewRows(schema, tmp_path / "new.csv", make_settings({}), labelled)

    return run


def test_columns_and_levels_match_whatever_their_order_or_case(conform):
    [(rows, ids)] = conform("Day,SIZE,town,extra,floor,ID\n,1,LYON,x,2.0,007\n,2,Porto,x,,8.0\n")
    assert ids.to_list() == ["007", "8.0"]
    assert rows.levels == [["1", "2", ""], ["Lyon", "Oslo", "Porto"]]
    assert rows.codes.tolist() == [[1, 0], [2, 2]]


def test_formats_come_from_training_unless_the_file_shows_its_own(conform):
    [(alone, ids)] = conform("floor;town;size;day\n1;Lyon;1.234;01/02/2024\n")
    assert (alone.numbers[0, 0], alone.numbers[0, 3], ids) == (1234, 2, None)
    [(other, _)] = conform("floor,town,size,day\n1,Lyon,1.234,01/02/2024\n1,Lyon,80.5,01/31/2024\n")
    assert (other.numbers[0, 0], other.numbers[0, 3]) == (1.234, 1)


def test_batches_keep_order_and_report_rows_without_a_target(conform, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 60)
    lines = [f"{n},1,Lyon,{n},,{'' if n % 10 == 3 else 'ab'[n % 2]}" for n in range(20)]
    reader = conform("\n".join(["id,floor,town,size,day,y", *lines]), labelled=True)
    batches = list(reader)
    kept = [n for n in range(20) if n % 10 != 3]
    assert len(batches) > 2
    assert [int(label) for _, ids in batches for label in ids] == kept
    assert np.concatenate([rows.positions for rows, _ in batches]).tolist() == kept
    assert np.concatenate([rows.y for rows, _ in batches]).tolist() == [n % 2 for n in kept]
    assert reader.notices == ["Left out 2 rows with no y (line 5, 15)."]
    assert len(reader.sha256) == 64


def test_a_missing_column_and_an_unknown_class_are_named(conform):
    with pytest.raises(CatbenchError, match="lacks 1 column that training had: town"):
        list(conform("floor,size,day\n1,2,\n"))
    with pytest.raises(CatbenchError, match="'c' on line 2"):
        list(conform("floor,town,size,day,y\n1,Lyon,2,,c\n", labelled=True))
