"""The default `compare` against every cell on fixed splits: the time that it saves, and what its winner gives up."""

import argparse
import json
from statistics import fmean

from common import CATBENCH, print_header, print_row, tasks, timed

USUAL_REPEATS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--repeats", type=int, default=3, help="the fits' time is scaled to 20")
    args = parser.parse_args()
    print_header("Data", "Default", "20 splits", "Ratio", "Winner", "Behind the grid's best", "Its verdict there")
    times, gaps = [], []
    for task in tasks(args.tables):
        command = [*CATBENCH, "compare", task.path, *task.flags, "--no-cache", "--format=json"]
        quick, full = timed(*command), timed(*command, f"--repeats={args.repeats}")
        cells = zip(json.loads(quick.stdout)["cells"], json.loads(full.stdout)["cells"], strict=True)
        winner = next(whole for own, whole in cells if own["verdict"] == "best")
        start = timed(*command, "--methods=drop", "--models=ridge,lightgbm,xgboost", "--repeats=1").seconds
        whole = start + (full.seconds - start) * USUAL_REPEATS / args.repeats
        times.append((quick.seconds, whole))
        gaps.append((winner["behind"] or 0) / (winner["mean"] - (winner["behind"] or 0)))
        seconds = [f"{quick.seconds:.1f} s", f"{whole:.0f} s", f"{whole / quick.seconds:.1f}×"]
        print_row(
            [task.name, *seconds, f"{winner['method']} + {winner['model']}", f"{gaps[-1]:.1%}", winner["verdict"]]
        )
    quickest, slowest = map(sum, zip(*times, strict=True))
    print_row(
        ["All", f"{quickest:.0f} s", f"{slowest:.0f} s", f"{slowest / quickest:.1f}×", "", f"{fmean(gaps):.1%}", ""]
    )


if __name__ == "__main__":
    main()
