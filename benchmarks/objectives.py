"""The default objective on counts and claims, against TweedieRegressor and LightGBM on the same splits."""

import argparse
from collections.abc import Iterator

import numpy as np
from common import print_header, print_row, tasks
from lightgbm import LGBMRegressor
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance

import catbench
from catbench.data.splits import scoring_splits
from catbench.encoders.features import FeaturePlan, fit_features
from catbench.runner.experiment import Experiment, open_experiment

TABLES = ("rand_health", "doctor_visits")


def rival_scores(experiment: Experiment) -> Iterator[list[float]]:
    """For each split. They get standardised numbers and one-hot levels."""
    dataset, power = experiment.dataset, experiment.objective.power
    loss = {"objective": "poisson"} if power == 1 else {"objective": "tweedie", "tweedie_variance_power": power}
    rivals = [
        TweedieRegressor(power=power, alpha=1),
        TweedieRegressor(power=power, alpha=1e-3, max_iter=1000),
        LGBMRegressor(n_jobs=1, verbose=-1, **loss),
    ]
    for split in scoring_splits(dataset, experiment.settings):
        training, held_out = dataset.take(split.train), dataset.take(split.test)
        features = fit_features(training, FeaturePlan("ohe"), False, (0,)).features
        x, new = (features.transform(rows).sparse().astype(np.float64) for rows in (training, held_out))
        yield [mean_tweedie_deviance(held_out.y, one.fit(x, training.y).predict(new), power=power) for one in rivals]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()

    print_header(
        "Data", "Metric", "Best", "Deviance", "Predicted over actual total", "Of every cell",
        "TweedieRegressor, alpha 1", "alpha 0.001", "LightGBM",
    )  # fmt: skip
    for task in tasks(TABLES):
        options = {"target": task.options["target"], "repeats": args.repeats}
        result = catbench.compare(task.path, methods="ohe", jobs=1, **options)
        best, totals = result.best, [cell.total_ratio or 0 for cell in result.cells]
        assert best is not None
        behind = np.array(list(rival_scores(open_experiment(task.path, catbench.Settings(**options))))).T - best.scores
        own = [task.name, result.metric, best.name, f"{best.mean:.4g}", f"{best.total_ratio:.2f}"]
        rivals = (f"{gaps.mean():+.2g} ± {gaps.std(ddof=1) / len(gaps) ** 0.5:.1g}" for gaps in behind)
        print_row([*own, f"{min(totals):.2f} to {max(totals):.2f}", *rivals])


if __name__ == "__main__":
    main()
