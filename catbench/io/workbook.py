"""Read one sheet of an Excel workbook."""

from collections.abc import Iterator
from datetime import datetime

import fastexcel
import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError, unknown_name
from catbench.base.settings import Settings
from catbench.base.text import listed
from catbench.io.header import JUDGED_ROWS, GridTable, Row
from catbench.io.source import Source
from catbench.io.table import without_padding

_DAY_ZERO = datetime(1899, 12, 31)  # Excel holds a time or a duration as a date that counts from here.
_LONGEST_DURATION = 59 * 86_400  # Up to Excel's 29 February 1900, which never was.


class WorkbookTable(GridTable):
    """The sheet is held whole: the format cannot be streamed, and ends at about a million rows."""

    def __init__(self, source: Source, settings: Settings, keep_empty_rows: bool) -> None:
        super().__init__(source, keep_empty_rows)
        try:
            with source.unpacked() as stream:
                book = fastexcel.read_excel(stream.read())
            sheet = self._sheet_name(book, settings.sheet)
            texts, numbers = (
                pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind))
                for kind in ("string", "float")
            )
        except fastexcel.FastExcelError, pl.exceptions.PanicException:
            raise CatbenchError(
                f"Cannot read {self.name} as a workbook. It may be damaged or have a password. Save the sheet as CSV."
            ) from None
        self._cells = without_padding(pl.DataFrame(list(map(_spelled, texts, numbers, strict=True))))
        self.decisions = {"sheet": sheet}
        line = settings.header_line or 1
        top = self._cells.slice(line - 1, JUDGED_ROWS).fill_null("").rows()
        self._lay_out([Row(at, at + 1, list(cells)) for at, cells in enumerate(top, line)], settings.header_line)
        # Where numbers were typed as text, with commas, the decimal mark is left to be detected.
        body, values = (grid[self._first_line - 1 :, self._places] for grid in (self._cells, numbers))
        self.typed_numbers = frozenset(
            name
            for name, cells, parsed in zip(self.columns, body, values, strict=True)
            if parsed.count() and not cells.str.contains(r"\d,\d").any()
        )

    def _sheet_name(self, book: fastexcel.ExcelReader, given: str | None) -> str:
        names = book.sheet_names
        if given is not None:
            for name in names:
                if name.casefold() == given.casefold():
                    return name
            raise unknown_name("sheet", given, names)
        first = next((name for name in names if book.load_sheet(name, n_rows=0).visible == "visible"), names[0])
        if len(names) > 1:
            self.notices.append(f"Read the sheet '{first}' of {self.name}. --sheet picks among {listed(names)}.")
        return first

    def _blocks(self, skipped: list[int]) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
        cells = self._cells.slice(self._first_line - 1)
        yield cells, np.arange(len(cells)) + self._first_line


def _spelled(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """One column as a CSV would have it. The library's own text rounds numbers, and gives every time a date."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    texts = numbers.cast(pl.String).zip_with(rounded, texts)
    seconds = (texts.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False) - _DAY_ZERO).dt.total_seconds()
    if seconds.count() and seconds.is_between(0, _LONGEST_DURATION).all():
        parts = (part.cast(pl.String).str.zfill(2) for part in (seconds // 3600, seconds // 60 % 60, seconds % 60))
        return pl.select(pl.concat_str(parts, separator=":").fill_null(texts).alias(texts.name)).to_series()
    if (seconds % 86_400 == 0).all():
        return texts.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    return texts
