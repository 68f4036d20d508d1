"""`ensemble` against AutoGluon's recorded losses: the same held-out rows, half of its seconds (at least 10)."""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from common import CATBENCH, Task, print_header, print_row, tasks, timed
from sklearn.metrics import log_loss, root_mean_squared_error, root_mean_squared_log_error

# AutoGluon 1.6.3, medium_quality, 120 s limit, two cores: held-out loss and seconds.
AUTOGLUON = {
    "ames": (0.11808, 21),
    "employee_salaries": (0.10708, 120),
    "melbourne": (0.16931, 56),
    "used_cars": (0.19350, 61),
    "bigmart": (0.52622, 15),
    "mercedes": (0.08002, 21),
    "student_por": (1.48554, 10),
    "amazon_access": (0.14276, 60),
    "bank": (0.22123, 7),
    "titanic": (0.43068, 4),
    "midwest_survey": (1.06905, 67),
}


def held_out_loss(task: Task, budget: float, scratch: Path) -> tuple[float, float]:
    """Scored here with scikit-learn, from the prediction file. Also returns the seconds that `ensemble` took."""
    table = pd.read_csv(task.path, sep=None, engine="python", dtype=str, keep_default_na=False)
    target, held_out = task.options["target"], np.arange(len(table)) % 4 == 3
    train, test, model, output = (scratch / name for name in ("train.csv", "test.csv", "model.catbench", "out.csv"))
    table[~held_out].to_csv(train, index=False)
    table[held_out].drop(columns=target).to_csv(test, index=False)
    run = timed(*CATBENCH, "ensemble", train, *task.flags, f"--time-budget={budget}", "--no-cache", "-o", model)
    timed(*CATBENCH, "predict", model, test, "-o", output, *([] if task.regression else ["--proba"]))
    truth, predictions = table[target][held_out], pd.read_csv(output)
    if not task.regression:
        labels = sorted(set(table[target]))
        return log_loss(truth, predictions[labels].to_numpy(), labels=labels), run.seconds
    score = root_mean_squared_log_error if task.options["metric"] == "rmsle" else root_mean_squared_error
    return score(truth.astype(float), predictions[target]), run.seconds


def main() -> None:
    print_header("Data", "Metric", "AutoGluon", "catbench", "Ratio", "AutoGluon's time", "Budget", "Time taken")
    ratios = []
    for task in tasks(sys.argv[1:]):
        theirs, their_seconds = AUTOGLUON[task.name]
        budget = max(10, their_seconds / 2)
        with tempfile.TemporaryDirectory() as scratch:
            ours, seconds = held_out_loss(task, budget, Path(scratch))
        ratios.append(ours / theirs)
        losses = [f"{theirs:.5f}", f"{ours:.5f}", f"{ratios[-1]:.3f}"]
        print_row(
            [task.name, task.options["metric"], *losses, f"{their_seconds} s", f"{budget:g} s", f"{seconds:.1f} s"]
        )
    print(f"\nGeometric mean of the ratios: {geometric_mean(ratios):.3f}. Largest: {max(ratios):.3f}.")
    if len(ratios) > 1:
        print(f"Without the smallest ratio: {geometric_mean(sorted(ratios)[1:]):.3f}.")


if __name__ == "__main__":
    main()
