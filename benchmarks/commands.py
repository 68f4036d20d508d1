"""Every command and Python call on small, long, wide and many-class synthetic tables. Arguments name the shapes."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w
from common import CATBENCH, print_header, print_row, timed

import catbench

# Rows, columns and classes.
SHAPES = {"Small": (500, 10, 0), "Long": (200_000, 10, 0), "Wide": (2_000, 1_000, 0), "Classes": (10_000, 10, 50)}
PIPELINE = {"methods": ["target"], "models": ["lightgbm"], "repeats": 2}


def make_table(rows: int, columns: int, classes: int) -> pl.DataFrame:
    """Half numbers and half categories, of which the first few bear on the target."""
    random, table, signal = np.random.default_rng(8), {"id": np.arange(rows)}, 0.0
    for place in range(columns // 2):
        codes, numbers = random.integers(0, 3 + 9 * (place % 5), rows), random.normal(size=rows).round(3)
        table |= {f"c{place}": np.char.add("v", codes.astype(str)), f"x{place}": numbers}
        signal += (np.sin(codes) + numbers) / (2 + place) ** 2
    y = np.exp(4 + signal + random.normal(0, 0.1, rows)).round(2)
    labels = np.char.add("k", (np.argsort(np.argsort(y)) * classes // rows).astype(str))
    return pl.DataFrame(table | {"y": labels if classes else y})


def command_seconds(table: pl.DataFrame, scratch: Path) -> dict[str, float]:
    data, row, sample, out = (scratch / f"{name}.csv" for name in ("data", "row", "sample", "out"))
    result, model, suite = (scratch / name for name in ("result.json", "model.catbench", "suite.toml"))
    table.write_csv(data)
    table.head(1).write_csv(row)
    table.select("id", "y").write_csv(sample)
    suite.write_text(tomli_w.dumps(PIPELINE | {"data": [{"data": data.name, "target": "y"}]}))
    fit, cell = [data, "-ty", "--no-cache"], ["--methods=target", "--models=lightgbm"]
    commands = {
        "`inspect`": ["inspect", data, "-ty"],
        "`encode --method dbe`": ["encode", data, "--method=dbe", "-ty", "-o", scratch / "encoded.csv"],
        "`encode --method auto`": ["encode", data, "--method=auto", "-ty", "-o", scratch / "encoded.csv"],
        "`compare`": ["compare", *fit, "-o", result],
        "`report`": ["report", result, "-o", scratch / "report.html"],
        "`suite`, one cell, 2 splits": ["suite", suite, "--no-cache"],
        "`tune`, one cell, 2 trials": ["tune", *fit, *cell, "--trials=2"],
        "`train`": ["train", *fit, "-o", scratch / "single.catbench"],
        "`ensemble --time-budget 10`": ["ensemble", *fit, "--time-budget=10", "-o", model],
        "`predict`, that ensemble, one row": ["predict", model, row, "-o", out],
        "`predict`, all rows": ["predict", model, data, "-o", out],
        "`submit-format`": ["submit-format", out, "--sample", sample, "-o", scratch / "submission.csv"],
        "`evaluate`, all rows": ["evaluate", model, data],
        "`explain`": ["explain", model, data],
    }
    return {name: timed(*CATBENCH, *words).seconds for name, words in commands.items()}


def call_seconds(table: pl.DataFrame, scratch: Path) -> dict[str, float]:
    x, y, model = table.drop("id", "y"), table["y"], catbench.load(scratch / "model.catbench")
    estimator = catbench.Classifier if y.dtype == pl.String else catbench.Regressor
    calls = {
        "`inspect()`": lambda: catbench.inspect(table, target="y"),
        "`CategoryEncoder.fit_transform`, `target`": lambda: catbench.CategoryEncoder("target").fit_transform(x, y),
        "`compare()`, one cell, 2 splits": lambda: catbench.compare(table, "y", cache=False, **PIPELINE),
        "`Regressor.fit` or `Classifier.fit`": lambda: estimator().fit(x, y),
        "`load()`, that ensemble": lambda: catbench.load(scratch / "model.catbench"),
        "`Model.predict`, a dict": lambda: model.predict(table.row(0, named=True)),
    }
    seconds = {}
    for name, call in calls.items():
        start = time.perf_counter()
        call()
        seconds[name] = time.perf_counter() - start
    return seconds


def main() -> None:
    shapes, columns = {name: SHAPES[name] for name in sys.argv[1:] or SHAPES}, []
    for shape in shapes.values():
        with tempfile.TemporaryDirectory() as name:
            table, scratch = make_table(*shape), Path(name)
            seconds = command_seconds(table, scratch)
            if not columns:
                call_seconds(table, scratch)  # The first calls import libraries and start workers.
            columns.append(seconds | call_seconds(table, scratch))
    print_header("Work", *(f"{name}: {rows:,} × {width:,}" for name, (rows, width, _) in shapes.items()))
    for work in columns[0]:
        print_row([work, *(f"{column[work]:.{1 if column[work] > 1 else 2}f} s" for column in columns)])


if __name__ == "__main__":
    main()
