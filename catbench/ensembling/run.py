"""`ensemble`: score pipelines out of fold, weight them, and fit the chosen ones on all rows."""

from statistics import fmean
from typing import Any, get_args

import numpy as np

from catbench.analysis.cells import make_cell, spread
from catbench.analysis.verdicts import judge
from catbench.config import grid_settings
from catbench.data.reader import is_path
from catbench.ensembling.budget import Budget, trial_rows
from catbench.ensembling.final import fit_members
from catbench.ensembling.members import Contender, gather_evidence
from catbench.ensembling.portfolio import portfolio
from catbench.ensembling.trials import Trials
from catbench.ensembling.weights import fit_weights
from catbench.errors import CatbenchError
from catbench.experiment.runner import open_runner
from catbench.experiment.splits import Split, check_row_count, folds
from catbench.experiment.study import Study, open_study, overlap_of
from catbench.files import PathText, check_outputs
from catbench.out_of_fold import write_oof
from catbench.results import Blend, Cell, Member
from catbench.settings import Strategy, Table
from catbench.storage.saved import SavedMember
from catbench.text import counted
from catbench.trained import Model
from catbench.training import FitFailedError, finished_model

_FOLDS = 5


def ensemble(
    data: Table | None = None,
    target: str | None = None,
    *,
    oof: PathText | None = None,
    config: PathText | None = None,
    **options: Any,
) -> Model:
    """Combine pipelines by `strategy`. A `time_budget` in seconds buys tuning and bagging."""
    settings = grid_settings(options | {"target": target}, config)
    check_outputs([oof], [data if is_path(data) else settings.data, settings.params, config])
    study = open_study(data, settings)
    model, held_out = fit_ensemble(study, with_oof=oof is not None)
    if oof is not None:
        write_oof(study, *held_out, oof)
    return model


def fit_ensemble(study: Study, with_oof: bool) -> tuple[Model, tuple[np.ndarray, list[Split]]]:
    """The model, and its out-of-fold predictions with their folds."""
    dataset, settings = study.dataset, study.settings
    check_row_count(dataset)
    named = _named_contenders(study)
    with open_runner(dataset, settings) as runner:
        rows = np.arange(len(dataset)) if with_oof else trial_rows(study, runner.workers)
        if len(rows) < len(dataset):
            study.notice(f"Members are chosen and scored on a sample of {counted(len(rows), 'row')}.")
        splits = study.checked(folds(dataset, rows, _FOLDS, settings.seed))
        if len(splits) < 2:
            raise CatbenchError("An ensemble needs two folds or more. Use a --time column with more distinct values.")
        trials = Trials(
            study, named or portfolio(dataset, len(splits[0].train)), splits, Budget.of(study, runner.workers)
        )
        trials.run(runner)
        cells = _cells(trials, all_wanted=bool(named))
        if not (pool := trials.complete):
            if any(cell.status == "failed" for cell in cells):
                raise FitFailedError(study.result("ensemble", splits, cells))
            raise CatbenchError(f"No pipeline could run. {cells[0].name}: {cells[0].reason}.")
        wanted = _weights(study, settings.strategy, pool, splits)
        fitted = fit_members(trials, runner, wanted)

    # If a member went unfitted, the ensemble that is scored is the one that is saved.
    usable = pool if len(fitted) == len(wanted) else [member for member in pool if member in fitted]
    weights = _weights(study, settings.strategy, usable, splits)
    chosen, held_out = _blend(study, settings.strategy, None, usable, splits)
    chosen.chosen = True
    blends = [
        chosen if method is None and strategy == chosen.strategy else _blend(study, strategy, method, pool, splits)[0]
        for method in [*dict.fromkeys(member.method for member in pool), None]
        for strategy in get_args(Strategy)
    ]
    study.mark_optimistic(cells, splits)
    judge(cells, study.objective.metric, overlap_of(splits), settings.margin)
    members = [
        SavedMember(*member.key, weight / len(fitted[member]), pipeline)
        for member, weight in weights.items()
        for pipeline in fitted[member]
    ]
    predictions = np.full((len(dataset), *held_out.shape[1:]), np.nan)
    predictions[np.concatenate([split.test for split in splits])] = held_out
    return finished_model(study, members, study.result("ensemble", splits, cells, blends=blends)), (predictions, splits)


def _named_contenders(study: Study) -> list[Contender]:
    """The user's own grid; empty if they leave the choice to us."""
    settings = study.settings
    methods, models = study.methods(settings.methods), study.models(settings.models)
    if settings.methods is None and settings.models is None and settings.params == "default":
        return []
    return [
        Contender(method, model, (study.tuned and study.tuned.get(method, model.label)) or {})
        for model in models
        for method in methods
    ]


def _weights(study: Study, strategy: Strategy, pool: list[Contender], splits: list[Split]) -> dict[Contender, float]:
    weights = fit_weights(strategy, gather_evidence(study, pool, splits))
    return {member: float(weight) for member, weight in zip(pool, weights, strict=True) if weight}


def _blend(
    study: Study, strategy: Strategy, method: str | None, pool: list[Contender], splits: list[Split]
) -> tuple[Blend, np.ndarray]:
    """Each fold is scored with weights from the other folds. Also returns those predictions."""
    pool = [member for member in pool if method in (None, member.method)]
    evidence = gather_evidence(study, pool, splits)
    fold = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    scores, predictions = [], []
    for index in range(len(splits)):
        held_out = evidence.of_rows(fold == index)
        predictions.append(held_out.blended(fit_weights(strategy, evidence.of_rows(fold != index))))
        scores.append(study.objective.metric.score(held_out.truth, predictions[-1]))
    weights = _weights(study, strategy, pool, splits)
    members = [Member(method=member.method, model=member.base.label, weight=weights[member]) for member in weights]
    blend = Blend(
        strategy=strategy, method=method, mean=fmean(scores), std=spread(scores), scores=scores, members=members
    )
    return blend, np.concatenate(predictions)


def _cells(trials: Trials, all_wanted: bool) -> list[Cell]:
    cells = []
    for contender in trials.contenders.values():
        cell = make_cell(*contender.key, contender.records.values())
        if cell.status == "failed" or contender.is_complete(trials.folds):
            cells.append(cell)
        elif all_wanted:
            limit = any(record.status == "skipped" for record in contender.records.values())
            reason = cell.reason if limit else "the time budget was better spent on the others"
            cells.append(Cell(method=cell.method, model=cell.model, status="skipped", reason=reason))
    return cells
