import numpy as np
import pandas as pd
import pytest

from catbench import Settings
from catbench.encoders.features import FeaturePlan
from catbench.models.fitting import Encoded
from catbench.models.neighbours import Neighbours, Rows
from catbench.models.pipeline import Pipeline
from catbench.models.registry import Candidate
from catbench.runner.experiment import open_experiment


def held_out_loss(table, training_rows, method, model):
    """As a share of a constant prediction's."""
    experiment = open_experiment(table, Settings(target="y"))
    objective, dataset = experiment.objective, experiment.dataset
    training, held_out = dataset.take(slice(training_rows)), dataset.take(slice(training_rows, None))
    encoded = Encoded(training, FeaturePlan(method), objective, (0,))
    predictions = Pipeline(encoded.features, encoded.fit(Candidate(model, model)).learner).predict(held_out)
    constant = objective.constant(training, len(held_out))
    return objective.metric.score(held_out.y, predictions) / objective.metric.score(held_out.y, constant)


def levels_table(rows, levels, effect):
    random = np.random.default_rng(0)
    level, size = random.integers(levels, size=rows), random.normal(size=rows)
    y = effect * random.normal(size=levels)[level] + size + random.normal(0, 0.3, rows)
    return pd.DataFrame({"shop": [f"shop {k}" for k in level], "size": size, "y": y})


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
@pytest.mark.parametrize(("rows", "levels"), [(90, 8), (300, 40)])
def test_native_splits_find_small_levels(model, rows, levels):
    table = levels_table(rows + 500, levels, effect=2)
    native, ohe, drop = (held_out_loss(table, rows, method, model) for method in ("native", "ohe", "drop"))
    assert native < min(1.15 * ohe, 0.7 * drop)


@pytest.mark.parametrize("model", ["lightgbm", "xgboost"])
def test_native_splits_do_not_learn_rare_levels_by_heart(model):
    table = levels_table(1500, 300, effect=0)
    assert held_out_loss(table, 1000, "native", model) < 1.1 * held_out_loss(table, 1000, "drop", model)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", ["rf", "knn", "tree", "mlp"])
def test_many_classes_beat_a_constant(model):
    table = levels_table(1500, 10, effect=1)
    table["y"] = [f"class {k}" for k in table.y.argsort().argsort() // 10]
    assert held_out_loss(table, 1200, "ohe", model) < 1


def test_neighbours_that_tie_share_the_last_places():
    x, y = np.array([[0.0], [1], [1], [-1], [5]]), np.array([[10.0], [1], [2], [6], [99]])
    for order in ([0, 1, 2, 3, 4], [4, 3, 2, 1, 0]):
        model = Neighbours(Rows.of(x[order]), y[order], count=2, by_distance=False, shares_ties=True)
        assert model.predict(np.zeros((1, 1))).item() == pytest.approx((10 + (1 + 2 + 6) / 3) / 2)
