"""Run jobs on a Dask cluster."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from catbench.base.errors import CatbenchError
from catbench.base.versions import code_fingerprint, library_versions
from catbench.data.dataset import Dataset
from catbench.runner import supervisor
from catbench.runner.jobs import Job
from catbench.runner.records import Record

_PATIENCE_SECONDS = 5  # A live scheduler answers at once.
STALL_SECONDS = 20  # Long enough for a worker to be restarted.


class Cluster:
    """The counterpart of `supervisor.LocalPool`."""

    def __init__(self, client: Any, dataset: Dataset | None, time_limit: float) -> None:
        self.workers: int = sum(client.nthreads().values())
        self._client, self._time_limit, self._run_id = client, time_limit, supervisor.new_run_id()
        self._executor = client.get_executor(pure=False)
        # Every worker gets the rows once, so that losing one loses nothing.
        self._dataset = None if dataset is None else client.scatter([dataset], broadcast=True, hash=False)[0]
        self._last_staffed = time.monotonic()

    def submit(self, job: Job) -> Future[list[Record]]:
        # Machines' clocks differ, so a deadline travels as a duration.
        seconds = None if job.deadline is None else job.deadline - time.time()
        job = replace(job, deadline=None)
        return self._executor.submit(_supervise_for, seconds, self._run_id, self._dataset, job, self._time_limit)

    def check(self) -> None:
        """Dask would wait for ever for jobs that no worker is left to run."""
        with suppress(Exception):  # A scheduler that does not answer has no workers to offer either.
            if self._client.nthreads(callback_timeout=_PATIENCE_SECONDS):
                self._last_staffed = time.monotonic()
        if time.monotonic() - self._last_staffed > STALL_SECONDS:
            raise TimeoutError

    def close(self) -> None:
        with suppress(Exception):  # The cluster may be gone.
            self._client.run(supervisor.cancel, self._run_id, on_error="ignore", callback_timeout=_PATIENCE_SECONDS)


@contextmanager
def on_cluster(address: str, dataset: Dataset | None, time_limit: float) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise CatbenchError("--scheduler needs Dask. From catbench's folder, run: pip install '.[cluster]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_PATIENCE_SECONDS)
    except (OSError, ValueError) as error:
        raise CatbenchError(
            f"Cannot reach a Dask scheduler at {address} ({error}). "
            "Check the address, or start one with `dask scheduler`."
        ) from None
    try:
        _check_workers(client, address)
        with closing(Cluster(client, dataset, time_limit)) as cluster:
            yield cluster
    except Exception as error:
        if type(error).__module__.startswith(("distributed", "concurrent")) or isinstance(error, TimeoutError):
            raise CatbenchError(
                f"Lost the cluster at {address} ({type(error).__name__}). Run the command again to resume."
            ) from None
        raise
    finally:
        with suppress(Exception):  # Closing can fail once the scheduler is gone, which would hide the cause.
            client.close()


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except TimeoutError:
        raise CatbenchError(f"The cluster has no workers. Start some with `dask worker {address}`.") from None
    ours = _installation()
    for worker, theirs in client.run(_installation, on_error="return").items():
        if theirs != ours:
            raise CatbenchError(
                f"The Dask worker at {worker} lacks catbench, or has other versions of it or its libraries, so "
                "its scores could differ. Install the same versions on every machine."
            )


def _supervise_for(
    seconds: float | None, run_id: str, dataset: Dataset | None, job: Job, time_limit: float
) -> list[Record]:
    deadline = None if seconds is None else time.time() + seconds
    return supervisor.supervise(run_id, dataset, replace(job, deadline=deadline), time_limit)


def _installation() -> tuple[str, dict[str, str]]:
    return code_fingerprint(), {name: version for name, version in library_versions().items() if name != "python"}
