"""Jobs stream in; records stream out, in any order."""

import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from catbench.data.dataset import Dataset
from catbench.experiment import supervisor
from catbench.experiment.cache import RecordCache
from catbench.experiment.capacity import usable_workers
from catbench.experiment.jobs import Job, Record
from catbench.settings import Settings

Progress = Callable[[float, float], None]  # Takes the work done and the total.


def no_progress(done: float, total: float) -> None:
    """Stands in where nobody is watching."""


class Runner:
    def __init__(self, dataset: Dataset | None, settings: Settings, workers: int) -> None:
        self.workers = workers
        self.run_id = secrets.token_hex(8)
        self.cache = RecordCache(dataset) if settings.cache and dataset is not None else None
        self._dataset, self._settings = dataset, settings

    def run(self, jobs: Iterable[Job]) -> Iterator[Record]:
        """`jobs` is read only as workers come free, so it may depend on the records yielded so far."""
        from joblib import Parallel, delayed

        found: deque[Record] = deque()
        running: dict[int, Job] = {}

        def calls() -> Iterator[Any]:
            for number, job in enumerate(jobs):
                if (job := self._without_cached(job, found)).candidates:
                    running[number] = job
                    yield delayed(_run_job)(number, self.run_id, self._dataset, job, self._settings.time_limit)

        backend = {} if self._settings.scheduler else {"backend": "threading"}
        parallel = Parallel(
            self.workers, return_as="generator_unordered", batch_size=1, pre_dispatch=self.workers, **backend
        )
        for number, records in parallel(calls()):
            job = running.pop(number)
            if self.cache and job.cacheable:
                self.cache.put(job, records)
            found.extend(records)
            while found:
                yield found.popleft()
        yield from found

    def _without_cached(self, job: Job, found: deque[Record]) -> Job:
        if not (self.cache and job.cacheable):
            return job
        stored = [self.cache.get(job, candidate) for candidate in job.candidates]
        found.extend(record for record in stored if record)
        return replace(job, candidates=tuple(c for c, record in zip(job.candidates, stored, strict=True) if not record))


@contextmanager
def open_runner(dataset: Dataset | None, settings: Settings) -> Iterator[Runner]:
    with ExitStack() as stack:
        if settings.scheduler:
            from catbench.experiment.cluster import on_cluster

            # joblib would run a single job here and not on the cluster.
            workers = max(2, stack.enter_context(on_cluster(settings.scheduler, dataset)))
        else:
            workers = settings.jobs or usable_workers(dataset)
        runner = Runner(dataset, settings, workers)
        try:
            yield runner
        finally:
            supervisor.cancel(runner.run_id)
            if runner.cache:
                runner.cache.trim()


def _run_job(number: int, run_id: str, dataset: Dataset | None, job: Job, limit: float) -> tuple[int, list[Record]]:
    return number, supervisor.supervise(run_id, dataset, job, limit)
