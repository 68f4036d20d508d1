"""Start-up, workers and the cache. Each is a ratio between two commands in this run."""

import argparse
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
    command = [*CATBENCH, "compare", ames.path, *ames.flags, "--repeats=20"]
    start = timed(*command, "--no-cache", "--methods=drop", "--models=ridge,lightgbm,xgboost", "--repeats=2").seconds
    one, two, again = (timed(*command, *flags).seconds for flags in (["--no-cache", "-j1"], ["-j2"], ["-j2"]))
    print_header("20 splits of Ames", "Time", "")
    print_row(["One worker", f"{one:.1f} s", ""])
    print_row(["Two workers", f"{two:.1f} s", f"{(one - start) / (two - start):.2f}× after {start:.1f} s of start-up"])
    print_row(["Again, from the cache", f"{again:.2f} s", f"{again / two:.1%} of the first"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["start", "workers"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CATBENCH_CACHE_DIR"] = scratch
        if "start" in args.parts:
            start_up(Path(scratch))
        if "workers" in args.parts:
            workers_and_cache()


if __name__ == "__main__":
    main()
