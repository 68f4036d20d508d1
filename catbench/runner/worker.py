"""The process that fits models. It reads requests from stdin and answers on stdout, one record at a time.

Its stderr carries what users' code prints.
"""

import gc
import os
import pickle
import queue
import sys
import threading
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

from catbench.base.prints import send_prints_to

STARTED = "started"
_IDLE_SECONDS = 120  # Long enough to serve a script's next call; then its memory is given back.


def serve(modules: list[str]) -> None:
    """Imports `modules` before the first request comes."""
    # On Windows, loading a library such as SciPy touches stdin, and hangs while another thread is reading from it.
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    answers = os.fdopen(os.dup(1), "wb")
    prints = os.fdopen(os.dup(2), "w", buffering=1, encoding="utf-8", errors="backslashreplace")
    send_prints_to(lambda: prints)
    for stream in (1, 2):  # Libraries print, and that must reach neither pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    warnings.simplefilter("ignore")
    with suppress(OSError):
        # When memory runs out, Linux should end this process and not the one that holds the results.
        Path("/proc/self/oom_score_adj").write_text("1000")

    gc.disable()  # Importing leaves next to no garbage, and looking for it takes a seventh of the time.
    from catbench.runner.jobs import Workbench

    for module in modules:
        with suppress(Exception):  # A fit that needs it meets the same error, and reports it.
            import_module(module)

    def answer(message: object) -> None:
        prints.flush()
        answers.write(pickle.dumps(message, protocol=5))
        answers.flush()

    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    bench = Workbench(None)
    with suppress(queue.Empty):
        while True:
            sys.path[:], new_rows, job = requests.get(timeout=_IDLE_SECONDS)
            bench = Workbench(*new_rows) if new_rows else bench
            with suppress(Exception):  # The fit meets the same error, and reports it.
                bench.load_libraries(job)
            if not gc.isenabled():
                gc.freeze()
                gc.enable()
            answer(STARTED)
            for record in bench.run(job):
                answer(record)
    os._exit(0)


def _listen(pipe: BinaryIO, requests: queue.SimpleQueue[Any]) -> None:
    """Ends the process as soon as its parent is gone, even in the middle of a fit."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)
