"""`ensemble` against AutoGluon, and `tune` then `train` against FLAML. Every fourth row is held out."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from common import CATBENCH, Task, print_header, print_row, tasks, timed
from sklearn.metrics import log_loss, root_mean_squared_error, root_mean_squared_log_error

# Held-out losses on two cores, one run each: AutoGluon 1.6.3 at best_quality in 240 s, then FLAML 2.8.0 in 60 s.
PEERS = {
    "ames": (0.11362, 0.11903),
    "employee_salaries": (0.10677, 0.13214),
    "melbourne": (0.16957, 0.17599),
    "used_cars": (0.19162, 0.19938),
    "bigmart": (0.52786, 0.52590),
    "mercedes": (0.07980, 0.08003),
    "amazon_access": (0.13870, 0.14454),
    "bank": (0.21905, 0.23523),
}
# AutoGluon's, on tables that played no part in choosing the portfolio.
LEFT_OUT = {"loans": 3.65293, "telco_churn": 0.40317, "flights": 39.17623, "texas_housing": 0.08163}
TUNING_SHARE = 0.7  # Of the seconds. `train` has the rest.


def held_out_loss(task: Task, scratch: Path, *commands: list[object]) -> tuple[float, float, float]:
    """Scored with scikit-learn, from the prediction file. Then the stored score, and the commands' seconds."""
    table = pd.read_csv(task.path, sep=None, engine="python", dtype=str, keep_default_na=False)
    target, held_out = task.options["target"], np.arange(len(table)) % 4 == 3
    train, test, model, output = (scratch / name for name in ("train.csv", "test.csv", "model.catbench", "out.csv"))
    table[~held_out].to_csv(train, index=False)
    table[held_out].drop(columns=target).to_csv(test, index=False)
    *firsts, last = ([*CATBENCH, verb, train, *task.flags, "--no-cache", *flags] for verb, *flags in commands)
    seconds = sum(timed(*command).seconds for command in (*firsts, [*last, "-o", model]))
    stored = json.loads(timed(*CATBENCH, "inspect", model, "--format=json").stdout)["score"]
    timed(*CATBENCH, "predict", model, test, "-o", output, *([] if task.regression else ["--proba"]))
    truth, predictions = table[target][held_out], pd.read_csv(output)
    if not task.regression:
        labels = sorted(set(table[target]))
        return log_loss(truth, predictions[labels].to_numpy(), labels=labels), stored, seconds
    score = root_mean_squared_log_error if task.options["metric"] == "rmsle" else root_mean_squared_error
    return score(truth.astype(float), predictions[target]), stored, seconds


def against(peer: str, losses: dict[str, float], names: list[str], seconds: float) -> None:
    print_header("Data", peer, "catbench", "Ratio", "Stored score", "Time")
    ratios, flattery = [], []
    for task in (task for task in tasks(names) if task.name in losses):
        with tempfile.TemporaryDirectory() as name:
            params = Path(name) / "params.json"
            tuning = [["tune", f"--time-budget={TUNING_SHARE * seconds}", "-o", params], ["train", "--params", params]]
            commands = tuning if peer == "FLAML" else [["ensemble", f"--time-budget={seconds}"]]
            ours, stored, taken = held_out_loss(task, Path(name), *commands)
        ratios.append(ours / losses[task.name])
        flattery.append(stored / ours)
        figures = [f"{losses[task.name]:.5f}", f"{ours:.5f}", f"{ratios[-1]:.3f}", f"{stored:.5f}", f"{taken:.1f} s"]
        print_row([task.name, *figures])
    if ratios:
        print_row(["Geometric mean", "", "", f"{geometric_mean(ratios):.3f}", f"{geometric_mean(flattery):.3f}×", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["ensemble", "left-out", "tune"])
    parser.add_argument("--data", nargs="*", default=[])
    parser.add_argument("--seconds", type=float, default=30)
    args = parser.parse_args()
    autogluon, flaml = ({name: losses[side] for name, losses in PEERS.items()} for side in (0, 1))
    parts = {"ensemble": ("AutoGluon", autogluon), "left-out": ("AutoGluon", LEFT_OUT), "tune": ("FLAML", flaml)}
    for part in args.parts:
        against(*parts[part], args.data, args.seconds)


if __name__ == "__main__":
    main()
