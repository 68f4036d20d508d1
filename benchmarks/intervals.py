"""Coverage and width of 90% intervals on held-out rows, beside MAPIE's.

Both get the same LightGBM settings, encoded columns, target scale and number of folds. Arguments name the tables.
"""

import sys
import warnings

import numpy as np
import polars as pl
from common import print_header, print_row, tasks
from lightgbm import LGBMRegressor
from mapie.regression import CrossConformalRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import KFold

import catbench

LEVEL, FEWEST_ROWS, MOST_TEST_ROWS = 0.9, 4000, 4000
BOOSTING = {"n_estimators": 100, "learning_rate": 0.1, "num_leaves": 31}


def main() -> None:
    print_header("Table", "Test rows", "Coverage", "MAPIE's", "Mean width", "MAPIE's", "Ratio")
    model_name = f"lightgbm({','.join(f'{name}={value}' for name, value in BOOSTING.items())})"
    for task in tasks(sys.argv[1:]):
        if not task.regression or task.path.read_bytes().count(b"\n") < FEWEST_ROWS:
            continue
        table, options = pl.read_csv(task.path, infer_schema=False), task.options | {"task": "regression"}
        table, count = table.sample(fraction=1, shuffle=True, seed=0), min(len(table) // 3, MOST_TEST_ROWS)
        train, test, target = table[count:], table[:count], options["target"]
        y, truth = (part[target].cast(pl.Float64).to_numpy() for part in (train, test))

        # Copies of training rows are among the test rows, so they are in the folds too.
        model = catbench.train(train, method="target", model=model_name, split_duplicates=True, jobs=1, **options)
        ours = model.predict(test, interval=LEVEL).select(f"{target}_low", f"{target}_high").to_numpy()

        log = model.result.settings["log_target"]
        columns = {name: options.get(name) for name in ("drop", "categorical", "task")}
        encoder = catbench.CategoryEncoder("target", log_target=log, **columns)
        booster = LGBMRegressor(**BOOSTING, n_jobs=1, verbose=-1)
        estimator = TransformedTargetRegressor(booster, func=np.log1p, inverse_func=np.expm1) if log else booster
        mapie = CrossConformalRegressor(estimator, LEVEL, cv=KFold(4, shuffle=True, random_state=0))
        mapie.fit_conformalize(encoder.fit_transform(train.drop(target), y), y)
        theirs = mapie.predict_interval(encoder.transform(test.drop(target)))[1][:, :, 0]

        covered = [f"{np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])):.1%}" for ends in (ours, theirs)]
        widths = [np.diff(ends).mean() for ends in (ours, theirs)]
        print_row([task.name, count, *covered, *(f"{width:.4g}" for width in widths), f"{widths[0] / widths[1]:.2f}"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
