"""The decision-tree study: what it varies, and what it found. Its JSON is what users save."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from catbench.base.config import explained
from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.results import Document, PipelineScores
from catbench.base.specs import split_specs

TREE = "tree"
_MOST_ROWS = 10_000_000
_NOT_EMPTY = Meta(min_length=1)


class Design(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    levels: Annotated[tuple[Annotated[int, Meta(ge=2, le=2**20)], ...], _NOT_EMPTY] = tuple(2**k for k in range(3, 14))
    positive: Annotated[tuple[Annotated[float, Meta(gt=0, lt=1)], ...], _NOT_EMPTY] = (0.25, 0.5)
    runs: Annotated[int, Meta(ge=1, le=10_000)] = 250
    depth: Annotated[int, Meta(ge=1, le=10_000)] = 30
    methods: Annotated[tuple[str, ...], _NOT_EMPTY] = ("native", "numeric", "ohe", "binary")
    models: Annotated[tuple[str, ...], _NOT_EMPTY] = (TREE,)
    params: Literal["default", "library"] = "default"  # For every model but the tree.
    rows_per_level: Annotated[int, Meta(ge=1)] = 1
    noise: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    held_out: bool = False


def make_design(options: Mapping[str, Any]) -> Design:
    """Options that are None keep their defaults. A list may be one value or comma-separated text."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() - set(Design.__struct_fields__):
        raise unknown_name("option", name, Design.__struct_fields__)
    for name in given.keys() & {"levels", "positive", "methods", "models"}:
        value = given[name]
        given[name] = split_specs(str(value)) if isinstance(value, str | int | float) else [str(v) for v in value]
        if name == "positive":
            given[name] = [f"0{share}" if share.startswith(".") else share for share in given[name]]
    try:
        design = msgspec.convert(given, Design, strict=False)
    except msgspec.ValidationError as error:
        example = "The study's lists look like --levels 8,256,8192 --positive 0.25,0.5."
        raise CatbenchError(f"{explained(error, given)} {example if '[' in str(error) else ''}".strip()) from None
    design = msgspec.structs.replace(
        design, levels=tuple(sorted(set(design.levels))), positive=tuple(sorted(set(design.positive)))
    )
    for share in design.positive:
        if not 0 < positive_levels(design.levels[0], share) < design.levels[0]:
            raise CatbenchError(
                f"With {design.levels[0]} levels, a positive share of {share:g} leaves only one class. "
                "Use more levels, or a share nearer 0.5."
            )
    if (rows := design.levels[-1] * design.rows_per_level) > _MOST_ROWS:
        raise CatbenchError(
            f"The largest table would have {rows:,} rows, past the limit of {_MOST_ROWS:,}. "
            "Lower --levels or --rows-per-level."
        )
    return design


def positive_levels(levels: int, share: float) -> int:
    return round(levels * share)


class StudyCell(PipelineScores, kw_only=True):
    """One method and model at one level count and balance. `scores` has an accuracy per run; the rest are means."""

    levels: int
    positive: float
    leaves: float | None = None
    depth: float | None = None


class Crossover(Struct, kw_only=True):
    """From `levels` on, `method` is less accurate than `behind` at every level count that was run."""

    model: str
    positive: float
    method: str
    behind: str
    levels: int


class Node(Struct, kw_only=True, omit_defaults=True):
    """A question with its two branches, or a leaf."""

    question: str = ""
    branches: tuple[Node, Node] | None = None  # Yes, then no.
    positive: bool = False


class Drawing(Struct, kw_only=True):
    method: str
    levels: int
    positive: float
    root: Node


class StudyResult(Document, kw_only=True):
    command: Literal["cardinality"] = "cardinality"
    settings: Design
    seed: int
    versions: dict[str, str]
    cells: list[StudyCell]
    crossovers: list[Crossover] = []
    drawings: list[Drawing] = []
    seconds: float = 0.0

    @property
    def levels(self) -> list[int]:
        return sorted({cell.levels for cell in self.cells})

    @property
    def shares(self) -> list[float]:
        return sorted({cell.positive for cell in self.cells})

    @property
    def passed(self) -> bool:
        return all(cell.status != "failed" for cell in self.cells)

    def scored(self, **wanted: object) -> list[StudyCell]:
        """The cells that have scores and the given field values, as in `scored(method="ohe", positive=0.5)`."""
        return [c for c in self.cells if c.scores and all(getattr(c, name) == value for name, value in wanted.items())]

    def average(self, measure: str, **wanted: object) -> float | None:
        values = [value for cell in self.scored(**wanted) if (value := getattr(cell, measure)) is not None]
        return sum(values) / len(values) if values else None
