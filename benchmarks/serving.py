"""How fast saved models and CategoryEncoder answer in Python. Times are CPU time on one thread, the best of several."""

import os
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")

import numpy as np
import pandas as pd
from common import print_header, print_row, tasks

import catbench

ENSEMBLE_SECONDS, BATCH_ROWS = 10, 20_000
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


def models(scratch: Path) -> None:
    print_header("Table", "Model", "A dict, ms", "A DataFrame of one row, ms", f"{BATCH_ROWS:,} rows, ms")
    for task in tasks(["ames", "employee_salaries"]):
        table = pd.read_csv(task.path)
        rows = table.drop(columns=task.options["target"]).sample(BATCH_ROWS, replace=True, random_state=0)
        fitted = {
            "`ohe` + `lightgbm`": catbench.train(table, method="ohe", model="lightgbm", **task.options),
            "`target` + `xgboost`": catbench.train(table, method="target", model="xgboost", **task.options),
            f"A {ENSEMBLE_SECONDS} s ensemble": catbench.ensemble(table, time_budget=ENSEMBLE_SECONDS, **task.options),
        }
        for name, model in fitted.items():
            model.save(path := scratch / "model.catbench")
            predict, inputs = catbench.load(path).predict, (rows[:1].to_dict("records")[0], rows[:1], rows)
            times = (min(seconds(partial(predict, data)) for _ in range(2)) for data in inputs)
            print_row([task.name, name, *(f"{1000 * taken:,.{int(taken < 0.01)}f}" for taken in times)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        models(Path(folder))
    encoder()
