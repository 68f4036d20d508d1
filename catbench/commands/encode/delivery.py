"""Send an encoded table to its destination: a file of any format, stdout, or a DataFrame."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from catbench.base.errors import CatbenchError, KnownLimitError
from catbench.base.files import PathText, replacing
from catbench.base.settings import Data
from catbench.base.text import printable, spreadsheet_safe
from catbench.commands.encode.layout import OutputColumn
from catbench.commands.encode.rendering import OutgoingTable
from catbench.encoders.matrix import check_dense_size
from catbench.io.frames import is_pandas
from catbench.io.names import MAX_COLUMNS
from catbench.io.reader import is_path
from catbench.io.table import one_ahead
from catbench.io.writer import is_parquet_name, separator_for, write_table, write_text

MAX_INDICATOR_CELLS = 5_000_000_000
_SUFFIXES = re.compile(r"(\.(csv|tsv|txt|parquet|pq|npz))?(\.gz)?$", re.IGNORECASE)


def is_sparse_name(destination: PathText | None) -> bool:
    return destination is not None and Path(destination).suffix.lower() == ".npz"


def default_name(data: Data, method: str, like: PathText | None = None) -> str:
    """`<stem>.<method>.csv` in the working folder, or in the folder and format of `like`. A pipe goes to stdout."""
    if not is_path(data) or str(data) == "-":
        return "-"
    other = Path(like or "")
    suffix = found.group() if (found := _SUFFIXES.search(other.name)) else ""
    label = re.sub(r"[^\w+-]+", "-", method).strip("-")
    return str(other.parent / f"{_SUFFIXES.sub('', Path(data).name, count=1)}.{label}{suffix or '.csv'}")


def check_size(output: OutgoingTable, rows: int, destination: PathText | None) -> None:
    width = len(output.names)
    if not width:
        raise CatbenchError("No column would be left to write. Use another method, or drop fewer columns.")
    if is_sparse_name(destination):
        return
    books = [book for book in output.features.codebooks if book.role == "indicator"]
    if width > MAX_COLUMNS or rows * sum(len(book.labels) for book in books) > MAX_INDICATOR_CELLS:
        widest = max(output.pieces, key=lambda piece: len(piece.names))
        raise KnownLimitError(
            f"The table would have {rows:,} rows × {width:,} columns, {len(widest.names):,} of them for "
            f"{widest.source}. The limits are {MAX_COLUMNS:,} columns and {MAX_INDICATOR_CELLS:,} indicator cells. "
            "Write a sparse matrix with -o FILE.npz, use a narrower method such as dbe, or give --min-count."
        )
    if destination is None:
        check_dense_size(rows, width)


def deliver(output: OutgoingTable, destination: PathText | None, data: Data) -> Any:
    """Without a destination, return a DataFrame: pandas for pandas, otherwise Polars."""
    if destination is None:
        frame = pl.concat(output.frames())
        return _as_pandas(frame, output, data) if is_pandas(data) else frame
    if is_sparse_name(destination):
        _write_sparse(output, destination)
    elif is_parquet_name(destination):
        write_table(output.frames(), destination)
    else:
        with suppress(BrokenPipeError):  # A reader such as `head` has seen enough, but the other outputs are still due.
            write_text(one_ahead(output.csv(separator_for(destination, output.decimal))), destination)
    return None


def write_map(columns: list[OutputColumn], destination: PathText) -> None:
    rows = [[text and spreadsheet_safe(printable(text)) for text in column] for column in columns]
    with suppress(BrokenPipeError):
        write_table([pl.DataFrame(rows, dict.fromkeys(OutputColumn._fields, pl.String), orient="row")], destination)


def _write_sparse(output: OutgoingTable, destination: PathText) -> None:
    from scipy.sparse import save_npz, vstack

    matrix = vstack([batch.fitted.matrix(batch.rows).sparse() for batch in output.batches], format="csr")
    with replacing(destination) as partial, partial.open("wb") as file:
        save_npz(file, matrix, compressed=False)


def _as_pandas(frame: pl.DataFrame, output: OutgoingTable, original: Any) -> Any:
    import pandas as pd

    places = {name: place for place, name in enumerate(output.table.columns)}
    copies = {piece.names[0]: places[piece.source] for piece in output.pieces if piece.origin == "copy"}
    columns = {
        column.name: original.iloc[:, copies[column.name]].array if column.name in copies else column.to_numpy()
        for column in frame
    }
    return pd.DataFrame(columns, index=original.index)
