"""Results go to stdout; notices, progress and errors go to stderr."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from catbench.base.text import printable


def say(message: str, label: str = "") -> None:
    from textwrap import fill

    line = f"{label}{printable(message)}"
    if sys.stderr.isatty():
        from shutil import get_terminal_size

        line = fill(line, get_terminal_size().columns, subsequent_indent="  ", break_on_hyphens=False)
    try:
        print(line, file=sys.stderr, flush=True)
    except OSError:  # Nobody is listening, which is no reason to stop the work.
        silence(sys.stderr)


def show_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        say(notice, "Note: ")


def silence(stream: TextIO) -> None:
    """After a write has failed. Python flushes the stream again on the way out, and would print a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float, float], None]]:
    """Yield a function to call with the work done and the total. Off a terminal it shows nothing."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (description, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)
