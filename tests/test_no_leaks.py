from dataclasses import replace

import numpy as np
import pytest
from conftest import make_table

from catbench.config import make_settings
from catbench.experiment.jobs import Workbench
from catbench.experiment.splits import repeated_splits
from catbench.experiment.study import open_study


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("classes", "methods", "models"), [(0, ["all", "auto"], ["ridge", "lightgbm"]), (3, ["target"], ["all"])]
)
def test_held_out_targets_change_no_prediction(classes, methods, models):
    study = open_study(make_table(classes=classes), make_settings({"target": "y", "min_correlation": 0.1}))
    split = repeated_splits(study.dataset, study.settings)[0]
    changed = study.dataset.y.copy()
    changed[split.test] = (changed[split.test] + 1) % 3 if classes else 1000 * changed[split.test][::-1]
    compared = 0
    for method in study.methods(methods):
        job = study.job(method, split, study.models(models), keep_predictions=True)
        runs = (Workbench(dataset).run(job) for dataset in (study.dataset, replace(study.dataset, target=changed)))
        for before, after in zip(*runs, strict=True):
            assert before.status != "failed", before.reason
            if before.status == "ok":
                np.testing.assert_array_equal(before.predictions, after.predictions)
                assert before.score != after.score
                compared += 1
    assert compared >= 10


def test_a_held_out_row_does_not_affect_another():
    study = open_study(make_table(), make_settings({"target": "y"}))
    split = repeated_splits(study.dataset, study.settings)[0]
    numbers = study.dataset.numbers.copy()
    numbers[split.test[1:]] *= 100
    job = study.job("count", split, study.models(["ridge"]), keep_predictions=True)
    before, after = (
        next(Workbench(rows).run(job)) for rows in (study.dataset, replace(study.dataset, numbers=numbers))
    )
    assert before.predictions[0] == pytest.approx(after.predictions[0], rel=1e-12)
    assert before.predictions[1] != after.predictions[1]
