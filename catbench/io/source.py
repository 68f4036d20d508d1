"""A file, a pipe or standard input, as bytes or text that can be read more than once."""

import gzip
import hashlib
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from catbench.base.errors import CatbenchError
from catbench.base.files import PathText

# The strictest first: nearly any bytes pass for Windows-1252.
_GUESSED_ENCODINGS = {"utf_8": "utf-8", "utf_32": "utf-32", "utf_16": "utf-16", "cp1252": "windows-1252"}
_SAMPLE_BYTES = 1 << 18
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a workbook. Unzip it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or pipe it in: xzcat FILE | catbench ... -",
    b"BZh91AY": "compressed with bzip2. Unpack it, or pipe it in: bzcat FILE | catbench ... -",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or pipe it in: zstdcat FILE | catbench ... -",
    b"%PDF-": "a PDF. Export the table as CSV",
}


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    start: bytes  # The first few bytes, which tell the format.

    @property
    def is_parquet(self) -> bool:
        return self.start.startswith(b"PAR1\x15")

    @property
    def is_gzip(self) -> bool:
        return self.start.startswith(b"\x1f\x8b")

    def sha256(self) -> str:
        with self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with _explaining(self.name), (gzip.open if self.is_gzip else open)(self.path, "rb") as stream:
            yield stream  # type: ignore[misc]

    @contextmanager
    def text(self, encoding: str) -> Iterator[IO[str]]:
        """Bytes that do not fit the encoding come through as surrogates, so that their line can be named."""
        with self.binary() as raw:
            try:
                stream = io.TextIOWrapper(raw, encoding, errors="surrogateescape", newline="")
            except LookupError:
                raise CatbenchError(f"There is no text encoding '{encoding}'. Try utf-8, utf-16 or cp1250.") from None
            try:
                yield stream
            except UnicodeError:
                raise CatbenchError(f"{self.name} is not {encoding} text. Name its encoding with --encoding.") from None

    def guess_encoding(self) -> str:
        """Judged on the first lines that are not plain ASCII, however far down they are."""
        with self.binary() as stream:
            while (sample := stream.read(_SAMPLE_BYTES) + stream.readline()).isascii():
                if not sample:
                    return "utf-8"
        from charset_normalizer import from_bytes

        # A line of UTF-16 or UTF-32 ends in zeros that readline leaves behind.
        whole = sample + bytes(-len(sample) % 4)
        fits = from_bytes(whole, cp_isolation=list(_GUESSED_ENCODINGS), threshold=100, preemptive_behaviour=False)
        possible = {name for fit in fits for name in fit.could_be_from_charset}
        return next((label for name, label in _GUESSED_ENCODINGS.items() if name in possible), "utf-8")


@contextmanager
def open_source(data: PathText) -> Iterator[Source]:
    piped = str(data) == "-"
    path = Path(data)
    name = "standard input" if piped else path.name
    with ExitStack() as stack:
        with _explaining(name if piped else str(data)):
            if piped and (sys.stdin is None or sys.stdin.isatty()):
                raise CatbenchError("Nothing is piped to standard input. Pipe a table in, or name a file.")
            if piped or not path.is_file():
                pipe = sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
                path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="catbench-"))) / "input"
                with path.open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
            with path.open("rb") as stream:
                start = stream.read(8)
        for mark, description in _OTHER_FORMATS.items():
            if start.startswith(mark):
                raise CatbenchError(f"{name} is {description}.")
        yield Source(name, path, start)


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise CatbenchError(f"There is no file {name}. Check the path.") from None
    except IsADirectoryError:
        raise CatbenchError(f"{name} is a folder. Name a CSV or Parquet file.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise CatbenchError(f"{name} is a damaged or cut-off gzip file. Get a new copy.") from None
    except OSError as error:
        raise CatbenchError(f"Cannot read {name}: {error.strerror or error}.") from None
