"""`train`: score one pipeline, then fit it on all rows."""

from collections.abc import Iterator
from typing import Unpack

import numpy as np

from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, check_outputs
from catbench.base.options import TrainOptions, with_keywords
from catbench.base.results import Result
from catbench.base.settings import Data, Target
from catbench.commands.final_model import FinalFit, FitFailedError, fit_model
from catbench.commands.model import Model
from catbench.commands.train.winner import is_result_name, training_settings
from catbench.data.identity import row_fingerprints
from catbench.data.splits import FEWEST_ROWS, Split, all_rows, folds, scoring_splits
from catbench.io.apart import joined
from catbench.io.reader import is_path
from catbench.models.registry import Candidate
from catbench.runner.experiment import Experiment
from catbench.runner.jobs import Job
from catbench.runner.records import Record, make_cell
from catbench.runner.runner import open_runner
from catbench.stats import importance
from catbench.storage.saved import SavedMember

_DEFAULT_METHOD, _DEFAULT_MODEL = "ohe", "lightgbm"
_FOLDS = 5
_KEPT_SPLITS = 10  # These hold out nearly every row. Later ones can come from the cache.


@with_keywords
def train(
    data: Data | None = None,
    target: Target | None = None,
    *,
    from_result: Result | PathText | None = None,
    oof: PathText | None = None,
    config: PathText | None = None,
    **options: Unpack[TrainOptions],
) -> Model:
    """Score one `method` and `model`, or the winner of `from_result`, and fit it on all rows."""
    data, target = joined(data, target)
    path = data if is_path(data) else None
    settings = training_settings({**options} | {"target": target, "data": path}, config, from_result)
    saved_result = path if is_result_name(path) else None if isinstance(from_result, Result) else from_result
    check_outputs([oof], [settings.data, settings.params, saved_result, config])
    return fit_model(fit_pipeline, data if path is None else None, settings, oof=oof)


def fit_pipeline(experiment: Experiment, with_oof: bool, may_score_on_training: bool = False) -> FinalFit:
    """`may_score_on_training` is for callers that need a model even from rows that are too few to hold any out."""
    dataset, settings = experiment.dataset, experiment.settings
    method, candidate = _chosen_pipeline(experiment)
    on_training = may_score_on_training and len(np.unique(row_fingerprints(dataset))) < FEWEST_ROWS
    every = all_rows(dataset).train
    splits = experiment.checked([Split(0, every, every)] if on_training else scoring_splits(dataset, settings))
    further_folds = (
        folds(dataset, np.arange(len(dataset)), _FOLDS, settings.seed) if with_oof and dataset.folds is None else []
    )
    kept = [] if on_training else further_folds or (splits if with_oof else splits[:_KEPT_SPLITS])

    def jobs() -> Iterator[Job]:
        # First, so that a model that cannot be saved is found out before the long work.
        yield experiment.job(method, all_rows(dataset), [candidate], keep_pipeline=True)
        for split in splits:
            examine = importance.shuffled_losses if settings.importance and split.index < importance.SPLITS else None
            yield experiment.job(method, split, [candidate], examine=examine, keep_predictions=split in kept)
        for split in further_folds:
            yield experiment.job(method, split, [candidate], keep_predictions=True)

    records: list[Record] = []
    with open_runner(dataset, settings) as runner:
        for record in runner.run(jobs()):
            _stop_if_broken(experiment, record, splits)
            records.append(record)
            experiment.watcher.progress(len(records), 1 + len(splits) + len(further_folds))

    final, *records = sorted(records, key=lambda record: record.split)
    scored = [record for record in records if record.predictions is None or not further_folds]
    cell = make_cell(method, candidate.label, scored, experiment.objective.metric)
    cell.choices = final.choices  # What the saved model uses, which the splits may not agree with.
    experiment.mark_optimistic([cell], splits)
    cell.optimistic |= on_training
    examined = [record.examined for record in scored if record.examined]
    result = experiment.result(
        "train", splits, [cell], importance=importance.ranked_importance(examined) if examined else []
    )
    held_out = [record.predictions for record in records if record.predictions is not None]
    return FinalFit([SavedMember(method, candidate.label, 1.0, final.pipeline)], result, kept, held_out)


def _chosen_pipeline(experiment: Experiment) -> tuple[str, Candidate]:
    settings = experiment.settings
    methods = experiment.methods([settings.method or _DEFAULT_METHOD])
    models = experiment.models([settings.model or _DEFAULT_MODEL])
    if len(methods) > 1 or len(models) > 1:
        raise CatbenchError("train fits one method and one model. To combine several, use ensemble.")
    if not (settings.method and settings.model):
        experiment.notice(
            f"Training {methods[0]} + {models[0].label}. Choose with --method and --model, "
            "or take a comparison's winner with --from FILE."
        )
    return methods[0], experiment.tuned_for(methods[0], models[0])


def _stop_if_broken(experiment: Experiment, record: Record, splits: list[Split]) -> None:
    if record.status == "ok":
        return
    cell = make_cell(record.method, record.model, [record], experiment.objective.metric)
    if cell.status == "failed":
        raise FitFailedError(experiment.result("train", splits, [cell]))
    raise CatbenchError(
        f"Cannot train {cell.name}: {str(cell.reason).rstrip('.')}. Choose another --method or --model."
    )
