"""Files that earlier runs wrote must go on opening, under any supported versions of the libraries."""

from pathlib import Path
from typing import get_args

import pandas as pd
import pytest

import catbench
from catbench.storage import saved
from catbench.storage.archive import FORMAT
from catbench.storage.foreign import ForeignModel
from catbench.storage.parameters import TunedParameters
from catbench.storage.results import read_result


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request):
    return Path(__file__).parents[1] / "stored" / f"format-{request.param}"


@pytest.mark.parametrize("name", ["regression", "classes"])
def test_models_predict_what_they_did(stored, name):
    predicted = catbench.load(stored / f"{name}.catbench").predict(stored / "new.csv", proba=name == "classes")
    pd.testing.assert_frame_equal(predicted, pd.read_csv(stored / f"{name}.expected.csv"), rtol=1e-6)


@pytest.mark.parametrize(("name", "options"), [("counts", {"interval": 0.8}), ("labels", {"reasons": 1})])
def test_the_parts_that_format_2_added_answer_as_they_did(name, options):
    folder = Path(__file__).parents[1] / "stored" / "format-2"
    model = catbench.load(folder / f"varied-{name}.catbench")
    features = model.saved.members[0].pipeline.features
    assert features.crosses and features.embeddings and features.views.added_levels
    assert model.saved.intervals or (model.saved.rule and model.saved.calibration)
    expected = pd.read_csv(folder / f"varied-{name}.expected.csv")
    pd.testing.assert_frame_equal(model.predict(folder / "varied.csv", **options), expected, rtol=1e-5)


def test_the_newest_files_hold_every_kind_of_predictor():
    files = (Path(__file__).parents[1] / "stored" / f"format-{FORMAT}").glob("[rc]*.catbench")
    kinds = {type(member.pipeline.learner.predictor) for path in files for member in catbench.load(path).saved.members}
    assert kinds == set(get_args(saved._PREDICTORS)) - {ForeignModel}


def test_the_encoder_encodes_as_it_did(stored, tmp_path):
    catbench.encode(stored / "new.csv", using=stored / "encoder.catbench", output=tmp_path / "new.csv")
    assert (tmp_path / "new.csv").read_text() == (stored / "encoder.expected.csv").read_text()


def test_the_result_serves_as_a_baseline(stored):
    result = catbench.compare(stored / "train.csv", "y", repeats=2, baseline=stored / "result.json")
    assert [check.paired for check in result.checks] == [True, True]


def test_the_parameters_remember_their_rows(stored):
    assert catbench.train(stored / "train.csv", params=stored / "params.json").result.best.optimistic


@pytest.mark.parametrize(("estimator", "expected"), [("SVR", {"C": 2, "epsilon_scale": 0.3}), ("Ridge", {"C": 2})])
def test_an_epsilon_searched_in_format_1_keeps_its_meaning(estimator, expected):
    result = read_result(Path(__file__).parents[1] / "stored" / "format-1" / "params.json")
    cell = result.cells[0]
    cell.model, cell.estimator, cell.tuned = "svr", estimator, {"C": 2, "epsilon": 0.3}
    assert TunedParameters(result, result.search).get(cell.method, "svr") == expected


def test_a_suites_result_opens_whole(tmp_path):
    path = Path(__file__).parents[1] / "stored" / "format-2" / "suite.json"
    catbench.write_report(path, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert all(text in page for text in ("Best encoding: ohe", "numeric", "table 0", "table 1"))
