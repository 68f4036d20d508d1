"""The one result type. The terminal, Markdown, CSV and HTML all render it, and its JSON is what users save."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Struct

from catbench.base.imported_metric import ImportedMetric
from catbench.base.metrics import Metric, metric_named
from catbench.base.notebook import html_output, html_sentence, html_table
from catbench.base.settings import Strategy, Task
from catbench.base.text import duration, rounded

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT = 1

Verdict = Literal["best", "equivalent", "undecided", "worse"]
Interval = tuple[float, float]
Key = tuple[str, str]  # A method and a model.


class DatasetInfo(Struct, kw_only=True):
    name: str
    sha256: str
    rows: int
    target: str
    task: Task
    classes: list[str] = []
    synthetic: bool = False


class SplitsInfo(Struct, kw_only=True):
    kind: str
    count: int
    train_rows: float
    test_rows: float
    # Per split, a digest of its rows' targets. Equal digests mean that two results can be paired.
    fingerprints: list[str] = []


class ColumnChoice(Struct, kw_only=True):
    """What `auto` picked for a column."""

    column: str
    levels: int
    method: str
    # The share of the loss under arbitrary codes (`numeric`) that correcting for the column's levels removes.
    matters: float | None = None


class PipelineScores(Struct, kw_only=True):
    """One method and model: its scores, and its mean costs per fit."""

    method: str
    model: str
    status: Literal["ok", "skipped", "failed"]
    reason: str | None = None
    mean: float | None = None
    std: float | None = None
    scores: list[float] = []
    columns: int | None = None
    matrix_bytes: int | None = None
    encode_seconds: float | None = None
    fit_seconds: float | None = None
    estimator: str | None = None
    params: dict[str, Any] = {}


class Cell(PipelineScores, kw_only=True):
    predict_seconds: float | None = None
    error: float | None = None  # The standard error of the mean, from the held-out rows.
    total_ratio: float | None = None  # Predicted over actual total, for a target that is never negative.
    verdict: Verdict | None = None
    model_verdict: Verdict | None = None  # Among the encodings of its model.
    p_value: float | None = None
    behind: float | None = None  # Loss minus the best cell's, on the same splits.
    interval: Interval | None = None  # 95%, for `behind`.
    notes: list[str] = []
    choices: list[ColumnChoice] = []
    clipped: int = 0  # Negative predictions, over all splits.
    unseen: int = 0  # Held-out cells whose level training lacked, over all splits.
    cached: int = 0  # Splits that were reused.
    stopped_early: bool = False
    sample_rows: int | None = None  # Its training rows, if it got no further than a sample.
    optimistic: bool = False  # Scored on rows that chose its parameters or trained it.
    # From `tune`: the default settings on the same rows.
    default_mean: float | None = None
    default_scores: list[float] = []
    trials: int | None = None
    tuned: dict[str, Any] = {}  # The settings that the search changed.
    tuned_encoding: dict[str, dict[str, Any]] = {}  # Likewise, by method.

    @property
    def key(self) -> Key:
        return self.method, self.model

    @property
    def name(self) -> str:
        return f"{self.method} + {self.model}"

    @property
    def seconds(self) -> float:
        return (self.encode_seconds or 0) + (self.fit_seconds or 0) + (self.predict_seconds or 0)


class Difference(Struct, kw_only=True):
    """An encoding's loss minus the first encoding's, each under the model that suits it best."""

    method: str
    reference: str
    models: list[str]
    reference_model: str | None = None  # None in results of 0.1, whose differences are means over `models`.
    difference: float
    relative: float | None
    interval: Interval | None
    p_value: float | None

    @property
    def reading(self) -> Literal["better", "unclear", "worse"]:
        low, high = self.interval or (0, 0)
        return "worse" if low > 0 else "better" if high < 0 else "unclear"


class ColumnEffect(Struct, kw_only=True):
    """A column for which the encoding matters."""

    column: str
    levels: int
    share: float  # Of the squared error, left in its levels by a model's worst encoding and not by its best.


class Forward(Struct, kw_only=True):
    """The winner of random splits, trained on the earlier rows and scored on the latest."""

    column: str
    score: float
    worse: bool  # Than the random splits promised, by more than chance.
    # Another pipeline if one is shown to be better on those rows; otherwise the winner again.
    best_method: str
    best_model: str
    best_score: float


class Member(Struct, kw_only=True, omit_defaults=True):
    method: str
    model: str
    weight: float
    rows: int | None = None  # Those that it was fitted on, if a time budget kept it from all of them.


class Blend(Struct, kw_only=True):
    """One strategy over one encoding's pipelines, or over all of them if `method` is None."""

    strategy: Strategy
    method: str | None
    mean: float
    std: float | None
    scores: list[float]
    members: list[Member]
    total_ratio: float | None = None
    chosen: bool = False


class Importance(Struct, kw_only=True):
    column: str
    increase: float  # In held-out loss when the column is shuffled.
    std: float


class SearchedRows(Struct, kw_only=True):
    """The rows that chose `tune`'s parameters."""

    rows: int
    nested: bool
    columns: list[str]
    fingerprints: bytes  # Eight per row; see data.fingerprints.


class Check(Struct, kw_only=True):
    """One line of a gate."""

    name: str
    passed: bool
    reason: str
    reference: float | None = None
    score: float | None = None
    change: float | None = None  # In loss, as a share of the reference's.
    interval: Interval | None = None  # 95%, for `change`.
    paired: bool = False


class Shift(Struct, kw_only=True):
    """Something that differs between a model's training rows and new rows."""

    what: Literal["kind", "missing", "unseen", "values", "duplicates", "training rows", "target", "range", "labels"]
    column: str | None
    before: float | str | None
    now: float | str | None
    message: str


class Band(Struct, kw_only=True):
    """About a tenth of the rows, with neighbouring predictions. For classes, the means are of one class's chance."""

    share: float
    predicted: float
    actual: float


class Diagnostics(Struct, kw_only=True):
    """Predictions against what happened, on rows that the model was not fitted to."""

    rows: int
    weighted: bool = False
    bands: list[Band]  # From the lowest prediction up: of the positive class, or else of each row's likeliest.
    classes: list[str] = []
    confusion: list[list[float]] = []  # Actual × predicted, in rows or their weight.

    def __post_init__(self) -> None:
        size = len(self.classes)
        if [len(row) for row in self.confusion] != [size] * size or min((b.share for b in self.bands), default=0) <= 0:
            raise ValueError("its diagnostics are incomplete")

    @property
    def predicted(self) -> float:
        return sum(band.share * band.predicted for band in self.bands)

    @property
    def actual(self) -> float:
        return sum(band.share * band.actual for band in self.bands)


class Document(Struct, kw_only=True):
    """What every saved result has."""

    format: int = FORMAT
    if TYPE_CHECKING:

        @property
        def cells(self) -> Sequence[PipelineScores]: ...

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(cell.method for cell in self.cells))

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(cell.model for cell in self.cells))

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self), indent=2).decode() + "\n"

    def to_frame(self) -> "DataFrame":  # noqa: UP037 - `inspect.signature` would look for the name.
        """One row per cell."""
        from pandas import DataFrame

        return DataFrame(msgspec.to_builtins(self.cells))


class Result(Document, kw_only=True):
    command: Literal["compare", "tune", "train", "ensemble", "evaluate"]
    dataset: DatasetInfo
    metric: str
    metric_reason: str | None = None  # What about a number chose the metric, if no option did.
    positive: str | None = None  # The class that F1, PR AUC and a cut-off refer to.
    imported_metric: ImportedMetric | None = None
    settings: dict[str, Any]
    versions: dict[str, str]
    splits: SplitsInfo
    constant: float  # The score of a prediction that ignores every feature.
    cells: list[Cell]
    differences: list[Difference] = []
    # The relative difference from the best that these splits could typically have shown to be real.
    detectable: float | None = None
    possible_gain: float | None = None  # The most, relatively, by which another cell could still beat the best.
    columns_that_matter: list[ColumnEffect] = []
    forward: Forward | None = None
    blends: list[Blend] = []
    importance: list[Importance] = []
    diagnostics: Diagnostics | None = None
    checks: list[Check] = []
    shifts: list[Shift] = []
    search: SearchedRows | None = None
    notices: list[str] = []
    interrupted: bool = False
    out_of_time: bool = False  # The time budget ended the run before its answer was settled.
    seconds: float = 0.0

    def __post_init__(self) -> None:
        if self.imported_metric:
            self.imported_metric = msgspec.structs.replace(self.imported_metric, allowed=False)
        _ = self.scoring  # A file that names no known metric is refused as it is read.

    @property
    def scoring(self) -> Metric:
        """The metric, for its title and direction. It never imports the user's own."""
        classes = self.dataset.classes
        return metric_named(
            self.metric, classes.index(self.positive) if self.positive in classes else None, self.imported_metric
        )

    @property
    def best(self) -> Cell | None:
        """The recommended cell. Where no cell has a verdict, the one with the best mean."""
        scored = [cell for cell in self.cells if cell.mean is not None]
        loss = self.scoring.loss
        return min(scored, key=lambda cell: (cell.verdict != "best", loss(cell.mean or 0)), default=None)

    @property
    def score(self) -> float:
        """Of what it recommends: the chosen ensemble, or else the best cell."""
        chosen = next((blend for blend in self.blends if blend.chosen), self.best)
        return self.constant if chosen is None or chosen.mean is None else chosen.mean

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks) and all(cell.status != "failed" for cell in self.cells)

    def cell(self, method: str, model: str) -> Cell | None:
        return next((cell for cell in self.cells if cell.key == (method, model)), None)

    def figure(self, cell: Cell) -> float:
        """The score to set beside other cells'. Splits differ in luck, so one that ran few is placed by its gap."""
        if not cell.stopped_early or cell.behind is None or (best := self.best) is None:
            return cell.mean or 0.0
        return (best.mean or 0) + (-cell.behind if self.scoring.higher_is_better else cell.behind)

    def _repr_html_(self) -> str:
        """For Jupyter: the cells, best first."""
        metric, best = self.scoring, self.best
        cells = sorted(self.cells, key=lambda cell: (cell.mean is None, metric.loss(self.figure(cell))))
        rows = (
            [
                cell.method,
                cell.model,
                "" if cell.mean is None else rounded(self.figure(cell)),
                "" if cell.error is None else rounded(cell.error),
                cell.reason or ("optimistic" if cell.optimistic else cell.verdict or ""),
                duration(cell.seconds) if cell.seconds else "",
            ]
            for cell in cells
        )
        name = "the ensemble" if self.blends else best.name if best else None
        answer = f"{name} has {metric.title} {rounded(self.score)}" if name else "nothing was scored"
        remarks = [f"{check.name}: {check.reason}." for check in self.checks]
        remarks += [*(shift.message for shift in self.shifts), *self.notices]
        return html_output(
            [
                html_sentence(f"{self.dataset.target}: {answer}. A constant scores {rounded(self.constant)}."),
                html_table(["method", "model", metric.title, "standard error", "verdict", "time per split"], rows),
                *map(html_sentence, remarks),
            ]
        )


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the work that was finished."""

    def __init__(self, result: Result) -> None:
        self.result = result
