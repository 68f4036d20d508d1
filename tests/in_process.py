"""Run the command's `main` as a new process would, without the seconds that starting one takes."""

import io
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pytest


def run_here(words: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    from catbench.cli import app

    streams = {name: io.TextIOWrapper(io.BytesIO(), "utf-8") for name in ("stdin", "stdout", "stderr")}
    used, status = time.process_time, 0
    before = used()
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        patch.chdir(folder)
        patch.setattr(sys, "argv", ["catbench", *words])
        for name, stream in streams.items():
            patch.setattr(sys, name, stream)
        patch.setattr(time, "process_time", lambda: used() - before)  # The command dates its start by this.
        patch.setattr(app, "_unwind_on_signals", lambda: None)
        # Warnings go to stderr, where users would see them, and not to pytest.
        warnings.resetwarnings()
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", ResourceWarning)
        warnings.showwarning = lambda message, category, *_: sys.stderr.write(f"{category.__name__}: {message}\n")
        try:
            app.main()
        except SystemExit as ending:
            status = int(ending.code or 0)
    return subprocess.CompletedProcess(words, status, _written(streams["stdout"]), _written(streams["stderr"]))


def _written(stream: io.TextIOWrapper) -> str:
    stream.seek(0)
    return stream.read()
