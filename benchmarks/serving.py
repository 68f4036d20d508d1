"""How fast saved models and CategoryEncoder answer in Python. Times are CPU time on one thread, the best of several.

`serving.py encoder` runs CategoryEncoder beside scikit-learn's encoders.
`serving.py models RELEASE [FOLDER]` runs saved models here and in RELEASE, a checkout of an earlier release. That
release trains them, so both predict from the same files. FOLDER keeps the files for another run.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from subprocess import PIPE

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")

import numpy as np
import pandas as pd
from common import print_header, print_row, tasks

import catbench

HERE = Path(__file__).resolve()
ENSEMBLE, ENSEMBLE_SECONDS = "ensemble", 70
# Table, features (None for all), pipeline, rows. The release gets a dict as a DataFrame of one row.
CASES = [
    ("ames", 30, "ohe+lightgbm", "dict"),
    ("ames", 30, "ohe+lightgbm", "1"),
    ("ames", None, "ohe+lightgbm", "dict"),
    ("ames", None, "ohe+lightgbm", "1"),
    ("ames", None, "target+xgboost", "dict"),
    ("employee_salaries", None, "ohe+lightgbm", "dict"),
    ("employee_salaries", None, "target+lightgbm", "184000 in a file"),
    ("employee_salaries", None, "target+xgboost", "184000 in a file"),
    ("employee_salaries", None, "ohe+xgboost", "184000 in a file"),
    ("ames", None, ENSEMBLE, "16000"),
    ("employee_salaries", None, ENSEMBLE, "16000"),
]
TURNS, TURN_SECONDS = 4, 0.2
LEVELS = (3, 5, 8, 12, 20, 30, 50, 100, 300, 1000)  # Of each column that the encoders get.


def seconds(work: Callable[[], object]) -> float:
    """The quickest of as many calls as fit in a turn."""
    timer = timeit.Timer(work, timer=time.process_time)
    times = [timer.timeit(1)]
    while sum(times) < TURN_SECONDS:
        times.append(timer.timeit(1))
    return min(times)


def compared(own: Callable[[], float], other: Callable[[], float]) -> list[str]:
    """They take turns, so that a busy spell slows both."""
    best = np.min([(own(), other()) for _ in range(TURNS)], axis=0)
    return [*(f"{1000 * taken:,.{2 * (taken < 0.1)}f}" for taken in best), f"{best[1] / best[0]:.1f}"]


def encoder() -> None:
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

    random = np.random.default_rng(0)
    names = {f"c{count}": np.array([f"level {k}" for k in range(count)], object) for count in LEVELS}
    table = pd.DataFrame({name: random.choice(levels, 1_000_000) for name, levels in names.items()})
    train, y = table[:20_000], random.normal(size=20_000)
    matching = {
        "ohe": OneHotEncoder(handle_unknown="ignore"),
        "numeric": OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        "target": TargetEncoder(),
    }
    print_header("Method", "Rows", "`transform`, ms", "scikit-learn, ms", "Times as fast")
    for method, theirs in matching.items():
        pair = catbench.CategoryEncoder(method, sparse_output=method == "ohe").fit(train, y), theirs.fit(train, y)
        for rows in (1, 1000, len(table)):
            timers = (partial(seconds, partial(fitted.transform, table[:rows])) for fitted in pair)
            print_row([f"`{method}`", f"{rows:,}", *compared(*timers)])


def models(release: str, kept: str = "") -> None:
    def start(source: Path, *words: object) -> subprocess.Popen[str]:
        command, environment = [sys.executable, HERE, *map(str, words)], os.environ | {"PYTHONPATH": str(source)}
        return subprocess.Popen(command, env=environment, cwd=source, text=True, stdin=PIPE, stdout=PIPE)

    def turn(process: subprocess.Popen[str]) -> float:
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline())

    earlier = Path(release).resolve()
    print_header("Table", "Model", "Rows", "`predict`, ms", "The release, ms", "Times as fast")
    with tempfile.TemporaryDirectory() as spare:
        for name, columns, pipeline, rows in CASES:
            path = Path(kept or spare).resolve() / f"{name}-{columns or 'all'}-{pipeline}.catbench"
            if not path.exists():
                start(earlier, "train", name, columns or "", pipeline, path).communicate()
            case = ("predict", name, columns or "", path)
            with start(HERE.parents[1], *case, rows) as own, start(earlier, *case, rows.replace("dict", "1")) as other:
                table = f"{name}, {columns} columns" if columns else name
                print_row([table, pipeline, rows, *compared(partial(turn, own), partial(turn, other))])


def read(name: str, columns: str) -> tuple[pd.DataFrame, dict[str, str]]:
    (task,) = tasks([name])
    table = pd.read_csv(task.path, sep=None, engine="python").drop(columns=task.options.get("drop", []))
    options = {key: task.options[key] for key in ("target", "metric")}
    features = table.columns.drop(options["target"])[: int(columns) if columns else None]
    return table[[*features, options["target"]]], options


def train(name: str, columns: str, pipeline: str, path: str) -> None:
    table, options = read(name, columns)
    if pipeline == ENSEMBLE:
        catbench.ensemble(table, time_budget=ENSEMBLE_SECONDS, jobs=1, **options).save(path)
    else:
        method, model = pipeline.split("+")
        catbench.train(table, method=method, model=model, repeats=1, jobs=1, **options).save(path)


def predict(name: str, columns: str, path: str, rows: str) -> None:
    table, options = read(name, columns)
    table = table.drop(columns=options["target"])
    data = table.sample(1 if rows == "dict" else int(rows.split()[0]), replace=True, random_state=0)
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        if rows == "dict":
            data = data.to_dict("records")[0]
        elif rows.endswith("file"):
            data.to_csv(file.name, index=False)
            data = file.name
        work = partial(catbench.load(path).predict, data)
        for _ in sys.stdin:
            print(seconds(work), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    steps = {step.__name__: step for step in (encoder, models, train, predict)}
    if len(sys.argv) < 2 or sys.argv[1] not in steps:
        sys.exit(__doc__)
    steps[sys.argv[1]](*sys.argv[2:])
