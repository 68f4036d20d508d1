"""What `train` and `ensemble` share: open the data, fit, then write the model and its out-of-fold predictions."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, all_or_none, check_kind
from catbench.base.results import Result
from catbench.base.settings import Data, Settings
from catbench.base.text import counted
from catbench.commands.model import Model
from catbench.commands.predict.columns import prediction_columns, side_by_side
from catbench.commands.predict.labels import rule_notice
from catbench.data.dataset import Dataset
from catbench.data.splits import Split
from catbench.io.names import ColumnFinder
from catbench.io.reader import is_path, open_table
from catbench.io.writer import write_table
from catbench.models.calibration import Calibration
from catbench.models.decisions import rule_to_save
from catbench.models.objective import to_blend_scale
from catbench.runner.experiment import Experiment, Watcher, open_experiment
from catbench.stats.diagnostics import diagnose_rows
from catbench.stats.intervals import fit_intervals
from catbench.storage.saved import Profile, SavedMember, SavedModel, profile_of


class FitFailedError(CatbenchError):
    """The input was sound, but the model could not be fitted. `result` holds the failed cell."""

    def __init__(self, result: Result) -> None:
        failed = next(cell for cell in result.cells if cell.status == "failed")
        super().__init__(f"{failed.name} failed, so there is no model: {failed.reason}")
        self.result = result


@dataclass(frozen=True)
class FinalFit:
    members: list[SavedMember]  # Their weights sum to one.
    result: Result
    folds: list[Split]  # They hold out no row twice if every row needs an out-of-fold prediction.
    held_out: list[np.ndarray]  # Each fold's predictions.
    calibration: Calibration | None = None


def fit_model(
    fit: Callable[[Experiment, bool], FinalFit],
    data: Data | None,
    settings: Settings,
    watcher: Watcher | None = None,
    *,
    output: PathText | None = None,
    oof: PathText | None = None,
) -> Model:
    """`fit` is told whether every row needs an out-of-fold prediction."""
    check_kind("saved model", output)
    check_kind("table", oof)
    experiment = open_experiment(data, settings, watcher)
    with ThreadPoolExecutor(1) as aside:  # While the workers start.
        profile = aside.submit(profile_of, experiment.dataset, experiment.objective)
        final = fit(experiment, oof is not None)
    model = Model(_saved_model(experiment, final, profile.result()))
    with all_or_none():
        if output is not None:
            model.save(output)
        if oof is not None:
            _write_oof(experiment, final, oof)
    return model


def _saved_model(experiment: Experiment, final: FinalFit, profile: Profile) -> SavedModel:
    dataset, objective = experiment.dataset, experiment.objective
    saved = SavedModel(dataset.schema, objective, final.members, profile, final.result)
    saved.calibration = final.calibration
    if not final.folds:
        return saved
    rows, predictions = _held_out(experiment, final)
    rates = predictions if rows.exposures is None else predictions / rows.exposures
    profile.mean_prediction = np.ravel(to_blend_scale(rates, objective.log_target).mean(axis=0)).tolist()
    if not dataset.schema.classes:
        saved.intervals = fit_intervals(rows, predictions, relative=objective.log_target)
    saved.rule = rule_to_save(objective.metric, rows.y, predictions, rows.weights)
    answers = saved.rule.labels(predictions) if saved.rule else predictions
    saved.result.diagnostics = diagnose_rows(rows, predictions, objective, answers)
    for message in rule_notice(saved):
        experiment.notice(message)
    saved.result.notices = experiment.notices
    return saved


def _held_out(experiment: Experiment, final: FinalFit) -> tuple[Dataset, np.ndarray]:
    """Each row that was held out, once, with its prediction."""
    places, first = np.unique(np.concatenate([split.test for split in final.folds]), return_index=True)
    predictions = np.concatenate(final.held_out)[first]
    if experiment.objective.metric.never_negative:
        predictions = np.maximum(predictions, 0)
    return experiment.dataset.take(places), predictions


def _write_oof(experiment: Experiment, final: FinalFit, path: PathText) -> None:
    """A row per input row, empty where no fold held it out."""
    dataset, schema = experiment.dataset, experiment.dataset.schema
    positions = np.arange(len(dataset)) if dataset.positions is None else dataset.positions
    rows, (ids, own_folds) = _read_again(
        experiment, [schema.id, experiment.settings.fold_column], int(positions[-1]) + 1
    )
    values, fold = np.full((rows, *final.held_out[0].shape[1:]), np.nan), np.full(rows, np.nan)
    for split, predictions in zip(final.folds, final.held_out, strict=True):
        values[positions[split.test]], fold[positions[split.test]] = predictions, split.index
    if experiment.objective.metric.never_negative:
        values = np.maximum(values, 0)
    labels = [
        pl.Series("row", np.arange(rows) + 1) if ids is None else ids,
        pl.Series("fold", fold, nan_to_null=True).cast(pl.Int64) if own_folds is None else own_folds.alias("fold"),
    ]
    write_table([side_by_side(labels, prediction_columns(schema, values))], path)
    if empty := int(np.isnan(fold).sum()):
        experiment.notice(f"{path} has no prediction for {counted(empty, 'row')} that no fold held out.")


def _read_again(experiment: Experiment, names: list[str | None], rows: int) -> tuple[int, list[pl.Series | None]]:
    """The number of input rows and the named columns as written, which a Dataset does not keep."""
    source = experiment.source
    if source is None or (is_path(source) and not Path(source).is_file()):
        if any(names):
            experiment.notice("A pipe cannot be read twice, so out-of-fold rows and folds are numbered.")
        return rows, [None for _ in names]
    with open_table(source, experiment.settings) as table:
        found = [name and ColumnFinder(table.columns).require(name) for name in names]
        wanted = list(dict.fromkeys(filter(None, [table.columns[0], *found])))
        cells = pl.concat(part.original.select(part.original.get_column(n) for n in wanted) for part in table.parts())
    return len(cells), [cells.get_column(name) if name else None for name in found]
