"""Long tables: `encode` against the plain script, and how each command's time and memory grow."""

import argparse
import sys
import tempfile
from pathlib import Path

from common import CATBENCH, Run, folder, print_header, print_row, timed


def show(work: str, rows: int, run: Run, remark: str = "") -> Run:
    print_row([work, f"{rows:,}", f"{run.seconds:.1f} s", f"{run.peak_bytes / 1e9:.2f} GB", remark])
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["encode", "predict", "compare"])
    parts, scripts = parser.parse_args().parts, folder("CATBENCH_SHARED_BENCH")
    print_header("Work", "Rows", "Time", "Peak memory", "")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)

        def table(rows: int) -> Path:
            if not (path := scratch / f"{rows}.csv").exists():
                timed(sys.executable, scripts / "make_large.py", rows, path)
            return path

        def catbench(*words: object) -> Run:
            return timed(*CATBENCH, *words, watch_memory=True)

        out, model, million = scratch / "out.csv", scratch / "model.catbench", 1_000_000
        if "encode" in parts:
            plain = timed(sys.executable, scripts / "plain_encode.py", table(million), out, watch_memory=True)
            show("plain script, binary encoding", million, plain)
            for rows in (million, 10 * million):
                out.unlink()
                run = catbench("encode", table(rows), "--method=dbe", "-o", out)
                ratios = (
                    f"{plain.seconds / run.seconds:.1f}× as fast, {run.peak_bytes / plain.peak_bytes:.0%} of the memory"
                )
                show("`encode --method dbe`", rows, run, ratios if rows == million else "")
        if "predict" in parts:
            catbench("train", table(100_000), "-ty", "--method=target", "--model=lightgbm", "--repeats=2", "-o", model)
            for rows in (million, 10 * million):
                show("`predict`, target + lightgbm", rows, catbench("predict", model, table(rows), "-o", out))
        if "compare" in parts:
            for rows in (100_000, million):
                show("`compare`, the default grid", rows, catbench("compare", table(rows), "-ty", "--no-cache"))


if __name__ == "__main__":
    main()
