"""Run a job in a process of its own, so that a fit that hangs or crashes can be stopped without losing the rest.

A process pool can do neither for a single task. So jobs go to threads, here or on a Dask worker, and each thread
looks after one process.
"""

import atexit
import os
import pickle
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, BinaryIO

from catbench.data.dataset import Dataset
from catbench.runner.jobs import Job, unfinished
from catbench.runner.records import Record

# One thread each: workers already fill the cores, and results must not depend on how many there are.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
_START = "import sys; sys.path[:] = sys.argv[2:]; from catbench.runner.worker import serve; serve(sys.argv[1].split())"
_START_SECONDS = 300  # Loading the libraries and the rows is no part of a fit, so a short --time-limit spares it.
_NO_DEADLINE_SECONDS = 4e6  # About the longest wait that a timer takes on Windows.
_LAST_PRINTS_SECONDS = 1  # A process that a fit left behind may hold the pipe open.
_OUT_OF_TIME = "the time budget ran out"
_LOST = (EOFError, OSError, ValueError, pickle.UnpicklingError)

_lock = threading.Lock()
_idle: list[_Worker] = []
_busy: dict[_Worker, str] = {}
_cancelled: set[str] = set()


class _Worker:
    def __init__(self, modules: Sequence[str] = ()) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, " ".join(modules), *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            # Ctrl-C reaches the parent alone, which then ends its workers. The second line is for Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._relay = threading.Thread(target=_relay, args=(self.process.stderr,), daemon=True)
        self._relay.start()
        self.has_idled = False
        self.run_id: str | None = None  # Whose rows it holds.
        self.timed_out = False
        self.imported: dict[str, str] = {}  # The version of each of the user's estimators that it has loaded.

    def send(self, run_id: str, dataset: Dataset | None, job: Job) -> None:
        assert self.process.stdin
        pickle.dump((sys.path, () if self.run_id == run_id else (dataset,), job), self.process.stdin, protocol=5)
        self.process.stdin.flush()
        self.run_id = run_id

    def receive(self) -> Any:
        assert self.process.stdout
        return pickle.load(self.process.stdout)

    @contextmanager
    def limited_to(self, seconds: float) -> Iterator[None]:
        def expire() -> None:
            self.timed_out = True
            self.kill()

        timer = threading.Timer(max(seconds, 0), expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()

    def kill(self) -> None:
        """Takes along any processes that an estimator started."""
        if self.process.returncode is not None:
            return
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self.process.pid)], capture_output=True, check=False)
        else:
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()

    def close(self) -> int:
        self.kill()
        for pipe in (self.process.stdin, self.process.stdout):
            with suppress(OSError):
                assert pipe
                pipe.close()
        self._relay.join(_LAST_PRINTS_SECONDS)
        return self.process.wait()


def _relay(pipe: BinaryIO) -> None:
    """Through `sys.stderr`, which keeps escapes from the terminal and lines from the progress bar."""
    with pipe:
        for line in pipe:
            with suppress(Exception):  # If nobody listens, the pipe must still be emptied.
                sys.stderr.write(line.decode(errors="replace").rstrip("\r\n") + "\n")


class LocalPool:
    """One run's jobs, on this machine."""

    def __init__(self, workers: int, dataset: Dataset | None, time_limit: float) -> None:
        self.workers = workers
        self._dataset, self._time_limit, self._run_id = dataset, time_limit, new_run_id()
        self._threads = ThreadPoolExecutor(workers)

    def submit(self, job: Job) -> Future[list[Record]]:
        return self._threads.submit(supervise, self._run_id, self._dataset, job, self._time_limit)

    def check(self) -> None:
        """Every job here ends by itself, at its time limit if not before."""

    def close(self) -> None:
        cancel(self._run_id)
        self._threads.shutdown()


def new_run_id() -> str:
    return secrets.token_hex(8)


def start_workers(count: int, modules: Sequence[str] = ()) -> None:
    """Have `count` workers waiting. New ones import `modules` at once, while the caller does something else."""
    with _lock:
        _idle.extend([_Worker(modules) for _ in range(count - len(_idle))])


def supervise(run_id: str, dataset: Dataset | None, job: Job, time_limit: float) -> list[Record]:
    """One record for each of the job's candidates, whatever becomes of the process."""
    records: list[Record] = []

    def time_left() -> float:
        return job.deadline - time.time() if job.deadline else _NO_DEADLINE_SECONDS

    while waiting := job.candidates[len(records) :]:
        worker = _borrow(run_id) if time_left() > 0 else None
        if worker is None:
            return records + [unfinished(job, candidate, "late", _OUT_OF_TIME) for candidate in waiting]
        started = False
        try:
            if any(worker.imported.setdefault(name, version) != version for name, version in job.imported.items()):
                worker.close()  # The estimator has been edited since an earlier call.
                continue
            with worker.limited_to(min(time_left(), max(time_limit, _START_SECONDS))):
                worker.send(run_id, dataset, replace(job, candidates=waiting))
                started = bool(worker.receive())
            for _ in waiting:
                with worker.limited_to(min(time_left(), time_limit, job.allowance)):
                    records.append(worker.receive())
        except _LOST:
            status = worker.close()
            if started and worker.timed_out and job.allowance < time_limit:
                records.append(unfinished(job, job.candidates[len(records)], "late", _OUT_OF_TIME))
            # A worker that had been idle may simply have retired, so only a fresh one's early death counts.
            elif time_left() > 0 and (started or not worker.has_idled):
                records.append(
                    unfinished(job, job.candidates[len(records)], "failed", _cause(worker, status, time_limit))
                )
        except BaseException:
            worker.close()  # Its answers to this job must never be read as the next one's.
            raise
        finally:
            _give_back(worker)
    return records


def cancel(run_id: str) -> None:
    """End a run's fits at once, and start no more of them."""
    with _lock:
        _cancelled.add(run_id)
        for worker in [worker for worker, owner in _busy.items() if owner == run_id]:
            worker.kill()


@atexit.register
def _end_workers() -> None:
    with _lock:
        _cancelled.update(_busy.values())
        workers = [*_idle, *_busy]
    for worker in workers:
        worker.kill()
    for worker in workers:
        worker.process.wait()
    while _idle:
        _idle.pop().close()


def _borrow(run_id: str) -> _Worker | None:
    with _lock:
        if run_id in _cancelled:
            return None
        if _idle:
            worker = _idle.pop()
            worker.has_idled = True
        else:
            worker = _Worker()
        _busy[worker] = run_id
        return worker


def _give_back(worker: _Worker) -> None:
    with _lock:
        del _busy[worker]
        if worker.process.poll() is None and not worker.timed_out:
            _idle.append(worker)
            return
    worker.close()


def _cause(worker: _Worker, status: int, time_limit: float) -> str:
    if worker.timed_out:
        return f"took longer than the time limit of {time_limit:g} s (--time-limit)"
    if status == -9:
        return "its process was killed, most likely for running out of memory"
    return f"crashed its process ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})"
