"""Every method on every data set: the tables of docs/which-encoding.md. Name data sets to run only those."""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from common import Task, print_header, print_row, tasks

from catbench import compare
from catbench.base.results import Cell, Result
from catbench.encoders.registry import ALL_METHODS

MODELS = ["ridge", "lightgbm"]
SEED = 21
REPEATS, SMALL_FILE_REPEATS, SMALL_FILE_BYTES = 8, 40, 100_000
NOISE_LEVELS, NOISE_REPEATS, NOISE_SETS = 3000, 3, ("melbourne", "bigmart")
NOISE_METHODS = ["ohe", "target", "dbe-sorted", "cluster", "auto", "category_encoders:LeaveOneOutEncoder"]

Results = dict[str, Result]


def run(task: Task, methods: list[str], repeats: int, path: Path | None = None) -> Result:
    print(task.name, file=sys.stderr)
    options = {"methods": methods, "models": MODELS, "repeats": repeats, "seed": SEED, "jobs": 1, "cache": False}
    result = compare(path or task.path, **task.options, **options)
    assert result.passed, [cell.reason for cell in result.cells if cell.status == "failed"]
    return result


def cell(result: Result, method: str, model: str) -> Cell:
    found = result.cell(method, model)
    assert found is not None
    return found


def ratios(results: Results, model: str, method: str, reference: str) -> dict[str, float]:
    pairs = {name: (cell(r, method, model).mean, cell(r, reference, model).mean) for name, r in results.items()}
    return {name: own / other for name, (own, other) in pairs.items() if own and other}


def worst(values: dict[str, float], form: str = ".3f") -> str:
    name = max(values, key=values.__getitem__)
    return f"{values[name]:{form}} ({name})"


def print_losses(results: Results, regression: Results, model: str) -> None:
    columns = {method: ratios(results, model, method, "ohe") for method in [*ALL_METHODS[1:], "auto"]}
    columns = {method: column for method, column in columns.items() if column}
    print_header(f"{model}", "`ohe` loss", *(f"`{method}`" for method in columns))
    for name, result in results.items():
        print_row([name, f"{cell(result, 'ohe', model).mean:.4f}", *(f"{c[name]:.3f}" for c in columns.values())])
    for label, names in (("regression", list(regression)), ("classes", [n for n in results if n not in regression])):
        if names:
            print_row([f"**{label}**", "", *(f"{geometric_mean(c[n] for n in names):.3f}" for c in columns.values())])


def print_costs(results: Results) -> None:
    print_header("Method", "Columns", *(f"Time, {model}" for model in MODELS))
    for method in [*ALL_METHODS[1:], "auto"]:
        row = []
        for model, measure in [(MODELS[-1], "columns"), *((model, "seconds") for model in MODELS)]:
            pairs = [(cell(r, method, model), cell(r, "ohe", model)) for r in results.values()]
            shares = [getattr(own, measure) / getattr(ohe, measure) for own, ohe in pairs if own.status == "ok"]
            row.append(f"{np.median(shares):.2f}" if shares else "")
        print_row([f"`{method}`", *row])


def claims(results: Results, model: str) -> dict[str, str]:
    fixed = {method: found for method in ALL_METHODS if (found := ratios(results, model, "auto", method))}
    seconds = {n: {m: cell(r, m, model).seconds for m in [*fixed, "auto"]} for n, r in results.items()}
    widths = {n: cell(r, "dbe-sorted", model).columns / cell(r, "dbe", model).columns for n, r in results.items()}
    return {
        "`dbe-sorted` / `ohe`, overall": f"{geometric_mean(ratios(results, model, 'dbe-sorted', 'ohe').values()):.3f}",
        "`dbe-sorted` / `dbe`, worst set": worst(ratios(results, model, "dbe-sorted", "dbe")),
        "`dbe-sorted` / `dbe`, columns, widest": f"{max(widths.values()):.2f}",
        "`auto` / the set's best fixed method, worst set": worst(
            {name: max(found[name] for found in fixed.values()) for name in results}
        ),
        "`auto` / the best fixed method, overall": worst({m: geometric_mean(f.values()) for m, f in fixed.items()}),
        "`auto`'s time / `ohe`'s, worst set": worst({n: s["auto"] / s["ohe"] for n, s in seconds.items()}, ".1f"),
        "`auto`'s time / the mean fixed method's, worst set": worst(
            {name: s["auto"] / np.mean([s[method] for method in fixed]) for name, s in seconds.items()}, ".1f"
        ),
    }


def print_claims(results: Results) -> None:
    print_header("Ratio", *MODELS)
    columns = [claims(results, model) for model in MODELS]
    for label in columns[0]:
        print_row([label, *(column[label] for column in columns)])


def print_noise(chosen: list[Task]) -> None:
    changes: dict[str, list[float]] = {}
    for task in chosen:
        table = pd.read_csv(task.path, dtype=str, keep_default_na=False)
        table["noise"] = [f"n{code}" for code in np.random.default_rng(SEED).integers(0, NOISE_LEVELS, len(table))]
        # Noise would tell identical rows apart, and both runs must have the same splits.
        unsplit = Task(task.name, task.path, task.options | {"split_duplicates": True})
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder) / "noisy.csv", index=False)
            plain, noisy = (run(unsplit, NOISE_METHODS, NOISE_REPEATS, source) for source in (task.path, path))
        for model in MODELS:
            pairs = ((cell(noisy, method, model), cell(plain, method, model)) for method in NOISE_METHODS)
            changes[f"{task.name}, {model}"] = [after.mean / before.mean - 1 for after, before in pairs]
    print_header("Method", *changes)
    for place, method in enumerate(NOISE_METHODS):
        print_row([f"`{method}`", *(f"{column[place]:+z.1%}" for column in changes.values())])


def main() -> None:
    chosen = tasks(sys.argv[1:])
    results = {
        task.name: run(
            task, [*ALL_METHODS, "auto"], SMALL_FILE_REPEATS if task.path.stat().st_size < SMALL_FILE_BYTES else REPEATS
        )
        for task in chosen
    }
    regression = {task.name: results[task.name] for task in chosen if task.regression}
    for model in MODELS:
        print_losses(results, regression, model)
    print_costs(results)
    if regression:
        print_claims(regression)
    if noisy := [task for task in chosen if task.name in NOISE_SETS]:
        print_noise(noisy)


if __name__ == "__main__":
    main()
