"""`train`: score one pipeline, then fit it on all rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from catbench.analysis.cells import make_cell
from catbench.data.reader import is_path
from catbench.errors import CatbenchError
from catbench.experiment import importance
from catbench.experiment.jobs import Job, Record
from catbench.experiment.runner import open_runner
from catbench.experiment.splits import Split, folds, repeated_splits
from catbench.experiment.study import Study, open_study
from catbench.files import PathText, check_outputs
from catbench.models.registry import Candidate
from catbench.out_of_fold import write_oof
from catbench.results import Result
from catbench.settings import Table
from catbench.storage.saved import SavedMember, SavedModel, profile_of
from catbench.trained import Model
from catbench.winner import is_result_name, training_settings

_DEFAULT_METHOD, _DEFAULT_MODEL = "ohe", "lightgbm"
_FOLDS = 5
_ALL_ROWS = -1  # The final fit's split index.


class FitFailedError(CatbenchError):
    """The input was sound, but the model could not be fitted. `result` holds the failed cell."""

    def __init__(self, result: Result) -> None:
        failed = next(cell for cell in result.cells if cell.status == "failed")
        super().__init__(f"{failed.name} failed, so there is no model: {failed.reason}")
        self.result = result


def train(
    data: Table | None = None,
    target: str | None = None,
    *,
    from_result: Result | PathText | None = None,
    oof: PathText | None = None,
    config: PathText | None = None,
    **options: Any,
) -> Model:
    """Score one `method` and `model`, or the winner of `from_result`, and fit it on all rows."""
    path = data if is_path(data) else None
    settings = training_settings(options | {"target": target, "data": path}, config, from_result)
    saved_result = path if is_result_name(path) else None if isinstance(from_result, Result) else from_result
    check_outputs([oof], [settings.data, settings.params, saved_result, config])
    study = open_study(data if path is None else None, settings)
    model, held_out = fit_study(study, with_oof=oof is not None)
    if oof is not None:
        write_oof(study, *held_out, oof)
    return model


def fit_study(study: Study, with_oof: bool) -> tuple[Model, tuple[np.ndarray, list[Split]]]:
    """The model, and if wanted the out-of-fold predictions with their folds."""
    dataset, settings = study.dataset, study.settings
    method, candidate = _chosen_pipeline(study)
    splits = study.checked(repeated_splits(dataset, settings))
    oof_folds = folds(dataset, np.arange(len(dataset)), _FOLDS, settings.seed) if with_oof else []
    folds_are_splits = dataset.folds is not None
    further_folds = [] if folds_are_splits else oof_folds

    def jobs() -> Iterator[Job]:
        # First, so that a model that cannot be saved is found out before the long work.
        yield study.job(method, whole_table(study), [candidate], keep_pipeline=True)
        for split in splits:
            examine = importance.shuffled_losses if settings.importance and split.index < importance.SPLITS else None
            yield study.job(method, split, [candidate], examine=examine, keep_predictions=with_oof and folds_are_splits)
        for split in further_folds:
            yield study.job(method, split, [candidate], keep_predictions=True)

    records: list[Record] = []
    with open_runner(dataset, settings) as runner:
        for record in runner.run(jobs()):
            _stop_if_broken(study, record, splits)
            records.append(record)
            study.watcher.progress(len(records), 1 + len(splits) + len(further_folds))

    final, *records = sorted(records, key=lambda record: record.split)
    scored = [record for record in records if record.predictions is None or folds_are_splits]
    cell = make_cell(method, candidate.label, scored)
    cell.choices = final.choices  # What the saved model uses, which the splits may not agree with.
    study.mark_optimistic([cell], splits)
    examined = [record.examined for record in scored if record.examined]
    result = study.result(
        "train", splits, [cell], importance=importance.ranked_importance(examined) if examined else []
    )
    predictions = np.full(
        (len(dataset), len(dataset.schema.classes)) if dataset.schema.classes else len(dataset), np.nan
    )
    for record in records:
        if record.predictions is not None:
            predictions[oof_folds[record.split].test] = record.predictions
    model = finished_model(study, [SavedMember(method, candidate.label, 1.0, final.pipeline)], result)
    return model, (predictions, oof_folds)


def whole_table(study: Study) -> Split:
    """The split for a final fit."""
    return Split(_ALL_ROWS, np.arange(len(study.dataset), dtype=np.int32), np.zeros(0, np.int32))


def finished_model(study: Study, members: list[SavedMember], result: Result) -> Model:
    """The members' weights sum to one, and their pipelines come from jobs with `keep_pipeline`."""
    profile = profile_of(study.dataset, study.objective)
    return Model(SavedModel(study.dataset.schema, study.objective, members, profile, result))


def _chosen_pipeline(study: Study) -> tuple[str, Candidate]:
    settings = study.settings
    methods = study.methods([settings.method or _DEFAULT_METHOD])
    models = study.models([settings.model or _DEFAULT_MODEL])
    if len(methods) > 1 or len(models) > 1:
        raise CatbenchError("train fits one method and one model. To combine several, use ensemble.")
    if not (settings.method and settings.model):
        study.notice(
            f"Training {methods[0]} + {models[0].label}. Choose with --method and --model, "
            "or take a comparison's winner with --from FILE."
        )
    return methods[0], study.tuned_for(methods[0], models[0])


def _stop_if_broken(study: Study, record: Record, splits: list[Split]) -> None:
    if record.status == "ok":
        return
    cell = make_cell(record.method, record.model, [record])
    if cell.status == "failed":
        raise FitFailedError(study.result("train", splits, [cell]))
    raise CatbenchError(
        f"Cannot train {cell.name}: {str(cell.reason).rstrip('.')}. Choose another --method or --model."
    )
