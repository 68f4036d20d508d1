"""Rerun the dense-binary paper on Kaggle's House Prices data. See docs/ames-study.md.

    python examples/ames_paper.py KAGGLE_FOLDER OUTPUT_FOLDER

Each experiment saves its JSON. The tables, the two bar charts and the pages are then made from whichever are there.
"""

import argparse
import sys
from pathlib import Path

import ames_findings
import ames_mappings

import catbench
from catbench.base.files import making_folder, write_file
from catbench.report.exports import markdown
from catbench.report.terminal import print_blocks
from catbench.storage.results import read_result

RECIPE = Path(__file__).with_name("ames-paper.toml")
EXPERIMENTS = ("default", "tuned", "ensemble", "mappings")


def run(experiment: str, train: Path, folder: Path, options: argparse.Namespace) -> str:
    """The experiment's JSON."""
    common = {"config": RECIPE, "repeats": options.repeats, "models": options.models}
    if experiment == "default":
        return catbench.compare(train, **common).to_json()
    if experiment == "mappings":
        return ames_mappings.run(train, RECIPE, options.repeats, options.mappings)
    # The paper does not say what it tuned. Here the target is logged, and searches start from catbench's defaults.
    if experiment == "tuned":
        search = {"nested": True, "trials": options.trials}
        return catbench.tune(train, **common, **search, params="default", log_target=True).to_json()
    model = catbench.ensemble(train, **common, params=folder / "tuned.json", log_target=True, strategy="weighted")
    return model.result.to_json()


def summarise(folder: Path) -> None:
    saved = {name: path for name in EXPERIMENTS if (path := folder / f"{name}.json").exists()}
    results = {name: read_result(path) for name, path in saved.items() if name != "mappings"}
    blocks = []
    for name, result in results.items():
        catbench.write_report(result, folder / f"{name}.html")
        if name == "ensemble":
            blocks += ames_findings.ensemble_tables(result)
        else:
            blocks.append(ames_findings.score_table(name, result))
            write_file(folder / f"ames-{name}.png", ames_findings.bar_chart(name, result).image("png"))
    if "mappings" in saved:
        blocks.append(ames_mappings.table(saved["mappings"].read_text()))
    write_file(folder / "summary.md", markdown(blocks))
    print_blocks(blocks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds Kaggle's train.csv")
    parser.add_argument("output", type=Path, help="the folder for results, charts and pages")
    parser.add_argument("--only", nargs="*", choices=EXPERIMENTS, default=EXPERIMENTS, help="the experiments to run")
    parser.add_argument("--models", help="a comma list, in place of the paper's eight")
    parser.add_argument("--repeats", type=int, default=20, help="75/25 splits (default: %(default)s)")
    parser.add_argument("--trials", type=int, default=4, help="per search (default: %(default)s)")
    parser.add_argument("--mappings", type=int, default=10, help="random dbe orders per split (default: %(default)s)")
    options = parser.parse_args()
    if min(options.repeats, options.mappings) < 2:
        parser.error("a spread needs --repeats and --mappings of at least 2")
    try:
        with making_folder(options.output):
            for name in (name for name in EXPERIMENTS if name in options.only):
                print(f"Running the experiment '{name}'.", file=sys.stderr)
                result = run(name, options.data / "train.csv", options.output, options)
                write_file(options.output / f"{name}.json", result)
            summarise(options.output)
    except catbench.CatbenchError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()
