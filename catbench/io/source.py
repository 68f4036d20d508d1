"""A file, a pipe or standard input, as bytes that can be read more than once."""

import gzip
import hashlib
import io
import shutil
import sys
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from catbench.base.errors import CatbenchError
from catbench.base.files import PathText
from catbench.base.text import listed

_OTHER_FORMATS = {
    b"\xfd7zXZ": "compressed with xz. Unpack it, or pipe it in: xzcat FILE | catbench ... -",
    b"BZh91AY": "compressed with bzip2. Unpack it, or pipe it in: bzcat FILE | catbench ... -",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or pipe it in: zstdcat FILE | catbench ... -",
    b"%PDF-": "a PDF. Export the table as CSV",
}


class Source:
    def __init__(self, name: str, file: IO[bytes]) -> None:
        self.name, self.file, self.lock = name, file, threading.Lock()
        start = _Cursor(self).read(8)
        for mark, description in _OTHER_FORMATS.items():
            if start.startswith(mark):
                raise CatbenchError(f"{name} is {description}.")
        self._members = zipfile.ZipFile(file).namelist() if start.startswith(b"PK\x03\x04") else []
        self._is_gzip, self.is_parquet = start.startswith(b"\x1f\x8b"), start.startswith(b"PAR1\x15")
        self.is_workbook = start.startswith(b"\xd0\xcf\x11\xe0") or "[Content_Types].xml" in self._members

    def sha256(self) -> str:
        return hashlib.file_digest(_Cursor(self), "sha256").hexdigest()

    @contextmanager
    def unpacked(self) -> Iterator[Any]:
        with _explaining(self.name), io.BufferedReader(_Cursor(self)) as stream:
            if self._members and not self.is_workbook:
                files = [name for name in self._members if not name.endswith("/") and Path(name).name[0] != "."]
                if len(files) != 1 or zipfile.ZipFile(stream).getinfo(files[0]).flag_bits & 1:
                    raise CatbenchError(f"{self.name} has a password or several files ({listed(files)}). Unzip it.")
                yield zipfile.ZipFile(stream).open(files[0])  # noqa: SIM115
            else:
                yield gzip.GzipFile(fileobj=stream) if self._is_gzip else stream


class _Cursor(io.RawIOBase):
    """Each pass has its own position, since a temporary file with no name cannot be opened again."""

    def __init__(self, source: Source) -> None:
        self._source, self._position = source, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        with self._source.lock:
            self._source.file.seek(self._position)
            self._position = self._source.file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._source.lock:
            self._source.file.seek(self._position)
            size = self._source.file.readinto(buffer)  # type: ignore[attr-defined]
        self._position += size
        return size


@contextmanager
def open_source(data: PathText) -> Iterator[Source]:
    piped = str(data) == "-"
    if piped and (sys.stdin is None or sys.stdin.isatty()):
        raise CatbenchError("Nothing is piped to standard input. Pipe a table in, or name a file.")
    with ExitStack() as stack:
        with _explaining("standard input" if piped else str(data)):
            file = sys.stdin.buffer if piped else stack.enter_context(Path(data).open("rb", buffering=0))
            if piped or not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
                file.flush()
            source = Source("standard input" if piped else Path(data).name, file)
        yield source


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise CatbenchError(f"There is no file {name}. Check the path.") from None
    except IsADirectoryError:
        raise CatbenchError(f"{name} is a folder. Name a CSV, Excel or Parquet file.") from None
    except gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error:
        raise CatbenchError(f"{name} is a damaged or cut-off gzip or zip file. Get a new copy.") from None
    except (OSError, NotImplementedError) as error:
        raise CatbenchError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from None
