"""Random splits let a model see the future. Where rows are dated, check the winner on the latest rows too."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from catbench.base.errors import CatbenchError
from catbench.base.results import Cell, Forward
from catbench.data.dataset import Dataset
from catbench.data.splits import Split, repeated_splits, sampled
from catbench.runner.records import losses_of
from catbench.runner.runner import Runner
from catbench.search.grid import Grid
from catbench.stats.estimates import ALPHA, Estimate
from catbench.stats.pairs import Pairs

_MOST_UNDATED = 0.05
_MOST_ROWS = 50_000  # The check should cost less than the comparison.
_NOTABLE_RISE = 0.1  # Less is expected from the future of any table.
_RIVALS = 2
_EXTRAPOLATING = "ridge"  # Trees cannot continue a trend, so one model that can is always tried.


def check_forward(grid: Grid, runner: Runner, cells: list[Cell]) -> Forward | None:
    """`cells` have their verdicts."""
    experiment, metric = grid.experiment, grid.experiment.objective.metric
    dataset, settings = experiment.dataset, experiment.settings
    best = next((cell for cell in cells if cell.verdict == "best"), None)
    if best is None or dataset.times is not None or dataset.folds is not None or not (dated := _latest(grid)):
        return None
    column, split = dated
    by_model = {model.label: model for model in grid.models}
    jobs = (
        experiment.job(
            cell.method, split, [experiment.tuned_for(cell.method, by_model[cell.model])], deadline=grid.deadline
        )
        for cell in _contenders(best, cells)
    )
    records = sorted(
        (r for r in runner.run(jobs) if r.status == "ok"), key=lambda r: ((r.method, r.model) != best.key, r.model)
    )
    if not records or (records[0].method, records[0].model) != best.key:
        return None
    losses = [losses_of([record], metric) for record in records]
    pairs, promised = Pairs(losses), metric.loss(best.mean or 0)
    rise = Estimate(losses[0].splits[0] - promised, float(np.hypot(losses[0].error, best.error or 0)), len(split.test))
    beaten = pairs.p_value(0, range(len(records))) < ALPHA and pairs.gaps[0, pairs.best] > settings.margin * promised
    winner = records[pairs.best if beaten else 0]
    return Forward(
        column=column,
        score=records[0].score,
        worse=bool(rise.mean > _NOTABLE_RISE * promised and rise.interval[0] > 0),
        best_method=winner.method,
        best_model=winner.model,
        best_score=winner.score,
    )


def _contenders(best: Cell, cells: list[Cell]) -> list[Cell]:
    """The winner, and a few other models, each under its own best encoding."""
    others = [cell for cell in cells if cell.model_verdict == "best" and cell.model != best.model]
    others.sort(key=lambda cell: np.inf if cell.behind is None else cell.behind)
    return [best, *(cell for rank, cell in enumerate(others) if rank < _RIVALS or cell.model == _EXTRAPOLATING)]


def _latest(grid: Grid) -> tuple[str, Split] | None:
    dataset, settings = grid.experiment.dataset, grid.experiment.settings
    if (dates := _row_dates(dataset)) is None:
        return None
    rows = np.flatnonzero(~np.isnan(dates[1])).astype(np.int32)
    dated = replace(dataset, times=dates[1], numbers=dataset.numbers[:, :0], codes=dataset.codes[:, :0]).take(rows)
    try:
        (split,) = repeated_splits(dated, structs.replace(settings, repeats=1))
    except CatbenchError:
        return None
    split = Split(0, rows[split.train], rows[split.test])
    if np.ptp(dataset.y[split.test]) == 0:
        return None
    return dates[0], sampled(split, _MOST_ROWS, settings.seed)


def _row_dates(dataset: Dataset) -> tuple[str, np.ndarray] | None:
    """Of several dates, such as of birth and of sale, the latest is the one at which the row came to be."""
    dates: dict[str, np.ndarray] = {}
    for number, values in zip(dataset.schema.numbers, dataset.numbers.T, strict=True):
        if number.column.kind == "date" and np.isnan(values).mean() <= _MOST_UNDATED:
            dates.setdefault(number.column.name, values)  # A date's first number counts its days.
    return max(dates.items(), key=lambda item: np.nanmedian(item[1]), default=None)
