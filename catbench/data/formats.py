"""The two things that a cell can leave in doubt: its decimal mark, and the order of its day and month."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from catbench.data.scan import Cells
from catbench.data.schema import Column
from catbench.data.vocabulary import Vocabulary


class Doubt(NamedTuple):
    field: str  # Of a Column, and of the Settings.
    readings: Callable[[Vocabulary], dict[str, np.ndarray]]
    question: str
    remedy: str


DECIMAL = Doubt(
    "decimal",
    lambda vocabulary: vocabulary.amounts.by_decimal,
    "could have decimals or thousands",
    "Give the decimal mark: --decimal . or --decimal ,",
)
DATE_ORDER = Doubt(
    "date_order",
    lambda vocabulary: vocabulary.dates.by_order,
    "could have the day or the month first",
    "Give the order: --date-order dmy or --date-order mdy",
)


def doubt_of(column: Column) -> Doubt | None:
    return {"numeric": DECIMAL, "date": DATE_ORDER}.get(column.kind)


@dataclass(frozen=True)
class Evidence:
    """What a column's own cells say about the two ways of reading them."""

    only: dict[str, int]  # Per way, the rows that no other reads.
    ambiguous: int | None  # An entry that both ways read, differently.
    readable: np.ndarray  # Per entry.

    @property
    def favoured(self) -> str | None:
        (first, one), (second, other) = self.only.items()
        return None if one == other else first if one > other else second


def weigh(cells: Cells, doubt: Doubt) -> Evidence:
    (first, one), (second, other) = (
        (way, cells.of(of_way)) for way, of_way in doubt.readings(cells.vocabulary).items()
    )
    in_one, in_other = ~np.isnan(one), ~np.isnan(other)
    differing = in_one & in_other & (one != other)
    only = {first: cells.rows(in_one & ~in_other), second: cells.rows(in_other & ~in_one)}
    return Evidence(only, int(differing.argmax()) if differing.any() else None, in_one | in_other)


def agreed(ways: Iterable[str | None]) -> str | None:
    found = set(ways) - {None}
    return found.pop() if len(found) == 1 else None


def read_one_way(cells: Cells, doubt: Doubt, way: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's value, and whether only the other way could read it. No entry bears on another."""
    readings = doubt.readings(cells.vocabulary)
    one, other = (cells.of(readings[name]) for name in sorted(readings, key=lambda name: name != way))
    odd = np.isnan(one) & ~np.isnan(other)
    return (np.where(odd, other, one) if odd.any() else one), odd
