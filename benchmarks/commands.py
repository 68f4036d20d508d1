"""Every other command on a small, a long and a wide synthetic table, to show anything out of proportion."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from common import CATBENCH, print_header, print_row, timed

import catbench

SHAPES = {"Small": (500, 10), "Long": (200_000, 10), "Wide": (2_000, 1_000)}
PIPELINE = {"methods": "target", "models": "lightgbm", "repeats": 3}


def make_table(rows: int, columns: int) -> pl.DataFrame:
    """Half numbers and half categories, of which the first few bear on the target."""
    random, table, signal = np.random.default_rng(8), {}, 0.0
    for place in range(columns // 2):
        codes, numbers = random.integers(0, 3 + 9 * (place % 5), rows), random.normal(size=rows).round(3)
        table |= {f"c{place}": np.char.add("v", codes.astype(str)), f"x{place}": numbers}
        signal += (np.sin(codes) + numbers) / (2 + place) ** 2
    return pl.DataFrame(table | {"y": np.exp(4 + signal + random.normal(0, 0.1, rows)).round(2)})


def seconds_of(table: pl.DataFrame, scratch: Path) -> dict[str, float]:
    data, row, result, model = (scratch / name for name in ("data.csv", "row.csv", "result.json", "model.catbench"))
    table.write_csv(data)
    table.head(1).write_csv(row)
    fit, grid = [data, "-ty", "--no-cache"], [f"--{name}={value}" for name, value in PIPELINE.items()]
    commands = {
        "`compare`, one cell, 3 splits": ["compare", *fit, *grid, "-o", result],
        "`report`": ["report", result, "-o", scratch / "report.html"],
        "`tune`, one cell, 3 trials": ["tune", *fit, *grid, "--trials=3"],
        "`ensemble --time-budget 15`": ["ensemble", *fit, "--time-budget=15", "-o", model],
        "`predict`, that ensemble, one row": ["predict", model, row, "-o", scratch / "out.csv"],
        "`predict`, that ensemble, all rows": ["predict", model, data, "-o", scratch / "out.csv"],
        "`train`, 3 splits": ["train", *fit, "--from", result, "-o", model],
    }
    seconds = {name: timed(*CATBENCH, *words).seconds for name, words in commands.items()}
    loaded = catbench.load(model)
    for name, call in {
        "Python `compare`, second call": lambda: catbench.compare(table, "y", cache=False, **PIPELINE),
        "Python `predict`, one row, second call": lambda: loaded.predict(table.head(1)),
    }.items():
        call()
        start = time.perf_counter()
        call()
        seconds[name] = time.perf_counter() - start
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        columns = [seconds_of(make_table(*shape), Path(scratch)) for shape in SHAPES.values()]
    print_header("Work", *(f"{name}: {rows:,} × {width:,}" for name, (rows, width) in SHAPES.items()))
    for work in columns[0]:
        print_row([work, *(f"{column[work]:.{2 if column[work] < 1 else 1}f} s" for column in columns)])


if __name__ == "__main__":
    main()
