import numpy as np
import pytest
from sklearn import metrics

from catbench.base.metrics import METRICS


def test_regression_metrics_match_scikit_learn():
    truth, predicted = np.random.default_rng(0).lognormal(size=(2, 50))
    for name, expected in {
        "rmsle": metrics.root_mean_squared_log_error,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }.items():
        assert METRICS[name].score(truth, predicted) == pytest.approx(expected(truth, predicted))


@pytest.mark.parametrize("classes", [2, 4])
def test_class_metrics_match_scikit_learn(classes):
    random = np.random.default_rng(0)
    truth, votes = random.integers(0, classes, 80), random.integers(1, 4, (80, classes))
    chances = votes / votes.sum(axis=1, keepdims=True)
    auc = metrics.roc_auc_score(truth, chances[:, 1] if classes == 2 else chances, multi_class="ovr")
    assert METRICS["auc"].score(truth, chances) == pytest.approx(auc)
    assert METRICS["logloss"].score(truth, chances) == pytest.approx(metrics.log_loss(truth, chances))
    assert METRICS["accuracy"].score(truth, chances) == metrics.accuracy_score(truth, chances.argmax(axis=1))
