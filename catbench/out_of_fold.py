"""Write out-of-fold predictions, for users to blend with their own models."""

from pathlib import Path

import numpy as np
import polars as pl

from catbench.data.names import ColumnFinder
from catbench.data.reader import is_path, open_table
from catbench.data.writer import write_table
from catbench.experiment.splits import Split
from catbench.experiment.study import Study
from catbench.files import PathText
from catbench.prediction.columns import prediction_columns, side_by_side
from catbench.text import counted


def write_oof(study: Study, predictions: np.ndarray, folds: list[Split], path: PathText) -> None:
    """`predictions` has a row per row of the Dataset, NaN if never held out. The file has a row per input row."""
    dataset, schema = study.dataset, study.dataset.schema
    positions = np.arange(len(dataset)) if dataset.positions is None else dataset.positions
    rows, (ids, own_folds) = _read_again(study, [schema.id, study.settings.fold_column], int(positions[-1]) + 1)
    values, fold = np.full((rows, *predictions.shape[1:]), np.nan), np.full(rows, np.nan)
    values[positions] = np.maximum(predictions, 0) if study.objective.metric_name == "rmsle" else predictions
    for split in folds:
        fold[positions[split.test]] = split.index
    labels = [
        pl.Series("row", np.arange(rows) + 1) if ids is None else ids,
        pl.Series("fold", fold, nan_to_null=True).cast(pl.Int64) if own_folds is None else own_folds.alias("fold"),
    ]
    write_table([side_by_side(labels, prediction_columns(schema, values, proba=True))], path)
    if empty := int(np.isnan(fold).sum()):
        study.notice(f"{path} has no prediction for {counted(empty, 'row')} that no fold held out.")


def _read_again(study: Study, names: list[str | None], rows: int) -> tuple[int, list[pl.Series | None]]:
    """The number of input rows and the named columns as written, which a Dataset does not keep."""
    source = study.source
    if source is None or (is_path(source) and not Path(source).is_file()):
        if any(names):
            study.notice("A pipe cannot be read twice, so out-of-fold rows and folds are numbered.")
        return rows, [None for _ in names]
    with open_table(source, study.settings) as table:
        found = [name and ColumnFinder(table.columns).require(name) for name in names]
        wanted = list(dict.fromkeys(filter(None, [table.columns[0], *found])))
        cells = pl.concat(part.original.select(part.original.get_column(n) for n in wanted) for part in table.parts())
    return len(cells), [cells.get_column(name) if name else None for name in found]
