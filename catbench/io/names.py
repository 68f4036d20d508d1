"""Find columns by name, and keep names apart."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.text import listed

MAX_COLUMNS = 20_000  # A wider table is most likely on its side.


class ColumnFinder:
    """Matches the exact name, or else any letter case if only one column fits."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        self._alike: dict[str, list[str]] = {}
        for column in columns:
            self._alike.setdefault(_folded(column), []).append(column)

    def find(self, name: str) -> str | None:
        alike = self._alike.get(_folded(name), [])
        if name in alike:
            return name
        if len(alike) > 1:
            raise CatbenchError(f"'{name}' could be any of the columns {listed(alike)}. Match its letter case.")
        return alike[0] if alike else None

    def has(self, name: str) -> bool:
        return _folded(name) in self._alike

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise unknown_name("column", name, self.columns)
        return found


def check_names(names: list[str], table: str) -> None:
    if len(names) > MAX_COLUMNS:
        raise CatbenchError(
            f"{table} has {len(names):,} columns, past the limit of {MAX_COLUMNS:,}. "
            "Keep fewer columns, or transpose it if its rows are the features."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise CatbenchError(
            f"{table} has more than one column called {listed(repeated)}. Give each its own name, "
            "or give --header-line: the line that has the names, or 0 if none does."
        )


def numbered_names(count: int) -> list[str]:
    """For a table with no header."""
    return [f"column_{place + 1}" for place in range(count)]


def unique_names(wanted: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Number any name that is taken. Letter case is ignored, as databases and spreadsheets ignore it."""
    taken = {name.casefold() for name in reserved}
    names = []
    for name in wanted:
        free, number = name, 1
        while free.casefold() in taken:
            number += 1
            free = f"{name}__{number}"
        taken.add(free.casefold())
        names.append(free)
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
