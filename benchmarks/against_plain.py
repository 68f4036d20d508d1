"""`compare` against the plain scikit-learn script: nine models × ohe,dbe on the same splits, as whole processes."""

import argparse
import json
import sys
from statistics import median

from common import CATBENCH, folder, print_header, print_row, tasks, timed

MODELS = "ridge,enet,knn,svr,mlp,rf,gbr,xgboost,lightgbm"
FEW_REPEATS = 6  # The plain script takes up to half a minute for each.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="data sets; default: every RMSLE task")
    parser.add_argument("--repeats", type=int, help=f"default: 20 on Ames, and {FEW_REPEATS} on the longer tables")
    args = parser.parse_args()

    print_header(
        "Data", "Plain", "catbench", "Ratio", "Peak memory", "Best RMSLE, plain", "Best RMSLE, catbench",
        "Median cell's loss over plain", "Worst cell's", "Ratio with `--params library`",
    )  # fmt: skip
    for task in tasks(args.names):
        if task.options["metric"] != "rmsle":
            continue
        is_ames = task.name == "ames"
        repeats = f"--repeats={args.repeats or (20 if is_ames else FEW_REPEATS)}"
        script = folder("CATBENCH_SHARED_BENCH") / "plain_compare.py"
        plain = timed(sys.executable, script, task.path, repeats, *(f for f in task.flags if "--metric" not in f))
        command = [*CATBENCH, "compare", task.path, *task.flags, repeats, "--methods=ohe,dbe", f"--models={MODELS}"]
        command += ["--split-duplicates", "--no-cache", "--format=json"]
        ours = timed(*command, watch_memory=True)
        theirs, own = (
            {f"{cell['method']} + {cell['model']}": cell["mean"] for cell in json.loads(run.stdout)["cells"]}
            for run in (plain, ours)
        )
        ratios = {name: own[name] / theirs[name] for name in theirs}
        over = [name for name in ratios if ratios[name] > 1.05] or [max(ratios, key=ratios.__getitem__)]
        print_row(
            [
                task.name,
                f"{plain.seconds:.0f} s",
                f"{ours.seconds:.1f} s",
                f"{plain.seconds / ours.seconds:.1f}×",
                f"{ours.peak_bytes / 1e9:.2f} GB",
                f"{min(theirs.values()):.4f}",
                f"{min(own.values()):.4f}",
                f"{median(ratios.values()):.3f}",
                ", ".join(f"{ratios[name]:.3f} ({name})" for name in over),
                f"{plain.seconds / timed(*command, '--params=library').seconds:.2f}×" if is_ames else "",
            ]
        )


if __name__ == "__main__":
    main()
