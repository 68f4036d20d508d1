"""Does a random order make dense-binary's false similarities harmless? Change the order and nothing else."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from ames_findings import change

from catbench.base.config import make_settings
from catbench.base.errors import CatbenchError
from catbench.data.splits import overlap_of, repeated_splits
from catbench.report.document import TextTable
from catbench.runner.experiment import open_experiment
from catbench.runner.runner import open_runner
from catbench.stats.estimates import corrected

# Each is quick and draws nothing at random by itself, and on the logged target none predicts a negative price.
MODELS = "ridge,knn,svr,xgboost"


def run(train: Path, recipe: Path, repeats: int, mappings: int) -> str:
    """JSON, with scores by model, method, split and mapping."""
    experiment = open_experiment(
        train, make_settings({"repeats": repeats, "log_target": True, "models": MODELS}, recipe)
    )
    splits, models = (
        repeated_splits(experiment.dataset, experiment.settings),
        experiment.models(experiment.settings.models),
    )
    orders = {"dbe": mappings, "binary": 1, "ohe": 1}
    # dbe draws its order from the split's index, so the same rows under another index get another order.
    jobs = (
        experiment.job(method, replace(split, index=split.index * mappings + order), models)
        for split in splits
        for method, count in orders.items()
        for order in range(count)
    )
    scores = {model.label: {name: np.zeros((repeats, count)) for name, count in orders.items()} for model in models}
    with open_runner(experiment.dataset, experiment.settings) as runner:
        for record in runner.run(jobs):
            if record.status != "ok":
                raise CatbenchError(f"{record.method} + {record.model} was not scored: {record.reason}")
            scores[record.model][record.method][divmod(record.split, mappings)] = record.score
    return json.dumps({"overlap": overlap_of(splits), "scores": scores}, default=np.ndarray.tolist)


def table(saved: str) -> TextTable:
    content, rows = json.loads(saved), []
    for model, scores in content["scores"].items():
        dbe, binary, ohe = (np.array(scores[method]) for method in ("dbe", "binary", "ohe"))
        typical = dbe.mean(axis=1)
        spreads = np.sqrt(dbe.var(axis=1, ddof=1).mean()), np.ptp(dbe, axis=1).mean(), typical.std(ddof=1)
        against = [change(corrected(typical - other[:, 0], content["overlap"])) for other in (binary, ohe)]
        rows.append([model, *(f"{value:.4f}" for value in (dbe.mean(), *spreads)), *against])
    header = ["model", "dbe", "SD of orders", "range of orders", "SD of splits", "dbe − binary", "dbe − ohe"]
    caption = f"RMSLE for {dbe.shape[1]} orders on each of {len(dbe)} splits, with corrected 95% intervals."
    return TextTable("Random orders on fixed splits", header, rows, caption=caption)
