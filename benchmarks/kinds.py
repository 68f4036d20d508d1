"""What it costs to name no kinds: the best loss with only a target, against runs that are told the kinds."""

import argparse
from typing import Any

import numpy as np
import polars as pl
from common import Task, print_header, print_row, tasks

import catbench
from catbench.base.config import make_settings
from catbench.data.load import load_dataset
from catbench.data.splits import repeated_splits
from catbench.encoders.scope import encoded_columns

GRID = {"methods": ["ohe", "target"], "models": ["ridge", "lightgbm"]}


def best_loss(task: Task, options: dict[str, Any]) -> float:
    return min(cell.mean for cell in catbench.compare(task.path, **options, **GRID).cells if cell.mean is not None)


def plain_text_loss(task: Task, options: dict[str, Any], column: str, **logistic: float) -> float:
    """TF-IDF and logistic regression, on the same splits."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.pipeline import make_pipeline

    settings = make_settings(options)
    rows, texts = load_dataset(task.path, settings), pl.read_csv(task.path)[column].fill_null("").to_numpy()
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=1000, **logistic))
    losses = [
        log_loss(
            rows.y[split.test], model.fit(texts[split.train], rows.y[split.train]).predict_proba(texts[split.test])
        )
        for split in repeated_splits(rows, settings)
    ]
    return float(np.mean(losses))


def report(task: Task, shared: dict[str, Any]) -> None:
    codes = task.options.get("categorical", [])
    options = {name: value for name, value in task.options.items() if name != "categorical"} | shared
    settings = make_settings(options)
    rows = load_dataset(task.path, settings)
    whole = [column.name for column in rows.schema.doubtful]
    numbers = [name for name in whole if name not in codes]
    encoded = encoded_columns(rows, repeated_splits(rows, settings), options["metric"] == "rmsle")
    texts = [column.name for column in rows.schema.texts]
    if not (whole or codes or texts):
        print_row([task.name, "", "", "the same columns", "", "", ""])
        return
    ours = best_loss(task, options)

    def change(other: float) -> str:
        return f"{ours / other - 1:+.2%}"

    # With its codes named and its other whole numbers pinned, a run is spared every decision that is measured here.
    given = change(best_loss(task, options | {"categorical": codes})) if codes else ""
    pinned = {name: {"kind": "numeric"} for name in numbers}
    settled = change(best_loss(task, options | {"categorical": codes, "columns": pinned})) if numbers else ""
    plain = ""
    if texts and len(rows.schema.features) == 1:
        plain = ", ".join(f"{change(plain_text_loss(task, options, texts[0], alpha=1 / c))} (C={c})" for c in (1, 10))
    read = ", ".join(column.name for column in encoded if column.doubtful)
    print_row([task.name, read, ", ".join(texts), f"{ours:.4g}", given, settled, plain])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="data sets; default: all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()

    print_header(
        "Data", "Whole numbers read as categories", "Free text", "Best loss", "Against the codes named",
        "Against the numbers named too", "Against TF-IDF and logistic regression",
    )  # fmt: skip
    for task in tasks(args.names):
        report(task, {"repeats": args.repeats, "jobs": args.jobs})


if __name__ == "__main__":
    main()
