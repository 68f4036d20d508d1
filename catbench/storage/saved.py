"""What a .catbench file holds: a fitted encoder, or a model made of one or more weighted pipelines."""

import math
from collections.abc import Collection
from os import PathLike
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from catbench.base.files import PathText
from catbench.base.results import Result
from catbench.data.dataset import Dataset
from catbench.data.identity import row_fingerprints
from catbench.data.schema import Schema
from catbench.encoders.words import SharedWords
from catbench.models.objective import Objective, blend
from catbench.models.pipeline import Constant, Pipeline, Predictor
from catbench.storage import predictors
from catbench.storage.archive import damaged, read_archive, write_archive
from catbench.storage.foreign import ForeignEncoder, ForeignModel, allow_foreign
from catbench.storage.saved_encoder import SavedEncoder

_PREDICTORS = (
    Constant
    | predictors.Layers
    | predictors.Kernel
    | predictors.CalibratedKernel
    | predictors.Neighbours
    | predictors.Trees
    | predictors.Booster
    | ForeignModel
)
_DIGITS = 9
_BATCH_ROWS, _BATCH_CELLS = 32_768, 4_000_000
MOST_FINGERPRINTS = 1_000_000


class SavedMember(Struct):
    method: str
    model: str
    weight: float
    pipeline: Pipeline


class Profile(Struct):
    """The training rows in brief, to tell when new rows differ. Missing shares are in the schema."""

    target_range: tuple[float, float]
    target_mean: float
    target_spread: float
    constant: np.ndarray  # The prediction that ignores every feature.
    # Per category, the share of rows that are the only one of their level: the unseen share to expect.
    expected_unseen: list[float]
    duplicate_share: float  # Of rows that equal another in every feature and the target.
    fingerprints: np.ndarray  # Of the training rows, or the lowest MOST_FINGERPRINTS; see data.fingerprints.


def profile_of(rows: Dataset, objective: Objective) -> Profile:
    fingerprints, copies = np.unique(row_fingerprints(rows), return_counts=True)
    return Profile(
        target_range=(float(rows.y.min()), float(rows.y.max())),
        target_mean=float(rows.y.mean()),
        target_spread=float(rows.y.std()),
        constant=objective.constant(rows, 1).reshape(-1),
        expected_unseen=[int(np.count_nonzero(np.bincount(codes) == 1)) / len(rows) for codes in rows.codes.T],
        duplicate_share=int(copies[copies > 1].sum()) / len(rows),
        fingerprints=fingerprints[:MOST_FINGERPRINTS],
    )


class SavedModel(Struct):
    schema: Schema
    objective: Objective
    members: list[SavedMember]
    profile: Profile
    result: Result  # How it scored before it was fitted on all rows.

    def predict_rows(self, rows: Dataset) -> np.ndarray:
        """Values, or rows × classes probabilities."""
        weighted = ((member.weight, _in_batches(member.pipeline, rows)) for member in self.members)
        predictions = blend(weighted, self.objective.log_target)
        if self.objective.metric_name == "rmsle":
            predictions = np.maximum(predictions, 0)
        # BLAS sums in an order that depends on the batch. Rounding hides that last-digit noise.
        scale = 1.0 if self.schema.classes else min(self.profile.target_spread, abs(self.profile.constant[0]) or np.inf)
        return predictions.round(_DIGITS - math.floor(math.log10(scale or 1)))


def _in_batches(pipeline: Pipeline, rows: Dataset) -> np.ndarray:
    """So that a wide encoding's dense matrix stays small, however many rows come at once."""
    features = pipeline.features
    indicators = sum(len(book.labels) - 1 for book in features.codebooks if book.role == "indicator")
    held = features.width - indicators * (pipeline.learner.form.sparse and not features.held_dense)
    step = max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(held, 1)))
    return np.concatenate([pipeline.predict(rows.take(slice(at, at + step))) for at in range(0, len(rows), step)])


def save(content: SavedEncoder | SavedModel, path: PathText) -> None:
    write_archive(path, "model" if isinstance(content, SavedModel) else "encoder", content)


def load_encoder(path: PathText, allow_import: Collection[str] = ()) -> SavedEncoder:
    encoder = read_archive(path, "encoder", SavedEncoder, _choices)
    allow_foreign([book.reader for book in encoder.features.codebooks], allow_import, path)
    _try_out(encoder.features.transform, encoder.schema, path)
    return encoder


def load_model(path: PathText, allow_import: Collection[str] = ()) -> SavedModel:
    model = read_archive(path, "model", SavedModel, _choices)
    pipelines = [member.pipeline for member in model.members]
    readers = [book.reader for pipeline in pipelines for book in pipeline.features.codebooks]
    allow_foreign([*readers, *(pipeline.learner.predictor for pipeline in pipelines)], allow_import, path)
    _try_out(model.predict_rows, model.schema, path)
    return model


class HasSavedModel(Protocol):
    saved: SavedModel


def as_saved(model: HasSavedModel | PathText, allow_import: Collection[str]) -> SavedModel:
    """From a `catbench.Model`, or from a file."""
    return load_model(model, allow_import) if isinstance(model, str | PathLike) else model.saved


def _choices(declared: type) -> Any:
    return _PREDICTORS if declared is Predictor else SharedWords | ForeignEncoder


def _try_out(use: Any, schema: Schema, path: PathText) -> None:
    """Parts that do not fit together show now, as a damaged file, and not halfway through the user's rows."""
    levels = [column.levels for column in schema.categories]
    numbers, codes = np.full((1, len(schema.numbers)), np.nan), np.zeros((1, len(levels)), np.int32)
    try:
        use(Dataset(schema=schema, numbers=numbers, codes=codes, levels=levels))
    except Exception as error:
        raise damaged(path, f"its parts do not fit together: {error}") from None
