"""Point joblib at a Dask cluster."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from catbench.base.errors import CatbenchError
from catbench.base.versions import code_fingerprint, library_versions
from catbench.data.dataset import Dataset
from catbench.runner import supervisor

_PATIENCE_SECONDS = 5
STALL_SECONDS = 20  # Long enough for a worker to be restarted.


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self.threads: int = sum(client.nthreads().values())

    @contextmanager
    def watch(self, parallel: Any) -> Iterator[None]:
        """joblib would wait for ever for jobs that no worker is left to run, or that Dask has given up."""
        finished = threading.Event()

        def look() -> None:
            last_busy = time.monotonic()
            while not finished.wait(0.5):
                last_busy = time.monotonic() if self._is_busy() else last_busy
                parallel.timeout = 0 if time.monotonic() - last_busy > STALL_SECONDS else None

        threading.Thread(target=look, daemon=True).start()
        try:
            yield
        finally:
            finished.set()

    def cancel(self, run_id: str) -> None:
        with suppress(Exception):  # The cluster may be gone.
            self._client.run(supervisor.cancel, run_id, on_error="ignore", callback_timeout=_PATIENCE_SECONDS)

    def _is_busy(self) -> bool:
        try:
            waiting = any(future.status == "pending" for future in list(self._client.futures.values()))
            return waiting and bool(self._client.nthreads(callback_timeout=_PATIENCE_SECONDS))
        except Exception:
            return False


@contextmanager
def on_cluster(address: str, dataset: Dataset | None) -> Iterator[Cluster]:
    from joblib import parallel_config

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
    with client:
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
        with parallel_config(backend="dask", client=client, scatter=None if dataset is None else [dataset]) as config:
            # joblib would run every job here, and none on the cluster, whenever that has a single thread.
            config["backend"].effective_n_jobs = lambda n_jobs: n_jobs
            try:
                yield Cluster(client)
            except Exception as error:
                if type(error).__module__.startswith(("distributed", "concurrent")) or isinstance(error, TimeoutError):
                    raise CatbenchError(
                        f"Lost the cluster at {address} ({type(error).__name__}). Run the command again to resume."
                    ) from None
                raise


def _installation() -> tuple[str, dict[str, str]]:
    return code_fingerprint(), {name: version for name, version in library_versions().items() if name != "python"}
