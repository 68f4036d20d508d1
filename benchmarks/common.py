"""What the benchmarks share: the real data sets, and timing a whole process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

CATBENCH = [sys.executable, "-m", "catbench"]


@dataclass(frozen=True)
class Task:
    name: str
    path: Path
    options: dict[str, Any]  # For the Python API.

    @property
    def flags(self) -> list[str]:
        words = {name: value if isinstance(value, str) else ",".join(value) for name, value in self.options.items()}
        return [f"--{name}={value}" for name, value in words.items()]

    @property
    def regression(self) -> bool:
        return self.options["metric"] != "logloss"


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int  # Summed over the process and its workers.
    stdout: str


def folder(variable: str) -> Path:
    if not os.environ.get(variable):
        sys.exit(f"Set {variable}; see docs/benchmarks.md.")
    return Path(os.environ[variable]).resolve()


def tasks(names: Sequence[str] = ()) -> list[Task]:
    data = folder("CATBENCH_SHARED_DATA")
    return [
        Task(name, listing.parent / task["file"], _options(task))
        for listing in sorted(data.rglob("tasks.json"), key=lambda path: len(path.parts))
        for name, task in json.loads(listing.read_text()).items()
        if not names or name in names
    ]


def _options(task: dict[str, Any]) -> dict[str, Any]:
    options = {key: task[key] for key in ("target", "metric", "drop", "categorical") if key in task}
    return options | {"metric": "rmse", "task": "regression"} if task["metric"] in ("poisson", "tweedie") else options


def timed(*command: object, watch_memory: bool = False) -> Run:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen([str(word) for word in command], stdout=stdout, stderr=stderr)
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                peak = max(peak, sum(p.memory_info().rss for p in [root, *root.children(recursive=True)]))
            time.sleep(0.05)
        status, seconds = process.wait(), time.perf_counter() - start
        stdout.seek(0)
        stderr.seek(0)
        if status:
            sys.exit(f"{' '.join(map(str, command))} exited with {status}:\n{stderr.read()}")
        return Run(seconds, peak, stdout.read())


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(names)
    print_row(["---"] * len(names))
