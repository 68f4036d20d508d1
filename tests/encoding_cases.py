"""Tables and shortcuts that the tests of methods share."""

import numpy as np
from conftest import make_table

from catbench.base.config import make_settings
from catbench.data.load import load_dataset
from catbench.data.splits import repeated_splits
from catbench.encoders.features import FeaturePlan, fit_features
from catbench.models.objective import choose_objective
from catbench.models.registry import Candidate
from catbench.runner.jobs import Job, Workbench


def dataset_of(table, **options):
    return load_dataset(table, make_settings({"target": "y"} | options))


def fitted(rows, method, seed=0, **plan):
    return fit_features(rows, FeaturePlan(method, **plan), False, (seed,))


def records(table, method, model="ridge", repeats=1, by_level=False, **options):
    """What compare's workers would report, without starting any."""
    settings = make_settings({"target": "y", "repeats": repeats} | options)
    rows = load_dataset(table, settings)
    plan, objective = FeaturePlan.of(method, settings), choose_objective(rows, settings)
    jobs = (
        Job(method, plan, split, (Candidate(model, model),), objective, by_level=by_level)
        for split in repeated_splits(rows, settings)
    )
    return [record for job in jobs for record in Workbench(rows).run(job)]


def loss(table, method, model="ridge", repeats=2, **options):
    found = records(table, method, model, repeats, **options)
    assert [record.reason for record in found] == [None] * repeats
    return np.mean([record.score for record in found])


def with_noise_column(rows, levels, classes=0):
    table = make_table(rows, classes=classes)
    return table.assign(noise=[f"n{code}" for code in np.random.default_rng(5).integers(0, levels, rows)])
