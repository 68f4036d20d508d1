"""Finished records, kept so that no fit is done twice.

Each data set has one file of checksummed lines that is only ever appended to. Runs can share it, and a line that is
torn or damaged is passed over. A cache that cannot be read or written changes nothing but the time taken.
"""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
from platformdirs import user_cache_path

from catbench.base.versions import code_fingerprint, library_versions
from catbench.data.dataset import Dataset
from catbench.models.registry import Candidate
from catbench.runner.jobs import Job
from catbench.runner.records import Record

MAX_BYTES = 200_000_000
_MAX_FILE_BYTES = 20_000_000
_SUFFIX = ".catbench-records"


def cache_folder() -> Path:
    return Path(os.environ.get("CATBENCH_CACHE_DIR") or user_cache_path("catbench"))


def cache_files() -> list[tuple[Path, int]]:
    """Each file with its size, the most recently used first."""
    found = []
    for path in cache_folder().glob(f"*{_SUFFIX}"):
        with suppress(OSError):
            found.append((path.stat(), path))
    return [(path, stat.st_size) for stat, path in sorted(found, key=lambda pair: -pair[0].st_mtime)]


class RecordCache:
    def __init__(self, dataset: Dataset) -> None:
        self._path = cache_folder() / f"{_content_key(dataset)}{_SUFFIX}"
        self._lines: dict[bytes, bytes] = {}
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch()
            self._lines = {line[:32]: line for line in self._path.read_bytes().splitlines()}

    def get(self, job: Job, candidate: Candidate) -> Record | None:
        body, _, checksum = self._lines.get(self._key(job, candidate), b"").rpartition(b" ")
        if checksum != _checksum(body):
            return None
        record = msgspec.json.decode(body[32:], type=Record)
        return msgspec.structs.replace(record, method=job.method, model=candidate.label, cached=True)

    def put(self, job: Job, records: list[Record]) -> None:
        bodies = [
            self._key(job, candidate) + msgspec.json.encode(record)
            for candidate, record in zip(job.candidates, records, strict=True)
            if record.status == "ok"
        ]
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            # The leading line end closes any line that a killed run left open.
            file.write(b"".join(b"\n" + body + b" " + _checksum(body) for body in bodies))

    def trim(self) -> None:
        total = 0
        for path, size in cache_files():
            with suppress(OSError):
                if size > _MAX_FILE_BYTES:
                    size = path.write_bytes(path.read_bytes()[-_MAX_FILE_BYTES // 2 :])
                if (total := total + size) > MAX_BYTES:
                    path.unlink()

    def _key(self, job: Job, candidate: Candidate) -> bytes:
        others = {other.name for other in job.candidates} - {candidate.name}
        imported = sorted(item for item in job.imported.items() if item[0] not in others)
        settings = (
            job.plan,
            job.split.fingerprint,
            job.objective,
            job.trace,
            job.by_level,
            candidate.name,
            candidate.preset,
            candidate.params,
            candidate.encoding,
        )
        return hashlib.sha256(repr((settings, imported)).encode()).hexdigest()[:32].encode()


def _checksum(body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body)


def _content_key(dataset: Dataset) -> str:
    digest = hashlib.sha256(msgspec.json.encode([code_fingerprint(), library_versions(), dataset.schema]))
    for array in (
        dataset.numbers,
        dataset.codes,
        dataset.target,
        dataset.twins,
        dataset.groups,
        dataset.times,
        dataset.folds,
        dataset.weights,
        dataset.exposures,
    ):
        digest.update(b"none" if array is None else np.ascontiguousarray(array).ravel().data)
    return digest.hexdigest()[:32]
