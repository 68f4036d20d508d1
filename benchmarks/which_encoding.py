"""The study of docs/which-encoding.md: writes a suite file for each half of the tables, and runs `catbench suite`.

    which_encoding.py [development] [set-aside]

The tables' samples, the suite files, the results and the pages go to out/which-encoding.
"""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import tomli_w
from common import CATBENCH, folder, print_header, print_row
from scipy.stats import gmean, sem

from catbench.base.results import Cell, Result
from catbench.base.suite import SuiteResult

OUT = Path("out/which-encoding")
MOST_ROWS, SEED = 4000, 0
OURS = ["auto", "ohe", "target", "dbe", "dbe-sorted", "numeric", "native"]
OUTSIDE = [
    "category_encoders:CatBoostEncoder",
    "category_encoders:JamesSteinEncoder",
    "category_encoders:TargetEncoder",
    "sklearn.preprocessing:TargetEncoder",
    "sklearn.preprocessing:OneHotEncoder",
    "skrub:MinHashEncoder",
    "skrub:StringEncoder",
]
SHARED = {
    "methods": OURS + OUTSIDE,
    "models": ["ridge", "knn", "rf", "lightgbm"],
    "repeats": 5,
    "seed": SEED,
    "parameters": {
        "sklearn.preprocessing:OneHotEncoder": {"max_categories": 30, "handle_unknown": "infrequent_if_exist"}
    },
}
HALVES = {"development": slice(0, None, 2), "set-aside": slice(1, None, 2)}  # Of the names in alphabetical order.
CLOSE, NOISE = 0.01, 2  # A share of the loss; standard errors of the difference over the splits.


def write_suite(half: str) -> Path:
    tasks = {
        name: task | {"file": listing.parent / task["file"]}
        for listing in folder("CATBENCH_SHARED_DATA").rglob("tasks.json")
        for name, task in json.loads(listing.read_text()).items()
    }
    OUT.mkdir(parents=True, exist_ok=True)
    entries = []
    for name in sorted(tasks)[HALVES[half]]:
        keys = tasks[name]
        table = pd.read_csv(keys.pop("file"), sep=keys.pop("separator", ","), dtype=str, keep_default_na=False)
        table.sample(min(len(table), MOST_ROWS), random_state=SEED).sort_index().to_csv(
            OUT / f"{name}.csv", index=False
        )
        entries.append({"name": name, "data": f"{name}.csv", **keys})
    (path := OUT / f"{half}.toml").write_text(tomli_w.dumps(SHARED | {"data": entries}))
    return path


def print_auto(result: SuiteResult) -> None:
    """`auto` against the best outside encoder of each table, which is picked with hindsight."""
    print_header("Model", "Within 1% or the noise", "Within 1%", "Loss over it", "Time over `ohe`'s", "Further behind")
    tables = [table for table in result.results if table.name in result.test.tables]
    for label, models in [("each one's best", result.models), *((model, [model]) for model in result.models)]:
        ratios, times, behind = [], [], []
        for table in tables:
            auto, rival = (best_cell(table, methods, models) for methods in (["auto"], OUTSIDE))
            ratios.append(auto.mean / rival.mean)
            times += [table.cell("auto", model).seconds / table.cell("ohe", model).seconds for model in models]
            noise = NOISE * sem(np.subtract(auto.scores, rival.scores))
            if auto.mean - rival.mean > max(CLOSE * rival.mean, noise):
                behind.append(f"{table.name} {ratios[-1] - 1:+.1%}")
        counts = [len(tables) - len(behind), sum(ratio <= 1 + CLOSE for ratio in ratios)]
        shares = (f"{count} of {len(tables)}" for count in counts)
        print_row([label, *shares, f"{gmean(ratios):.3f}", f"{gmean(times):.1f}", ", ".join(behind)])


def best_cell(table: Result, methods: list[str], models: list[str]) -> Cell:
    cells = [cell for cell in table.cells if cell.method in methods and cell.model in models and cell.scores]
    return min(cells, key=lambda cell: cell.mean)


def main() -> None:
    for half in sys.argv[1:] or HALVES:
        path = write_suite(half)
        outputs = [f"--output={path.with_suffix(suffix)}" for suffix in (".json", ".html")]
        subprocess.run([*CATBENCH, "suite", path, "--no-cache", "--format=markdown", *outputs], check=True)
        print_auto(msgspec.json.decode(path.with_suffix(".json").read_bytes(), type=SuiteResult))


if __name__ == "__main__":
    main()
