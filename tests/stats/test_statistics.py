import numpy as np
import pytest
from sklearn import metrics

from catbench.base.metrics import METRICS
from catbench.base.results import Cell
from catbench.stats.estimates import corrected, holm
from catbench.stats.verdicts import encoding_differences, judge


def cells_of(scores):
    return [
        Cell(method=f"m{k}", model="x", status="ok", mean=float(np.mean(s)), scores=list(s))
        for k, s in enumerate(scores)
    ]


def test_corrected_test_gives_the_known_answer():
    estimate = corrected(np.array([4.0, 2, 6]) - [5, 7, 3], overlap=0.5)
    assert abs(estimate.mean / estimate.error) == pytest.approx(0.273861, abs=1e-6)
    assert estimate.p_value == pytest.approx(0.809883, abs=1e-6)


def test_holm_gives_the_known_answer():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def simulated_cells(random, count, handicap=0.0):
    """Pipelines that are equally good, each with its own luck on each row, on overlapping 75/25 splits."""
    row_losses = 1 + random.normal(0, 0.3, 400) + random.normal(0, 0.3, (count, 400))
    row_losses[0] += handicap
    held_out = [random.permutation(400)[:100] for _ in range(20)]
    return cells_of(row_losses[:, held_out].mean(axis=2))


@pytest.mark.parametrize("count", [2, 12])
def test_worse_is_rare_without_a_true_difference(count):
    random, alarms = np.random.default_rng(0), 0
    for _ in range(400):
        cells = simulated_cells(random, count)
        judge(cells, METRICS["rmse"], overlap=1 / 3, margin=0.02)
        alarms += any(cell.verdict == "worse" for cell in cells)
    assert alarms / 400 <= 0.06


def test_a_planted_difference_is_found():
    random, found = np.random.default_rng(1), 0
    for _ in range(50):
        cells = simulated_cells(random, 12, handicap=0.15)
        judge(cells, METRICS["rmse"], overlap=1 / 3, margin=0.02)
        found += cells[0].verdict == "worse"
    assert found >= 48


def test_equivalent_needs_a_narrow_interval_and_not_a_failed_test():
    base, wobble = np.linspace(0.9, 1.1, 20), np.resize([1, -1], 20)
    cells = cells_of([base, base + 0.005, base + 0.005 + 0.1 * wobble, base + 0.1 + 0.01 * wobble])
    judge(cells, METRICS["rmse"], overlap=1 / 3, margin=0.02)
    assert [cell.verdict for cell in cells] == ["best", "equivalent", "undecided", "worse"]
    assert encoding_differences(cells, METRICS["rmse"], 1 / 3)[2].difference == pytest.approx(0.1)


def test_higher_is_better_for_accuracy():
    cells = cells_of([[0.7, 0.71, 0.69, 0.7], [0.9, 0.91, 0.9, 0.9]])
    judge(cells, METRICS["accuracy"], overlap=1 / 3, margin=0.02)
    assert [cell.verdict for cell in cells] == ["worse", "best"]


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
