"""Write a table in batches: as CSV, gzipped CSV or Parquet by its name, or to stdout."""

import gzip
import io
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from catbench.base.files import PathText, replacing

_FAST_GZIP = 3


def is_parquet_name(destination: PathText) -> bool:
    return Path(destination).suffix.lower() in (".parquet", ".pq")


def separator_for(destination: PathText, decimal: str = ".") -> str:
    if Path(destination).name.lower().removesuffix(".gz").endswith(".tsv"):
        return "\t"
    return ";" if decimal == "," else ","


def write_table(frames: Iterable[pl.DataFrame], destination: PathText) -> None:
    """There must be at least one frame, and all must have the same columns."""
    if is_parquet_name(destination):
        _write_parquet(frames, destination)
        return
    separator = separator_for(destination)
    texts = (as_csv(frame, include_header=not index, separator=separator) for index, frame in enumerate(frames))
    write_text(texts, destination)


def as_csv(frame: pl.DataFrame, **options: Any) -> bytes:
    """Polars writes to memory only, so that a full disk or a closed pipe raises Python's own error."""
    buffer = io.BytesIO()
    frame.write_csv(buffer, **options)
    return buffer.getvalue()


def write_text(pieces: Iterable[bytes], destination: PathText) -> None:
    if str(destination) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.writelines(pieces)
        return
    with replacing(destination) as partial, partial.open("wb") as file:
        zipped = Path(destination).suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", _FAST_GZIP, file, mtime=0) if zipped else file as stream:
            stream.writelines(pieces)


def _write_parquet(frames: Iterable[pl.DataFrame], destination: PathText) -> None:
    """Polars cannot append to a Parquet file, so batches wait in a file with no name and are then streamed into one."""
    with replacing(destination) as partial, tempfile.TemporaryFile() as waiting:
        sizes = []
        for frame in frames:
            sizes.append(waiting.write(frame.write_ipc(None, compression="lz4").getvalue()))
        waiting.seek(0)

        def pieces(*_: Any) -> Iterator[pl.DataFrame]:
            return (pl.read_ipc(waiting.read(size)) for size in sizes)

        try:
            with partial.open("wb") as file:
                register_io_source(pieces, schema=frame.schema).sink_parquet(file)
        except pl.exceptions.ComputeError as error:
            raise OSError(str(error).splitlines()[0]) from None
