"""Synthetic house prices: the built-in sample and the files in sample_data/. No row describes a real house."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from catbench.base.settings import ColumnRule

TARGET = "price"
NAME = "synthetic house prices (built-in sample)"
CONDITIONS = ["poor", "fair", "good", "excellent"]
RULES = {"condition": ColumnRule(kind="ordinal", order=CONDITIONS)}
TRAIN_ROWS, TEST_ROWS = 1500, 500


def houses() -> pl.DataFrame:
    """Training rows, then test rows. RandomState, because NumPy promises never to change its draws."""
    random, rows = np.random.RandomState(2027), TRAIN_ROWS + TEST_ROWS
    log_price = np.full(rows, 12.2)

    def category(levels: list[str], spread: float) -> list[str]:
        nonlocal log_price
        popularity = 1 / np.arange(2, len(levels) + 2) ** 0.6
        codes = random.choice(len(levels), rows, p=popularity / popularity.sum())
        log_price = log_price + random.normal(0, spread, len(levels))[codes]
        return [levels[code] for code in codes]

    def with_gaps(values: list[object], share: float) -> list[object]:
        return [None if gap else value for value, gap in zip(values, random.rand(rows) < share, strict=True)]

    area, lot = np.exp(random.normal(4.7, 0.35, rows)).round(1), np.exp(random.normal(6.2, 0.6, rows)).round()
    built, condition = random.randint(1900, 2024, rows), random.choice(4, rows, p=[0.1, 0.25, 0.45, 0.2])
    garden, day = random.rand(rows) < 0.6, random.randint(0, 1460, rows)
    columns = {
        "id": np.arange(1, rows + 1),
        "district": category([f"district {letter}" for letter in "ABCDEFGHIJKLMNOPQRSTUVWX"], 0.2),
        "street": category([f"street {number:03}" for number in random.permutation(400)], 0.1),
        "style": category(["detached", "terrace", "flat", "semi", "bungalow", "cottage", "loft"], 0.1),
        "heating": with_gaps([*category(["gas", "electric", "heat pump", "oil", "wood"], 0.04)], 0.06),
        "condition": [CONDITIONS[level] for level in condition],
        "garden": np.where(garden, "yes", "no").tolist(),
        "area": area,
        "lot": with_gaps(lot.astype(int).tolist(), 0.1),
        "rooms": np.maximum(1, (area / 28 + random.normal(0, 0.7, rows)).round()).astype(int),
        "built": built,
        "sold": (np.datetime64("2021-01-01") + day.astype("timedelta64[D]")).astype(str).tolist(),
    }
    log_price += 0.7 * (np.log(area) - 4.7) + 0.12 * garden * (np.log(lot) - 5.8) + 0.07 * condition
    log_price += 0.2 * ((built - 1950) / 70) ** 2 + 0.04 * day / 365 + random.normal(0, 0.09, rows)
    return pl.DataFrame(columns | {TARGET: np.exp(log_price).round(-2).astype(int)})


def write_sample(folder: Path) -> None:
    table = houses()
    train, test = table.head(TRAIN_ROWS), table.tail(TEST_ROWS)
    train.write_csv(folder / "synthetic_train.csv")
    test.drop(TARGET).write_csv(folder / "synthetic_test.csv")
    test.select("id", pl.lit(250_000).alias(TARGET)).write_csv(folder / "synthetic_sample_submission.csv")


if __name__ == "__main__":
    write_sample(Path(sys.argv[1]))
