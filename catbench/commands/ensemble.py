"""`ensemble`: score pipelines out of fold, weight them, and fit the chosen ones on all rows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Unpack

import numpy as np

from catbench.base.config import grid_settings
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, check_outputs
from catbench.base.options import EnsembleOptions, with_keywords
from catbench.base.results import Cell
from catbench.base.settings import Data, Target
from catbench.base.text import counted, listed
from catbench.commands.final_model import FinalFit, FitFailedError, fit_model
from catbench.commands.model import Model
from catbench.data.splits import Split, check_row_count, folds
from catbench.io.apart import joined
from catbench.io.reader import is_path
from catbench.runner.experiment import Experiment
from catbench.runner.records import losses_of, make_cell
from catbench.runner.runner import open_runner
from catbench.search.ensembling.blends import score_blends
from catbench.search.ensembling.budget import Budget
from catbench.search.ensembling.final import fit_members
from catbench.search.ensembling.members import Contender, out_of_fold
from catbench.search.ensembling.portfolio import portfolio
from catbench.search.ensembling.trials import Trials
from catbench.search.ensembling.weights import fit_mix
from catbench.stats.verdicts import judge
from catbench.storage.saved import SavedMember

_FOLDS = 5
_NAMES_SHOWN = 4


@with_keywords
def ensemble(
    data: Data | None = None,
    target: Target | None = None,
    *,
    oof: PathText | None = None,
    config: PathText | None = None,
    **options: Unpack[EnsembleOptions],
) -> Model:
    """Combine pipelines by `strategy`. A `time_budget` in seconds buys more pipelines and bagging."""
    data, target = joined(data, target)
    settings = grid_settings({**options} | {"target": target}, config)
    check_outputs([oof], [data if is_path(data) else settings.data, settings.params, config])
    return fit_model(fit_ensemble, data, settings, oof=oof)


def fit_ensemble(experiment: Experiment, with_oof: bool) -> FinalFit:
    dataset, settings = experiment.dataset, experiment.settings
    check_row_count(dataset)
    named, splits = _named_contenders(experiment), _folds(experiment)
    with open_runner(dataset, settings) as runner, ThreadPoolExecutor(1) as aside:
        budget = Budget.of(experiment, runner.workers)
        contenders = named or portfolio(dataset, splits, experiment.objective, budget.is_set)
        trials = Trials(experiment, contenders, splits, budget, every_fold=with_oof or dataset.folds is not None)
        trials.run(runner, with_variants=not named)
        pool, splits, cells = trials.pool, trials.folds, _cells(trials, all_wanted=bool(named))
        if not pool:
            if any(cell.status == "failed" for cell in cells):
                raise FitFailedError(experiment.result("ensemble", splits, cells))
            raise CatbenchError(f"No pipeline could run. {cells[0].name}: {cells[0].reason}.")
        mix = fit_mix(settings.strategy, out_of_fold(experiment, pool, splits))
        weights = {member: float(weight) for member, weight in zip(pool, mix.weights, strict=True) if weight}
        scoring = aside.submit(score_blends, experiment, pool, splits)
        fitted = fit_members(experiment, runner, budget, weights)
        blends, held_out = scoring.result()

    # Members that keep their first fold's fit, with the rows that it had.
    unfitted = {own: own.sample_rows or len(splits[0].train) for own in weights if own not in fitted}
    if budget.is_set:
        experiment.notice(_left_undone(trials, unfitted))
    experiment.mark_optimistic(cells, splits)
    metric = experiment.objective.metric
    scored = {cell.key: len(cell.scores) for cell in cells if cell.status == "ok"}
    records = {own.key: own.records for own in trials.contenders}
    losses = {key: losses_of([records[key][fold] for fold in range(count)], metric) for key, count in scored.items()}
    judge(cells, losses, settings.margin)
    rows_by_key = {own.key: rows for own, rows in unfitted.items()}
    for member in next(blend for blend in blends if blend.chosen).members:
        member.rows = rows_by_key.get((member.method, member.model))
    fitted = {member: fitted.get(member) or [member.records[0].pipeline] for member in weights}
    members = [
        SavedMember(*member.key, weight / len(fitted[member]), pipeline)
        for member, weight in weights.items()
        for pipeline in fitted[member]
    ]
    result = experiment.result("ensemble", splits, cells, blends=blends)
    return FinalFit(members, result, splits, held_out, mix.calibration)


def _folds(experiment: Experiment) -> list[Split]:
    dataset = experiment.dataset
    splits = experiment.checked(folds(dataset, np.arange(len(dataset)), _FOLDS, experiment.settings.seed))
    if len(splits) < 2:
        raise CatbenchError("An ensemble needs two folds or more. Use a --time column with more distinct values.")
    # The first fold may be the only one, so it is the one that trains on most rows: the latest.
    return splits if dataset.times is None else [replace(split, index=at) for at, split in enumerate(splits[::-1])]


def _named_contenders(experiment: Experiment) -> list[Contender]:
    """The user's own grid; empty if they leave the choice to us."""
    settings, tuned = experiment.settings, experiment.tuned
    methods, models = experiment.methods(settings.methods), experiment.models(settings.models)
    named = settings.methods is not None or settings.models is not None
    if not named and settings.params == "default":
        return []
    return [
        Contender(method, experiment.tuned_for(method, model), may_adapt=not model.has_own_length)
        for model in models
        for method in methods
        if named or not tuned or tuned.get(method, model.label) is not None
    ]


def _left_undone(trials: Trials, unfitted: dict[Contender, int]) -> str:
    """What more time would go to, in the order in which it would."""
    whole, wants = len(trials.experiment.dataset), []
    if unfitted:
        rows = min(unfitted.values())
        names = listed((member.name for member in unfitted), _NAMES_SHOWN)
        wants.append(f"fitting {names} on all {whole:,} rows, up from {rows:,}")
    if unscored := [own.name for own in trials.contenders if not (own.has_run(trials.all_folds[:1]) or own.is_broken)]:
        wants.append(f"{counted(len(unscored), 'pipeline')} left unscored: {listed(unscored, _NAMES_SHOWN)}")
    if len(trials.folds) < len(trials.all_folds):
        wants.append(f"scoring on {len(trials.all_folds)} folds, up from {len(trials.folds)}")
    if not wants:
        return "The time budget covered every pipeline. More time would gain little."
    return f"More time would go to {'; then '.join(wants)}."


def _cells(trials: Trials, all_wanted: bool) -> list[Cell]:
    """A pipeline that was set aside after its first fold keeps that score."""
    cells, pool = [], trials.pool
    for own in trials.contenders:
        records = [record for record in own.records.values() if record.split < len(trials.folds)]
        cell = make_cell(*own.key, records, trials.experiment.objective.metric)
        if cell.status == "ok":
            cell.sample_rows, cell.stopped_early = own.sample_rows, own not in pool
        elif not own.is_broken:
            cell.reason = "the time budget was better spent on the others"
        if all_wanted or cell.status != "skipped":
            cells.append(cell)
    return cells
