"""How often verdicts are right, on samples of large tables whose other rows tell the truth.

Each draw runs the default `compare` on 1,000 rows. A cell's true loss is its mean on 3,000 other rows, over three
fits that each take 750 of the 1,000.
The first draws also run 20 fixed splits under a test on split means, to count its ties.
"""

import argparse
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
from common import Task, print_header, print_row, tasks
from msgspec import structs

from catbench.base.config import make_settings
from catbench.base.results import Key, Result
from catbench.base.settings import Settings
from catbench.commands.compare.run import run_comparison
from catbench.data.dataset import Dataset
from catbench.data.load import load_dataset
from catbench.data.splits import Split
from catbench.runner.experiment import open_experiment
from catbench.runner.runner import open_runner
from catbench.search.grid import Effort, Grid
from catbench.stats.estimates import ALPHA, corrected, holm

ROWS, TRUTH_ROWS = 1000, 3000
TRUTH_FITS = 3  # One fit alone can be 5% luckier than the next.
TABLES = ["chemistry", "flights", "used_cars", "telco_churn", "employee_salaries", "loans"]
GAPS = {"2–5%": (0.02, 0.05), "5–10%": (0.05, 0.1)}


def true_losses(dataset: Dataset, settings: Settings, splits: list[Split]) -> dict[Key, float]:
    experiment = open_experiment(dataset, settings)
    grid = Grid(experiment, experiment.methods(None), experiment.models(None), splits)
    with open_runner(experiment.dataset, settings) as runner:
        grid.run(runner, dict.fromkeys(grid.keys, Effort(len(splits))))
    return {key: float(losses.splits.mean()) for key, losses in grid.losses().items()}


def tied_on_split_means(result: Result) -> int:
    """Nadeau and Bengio's test, with Holm's adjustment over all pairs."""
    scores = sorted((np.array(cell.scores) for cell in result.cells if cell.scores), key=np.mean)
    overlap = result.splits.test_rows / result.splits.train_rows
    p_values = holm(np.array([corrected(b - a, overlap).p_value for a, b in combinations(scores, 2)]))
    return int(np.count_nonzero(p_values[: len(scores) - 1] >= ALPHA))


def draw(task: Task, dataset: Dataset, number: int, fixed_too: bool, jobs: int | None) -> Counter[str]:
    settings = make_settings(task.options | {"seed": number, "jobs": jobs})
    order = np.random.default_rng(number).permutation(len(dataset)).astype(np.int32)
    sample = replace(dataset.take(order[:ROWS]), positions=None)
    result = run_comparison(sample, settings)
    others = order[ROWS : ROWS + TRUTH_ROWS]
    fits = [Split(k, order[:ROWS][np.arange(ROWS) % 4 != k], others) for k in range(TRUTH_FITS)]
    truth = true_losses(dataset, settings, fits)
    cells, least = [cell for cell in result.cells if cell.key in truth and cell.verdict], min(truth.values())
    counts = Counter(draws=1, fits=sum(len(cell.scores) for cell in cells))
    for cell in cells:
        gap, worse = truth[cell.key] / least - 1, cell.verdict == "worse"
        counts["excluded"] += gap == 0 and worse
        counts["regret"] += gap if cell.verdict == "best" else 0
        if truth[cell.key] == min(loss for key, loss in truth.items() if key[1] == cell.model):
            counts.update(models=1, models_excluded=cell.model_verdict == "worse")
        for name, (low, high) in GAPS.items():
            counts.update({name: low <= gap < high, f"{name} found": low <= gap < high and worse})
    if fixed_too:
        counts["tied"] = sum(cell.verdict in ("equivalent", "undecided") for cell in cells)
        counts["tied before"] = tied_on_split_means(run_comparison(sample, structs.replace(settings, repeats=20)))
    return counts


def show(name: str, counts: Counter[str]) -> None:
    found = [f"{counts[f'{gap} found'] / counts[gap]:.0%} of {counts[gap]}" if counts[gap] else "" for gap in GAPS]
    excluded = [f"{counts['excluded']} of {counts['draws']}", f"{counts['models_excluded']} of {counts['models']}"]
    means = [f"{counts['regret'] / counts['draws']:.1%}", f"{counts['fits'] / counts['draws']:.0f}"]
    print_row([name, *excluded, *found, f"{counts['tied']} against {counts['tied before']}", *means])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--draws", type=int, default=4)
    parser.add_argument("--fixed-draws", type=int, default=1)
    parser.add_argument("--jobs", type=int)
    args, total = parser.parse_args(), Counter[str]()
    gaps = (f"Gaps of {name} found" for name in GAPS)
    print_header("Data", "True best called worse", "Within a model", *gaps, "Tied", "Winner's true gap", "Fits")
    for task in tasks(args.tables):
        dataset, counts = load_dataset(task.path, make_settings(task.options)), Counter[str]()
        for number in range(args.draws):
            counts.update(draw(task, dataset, number, number < args.fixed_draws, args.jobs))
        show(task.name, counts)
        total.update(counts)
    show("All", total)


if __name__ == "__main__":
    main()
