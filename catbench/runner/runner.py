"""Jobs stream in; records stream out, in any order."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Protocol

from msgspec import structs

from catbench.base.errors import KnownLimitError
from catbench.base.imports import code_version
from catbench.base.settings import Settings
from catbench.base.specs import parse_spec, split_specs
from catbench.data.dataset import Dataset
from catbench.models.fitting import check_native
from catbench.models.registry import Candidate
from catbench.runner.cache import RecordCache
from catbench.runner.jobs import Job, unfinished
from catbench.runner.records import Record
from catbench.runner.supervisor import LocalPool

Progress = Callable[[float, float], None]  # Takes the work done and the total.

_WAKE_SECONDS = 0.5  # Ctrl-C cannot break an untimed wait on Windows, or anywhere once Polars is imported.


def no_progress(done: float, total: float) -> None:
    """Stands in where nobody is watching."""


class Pool(Protocol):
    """Where jobs run: this machine, or a cluster."""

    workers: int

    def submit(self, job: Job) -> Future[list[Record]]: ...

    def check(self) -> None:
        """Raise if the jobs that were submitted can never finish."""


class Runner:
    def __init__(self, dataset: Dataset | None, settings: Settings, pool: Pool) -> None:
        self.workers = pool.workers
        self.cache = RecordCache(dataset) if settings.cache and dataset is not None else None
        self._pool = pool
        self._column_methods = (
            {column.method for column in dataset.schema.encodable if column.method} if dataset else set()
        )
        self._method_applies = dataset is not None and any(not column.method for column in dataset.schema.categories)
        self._version = cache(code_version)

    def run(self, jobs: Iterable[Job | None]) -> Iterator[Record]:
        """`jobs` is read in the caller's thread as workers come free, so it may depend on the records so far.

        None in place of a job waits for a running one.
        """
        running: dict[Future[list[Record]], Job] = {}
        for job in jobs:
            if job is None:
                yield from self._next_finished(running)
                continue
            job = self._with_versions(job)
            known = [self._known(job, candidate) for candidate in job.candidates]
            if new := tuple(candidate for candidate, record in zip(job.candidates, known, strict=True) if not record):
                job = self._with_versions(replace(job, candidates=new))
                running[self._pool.submit(replace(job, owner=None))] = job
            yield from _owned(job, filter(None, known))
            if len(running) == self.workers:
                yield from self._next_finished(running)
        while running:
            yield from self._next_finished(running)

    def _next_finished(self, running: dict[Future[list[Record]], Job]) -> Iterator[Record]:
        while not (done := wait(running, _WAKE_SECONDS, FIRST_COMPLETED).done):
            self._pool.check()
        future = next(future for future in running if future in done)
        job, records = running.pop(future), future.result()
        if self.cache and job.cacheable:
            self.cache.put(job, records)
        return _owned(job, records)

    def _with_versions(self, job: Job) -> Job:
        parts = [part for method in (job.plan.method, *self._column_methods) for part in split_specs(method, "+")]
        names = [*(candidate.name for candidate in job.candidates), *(parse_spec(part).name for part in parts)]
        return replace(job, imported={name: self._version(name) for name in names if ":" in name})

    def _known(self, job: Job, candidate: Candidate) -> Record | None:
        """A record that needs no worker."""
        if job.plan.method == "native" and self._method_applies:
            try:
                check_native(candidate, needed=True)
            except KnownLimitError as limit:
                return unfinished(job, candidate, "skipped", str(limit))
        return self.cache.get(job, candidate) if self.cache and job.cacheable else None


def _owned(job: Job, records: Iterable[Record]) -> Iterator[Record]:
    return (structs.replace(record, owner=job.owner) for record in records)


@contextmanager
def open_runner(dataset: Dataset | None, settings: Settings) -> Iterator[Runner]:
    """Leaving the block ends any fits that are still running."""
    with _open_pool(dataset, settings) as pool:
        runner = Runner(dataset, settings, pool)
        try:
            yield runner
        finally:
            if runner.cache:
                runner.cache.trim()


def _open_pool(dataset: Dataset | None, settings: Settings) -> AbstractContextManager[Pool]:
    if settings.scheduler:
        from catbench.runner.cluster import on_cluster

        return on_cluster(settings.scheduler, dataset, settings.time_limit)
    return closing(LocalPool(settings.jobs or usable_workers(dataset), dataset, settings.time_limit))


_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_LIBRARY_BYTES = 350_000_000  # A process with the model libraries loaded.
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
