import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

import catbench
from catbench.stats.diagnostics import diagnose


def test_classes_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    chance, weights = random.random((2, 500))
    truth, chances = (random.random(500) < chance).astype(int), np.column_stack([1 - chance, chance])
    found = diagnose(truth, chances, classes=["no", "yes"], positive=1)
    actual, predicted = calibration_curve(truth, chance, n_bins=10, strategy="quantile")
    assert [band.actual for band in found.bands] == pytest.approx(actual)
    assert [band.predicted for band in found.bands] == pytest.approx(predicted)
    labels = (chance > 0.2).astype(int)
    weighted = diagnose(truth, chances, weights, classes=["no", "yes"], positive=1, labels=labels)
    assert weighted.confusion == pytest.approx(confusion_matrix(truth, labels, sample_weight=weights))


def test_deciles_agree_with_pandas_and_keep_ties_together():
    truth, predicted = np.random.default_rng(0).lognormal(size=(2, 200))
    expected = pd.Series(truth).groupby(pd.qcut(predicted, 10, labels=False)).mean()
    assert [band.actual for band in diagnose(truth, predicted, classes=[]).bands] == pytest.approx(list(expected))
    (band,) = diagnose(truth, np.ones(200), classes=[]).bands
    assert band.actual == pytest.approx(truth.mean())


def test_a_comparisons_winner_and_the_model_trained_from_it_agree():
    table = make_table(classes=2)
    compared = catbench.compare(table, "y", methods="ohe", models="ridge", jobs=1)
    trained = catbench.train(table, from_result=compared, jobs=1).result
    for found in (compared.diagnostics, trained.diagnostics):
        assert np.sum(found.confusion, axis=1).tolist() == table["y"].value_counts().sort_index().tolist()
        assert [band.share for band in found.bands] == pytest.approx([0.1] * 10)
        assert found.actual == pytest.approx((table["y"] == compared.positive).mean())


def test_many_classes_are_pooled():
    truth = np.repeat(np.arange(30), np.arange(30) + 1)
    found = diagnose(truth, np.eye(30)[truth], classes=[f"c{place}" for place in range(30)])
    assert found.classes == [*(f"c{place}" for place in range(19, 30)), "19 others"]
    assert np.diagonal(found.confusion).tolist() == [*range(20, 31), 190]
