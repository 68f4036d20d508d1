"""The errors that users see."""

from collections.abc import Iterable
from difflib import get_close_matches

from catbench.base.text import listed, printable


class CatbenchError(ValueError):
    """A mistake in the input or the options. The message gives the cause and the remedy."""

    def __str__(self) -> str:
        return printable(super().__str__())  # It quotes users' cells, and a traceback goes to the terminal.


class KnownLimitError(CatbenchError):
    """Work that is known to be impossible or too large. It makes a cell `skipped`, not `failed`."""


def unknown_name(what: str, name: str, choices: Iterable[str]) -> CatbenchError:
    known = list(choices)
    close = get_close_matches(name, known, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return CatbenchError(f"There is no {what} '{name}'.{hint} Choose from: {listed(known, 16)}.")
