"""Point joblib at a Dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from catbench.data.dataset import Dataset
from catbench.errors import CatbenchError
from catbench.versions import code_fingerprint, library_versions

_PATIENCE_SECONDS = 5


@contextmanager
def on_cluster(address: str, dataset: Dataset | None) -> Iterator[int]:
    """Yield the number of jobs that the cluster runs at once."""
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
        with parallel_config(backend="dask", client=client, scatter=None if dataset is None else [dataset]):
            try:
                yield sum(client.nthreads().values())
            except Exception as error:
                if type(error).__module__.startswith(("distributed", "concurrent")) or isinstance(error, TimeoutError):
                    raise CatbenchError(
                        f"Lost the cluster at {address} ({type(error).__name__}). Run the command again to resume."
                    ) from None
                raise


def _installation() -> tuple[str, dict[str, str]]:
    return code_fingerprint(), {name: version for name, version in library_versions().items() if name != "python"}
