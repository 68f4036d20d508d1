"""Start-up, workers, the cache and the race. Each is a ratio between two commands in this run."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from common import CATBENCH, print_header, print_row, tasks, timed


def quickest(*command: object) -> float:
    return min(timed(*command).seconds for _ in range(7))


def start_up(scratch: Path) -> None:
    (ames,) = tasks(["ames"])
    pandas = quickest(sys.executable, "-c", "import pandas")
    print_header("Command", "Time", f"Over `import pandas` ({pandas:.2f} s)")
    for words in (["--help"], ["inspect", ames.path], ["encode", ames.path, "--method=dbe", "-o", scratch / "out.csv"]):
        seconds = quickest(*CATBENCH, *words)
        print_row([f"`{words[0]}`", f"{seconds:.2f} s", f"{seconds / pandas:.2f}"])


def workers_and_cache() -> None:
    (ames,) = tasks(["ames"])
    command = [*CATBENCH, "compare", ames.path, *ames.flags]
    start = timed(*command, "--no-cache", "--methods=drop", "--models=ridge,lightgbm,xgboost", "--repeats=2").seconds
    one, two, again = (timed(*command, *flags).seconds for flags in (["--no-cache", "-j1"], ["-j2"], ["-j2"]))
    print_header("Default grid on Ames", "Time", "")
    print_row(["One worker", f"{one:.1f} s", ""])
    print_row(["Two workers", f"{two:.1f} s", f"{(one - start) / (two - start):.2f}× after {start:.1f} s of start-up"])
    print_row(["Again, from the cache", f"{again:.2f} s", f"{again / two:.1%} of the first"])


def race(names: list[str]) -> None:
    print_header("Data", "Full", "Race", "Share", "The race's winner", "Its verdict in the full run")
    totals = [0.0, 0.0]
    for task in tasks(names):
        command = [*CATBENCH, "compare", task.path, *task.flags, "--no-cache", "--format=json"]
        full, raced = timed(*command), timed(*command, "--race")
        cells = zip(json.loads(raced.stdout)["cells"], json.loads(full.stdout)["cells"], strict=True)
        winner = next(whole for own, whole in cells if own["verdict"] == "best")
        totals = [totals[0] + full.seconds, totals[1] + raced.seconds]
        times = [f"{full.seconds:.0f} s", f"{raced.seconds:.0f} s", f"{raced.seconds / full.seconds:.0%}"]
        print_row([task.name, *times, f"{winner['method']} + {winner['model']}", winner["verdict"]])
    print_row(["All", *(f"{total:.0f} s" for total in totals), f"{totals[1] / totals[0]:.0%}", "", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["start", "workers", "race"])
    parser.add_argument("--data", nargs="*", default=[], help="data sets for the race; default: all")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CATBENCH_CACHE_DIR"] = scratch
        if "start" in args.parts:
            start_up(Path(scratch))
        if "workers" in args.parts:
            workers_and_cache()
        if "race" in args.parts:
            race(args.data)


if __name__ == "__main__":
    main()
