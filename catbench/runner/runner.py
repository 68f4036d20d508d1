"""Jobs stream in; records stream out, in any order."""

import secrets
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import structs

from catbench.base.errors import KnownLimitError
from catbench.base.imports import code_version
from catbench.base.settings import Settings
from catbench.base.specs import parse_spec, split_specs
from catbench.data.dataset import Dataset
from catbench.models.pipeline import check_native
from catbench.models.registry import Candidate
from catbench.runner import supervisor
from catbench.runner.cache import RecordCache
from catbench.runner.jobs import Job, unfinished
from catbench.runner.records import Record

Progress = Callable[[float, float], None]  # Takes the work done and the total.
Watch = Callable[[Any], AbstractContextManager[Any]]  # Looks after a joblib.Parallel while it runs.


def no_progress(done: float, total: float) -> None:
    """Stands in where nobody is watching."""


class Runner:
    def __init__(self, dataset: Dataset | None, settings: Settings, workers: int, watch: Watch = nullcontext) -> None:
        self.workers = workers
        self.run_id = secrets.token_hex(8)
        self.cache = RecordCache(dataset) if settings.cache and dataset is not None else None
        self._dataset, self._settings, self._watch = dataset, settings, watch
        self._column_methods = (
            {column.method for column in dataset.schema.categories if column.method} if dataset else set()
        )
        self._method_applies = dataset is not None and any(not column.method for column in dataset.schema.categories)
        self._version = cache(code_version)
        self._stream: Generator[Record, None, None] | None = None

    def run(self, jobs: Iterable[Job]) -> Iterator[Record]:
        """`jobs` is read only as workers come free, so it may depend on the records yielded so far."""
        self._stream = self._records(jobs)
        return self._stream

    def stop(self) -> None:
        """Start no more of the latest run's jobs."""
        if self._stream:
            self._stream.close()

    def _records(self, jobs: Iterable[Job]) -> Generator[Record, None, None]:
        from joblib import Parallel, delayed

        found: deque[Record] = deque()
        running: dict[int, Job] = {}

        def calls() -> Iterator[Any]:
            for number, job in enumerate(jobs):
                if (job := self._without_known(self._with_versions(job), found)).candidates:
                    running[number] = job
                    yield delayed(_run_job)(
                        number, self.run_id, self._dataset, replace(job, owner=None), self._settings.time_limit
                    )

        backend = {} if self._settings.scheduler else {"backend": "threading"}
        parallel = Parallel(
            self.workers, return_as="generator_unordered", batch_size=1, pre_dispatch=self.workers, **backend
        )
        outputs = parallel(calls())
        try:
            with self._watch(parallel):
                while found:
                    yield found.popleft()
                for number, records in outputs:
                    job = running.pop(number)
                    if self.cache and job.cacheable:
                        self.cache.put(job, records)
                    found.extend(structs.replace(record, owner=job.owner) for record in records)
                    while found:
                        yield found.popleft()
            yield from found
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of unused results when a caller stops early.
                outputs.close()

    def _with_versions(self, job: Job) -> Job:
        parts = [part for method in (job.plan.method, *self._column_methods) for part in split_specs(method, "+")]
        names = [*(candidate.name for candidate in job.candidates), *(parse_spec(part).name for part in parts)]
        return replace(job, imported={name: self._version(name) for name in names if ":" in name})

    def _without_known(self, job: Job, found: deque[Record]) -> Job:
        """Take out the candidates whose records need no worker."""
        stored = [self._known(job, candidate) for candidate in job.candidates]
        found.extend(structs.replace(record, owner=job.owner) for record in stored if record)
        new = tuple(candidate for candidate, record in zip(job.candidates, stored, strict=True) if not record)
        return self._with_versions(replace(job, candidates=new))

    def _known(self, job: Job, candidate: Candidate) -> Record | None:
        if job.plan.method == "native" and self._method_applies:
            try:
                check_native(candidate, needed=True)
            except KnownLimitError as limit:
                return unfinished(job, candidate, "skipped", str(limit))
        return self.cache.get(job, candidate) if self.cache and job.cacheable else None


@contextmanager
def open_runner(dataset: Dataset | None, settings: Settings) -> Iterator[Runner]:
    with ExitStack() as stack:
        if settings.scheduler:
            from catbench.runner.cluster import on_cluster

            cluster = stack.enter_context(on_cluster(settings.scheduler, dataset))
            runner, cancel = Runner(dataset, settings, max(2, cluster.threads), cluster.watch), cluster.cancel
        else:
            runner, cancel = Runner(dataset, settings, settings.jobs or usable_workers(dataset)), supervisor.cancel
        try:
            yield runner
        finally:
            runner.stop()
            cancel(runner.run_id)
            if runner.cache:
                runner.cache.trim()


def _run_job(number: int, run_id: str, dataset: Dataset | None, job: Job, limit: float) -> tuple[int, list[Record]]:
    return number, supervisor.supervise(run_id, dataset, job, limit)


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
