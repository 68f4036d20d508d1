"""Which fields of `Settings` each command takes. Its flags and its Python keywords are both made from these."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, get_args

from catbench.base.files import PathText
from catbench.base.settings import Fill, Settings, Strategy, Task

Names = str | Sequence[str]  # A list, or a comma list.


class FileOptions(TypedDict, total=False):
    separator: str
    quote: str
    comment: str
    encoding: str
    sheet: str
    header_line: int
    decimal: Literal[".", ","]


class ReadingOptions(FileOptions, total=False):
    date_order: Literal["dmy", "mdy"]
    missing: Names


class ColumnOptions(ReadingOptions, total=False):
    task: Task
    weight: str
    exposure: str
    categorical: Names
    numeric: Names
    text: Names
    drop: Names
    id: Names
    columns: Mapping[str, Mapping[str, Any]]
    max_missing: float
    fill: Fill
    fill_categories: Literal["level", "mode"]
    merge_case: bool
    min_count: int
    group: str


class FeatureOptions(ColumnOptions, total=False):
    min_correlation: float
    max_width: int
    parameters: Mapping[str, Mapping[str, Any]]
    log_target: bool
    seed: int


class RunningOptions(TypedDict, total=False):
    jobs: int
    time_limit: float
    cache: bool
    scheduler: str


class GateOptions(TypedDict, total=False):
    baseline: PathText
    tolerance: float
    threshold: float


class ExperimentOptions(FeatureOptions, RunningOptions, total=False):
    params: PathText
    metric: str
    positive: str | int | bool
    repeats: int
    test_size: float
    split_duplicates: bool
    time: str
    fold_column: str


class GridOptions(ExperimentOptions, total=False):
    methods: Names
    models: Names


class InspectOptions(ColumnOptions, total=False):
    target: str
    methods: Names
    time: str
    fold_column: str


class EncodeOptions(FeatureOptions, total=False):
    target: str
    model: str


class CompareOptions(GridOptions, GateOptions, total=False):
    margin: float
    race: bool
    time_budget: float


class SuiteOptions(RunningOptions, total=False):
    methods: Names
    models: Names
    seed: int


class TuneOptions(GridOptions, total=False):
    trials: int
    time_budget: float
    nested: bool
    margin: float


class TrainOptions(ExperimentOptions, total=False):
    method: str
    model: str
    importance: bool


class EnsembleOptions(GridOptions, total=False):
    strategy: Strategy
    time_budget: float


class PredictOptions(ReadingOptions, total=False):
    id: Names


class EvaluateOptions(ReadingOptions, GateOptions, total=False):
    pass


class CardinalityOptions(RunningOptions, total=False):
    """Beside the seed, these are the fields of `Design`."""

    levels: int | str | Sequence[int]
    positive: float | str | Sequence[float]
    runs: int
    depth: int
    methods: Names
    models: Names
    params: Literal["default", "library"]
    rows_per_level: int
    noise: float
    held_out: bool
    seed: int


def with_keywords[Function: Callable[..., Any]](function: Function) -> Function:
    """Spell out `**options: Unpack[...]` in the signature. Editors read the annotation, but `help` does not."""
    signature, defaults = inspect.signature(function), Settings()
    *own, options = signature.parameters.values()
    (group,) = get_args(options.annotation)
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=getattr(defaults, name, None), annotation=kind)
        for name, kind in group.__annotations__.items()
    ]
    function.__signature__ = signature.replace(parameters=[*own, *keywords])  # type: ignore[attr-defined]
    return function
