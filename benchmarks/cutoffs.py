"""Held-out F1 under the saved cut-off, beside TunedThresholdClassifierCV with the same LightGBM settings and folds."""

import sys
import warnings

import numpy as np
import pandas as pd
from common import print_header, print_row, tasks
from lightgbm import LGBMClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, TunedThresholdClassifierCV

import catbench

BOOSTING = {"n_estimators": 100, "learning_rate": 0.05, "num_leaves": 8}


def main() -> None:
    print_header("Table", "F1", "As stored", "scikit-learn's", "Difference", "Its standard error", "F1 at 0.5")
    name = f"lightgbm({','.join(f'{knob}={value}' for knob, value in BOOSTING.items())})"
    for task in tasks(sys.argv[1:] or ["caravan", "telco_churn"]):
        table, target, scores = pd.read_csv(task.path), task.options["target"], []
        for rows in StratifiedKFold(5, shuffle=True, random_state=0).split(table, table[target]):
            train, test = (table.iloc[own] for own in rows)
            model = catbench.train(train, method="ohe", model=name, jobs=1, **task.options | {"metric": "f1"})
            y, truth = (part[target].astype(str) == model.result.positive for part in (train, test))
            ours, halfway = (
                model.predict(test, cutoff=cutoff)[target].astype(str) == model.result.positive
                for cutoff in (None, 0.5)
            )
            encoder = catbench.CategoryEncoder("ohe", categorical=task.options.get("categorical"))
            tuned = TunedThresholdClassifierCV(LGBMClassifier(**BOOSTING, n_jobs=1, verbose=-1), scoring="f1", cv=4)
            tuned.fit(encoder.fit_transform(train.drop(columns=target)), y)
            theirs = tuned.predict(encoder.transform(test.drop(columns=target)))
            scores.append([model.result.score, *(f1_score(truth, labels) for labels in (ours, theirs, halfway))])
        stored, own, other, plain = np.array(scores).T
        error = np.std(own - other, ddof=1) / len(own) ** 0.5
        figures = (own.mean(), stored.mean(), other.mean(), (own - other).mean(), error, plain.mean())
        print_row([task.name, *(f"{figure:.4f}" for figure in figures)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
