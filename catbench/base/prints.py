"""Keep what users' code prints out of stdout, which holds results."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from io import UnsupportedOperation
from typing import TextIO

_STDOUT = 1
_destination: Callable[[], TextIO] | None = None
# Threads share the streams, so the first caller in diverts them and the last one out puts them back.
_lock, _diversion, _callers = threading.Lock(), ExitStack(), 0


def send_prints_to(destination: Callable[[], TextIO]) -> None:
    """For the command and its workers. A program that imports catbench keeps its streams as they are."""
    global _destination
    _destination = destination


@contextmanager
def prints_aside() -> Iterator[None]:
    """Goes round each call of users' code."""
    global _callers
    with _lock:
        if _destination and not _callers:
            _divert(_destination())
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _diversion.close()


def _divert(stream: TextIO) -> None:
    # Compiled code and child processes write past `sys.stdout`. The shell may have closed it, or a caller replaced the
    # other stream by one in memory.
    if sys.__stdout__:
        _diversion.callback(os.close, kept := os.dup(_STDOUT))
        _diversion.callback(os.dup2, kept, _STDOUT)
        with suppress(UnsupportedOperation):
            os.dup2(stream.fileno(), _STDOUT)
    _diversion.enter_context(redirect_stdout(stream))
    if sys.stderr is not stream:
        _diversion.enter_context(redirect_stderr(stream))
