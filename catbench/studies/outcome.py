"""What the study found. Its JSON is what users save."""

from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Struct

from catbench.results import FORMAT
from catbench.studies.design import Design

if TYPE_CHECKING:
    from pandas import DataFrame


class StudyCell(Struct, kw_only=True):
    """One method and model at one level count and balance. `scores` has an accuracy per run; the rest are means."""

    method: str
    model: str
    levels: int
    positive: float
    status: Literal["ok", "skipped", "failed"]
    reason: str | None = None
    mean: float | None = None
    std: float | None = None
    scores: list[float] = []
    columns: int | None = None
    matrix_bytes: int | None = None
    encode_seconds: float | None = None
    fit_seconds: float | None = None
    leaves: float | None = None
    depth: float | None = None
    estimator: str | None = None
    params: dict[str, Any] = {}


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
    branches: "tuple[Node, Node] | None" = None  # Yes, then no.
    positive: bool = False


class Drawing(Struct, kw_only=True):
    method: str
    levels: int
    positive: float
    root: Node


class StudyResult(Struct, kw_only=True):
    format: int = FORMAT
    command: Literal["cardinality"] = "cardinality"
    settings: Design
    seed: int
    versions: dict[str, str]
    cells: list[StudyCell]
    crossovers: list[Crossover] = []
    drawings: list[Drawing] = []
    seconds: float = 0.0

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(cell.method for cell in self.cells))

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(cell.model for cell in self.cells))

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

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self), indent=2).decode() + "\n"

    def to_frame(self) -> "DataFrame":
        """One row per cell."""
        from pandas import DataFrame

        return DataFrame(msgspec.to_builtins(self.cells))
