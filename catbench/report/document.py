"""Tables and sentences in plain text, ready for any output format."""

from dataclasses import dataclass, field
from typing import Literal

Emphasis = Literal["plain", "best", "tied", "faint", "bad"]


@dataclass(frozen=True)
class Entry:
    text: str
    emphasis: Emphasis = "plain"


@dataclass
class TextTable:
    """A table. If it is too wide for a terminal, it continues below with its first column repeated."""

    title: str
    header: list[str]
    rows: list[list[str | Entry]]
    footer: list[list[str | Entry]] = field(default_factory=list)
    caption: str = ""
    numeric_from: int | None = 1  # Columns from this one on are aligned right. None wraps text and never splits.

    def is_numeric(self, column: int) -> bool:
        return self.numeric_from is not None and column >= self.numeric_from


@dataclass(frozen=True)
class Sentence:
    text: str
    emphasis: Emphasis = "plain"
    verbatim: bool = False  # Never wrapped, so that it can be copied.


Block = TextTable | Sentence


def entry(value: str | Entry) -> Entry:
    return value if isinstance(value, Entry) else Entry(value)
