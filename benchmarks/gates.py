"""How often `evaluate` fails sound batches, and how often it fails the same batches with shuffled labels.

Each model is trained on half of a table, and batches are drawn from the other half.
Usage: gates.py [NAME[:METRIC] ...]
"""

import sys

import numpy as np
import polars as pl
from common import print_header, print_row, tasks

import catbench
from catbench.base.settings import Settings
from catbench.io.reader import open_table
from catbench.stats.gates import TOO_FEW

CASES = (
    *("titanic:logloss", "telco_churn:logloss", "telco_churn:f1", "caravan:logloss", "bank:auc", "crashes:logloss"),
    *("melbourne:rmsle", "diamonds:rmse", "flights:rmse", "rand_health:tweedie", "doctor_visits:poisson"),
    *("loans:mae", "chemistry:kappa", "bird_strikes:balanced-accuracy", "amazon_access:logloss", "texas_housing:mape"),
)
ROWS, BATCHES, MOST_ROWS = 100, 100, 12_000


def measure(name: str, metric: str) -> list[str]:
    (task,) = tasks([name])
    with open_table(task.path, Settings()) as file:
        table = pl.concat(part.original for part in file.parts())
    table = table.sample(fraction=1, shuffle=True, seed=0).head(MOST_ROWS)
    training, fresh = table[::2], table[1::2]
    options = task.options | {"metric": metric or task.options["metric"], "repeats": 3, "jobs": 1}
    model, target = catbench.train(training, method="target", model="lightgbm", **options), task.options["target"]

    def shuffled(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(pl.col(target).shuffle(seed=1))

    batches = [fresh.sample(ROWS, seed=seed, shuffle=True) for seed in range(BATCHES)]
    sound = [model.evaluate(batch) for batch in batches]
    rates = (
        [not result.passed for result in sound],
        [any(check.reason == TOO_FEW for check in result.checks) for result in sound],
        [not model.evaluate(shuffled(batch)).passed for batch in batches[: BATCHES // 4]],
    )
    whole = ("passes" if model.evaluate(rows).passed else "fails" for rows in (fresh, shuffled(fresh)))
    return [name, model.result.metric, *(f"{np.mean(rate):.0%}" for rate in rates), *whole]


if __name__ == "__main__":
    print_header("table", "metric", "false alarms", "too small to tell", "shuffled fails", "all rows", "all shuffled")
    for case in sys.argv[1:] or CASES:
        print_row(measure(*case.partition(":")[::2]))
