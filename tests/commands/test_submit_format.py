import pandas as pd
import pytest

import catbench
from catbench import CatbenchError

BINARY = "id,0,1 a,0.8,0.2 b,0.1,0.9"
THREE = "id,cat,dog,eel a,0.2,0.7,0.1 b,0.5,0.25,0.25"


@pytest.fixture
def submit(tmp_path):
    """Tables are written with a space for each line end."""

    def run(predictions, sample=None, **options):
        def saved(name, text):
            (tmp_path / name).write_text(text.replace(" ", "\n"))
            return tmp_path / name

        options |= {"ids": saved("test.csv", options["ids"])} if "ids" in options else {}
        output = tmp_path / "submission.csv"
        catbench.submit_format(saved("p.csv", predictions), sample and saved("s.csv", sample), output=output, **options)
        return output.read_text().strip().replace("\n", " ")

    return run


@pytest.mark.parametrize(
    ("predictions", "sample", "options", "expected"),
    [
        ("id,y 007,1.50 7,2e3", "ID,Price 7,0 007,0", {}, "ID,Price 7,2e3 007,1.50"),
        ("key,y 2.0,5.5 1.0,6.5", "Id,Price 1,0 2,0", {}, "Id,Price 1,6.5 2,5.5"),
        ("id,y b,5.5 a,6.5", "y,id 0,a 0,b", {}, "y,id 6.5,a 5.5,b"),
        ("y,id 5.5,b 6.5,a", "id,y a,1 b,2", {}, "id,y a,6.5 b,5.5"),
        ("id,y a,5.5 b,6.5", "id,y a,NA b,", {}, "id,y a,5.5 b,6.5"),
        ("id;y a;5,25 b;6,5", "id,y a,0 b,0", {}, "id,y a,5.25 b,6.5"),
        ("id;y a;1\xa0005,25 b;6,5", "id,y a,0 b,0", {}, "id,y a,1005.25 b,6.5"),
        (
            "id,no,yes,reasons_for,reason_1,contribution_1,rest,base a,0.25,0.75,yes,age,0.25,0,0.5",
            "id,y a,0.5",
            {},
            "id,y a,0.75",
        ),
        ("id,fold,y a,0,5.5 b,1,6.5", "id,y a,0 b,0", {}, "id,y a,5.5 b,6.5"),
        ("y 5.5 6.5", "Row,y 1,0 2,0", {"by_position": True}, "Row,y 1,5.5 2,6.5"),
        ("id,y a,5.5 b,6.5 ,7.5", "id,y b,0 a,0", {}, "id,y b,6.5 a,5.5"),
        ("y 5.5 6.5", "id,y b,0 a,0", {"by_position": True}, "id,y b,5.5 a,6.5"),
        ("id,y a,5.5 b,6.5 ,7.5 ,7.5", None, {}, "id,y a,5.5 b,6.5"),
        ('id,y "1,001",5.5 999,6.5', "id,y 999,0 1001,0", {}, "id,y 999,6.5 1001,5.5"),
        ("id,y 1.000,5.5 2.000,6.5", "id,y 2,0 1,0", {}, "id,y 2,6.5 1,5.5"),
        ("column_1,y 7,5.5 3,6.5", "id,y 3,0 7,0", {}, "id,y 3,6.5 7,5.5"),
        ("column_1,y 1,5.5 2,6.5", "id,y 2,0 1,0", {"by_position": True}, "id,y 2,5.5 1,6.5"),
        ("id,y a,1 b,0", "id,y a,0 b,1", {}, "id,y a,1 b,0"),
        ("id,y a,true b,false", "id,y a,False b,True", {}, "id,y a,True b,False"),
        ("id,y a,NA b,EU", "id,y a,EU b,EU", {}, "id,y a,NA b,EU"),
        ("id,y a,1 b,0", "id,y a,0.5 b,0.5", {"proba": False}, "id,y a,1 b,0"),
        (BINARY, "id,y a,0.5 b,0.5", {}, "id,y a,0.2 b,0.9"),
        (BINARY, "id,y a,0 b,0", {"proba": True}, "id,y a,0.2 b,0.9"),
        (BINARY, "id,y a,0 b,0", {"proba": False}, "id,y a,0 b,1"),
        (BINARY, "id,y a,0 b,0", {"positive": 0}, "id,y a,0.8 b,0.1"),
        ("id,No,Yes a,0.8,0.2", "id,y a,Yes", {}, "id,y a,No"),
        ("id,Yes,No a,0.8,0.2", "id,y a,0.5", {}, "id,y a,0.8"),
        (THREE, "id,y a,cat b,cat", {}, "id,y a,dog b,cat"),
        (THREE, "id,is_eel,is_cat,is_dog b,0,0,0 a,0,0,0", {}, "id,is_eel,is_cat,is_dog b,0.25,0.5,0.25 a,0.1,0.2,0.7"),
        ("id,y a,5.5 b,6.5", None, {"id": "Key", "target": "Price"}, "Key,Price a,5.5 b,6.5"),
        ("id,y a,5.5 b,6.5", None, {"ids": "size,id 3,b 4,a"}, "id,y b,6.5 a,5.5"),
        (BINARY, None, {"target": "Churn", "proba": True}, "id,Churn a,0.2 b,0.9"),
        (THREE, None, {}, THREE),
    ],
)
def test_what_is_written(submit, predictions, sample, options, expected):
    assert submit(predictions, sample, **options) == expected


@pytest.mark.parametrize(
    ("predictions", "sample", "message"),
    [
        ("id,y a,1.5", "id,y a,0 b,0 c,0", "missing 2 ids that s.csv has: b, c"),
        ("id,y a,1.5 z,2.5", "id,y a,0", "surplus of 1 id that s.csv lacks: z"),
        ("id,y 7,1.5", "id,y 007,0", "missing 1 id .* 007; and has a surplus"),
        ("id,y a,1.5 a,2.5 b,1", "id,y a,0 b,0", "p.csv has 1 duplicate id in id: a"),
        ("id,y a,1.5", "id,y a,0 a,0", "s.csv has 1 duplicate id"),
        ("id,y a,1.5 ,2.5", "id,y a,0 b,0", "no id on line 3"),
        ("id,y a,inf b, c,NaN d,1.5", "id,y a,0 b,0 c,0 d,0", r"3 missing .* a \(inf\), b \(empty\), c \(NaN\)"),
        ("id,y a,nan b,nan", "id,y a,0 b,0", "2 missing or non-finite"),
        ("id,y a,1.5 b,#N/A c,2.5", "id,y a,0 b,0 c,0", r"b \(#N/A\)"),
        ("id,0,1 a,nan,nan b,0.1,0.9", "id,y a,0.5 b,0.5", r"a \(nan\)"),
        (BINARY, "id,y a,0 b,1", "--labels or --proba"),
        ("id,y a,1 b,0", "id,y a,0.5 b,0.5", "Run predict with --proba"),
        ("id,y a,0.3 b,0.6", "id,y a,0 b,1", "Labels seem to be wanted"),
        ("id,y a,cat b,dog", "id,cat,dog a,0,0 b,0,0", "needs the column cat"),
        ("id,y a,No b,Yes", "id,y a,0 b,1", "spelled as the competition"),
        ("id,bad,good a,0.8,0.2", "id,y a,0.5", "--positive: one of bad, good"),
        (THREE, "id,cat,dog a,0,0 b,0,0", "lacks a column"),
        ("y 5.5 6.5", "id,y 9,0 4,0", "--by-position"),
        ("y 5.5 6.5", "id,y 1,0 2,0", "--by-position"),
        ("y 5.5", "id,y 1,0 2,0", "1 row and no ids"),
        ("y 5.5", None, "no id column"),
    ],
)
def test_what_is_refused(submit, tmp_path, predictions, sample, message):
    with pytest.raises(CatbenchError, match=message):
        submit(predictions, sample)
    assert not (tmp_path / "submission.csv").exists()


def test_the_command_ignores_the_config_and_keeps_its_inputs(cli, tmp_path):
    (tmp_path / "catbench.toml").write_text('separator = ";"\ntarget = "other"')
    (tmp_path / "p.csv").write_text("id,y\na,1.5\n")
    (tmp_path / "s.csv").write_text("Id,Price\na,0\n")
    assert cli("submit-format", "p.csv", "--sample", "s.csv").returncode == 0
    assert (tmp_path / "submission.csv").read_text() == "Id,Price\na,1.5\n"
    assert cli("submit-format", "p.csv", "--sample", "s.csv", "-o", "s.csv").returncode == 2


@pytest.mark.parametrize(
    ("train", "target", "test", "sample"),
    [
        ("ames/train.csv", "SalePrice", "ames/test.csv", "ames/sample_submission.csv"),
        ("titanic.csv", "Survived", "titanic_test.csv", "titanic_sample_submission.csv"),
    ],
)
def test_real_competitions(shared_data, tmp_path, train, target, test, sample):
    model = catbench.train(shared_data / train, target, method="ohe", model="ridge", repeats=1)
    catbench.submit_format(model.predict(shared_data / test), shared_data / sample, output=tmp_path / "out.csv")
    written, wanted = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(shared_data / sample)
    assert written.dtypes.equals(wanted.dtypes) and written.iloc[:, 0].equals(wanted.iloc[:, 0])


def test_a_saved_row_count_is_no_id(submit):
    with pytest.raises(CatbenchError, match="--by-position"):
        submit("column_1,y 1,5.5 2,6.5", "id,y 2,0 1,0")
