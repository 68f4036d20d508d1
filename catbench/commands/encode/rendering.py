"""Turn batches into output: typed frames, or CSV text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from catbench.commands.encode.fitting import EncodedBatch
from catbench.commands.encode.layout import Piece
from catbench.encoders.features import Codebook, Features
from catbench.io.table import Table
from catbench.io.writer import as_csv

_CELLS_AT_ONCE = 8_000_000
_EXACT_FLOAT = r"^-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?$"
_LONGEST_EXACT_FLOAT = 15


@dataclass(frozen=True)
class OutgoingTable:
    """One table on its way out."""

    table: Table
    features: Features
    pieces: list[Piece]  # The source of a copy is spelled as in this table.
    batches: Iterable[EncodedBatch]
    decimal: str = "."  # Of the numbers that are copied, and so of the codes beside them in text.

    @property
    def names(self) -> list[str]:
        return [name for piece in self.pieces for name in piece.names]

    def frames(self) -> Iterator[pl.DataFrame]:
        types = _exact_types(self.table, [piece.source for piece in self.pieces if piece.origin == "copy"])
        for batch in self._short_batches():
            columns: list[pl.Series] = []
            for piece in self.pieces:
                if piece.origin == "copy":
                    cells = batch.part.original.get_column(piece.source)
                    columns.append(cells.cast(types.get(piece.source, cells.dtype)))
                else:
                    columns += [pl.Series(values, nan_to_null=True) for values in self._values(batch, piece).T]
            yield pl.DataFrame(dict(zip(self.names, columns, strict=True)))

    def csv(self, separator: str) -> Iterator[bytes]:
        """A codebook's cells are joined once per level, and not once per row, which is several times as fast."""
        header = _quoted(pl.Series(self.names), separator).str.join(separator).item()
        yield f"{header}\n".encode()
        books = {p.index: self.features.codebooks[p.index] for p in self.pieces if p.origin == "codebook"}
        joined = {index: self._marked(_joined_rows(book, separator)) for index, book in books.items()}
        for batch in self._short_batches():
            columns = []
            for piece in self.pieces:
                if piece.origin == "copy":
                    columns.append(_quoted(_as_text(batch, piece.source), separator))
                elif piece.origin == "codebook" and (places := _table_rows(batch, piece.index)) is not None:
                    columns.append(joined[piece.index].gather(places))
                else:
                    columns.append(self._marked(_joined(self._values(batch, piece), separator)))
            frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
            # A lone empty cell would be a blank line, which readers skip.
            empty = '""' if len(self.names) == 1 else ""
            yield as_csv(frame, include_header=False, separator=separator, quote_style="never", null_value=empty)

    def _marked(self, codes: pl.Series) -> pl.Series:
        return codes if self.decimal == "." else codes.str.replace_all(".", self.decimal, literal=True)

    def _values(self, batch: EncodedBatch, piece: Piece) -> np.ndarray:
        if piece.origin == "number":
            return batch.fitted.numbers[batch.rows, piece.index, None]
        block = batch.fitted.block(piece.index, batch.rows)
        if self.features.codebooks[piece.index].role == "indicator":
            return (block == np.arange(len(piece.names))).view(np.int8)
        return block.astype(np.float32, copy=False)

    def _short_batches(self) -> Iterator[EncodedBatch]:
        size = max(_CELLS_AT_ONCE // len(self.names), 1)
        for batch in self.batches:
            first, length = batch.rows.start or 0, len(batch.part.lines)
            for start in range(0, length, size):
                rows = slice(first + start, first + min(start + size, length))
                yield replace(batch, part=batch.part.slice(start, size), rows=rows)


def _table_rows(batch: EncodedBatch, index: int) -> np.ndarray | None:
    """Each row's place in _joined_rows; None if rows have values of their own."""
    book = batch.fitted.features.codebooks[index]
    if book.role == "indicator":
        return batch.fitted.block(index, batch.rows)[:, 0] % (len(book.labels) + 1)
    if book.reader is not None or batch.fitted.cross_fitted[index] is not None:
        return None
    return book.places(batch.fitted.viewed.codes[batch.rows, book.category])


def _joined_rows(book: Codebook, separator: str) -> pl.Series:
    if book.role != "indicator":
        return pl.concat([_joined(book.table[:-1], separator), _joined(book.table[-1:], separator)], rechunk=True)
    # Every row of indicators is a window on one text with a single 1 in it. The last window has none.
    width = len(book.labels)
    text = separator.join(["0"] * width + ["1"] + ["0"] * width)
    starts = pl.Series(np.arange(width, -1, -1) * 2)
    return pl.select(pl.lit(text).str.slice(starts, 2 * width - 1)).to_series()


def _joined(values: np.ndarray, separator: str) -> pl.Series:
    """Each row as text, with whole numbers written without a point."""
    if len(values) and ((values == 0) | (values == 1)).all():
        characters = np.full((len(values), 2 * values.shape[1] - 1), ord(separator), np.uint8)
        characters[:, ::2] = values + ord("0")
        return pl.Series(characters.view(f"S{characters.shape[1]}").ravel().tolist(), dtype=pl.Binary).cast(pl.String)
    cells = pl.all().fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    joined = pl.concat_str(cells.fill_null(""), separator=separator) if values.shape[1] > 1 else cells
    return pl.DataFrame(values, orient="row").select(joined).to_series()


def _as_text(batch: EncodedBatch, name: str) -> pl.Series:
    original = batch.part.original.get_column(name)
    return original if original.dtype == pl.String else batch.part.cells.get_column(name)


def _quoted(cells: pl.Series, separator: str) -> pl.Series:
    risky = f'["\r\n{separator}]'
    # One search of the joined text is several times as fast as one per cell.
    if not cells.str.join().str.contains(risky).item():
        return cells
    cell = pl.lit(cells)
    quoted = '"' + cell.str.replace_all('"', '""', literal=True) + '"'
    return pl.select(pl.when(cell.str.contains(risky)).then(quoted).otherwise(cell)).to_series()


def _exact_types(table: Table, names: list[str]) -> dict[str, type[pl.DataType]]:
    """For text input, the columns that a numeric type holds with no digit lost."""
    if table.separator is None or not names:
        return {}
    whole, decimal = set(names), set(names)
    for cells in table.batches():
        for name in whole | decimal:
            text = cells.get_column(name)
            if name in whole and not text.cast(pl.Int64, strict=False).cast(pl.String).equals(text):
                whole.remove(name)
            digits = text.str.replace_all(r"^-?[0.]*|\.", "").str.len_bytes()
            if not (text.str.contains(_EXACT_FLOAT) & (digits <= _LONGEST_EXACT_FLOAT)).all():
                decimal.discard(name)
    return dict.fromkeys(decimal, pl.Float64) | dict.fromkeys(whole, pl.Int64)
