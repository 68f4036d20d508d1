from dataclasses import replace

import numpy as np
import pytest
from conftest import make_table

from catbench.base.config import make_settings
from catbench.data.splits import repeated_splits
from catbench.runner.experiment import open_experiment
from catbench.runner.jobs import Workbench


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("classes", "methods", "models"), [(0, ["all", "auto"], ["ridge", "lightgbm"]), (3, ["target"], ["all"])]
)
def test_held_out_targets_change_no_prediction(classes, methods, models):
    experiment = open_experiment(make_table(classes=classes), make_settings({"target": "y", "min_correlation": 0.1}))
    split = repeated_splits(experiment.dataset, experiment.settings)[0]
    changed = experiment.dataset.y.copy()
    changed[split.test] = (changed[split.test] + 1) % 3 if classes else 1000 * changed[split.test][::-1]
    compared = 0
    for method in experiment.methods(methods):
        job = experiment.job(method, split, experiment.models(models), keep_predictions=True)
        runs = (
            Workbench(dataset).run(job) for dataset in (experiment.dataset, replace(experiment.dataset, target=changed))
        )
        for before, after in zip(*runs, strict=True):
            assert before.status != "failed", before.reason
            if before.status == "ok":
                np.testing.assert_array_equal(before.predictions, after.predictions)
                assert before.score != after.score
                compared += 1
    assert compared >= 10


def test_a_held_out_row_does_not_affect_another():
    experiment = open_experiment(make_table(), make_settings({"target": "y"}))
    split = repeated_splits(experiment.dataset, experiment.settings)[0]
    numbers = experiment.dataset.numbers.copy()
    numbers[split.test[1:]] *= 100
    job = experiment.job("count", split, experiment.models(["ridge"]), keep_predictions=True)
    before, after = (
        next(Workbench(rows).run(job)) for rows in (experiment.dataset, replace(experiment.dataset, numbers=numbers))
    )
    assert before.predictions[0] == pytest.approx(after.predictions[0], rel=1e-12)
    assert before.predictions[1] != after.predictions[1]
