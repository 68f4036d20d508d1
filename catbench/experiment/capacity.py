"""How many workers this machine, or its container, has room for."""

from contextlib import suppress
from pathlib import Path

from catbench.data.dataset import Dataset

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_LIBRARY_BYTES = 350_000_000
_BYTES_PER_CELL = 120  # Measured: a split's copy, its encoded forms and a model's working memory.


def usable_workers(dataset: Dataset | None) -> int:
    from joblib import cpu_count

    cells = dataset.numbers.size + dataset.codes.size if dataset is not None else 0
    room = (usable_memory() - _LIBRARY_BYTES) // (_LIBRARY_BYTES + _BYTES_PER_CELL * cells)
    return max(1, min(cpu_count(), room))


def usable_memory() -> int:
    import psutil

    limits = [psutil.virtual_memory().available]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limits)
