"""Results go to stdout; notices, progress and errors go to stderr."""

import codecs
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from catbench.base.text import printable


class _Guard(io.BufferedIOBase):
    """Passes text on to a stream with its control characters spelled out, since users' cells may hold escapes."""

    def __init__(self, stream: TextIO) -> None:
        self.stream, self._decoder = stream, codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, data: Any) -> int:
        self.stream.write(printable(self._decoder.decode(bytes(data)), keep="\n\t"))
        self.stream.flush()
        return len(data)

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self.stream.isatty()

    def fileno(self) -> int:
        return self.stream.fileno()


def guard_streams() -> None:
    """Whoever prints from now on, a library included, cannot send an escape sequence to a terminal or a log."""
    sys.stderr = _guarded(sys.stderr)
    if sys.stdout.isatty():
        sys.stdout = _guarded(sys.stdout)


def _guarded(stream: TextIO) -> TextIO:
    guard: Any = _Guard(stream)
    return io.TextIOWrapper(guard, "utf-8", errors="backslashreplace", newline="\n", write_through=True)


def unguarded(stream: TextIO) -> TextIO:
    """For Rich, whose colours are escape sequences. Its callers make users' text printable."""
    guard = getattr(stream, "buffer", None)
    return guard.stream if isinstance(guard, _Guard) else stream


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
def progress_bar(description: str, above: Callable[[Any], list[Any]]) -> Iterator[Callable[[float, float], None]]:
    """Yield a function to call with the work done and the total. Off a terminal it shows nothing.

    `above` takes the Rich console, and gives whatever is to be drawn above the bar just now.
    """
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    class Display(Progress):
        def get_renderables(self) -> Iterator[Any]:
            yield from above(console)
            yield from super().get_renderables()

    console = Console(file=unguarded(sys.stderr))
    columns = (description, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Display(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4) as progress:
        task = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)
