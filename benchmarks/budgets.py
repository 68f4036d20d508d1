"""Whether `ensemble` keeps its budget on awkward tables, and whether a short one is as good as `train`."""

import argparse
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
from against_automl import held_out_loss
from common import CATBENCH, print_header, print_row, tasks, timed

# Rows, columns and classes.
SHAPES = {"Long": (1_000_000, 10, 0), "Wide": (2_000, 1_000, 0), "300 classes": (20_000, 10, 300)}
BUDGET = 10
TABLES = ["diamonds", "flights", "loans", "telco_churn"]


def write_table(path: Path, rows: int, columns: int, classes: int) -> None:
    random = np.random.default_rng(0)
    codes, numbers = random.integers(0, 40, (columns // 2, rows)), random.normal(size=(columns // 2, rows)).round(3)
    signal = np.sin(codes[:3]).sum(axis=0) + numbers[:3].sum(axis=0) + random.normal(0, 0.5, rows)
    table = {f"c{place}": np.char.add("v", own.astype(str)) for place, own in enumerate(codes)}
    table |= {f"x{place}": own for place, own in enumerate(numbers)}
    labels = np.char.add("k", (np.argsort(np.argsort(signal)) * classes // rows).astype(str))
    pd.DataFrame(table | {"y": labels if classes else signal.round(3)}).to_csv(path, index=False)


def awkward(scratch: Path) -> None:
    print_header("Table", "Budget", "Time", "Peak memory", "Time beside two busy processes")
    for name, shape in SHAPES.items():
        write_table(path := scratch / "table.csv", *shape)
        command = [*CATBENCH, "ensemble", path, "-ty", f"--time-budget={BUDGET}", "-o", scratch / "model.catbench"]
        alone = timed(*command, watch_memory=True)
        with ExitStack() as stack:
            for _ in range(2):
                stack.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
            busy = timed(*command)
        times = [f"{alone.seconds:.1f} s", f"{alone.peak_bytes / 1e9:.1f} GB", f"{busy.seconds:.1f} s"]
        print_row([f"{name}: {shape[0]:,} × {shape[1]:,}", f"{BUDGET} s", *times])


def short(scratch: Path) -> None:
    print_header("Data", "`train`", "Its time", "`ensemble` in 1.5 times that", "Ratio", "Stored score")
    for task in tasks(TABLES):
        alone, _, seconds = held_out_loss(task, scratch, ["train"])
        ours, stored, _ = held_out_loss(task, scratch, ["ensemble", f"--time-budget={1.5 * seconds}"])
        print_row(
            [task.name, f"{alone:.4g}", f"{seconds:.1f} s", f"{ours:.4g}", f"{ours / alone:.3f}", f"{stored:.4g}"]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["awkward", "short"])
    with tempfile.TemporaryDirectory() as scratch:
        for part in parser.parse_args().parts:
            {"awkward": awkward, "short": short}[part](Path(scratch))


if __name__ == "__main__":
    main()
