import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, make_table

import catbench
from catbench import CatbenchError
from catbench.models.registry import MODELS

STORED = ROOT / "tests" / "stored" / "format-1"
QUICK = {"repeats": 2, "jobs": 1, "cache": False}
METHODS = {"ridge": "ohe", "enet": "dbe", "svr": "ohe", "tree": "ohe", "xgboost": "ohe", "lightgbm": "native"}


def by_column(table):
    ranks = [name.removeprefix("reason_") for name in table if name.startswith("reason_")]
    pairs = ([(row[f"reason_{k}"], row[f"contribution_{k}"]) for k in ranks] for _, row in table.iterrows())
    return pd.DataFrame(map(dict, pairs))


def check_sums(model, rows):
    """With every column given, nothing is left for `rest` to hide."""
    classes = model.saved.schema.classes
    table = model.predict(rows, proba=bool(classes), reasons=100)
    if classes:
        predictions = np.array([row[row.reasons_for] for _, row in table.iterrows()])
    else:
        predictions = table[model.result.dataset.target].to_numpy()
    total = table.base + table.filter(like="contribution_").sum(axis=1)
    assert total.to_numpy() == pytest.approx(predictions, rel=1e-4, abs=1e-4)
    assert (total + table.rest).to_numpy() == pytest.approx(predictions, rel=1e-7, abs=1e-7)
    return table


@pytest.mark.parametrize(
    ("name", "classes"), [*((name, 0) for name in MODELS), ("ridge", 3), ("xgboost", 3), ("lightgbm", 2), ("knn", 3)]
)
def test_contributions_add_up_and_depend_on_no_other_row(name, classes):
    model = catbench.train(make_table(classes=classes), "y", method=METHODS.get(name, "target"), model=name, **QUICK)
    rows = make_table(30, seed=1).drop(columns="y").replace("shop 03", "a new shop")
    table = check_sums(model, rows)
    pd.testing.assert_frame_equal(model.predict(rows[7:9], proba=bool(classes), reasons=100), table[7:9], atol=1e-8)
    if classes < 3:
        assert np.corrcoef(by_column(table)["size"], rows["size"])[0, 1] > 0.5


@pytest.mark.parametrize("name", ["ridge", "svr"])
def test_contributions_are_the_planted_terms(name):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"side": ["left", "right"] * 200, "x": random.uniform(-1, 1, 400), "z": random.random(400)})
    terms = pd.DataFrame({"side": np.where(table.side == "left", -2, 2), "x": 3 * (table.x - table.x.mean())})
    model = catbench.train(table.assign(y=terms.sum(axis=1)), "y", method="ohe", model=name, **QUICK)
    found = model.predict(table[:20], reasons=2)
    assert by_column(found)[["side", "x"]].to_numpy() == pytest.approx(terms[:20].to_numpy(), abs=0.35)
    assert (found.contribution_1.abs() >= found.contribution_2.abs()).all()


@pytest.mark.parametrize("name", ["ridge", "tree", "lightgbm"])
@pytest.mark.parametrize("metric", ["rmse", "rmsle"])
def test_the_base_is_the_average_prediction_on_the_models_scale(name, metric):
    table = make_table(600)
    table["size"] = np.exp(1.5 * table["size"]).round(3)  # A long tail, which a few quantiles would miss.
    model = catbench.train(table, "y", method="ohe", model=name, metric=metric, jobs=1)
    predictions = model.predict(table).y
    average = predictions.mean() if metric == "rmse" else np.expm1(np.log1p(predictions).mean())
    assert model.predict(table[:1], reasons=1).base[0] == pytest.approx(average, rel=0.025)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosters_give_their_librarys_own_values(library):
    import lightgbm
    import xgboost

    table = make_table()[["size", "age", "y"]]
    model = catbench.train(table, "y", method="ohe", model=library, metric="rmse", **QUICK)
    pipeline, rows = model.saved.members[0].pipeline, table[["size", "age"]][:20]
    x, content = pipeline.features.scaling.apply(rows.to_numpy(copy=True)), pipeline.learner.predictor.content.tobytes()
    if library == "lightgbm":
        own = lightgbm.Booster(model_str=content.decode()).predict(x, pred_contrib=True)
    else:
        own = xgboost.Booster(model_file=bytearray(content)).predict(xgboost.DMatrix(x), pred_contribs=True)
    found = by_column(model.predict(rows, reasons=2))[["size", "age"]].to_numpy()
    assert found == pytest.approx(own[:, :2] * pipeline.learner.output.scale, rel=1e-3, abs=1e-2)


@pytest.mark.parametrize("name", ["ridge", "lightgbm", "knn"])
def test_under_an_exposure_they_add_up_to_the_total(name, table):
    table = table.assign(years=np.resize([0.5, 1, 4], len(table)))
    model = catbench.train(table, "y", method="ohe", model=name, exposure="years", **QUICK)
    check_sums(model, table[:9])
    assert "years" not in {item.column for item in model.explain(table.drop(columns="y")).importance}


def test_an_ensemble_has_reasons_and_an_explanation(table):
    model = catbench.ensemble(table, "y", methods="ohe", models="ridge,tree", strategy="mean", jobs=1)
    assert len(model.saved.members) == 2
    check_sums(model, table[:20])
    assert {item.column for item in model.explain(make_table(seed=1)).importance[:2]} == {"town", "size"}


@pytest.mark.parametrize("name", ["regression", "classes"])
def test_released_files_have_reasons(name):
    check_sums(catbench.load(STORED / f"{name}.catbench"), STORED / "new.csv")


def test_a_target_may_be_called_as_an_added_column_is(table):
    model = catbench.train(table.rename(columns={"y": "base"}), "base", method="ohe", model="ridge", **QUICK)
    assert list(model.predict(table[:2], reasons=1)) == ["base", "reason_1", "contribution_1", "rest", "base__2"]
    with pytest.raises(CatbenchError, match="--reasons"):
        model.predict(table, reasons=0)
