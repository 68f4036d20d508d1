"""`ensemble`: score pipelines out of fold, weight them, and fit the chosen ones on all rows."""

from statistics import fmean
from typing import Unpack, get_args

import numpy as np

from catbench.base.config import grid_settings
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, check_outputs
from catbench.base.options import EnsembleOptions, with_keywords
from catbench.base.results import Blend, Cell, Member
from catbench.base.settings import Data, Strategy, Target
from catbench.base.text import counted
from catbench.commands.final_model import FinalFit, FitFailedError, fit_model
from catbench.commands.model import Model
from catbench.data.splits import Split, check_row_count, folds
from catbench.io.apart import joined
from catbench.io.reader import is_path
from catbench.runner.experiment import Experiment
from catbench.runner.records import losses_of, make_cell, spread, total_ratio, totals_of
from catbench.runner.runner import open_runner
from catbench.search.ensembling.budget import Budget, trial_rows
from catbench.search.ensembling.final import fit_members
from catbench.search.ensembling.members import Contender, out_of_fold
from catbench.search.ensembling.portfolio import portfolio
from catbench.search.ensembling.trials import Trials
from catbench.search.ensembling.weights import fit_weights
from catbench.stats.verdicts import judge
from catbench.storage.saved import SavedMember

_FOLDS = 5


@with_keywords
def ensemble(
    data: Data | None = None,
    target: Target | None = None,
    *,
    oof: PathText | None = None,
    config: PathText | None = None,
    **options: Unpack[EnsembleOptions],
) -> Model:
    """Combine pipelines by `strategy`. A `time_budget` in seconds buys tuning and bagging."""
    data, target = joined(data, target)
    settings = grid_settings({**options} | {"target": target}, config)
    check_outputs([oof], [data if is_path(data) else settings.data, settings.params, config])
    return fit_model(fit_ensemble, data, settings, oof=oof)


def fit_ensemble(experiment: Experiment, with_oof: bool) -> FinalFit:
    dataset, settings = experiment.dataset, experiment.settings
    check_row_count(dataset)
    named = _named_contenders(experiment)
    with open_runner(dataset, settings) as runner:
        rows = np.arange(len(dataset)) if with_oof else trial_rows(experiment, runner.workers)
        if len(rows) < len(dataset):
            experiment.notice(f"Members are chosen and scored on a sample of {counted(len(rows), 'row')}.")
        splits = experiment.checked(folds(dataset, rows, _FOLDS, settings.seed))
        if len(splits) < 2:
            raise CatbenchError("An ensemble needs two folds or more. Use a --time column with more distinct values.")
        trials = Trials(
            experiment,
            named or portfolio(dataset, len(splits[0].train), experiment.objective),
            splits,
            Budget.of(experiment, runner.workers),
        )
        trials.run(runner)
        cells = _cells(trials, all_wanted=bool(named))
        if not (pool := trials.complete):
            if any(cell.status == "failed" for cell in cells):
                raise FitFailedError(experiment.result("ensemble", splits, cells))
            raise CatbenchError(f"No pipeline could run. {cells[0].name}: {cells[0].reason}.")
        wanted = _weights(experiment, settings.strategy, pool, splits)
        fitted = fit_members(trials, runner, wanted)

    # If a member went unfitted, the ensemble that is scored is the one that is saved.
    usable = pool if len(fitted) == len(wanted) else [member for member in pool if member in fitted]
    weights = _weights(experiment, settings.strategy, usable, splits)
    chosen, held_out = _blend(experiment, settings.strategy, None, usable, splits)
    chosen.chosen = True
    blends = [
        chosen
        if method is None and strategy == chosen.strategy
        else _blend(experiment, strategy, method, pool, splits)[0]
        for method in [*dict.fromkeys(member.method for member in pool), None]
        for strategy in get_args(Strategy)
    ]
    experiment.mark_optimistic(cells, splits)
    judge(
        cells, {own.key: losses_of(own.records.values(), experiment.objective.metric) for own in pool}, settings.margin
    )
    members = [
        SavedMember(*member.key, weight / len(fitted[member]), pipeline)
        for member, weight in weights.items()
        for pipeline in fitted[member]
    ]
    return FinalFit(members, experiment.result("ensemble", splits, cells, blends=blends), splits, held_out)


def _named_contenders(experiment: Experiment) -> list[Contender]:
    """The user's own grid; empty if they leave the choice to us."""
    settings = experiment.settings
    methods, models = experiment.methods(settings.methods), experiment.models(settings.models)
    if settings.methods is None and settings.models is None and settings.params == "default":
        return []
    return [
        Contender(method, model, (experiment.tuned and experiment.tuned.get(method, model.label)) or {})
        for model in models
        for method in methods
    ]


def _weights(
    experiment: Experiment, strategy: Strategy, pool: list[Contender], splits: list[Split]
) -> dict[Contender, float]:
    weights = fit_weights(strategy, out_of_fold(experiment, pool, splits))
    return {member: float(weight) for member, weight in zip(pool, weights, strict=True) if weight}


def _blend(
    experiment: Experiment, strategy: Strategy, method: str | None, pool: list[Contender], splits: list[Split]
) -> tuple[Blend, list[np.ndarray]]:
    """Each fold is scored with weights from the other folds. Also returns those predictions."""
    pool = [member for member in pool if method in (None, member.method)]
    evidence = out_of_fold(experiment, pool, splits)
    fold = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    scores, predictions = [], []
    for index in range(len(splits)):
        held_out = evidence.of_rows(fold == index)
        predictions.append(held_out.blended(fit_weights(strategy, evidence.of_rows(fold != index))))
        scores.append(held_out.score(predictions[-1]))
    weights = _weights(experiment, strategy, pool, splits)
    members = [Member(method=member.method, model=member.base.label, weight=weights[member]) for member in weights]
    blend = Blend(
        strategy=strategy, method=method, mean=fmean(scores), std=spread(scores), scores=scores, members=members
    )
    if not experiment.dataset.schema.classes:
        blend.total_ratio = total_ratio([totals_of(evidence.truth, np.concatenate(predictions), evidence.row_weights)])
    return blend, predictions


def _cells(trials: Trials, all_wanted: bool) -> list[Cell]:
    cells = []
    for contender in trials.contenders.values():
        cell = make_cell(*contender.key, contender.records.values(), trials.experiment.objective.metric)
        if cell.status == "failed" or contender.is_complete(trials.folds):
            cells.append(cell)
        elif all_wanted:
            limit = any(record.status == "skipped" for record in contender.records.values())
            reason = cell.reason if limit else "the time budget was better spent on the others"
            cells.append(Cell(method=cell.method, model=cell.model, status="skipped", reason=reason))
    return cells
