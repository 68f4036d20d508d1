import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from sklearn.metrics import root_mean_squared_error

import catbench
from catbench import CatbenchError, Settings
from catbench.encoders.features import FeaturePlan
from catbench.models.fitting import Encoded
from catbench.models.pipeline import Pipeline
from catbench.models.registry import MODELS, Candidate
from catbench.runner.experiment import open_experiment

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
QUICK = {"methods": "ohe", "models": "ridge", "repeats": 2, "jobs": 1}


def trained(table, model, method="ohe", preset="default", **options):
    experiment = open_experiment(table, Settings(target="y", **options))
    encoded = Encoded(experiment.dataset, FeaturePlan(method), experiment.objective, (0,))
    fitted = encoded.fit(Candidate(model, model, preset))
    return Pipeline(encoded.features, fitted.learner).predict(experiment.dataset), fitted.notes


@pytest.mark.parametrize(
    ("model", "preset", "method", "classes", "metric"),
    [
        *((model, "library", "ohe", 0, None) for model in ("ridge", "enet", "tree", "knn", "xgboost")),
        ("ridge", "library", "count", 3, None),
        ("ridge", "default", "ohe", 0, None),
        ("ridge", "default", "ohe", 0, "poisson"),
        ("ridge", "default", "numeric", 2, None),
    ],
)
def test_a_whole_weight_repeats_its_row(model, preset, method, classes, metric):
    table, times = make_table(classes=classes), np.random.default_rng(0).integers(0, 4, 240)
    table.loc[::7, "size"] = np.nan
    weighted, _ = trained(table.assign(w=times), model, method, preset, weight="w", metric=metric)
    repeated, _ = trained(table.loc[table.index.repeat(times)], model, method, preset, metric=metric)
    np.testing.assert_allclose(np.repeat(weighted, times[times > 0], axis=0), repeated, rtol=2e-3, atol=2e-3)


def two_populations(rows, classes):
    """The heavy rows follow the town one way, and the more numerous light ones the other."""
    random = np.random.default_rng(0)
    town, heavy = random.integers(2, size=rows), random.random(rows) < 0.4
    y = np.where(heavy, town, 1 - town)
    y = np.array(["no", "yes"])[y] if classes else y + random.normal(0, 0.1, rows)
    columns = {"town": np.array(["a", "b"])[town], "x": random.normal(size=rows).round(4), "y": y}
    return pd.DataFrame(columns | {"w": np.where(heavy, 950.5, 20.5)}), town


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(
    ("model", "rows"),
    [*((model, 300) for model in MODELS), *((m, 2100) for m in ("svr", "gbr", "xgboost", "lightgbm"))],
)
def test_no_model_ignores_weights(model, rows, classes):
    table, town = two_populations(rows, classes)
    predicted, notes = trained(table, model, weight="w")
    predicted = predicted[:, 1] if classes else predicted
    assert predicted[town == 1].mean() - predicted[town == 0].mean() > 0.3
    assert any("resampled" in note for note in notes) == (model == "knn")


@pytest.mark.parametrize("method", ["target", "sklearn.preprocessing:TargetEncoder"])
def test_target_means_are_weighted(method):
    table, _ = two_populations(2000, classes=False)
    experiment = open_experiment(table, Settings(target="y", weight="w"))
    features = Encoded(experiment.dataset, FeaturePlan(method), experiment.objective, (0,)).features
    means = [np.average(rows.y, weights=rows.w) for _, rows in table.groupby("town")]
    np.testing.assert_allclose(features.codebooks[0].table[:2, 0], means, atol=0.02)
    assert [column.name for column in experiment.dataset.schema.features] == ["town", "x"]


def test_scores_and_the_constant_are_weighted_and_cached_by_weight(tmp_path):
    table, _ = two_populations(300, classes=False)
    table["fold"] = np.arange(300) % 2
    options = {"weight": "w", "fold_column": "fold", "jobs": 1}
    model = catbench.train(table, "y", method="ohe", model="ridge", oof=tmp_path / "oof.csv", **options)
    table["oof"] = pd.read_csv(tmp_path / "oof.csv").y
    halves = [rows for _, rows in table.groupby("fold")]
    scores = [root_mean_squared_error(rows.y, rows.oof, sample_weight=rows.w) for rows in halves]
    means = [np.average(rows.y, weights=rows.w) for rows in reversed(halves)]
    plain = [np.average((rows.y - mean) ** 2, weights=rows.w) ** 0.5 for rows, mean in zip(halves, means, strict=True)]
    assert model.result.best.scores == pytest.approx(scores) and model.result.constant == pytest.approx(np.mean(plain))
    assert len(model.predict(table[["town", "x"]])) == 300

    table = table[["town", "x", "y", "w"]]
    first, flipped = (
        catbench.compare(rows, "y", weight="w", **QUICK).best for rows in (table, table.assign(w=1 / table.w))
    )
    assert not flipped.cached and flipped.mean != first.mean


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("weight", -1, "weight 'w' is -1 on line 5"),
        ("weight", None, "weight 'w' has no number on line 5"),
        ("weight", "heavy", "weight 'w' has no number on line 5"),
        ("exposure", 0, "exposure 'w' is 0 on line 5"),
    ],
)
def test_a_bad_weight_is_refused_with_its_line(tmp_path, option, value, message):
    make_table().assign(w=[1, 2, 3, value, *[1] * 236]).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(CatbenchError, match=message):
        catbench.compare(tmp_path / "t.csv", "y", **{option: "w"}, **QUICK)


def test_weights_and_exposures_that_cannot_serve_are_refused():
    for table, options, message in (
        (make_table().assign(w=0), {"weight": "w"}, "is 0 in every row"),
        (make_table(), {"weight": "y"}, "a column of its own"),
        (make_table(classes=2).assign(w=2), {"exposure": "w"}, "holds classes"),
    ):
        with pytest.raises(CatbenchError, match=message):
            catbench.compare(table, "y", **options, **QUICK)
