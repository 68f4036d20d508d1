"""What a .catbench file holds: a fitted encoder, or a model made of one or more weighted pipelines."""

import io
import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from os import PathLike
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
from msgspec import Struct, structs

from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, write_file
from catbench.base.imports import allowed_packages, package_of
from catbench.base.results import Member, Result
from catbench.data.dataset import Dataset
from catbench.data.identity import row_fingerprints
from catbench.data.schema import Schema
from catbench.encoders.words import SharedWords
from catbench.models.calibration import Calibration
from catbench.models.decisions import Rule
from catbench.models.neighbours import Neighbours
from catbench.models.objective import Objective, blend
from catbench.models.pipeline import Constant, Pipeline, Predictor
from catbench.stats.intervals import Intervals
from catbench.stats.reference_rows import ReferenceRows
from catbench.storage import predictors
from catbench.storage.archive import blamed_on, packed, unpacked
from catbench.storage.boosters import Booster
from catbench.storage.checks import check_features, check_finite, check_pipeline, check_schema, require
from catbench.storage.foreign import ForeignEncoder, ForeignModel, allow_foreign
from catbench.storage.saved_encoder import SavedEncoder

_PREDICTORS = (
    Constant
    | predictors.Layers
    | predictors.Kernel
    | predictors.CalibratedKernel
    | Neighbours
    | predictors.Trees
    | Booster
    | ForeignModel
)
_DIGITS = 9  # Of a prediction, counted from the target's own size.
_MOST_MEMBERS = 1_000  # Far more than any ensemble keeps.
_BATCH_ROWS, _BATCH_CELLS = 8192, 4_000_000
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
    # Per measured column, its deciles from least to greatest, each with the share of values that are no higher.
    deciles: dict[str, list[tuple[float, float]]] = {}
    reference_rows: ReferenceRows | None = None
    # Of the held-out rows, for one unit of exposure and on the scale of blending. One value for each output.
    mean_prediction: list[float] = []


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
        deciles={name: _deciles(values) for name, values in measured_values(rows) if len(values)},
        reference_rows=ReferenceRows.of(rows),
    )


def measured_values(rows: Dataset) -> Iterator[tuple[str, np.ndarray]]:
    """The columns whose size can drift, without their gaps. Dates are not among them, as new rows are always later."""
    for number, values in zip(rows.schema.numbers, rows.numbers.T, strict=True):
        if number.name == number.column.name and number.column.kind in ("numeric", "boolean", "ordinal"):
            yield number.name, values[np.isfinite(values)]


def _deciles(values: np.ndarray) -> list[tuple[float, float]]:
    cuts = np.unique(np.quantile(values, np.linspace(0, 1, 11), method="inverted_cdf"))
    return [(cut, float(np.mean(values <= cut))) for cut in cuts.tolist()]


class SavedModel(Struct):
    schema: Schema
    objective: Objective
    members: list[SavedMember]
    profile: Profile
    result: Result  # How it scored before it was fitted on all rows.
    intervals: Intervals | None = None  # None for classes, and in older files.
    rule: Rule | None = None  # Without one, the likeliest class or the value as it is.
    calibration: Calibration | None = None  # Of a stack's probabilities.

    @property
    def pipelines(self) -> list[Member]:
        """The members as users count them: a pipeline's fits under several seeds are one."""
        weights: dict[tuple[str, str], float] = defaultdict(float)
        for member in self.members:
            weights[member.method, member.model] += member.weight
        return [Member(method=method, model=model, weight=weight) for (method, model), weight in weights.items()]

    @property
    def name(self) -> str:
        first, *others = self.pipelines
        return f"ensemble of {1 + len(others)} pipelines" if others else f"{first.method} + {first.model}"

    @property
    def explained_class(self) -> int:
        """Of two classes, the place of the one whose probability effects and reasons refer to."""
        return 1 if self.objective.positive is None else self.objective.positive

    def predict_rows(self, rows: Dataset) -> np.ndarray:
        """Values, or rows × classes probabilities."""
        weighted = ((member.weight, _in_batches(member.pipeline, rows)) for member in self.members)
        predictions = blend(weighted, self.objective.log_target)
        if self.calibration:
            predictions = self.calibration.apply(predictions)
        if self.objective.metric.never_negative:
            predictions = np.maximum(predictions, 0)
        return self.rounded(predictions)

    def as_scored(self, predictions: np.ndarray) -> np.ndarray:
        """What the model's metric is to see of `predict_rows`."""
        return self.rule.labels(predictions) if self.rule and self.objective.metric.on_labels else predictions

    def interval_ends(self, rows: Dataset, predictions: np.ndarray, level: float) -> list[np.ndarray]:
        assert self.intervals
        return [self.rounded(ends) for ends in self.intervals.around(rows, predictions, level)]

    def rounded(self, predictions: np.ndarray) -> np.ndarray:
        """BLAS sums in an order that depends on the batch. Rounding hides that last-digit noise."""
        scale = 1.0 if self.schema.classes else min(self.profile.target_spread, abs(self.profile.constant[0]) or np.inf)
        return predictions.round(_DIGITS - math.floor(math.log10(scale or 1)))


def _in_batches(pipeline: Pipeline, rows: Dataset) -> np.ndarray:
    """So that a wide encoding's dense matrix stays small, however many rows come at once."""
    features = pipeline.features
    indicators = sum(len(book.labels) - 1 for book in features.codebooks if book.role == "indicator")
    held = features.width - indicators * (pipeline.learner.form.sparse and not features.held_dense)
    step = max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(held, 1)))
    return np.concatenate([pipeline.predict(rows.take(slice(at, at + step))) for at in range(0, len(rows), step)])


_KINDS: dict[type, str] = {SavedModel: "model", SavedEncoder: "encoder"}


def save(content: SavedEncoder | SavedModel, path: PathText) -> None:
    """Nothing is written unless it opens again, and answers as `content` does."""
    data = packed(_KINDS[type(content)], content)
    copy = _read(io.BytesIO(data), f"The copy for {path}", type(content))
    if not np.array_equal(_try_out(copy), _try_out(content), equal_nan=True):
        raise CatbenchError(f"Cannot save {path}: the stored copy answers differently. Use another method or model.")
    write_file(path, data)


def load_encoder(path: PathText, allow_import: Collection[str] = ()) -> SavedEncoder:
    return _load(path, SavedEncoder, allow_import)


def load_model(path: PathText, allow_import: Collection[str] = ()) -> SavedModel:
    return _with_metric_allowed(_load(path, SavedModel, allow_import), allow_import, already=False)


def _with_metric_allowed(model: SavedModel, allow_import: Collection[str], already: bool) -> SavedModel:
    """The user's own metric is not imported until it scores, and then only with leave. A file cannot give that."""
    objective = model.objective
    if not (imported := objective.imported_metric):
        return model
    allowed = (already and imported.allowed) or package_of(objective.metric_name) in allowed_packages(allow_import)
    imported = structs.replace(imported, allowed=allowed)
    return structs.replace(model, objective=structs.replace(objective, imported_metric=imported))


class HasSavedModel(Protocol):
    saved: SavedModel


def as_saved(model: HasSavedModel | PathText, allow_import: Collection[str]) -> SavedModel:
    """From a `catbench.Model`, or from a file."""
    if isinstance(model, str | PathLike):
        return load_model(model, allow_import)
    return _with_metric_allowed(model.saved, allow_import, already=True)


def read_only[Saved: SavedEncoder | SavedModel](path: PathText, content_type: type[Saved]) -> Saved:
    """To look at, and never to predict with: nothing that the file names is imported or checked for leave."""
    try:
        with Path(path).open("rb") as file:
            return _read(file, path, content_type)
    except OSError as error:
        raise CatbenchError(f"Cannot read {path}: {error.strerror or error}.") from None


def _load[Saved: SavedEncoder | SavedModel](
    path: PathText, content_type: type[Saved], allow_import: Collection[str]
) -> Saved:
    content = read_only(path, content_type)
    allow_foreign(content, allow_import, path)
    with blamed_on(path):
        _try_out(content)
    return content


def _read[Saved: SavedEncoder | SavedModel](file: IO[bytes], path: PathText, content_type: type[Saved]) -> Saved:
    content = unpacked(file, path, _KINDS[content_type], content_type, _choices, _check)
    with blamed_on(path):
        check_finite(content.members if isinstance(content, SavedModel) else content.features)
    return content


def _choices(declared: type) -> Any:
    return _PREDICTORS if declared is Predictor else SharedWords | ForeignEncoder


def _check(content: SavedEncoder | SavedModel) -> None:
    """Parts that do not fit together show now, as a damaged file, and not halfway through the user's rows."""
    schema = content.schema
    check_schema(schema)
    if isinstance(content, SavedEncoder):
        check_features(content.features, schema)
        return
    profile, weights = content.profile, [member.weight for member in content.members]
    require(schema.target and content.objective.metric.suits(schema.task), "target")
    require(schema.task == "regression" or (schema.classes and not content.objective.log_target), "classes")
    require(content.objective.positive in (None, *range(len(schema.classes))), "positive class")
    require(0 < len(weights) <= _MOST_MEMBERS, "number of members")
    require(min(weights) >= 0 and math.isclose(sum(weights), 1, rel_tol=1e-6), "weights")
    require(profile.constant.shape == (len(schema.classes) or 1,) and np.isfinite(profile.constant).all(), "profile")
    require(len(profile.expected_unseen) == len(schema.categories), "profile")
    require(all(0 <= share <= 1 for share in (*profile.expected_unseen, profile.duplicate_share)), "profile")
    require(profile.fingerprints.dtype == np.uint64 and profile.fingerprints.ndim == 1, "profile")
    require(profile.reference_rows is None or profile.reference_rows.is_sound(schema), "reference rows")
    require(len(profile.mean_prediction) in (0, len(profile.constant)), "profile")
    low, high = profile.target_range
    require((0 if content.objective.log_target else -math.inf) <= low <= high, "profile")
    require(content.rule is None or content.rule.suits(len(schema.classes)), "decision rule")
    require(
        content.calibration is None or (schema.classes and content.calibration.is_sound(len(schema.classes))),
        "calibration",
    )
    if intervals := content.intervals:
        require(not schema.classes and intervals.is_sound(len(schema.numbers), len(schema.categories)), "intervals")
    for member in content.members:
        check_pipeline(member.pipeline, schema)


def _try_out(content: SavedEncoder | SavedModel) -> np.ndarray:
    """The answer for a row of gaps and first levels."""
    schema = content.schema
    levels = [column.levels for column in schema.categories]
    numbers, codes = np.full((1, len(schema.numbers)), np.nan), np.zeros((1, len(levels)), np.int32)
    row = Dataset(schema=schema, numbers=numbers, codes=codes, levels=levels)
    if isinstance(content, SavedEncoder):
        return content.features.transform(row).values
    predictions = content.predict_rows(row)
    require(np.isfinite(predictions).all(), "kind of predictions")
    return predictions
