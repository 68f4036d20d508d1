"""Read new rows the way a training table was read."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
import polars as pl
from msgspec.structs import replace

from catbench.base.errors import CatbenchError
from catbench.base.settings import Data, Settings
from catbench.base.text import counted, listed
from catbench.data.dataset import Dataset
from catbench.data.findings import Findings
from catbench.data.headerless import line_up
from catbench.data.identifiers import has_id_name, is_saved_index
from catbench.data.levels import LevelMatcher
from catbench.data.load import stacked, with_target
from catbench.data.new_formats import NewFormats
from catbench.data.plain_cells import plain_cells
from catbench.data.scan import Cells, Scan
from catbench.data.schema import MISSING_LEVEL, Column, Schema
from catbench.data.target import read_target, unlabelled_notice
from catbench.data.texts import Texts
from catbench.data.totals import may_end_in_totals, refuse_totals_row, totals_row
from catbench.data.values import ValueReader, number_features
from catbench.data.weights import read_quantities
from catbench.io.frames import frame_table
from catbench.io.held import HeldTable
from catbench.io.names import ColumnFinder
from catbench.io.reader import open_table
from catbench.io.table import Batch, Table

_CELLS_PER_PART = 2_000_000  # So that the arrays made of a part stay small.


class NewRows:
    """Iterate for batches of rows, each with its ids as written. The other attributes are set by the end."""

    def __init__(
        self, schema: Schema, data: Data, settings: Settings, labelled: bool = False, with_ids: bool = True
    ) -> None:
        self.schema, self.data, self.settings, self.labelled = schema, data, settings, labelled
        self._with_ids = with_ids
        self.notices: list[str] = []
        self.name = self.sha256 = ""
        self.id_name: str | None = None
        self.unreadable: Counter[str] = Counter()

    def __iter__(self) -> Iterator[tuple[Dataset, pl.Series | None]]:
        reads_own_way = self.settings.missing or self.settings.decimal or self.settings.date_order
        held = None if self.labelled or reads_own_way else HeldTable.of(self.data)
        needed = (*self.schema.features, self.schema.exposure)
        if held and all(column.name in held.labels for column in needed if column):
            self.name, self.id_name = "DataFrame", self._id_column(list(held.labels))
            ids = held.ids(self.id_name) if self.id_name else None
            if ids is not None or not self.id_name:
                return self._from_memory(held, ids)
        return self._from_text()

    def _from_memory(self, table: HeldTable, ids: pl.Series | None) -> Iterator[tuple[Dataset, pl.Series | None]]:
        """Plain columns are taken as they are, and only the others are read as text."""
        plain, start = plain_cells(table, self.schema), 0
        for count, read in self._parts(table, plain.others):
            own, start = slice(start, start + count), start + count
            numbers = {name: [values[own] for values in features] for name, features in plain.numbers.items()}
            codes = {name: (places[own], levels) for name, (places, levels) in plain.codes.items()}
            exposures = None if plain.exposures is None else plain.exposures[own]
            if read is not None:
                for number, values in zip(read.schema.numbers, read.numbers.T, strict=True):
                    numbers.setdefault(number.column.name, []).append(values)
                for column, places, levels in zip(read.schema.categories, read.codes.T, read.levels, strict=True):
                    codes[column.name] = places, levels
                exposures = read.exposures if exposures is None else exposures
            in_order = [values for column in self.schema.features for values in numbers.get(column.name, ())]
            rows = Dataset(
                schema=self.schema,
                numbers=stacked(in_order, count, np.float64),
                codes=stacked([codes[column.name][0] for column in self.schema.categories], count, np.int32),
                levels=[codes[column.name][1] for column in self.schema.categories],
                texts=Texts() if read is None else read.texts,
                name=self.name,
                exposures=exposures,
            )
            yield rows, None if ids is None else ids[own]

    def _parts(self, table: HeldTable, columns: list[Column]) -> Iterator[tuple[int, Dataset | None]]:
        """Each part's number of rows, and those rows in these columns alone."""
        size = max(_CELLS_PER_PART // max(len(self.schema.features), 1), 1)
        if not columns:
            yield from ((min(size, table.rows - start), None) for start in range(0, table.rows, size))
            return
        cells = frame_table(table.only([column.name for column in columns]))
        reader = BatchReader(replace(self.schema, columns=columns), cells, self.settings, exposed=True)
        for _, rows in reader:
            for start in range(0, len(rows), size):
                yield min(size, len(rows) - start), rows.take(slice(start, start + size))
        self.notices, self.unreadable = reader.notices, reader.unreadable

    def _from_text(self) -> Iterator[tuple[Dataset, pl.Series | None]]:
        with open_table(self.data, self.settings, keep_empty_rows=not self.labelled) as table:
            self.name = table.name
            reader = BatchReader(self.schema, table, self.settings, self.labelled, exposed=True)
            self.id_name = id_name = self._id_column(table.columns, table.unnamed)
            start = used = 0
            for part, rows in reader:
                ids = part.original.get_column(id_name) if id_name else None
                if ids is not None and rows.positions is not None:
                    ids = ids.gather(rows.positions - start)
                start, used = start + len(part.lines), used + len(rows)
                if len(rows):
                    yield rows, ids
            if not used:
                weight = " and a weight above 0" if self.schema.weight else ""
                raise CatbenchError(f"No row of {table.name} has a value for the target{weight}. Use a labelled file.")
            self.notices, self.unreadable = reader.notices, reader.unreadable
            self.sha256 = table.sha256 if self.labelled else ""

    def _id_column(self, columns: list[str], unnamed: Collection[str] = ()) -> str | None:
        """The one named now, or training's, or a column that is called an id and was no feature, or the row names."""
        if not self._with_ids:
            return None
        if self.settings.id and self.schema.id not in self.settings.id:
            return ColumnFinder(columns).require(self.settings.id[0])
        if self.schema.id in columns:
            return self.schema.id
        used = [column.name for column in (*self.schema.features, self.schema.target) if column]
        exact = set(used)
        spare = (
            name for name in columns if name not in exact and has_id_name(name) and not ColumnFinder(used).has(name)
        )
        row_names = (name for name in columns[:1] if name not in exact and is_saved_index(name, unnamed))
        return (self.schema.id and ColumnFinder(columns).find(self.schema.id)) or next(chain(spare, row_names), None)


class BatchReader:
    """Turns each part of one open table into a Dataset of a given schema."""

    def __init__(
        self,
        schema: Schema,
        table: Table,
        settings: Settings,
        labelled: bool = False,
        unread: Collection[str] = (),
        exposed: bool = False,
    ) -> None:
        """Number features in `unread` come out as gaps, for callers that only copy them.

        `exposed` reads the exposure of rows that have no target, as predicting needs.
        """
        line_up(table, schema, labelled)
        self.schema, self.table, self.settings = schema, table, settings
        self._target = schema.target if labelled else None
        quantities = (schema.weight if labelled else None, schema.exposure if labelled or exposed else None)
        self._quantities = [column for column in quantities if column]
        every = (*schema.features, *self._quantities, self._target)
        wanted = [column for column in every if column and column.name not in unread]
        self.names = match_columns([column.name for column in wanted], table)  # From the schema's to the table's.
        table.refuse_nested(self.names.values())
        self._columns = {
            column.name: replace(column, name=self.names[column.name], missing=[*column.missing, *settings.missing])
            for column in wanted
        }
        self._matchers = {column.name: LevelMatcher(column.levels) for column in schema.categories}
        self._formats = NewFormats(list(self._columns.values()), schema.separator, table, settings)
        self._findings = Findings()
        self._unlabelled: list[int] = []
        self._totals: list[str] = []

    @property
    def notices(self) -> list[str]:
        target = self._target.name if self._target else ""
        unlabelled = unlabelled_notice(target, self._unlabelled, self.table.line_word)
        return [*self.table.notices, *self._findings.notices(), *unlabelled, *self._totals]

    @property
    def unreadable(self) -> Counter[str]:
        """By column, the cells that were not of its kind and so became gaps."""
        rows = self._findings.rows
        return Counter({name: rows("words", own) + rows("units", own) for name, own in self.names.items()})

    def __iter__(self) -> Iterator[tuple[Batch, Dataset]]:
        """What only the whole table shows is refused before the last part is handed out."""
        start = 0
        for part, following in pairwise(chain(self.table.parts(), [None])):
            assert part is not None
            if following is None and may_end_in_totals(part):
                scan = Scan(self.table.parts, self.table.columns)
                cells = [scan.take(name) for name in self.table.columns]
                if self._target:
                    refuse_totals_row(self.table, scan.lines, cells)
                elif found := totals_row(self.table, scan.lines, cells):
                    self._totals = [f"{found}. It is kept, as every row gets an answer."]
            rows = self._read(part, start)
            if following is None:
                self._formats.check()
            yield part, rows
            start += len(part.lines)

    def _read(self, part: Batch, start: int) -> Dataset:
        """`start` is the number of rows before this part."""
        plain = {c.name for c in self._columns.values() if c.kind == "numeric" and not c.unit and c.decimal != ","}
        scan = Scan(lambda: [part], list(self.names.values()), () if self.settings.decimal == "," else plain)
        reader = ValueReader(self.table, self.settings, part.lines, self._findings)
        numbers, codes, levels = [], [], []
        for feature in self.schema.features:
            if feature.name not in self.names:
                numbers += number_features(np.full(len(scan), np.nan), feature)
                continue
            cells = scan.take(self.names[feature.name])
            column = self._columns[feature.name]
            if column.kind == "unordered":
                places, known = _with_unseen(cells, column, self._matchers[feature.name], self.table.gap_marks)
                codes.append(cells.per_row(places))
                levels.append(known)
            else:
                values = reader.values(cells, self._formats.settled(reader, cells, column))
                self._formats.note(reader, cells, column, values)
                numbers += number_features(values, column)
        targets = None
        if self._target:
            target, cells = self._settled(reader, scan, self._target)
            targets = read_target(reader, cells, target, self.schema.task)
            self._unlabelled += part.lines[np.isnan(targets)].tolist()
        quantities = [self._settled(reader, scan, column) for column in self._quantities]
        rows = Dataset(
            schema=self.schema,
            numbers=stacked(numbers, len(scan), np.float64),
            codes=stacked(codes, len(scan), np.int32),
            levels=levels,
            texts=reader.texts,
            name=self.table.name,
            positions=np.arange(start, start + len(scan)) if self._target else None,
            **read_quantities(reader, quantities, targets),
        )
        return rows if targets is None else with_target(rows, targets)

    def _settled(self, reader: ValueReader, scan: Scan, column: Column) -> tuple[Column, Cells]:
        cells = scan.take(self.names[column.name])
        return self._formats.settled(reader, cells, self._columns[column.name]), cells


def match_columns(wanted: list[str], table: Table, optional: Sequence[str] = ()) -> dict[str, str]:
    """From each wanted name to the table's spelling of it."""
    # A column that has one feature's exact name cannot stand in for another feature.
    exact = {*wanted, *optional}.intersection(table.columns)
    finder = ColumnFinder([name for name in table.columns if name not in exact])
    found = {name: match for name in (*wanted, *optional) if (match := name if name in exact else finder.find(name))}
    if absent := [name for name in dict.fromkeys(wanted) if name not in found]:
        raise lacks_columns(table, absent)
    if len(set(found.values())) < len(found):
        raise CatbenchError(f"Some columns differ only in letter case. Spell them in {table.name} as in training.")
    return found


def lacks_columns(table: Table, absent: list[str]) -> CatbenchError:
    return CatbenchError(
        f"{table.name} lacks {counted(len(absent), 'column')} that training had: {listed(absent)}. "
        f"It has {listed(table.columns, 6)}. Add what is missing. A feature can instead be dropped in "
        "training; the target is needed only to evaluate, not to predict."
    )


def _with_unseen(
    cells: Cells, column: Column, matcher: LevelMatcher, gap_marks: list[str]
) -> tuple[np.ndarray, list[str]]:
    """Each entry's code, and the levels with any new ones added."""
    places, levels = matcher.places(cells), column.levels
    gaps = cells.of(cells.vocabulary.marked_missing(column.missing))
    if (unseen := (places < 0) & ~gaps).any():
        _, first, which = np.unique(cells.of(cells.vocabulary.rank)[unseen], return_index=True, return_inverse=True)
        places[unseen] = len(levels) + which
        levels = levels + cells.vocabulary.keys.gather(cells.entries[unseen][first]).to_list()
    if MISSING_LEVEL not in column.levels and (marks := [mark for mark in gap_marks if mark in column.levels]):
        places[gaps] = column.levels.index(marks[0])  # The training file's NA was read as a level.
    elif gaps.any():
        if column.levels[-1] != MISSING_LEVEL:
            levels = [*levels, MISSING_LEVEL]
        places[gaps] = len(column.levels if column.levels[-1] == MISSING_LEVEL else levels) - 1
    return places, levels
