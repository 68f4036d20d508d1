"""Every option, with its default. Flags, `catbench.toml` and Python keywords all end up here."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct, field

if TYPE_CHECKING:
    import numpy.typing
    import pandas
    import polars

type Data = str | PathLike[str] | pandas.DataFrame | polars.DataFrame | numpy.ndarray | Mapping[str, Any]
type Target = str | numpy.typing.ArrayLike  # A column's name, or a value for each row.

Task = Literal["regression", "classification"]
Kind = Literal["numeric", "boolean", "ordinal", "unordered", "date", "text", "id"]
Fill = Literal["mean", "median", "mode"]
Format = Literal["table", "json", "csv", "markdown"]
Strategy = Literal["mean", "weighted", "stack"]

Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e7)]

DEFAULT_METHODS = ("ohe", "dbe", "dbe-sorted", "numeric", "target", "native")


class ColumnRule(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a `[columns.NAME]` table of the config says about one column."""

    kind: Kind | None = None
    doubtful: bool = False  # Whole numbers that training rows may also read the other way.
    order: list[str] | None = None
    missing: list[str] | None = None
    fill: Fill | None = None
    method: str | None = None


class Settings(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    # Reading. None means that the file decides.
    data: str | None = None
    separator: str | None = None
    quote: str | None = None
    comment: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_line: Annotated[int, Meta(ge=0)] | None = None  # 0: the file has no header.
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    missing: list[str] = []
    merge_case: bool = False

    # Columns
    target: str | None = None
    task: Task | None = None
    weight: str | None = None
    exposure: str | None = None
    categorical: list[str] = []
    numeric: list[str] = []
    text: list[str] = []
    drop: list[str] = []
    id: list[str] = []
    columns: dict[str, ColumnRule] = {}

    # Features
    max_missing: Share | None = None
    min_correlation: Share | None = None
    fill: Fill = "mean"
    fill_categories: Literal["level", "mode"] = "level"
    min_count: Count = 1
    max_width: Count | None = None

    # What to fit. None means the command's own choice.
    methods: list[str] | None = None
    models: list[str] | None = None
    method: str | None = None
    model: str | None = None
    params: str = "default"
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    metric: str | None = None
    positive: str | None = None
    log_target: bool | None = None

    # Splits
    repeats: Annotated[int, Meta(ge=1, le=10_000)] | None = None  # None: as many as the answer needs.
    test_size: Annotated[float, Meta(gt=0, lt=1)] = 0.25
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    split_duplicates: bool = False
    group: str | None = None
    time: str | None = None
    fold_column: str | None = None

    # Verdicts and gates
    margin: Share = 0.02
    race: bool = False
    baseline: str | None = None
    tolerance: Annotated[float, Meta(ge=0)] = 0.03
    threshold: Annotated[float, Meta(ge=-1e300, le=1e300)] | None = None

    # Tuning and ensembling
    trials: Count | None = None
    time_budget: Seconds | None = None
    nested: bool = False
    strategy: Strategy = "stack"
    importance: bool = False

    # Running
    jobs: Count | None = None
    time_limit: Seconds = 1800.0
    cache: bool = True
    scheduler: str | None = None
    format: Format = "table"
