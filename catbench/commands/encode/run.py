"""`encode`, from options to written tables."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from catbench.base.config import make_settings
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, all_or_none, check_kind, check_outputs
from catbench.base.options import EncodeOptions, with_keywords
from catbench.base.settings import Data, Settings
from catbench.base.text import listed
from catbench.commands.encode.decimals import new_mark, training_mark
from catbench.commands.encode.delivery import check_size, deliver, is_sparse_name, write_map
from catbench.commands.encode.fitting import NewTable, fit_table, training_batches
from catbench.commands.encode.layout import OutputColumn, describe, matrix_layout, table_layout
from catbench.commands.encode.recognition import refuse_copies, remember_rows, would_leak
from catbench.commands.encode.rendering import OutgoingTable
from catbench.commands.encode.replay import Replay
from catbench.data.load import left_out_notice
from catbench.data.new_rows import BatchReader, lacks_columns, match_columns
from catbench.data.schema import COPIED, Schema
from catbench.encoders.features import Features, FittedFeatures
from catbench.io.names import ColumnFinder
from catbench.io.reader import is_path, open_table
from catbench.io.table import Table
from catbench.io.writer import is_parquet_name, separator_for
from catbench.storage.saved_encoder import SavedEncoder, SeenRows


@dataclass(frozen=True, kw_only=True)
class EncodeRequest:
    """What to encode besides the data, and where it all goes. A table with no destination is returned."""

    output: PathText | None = None
    test: Data = None
    test_output: PathText | None = None
    save: PathText | None = None
    using: SavedEncoder | None = None
    features: bool = False
    map: PathText | None = None

    @property
    def as_matrix(self) -> bool:
        return self.features or is_sparse_name(self.output)


@dataclass
class EncodedTable:
    """`table` and `test` are DataFrames, unless they went to files."""

    table: Any = None
    test: Any = None
    columns: list[OutputColumn] = field(default_factory=list)
    unseen: dict[str, int] = field(default_factory=dict)  # Rows with a level that training lacked, by column.
    notices: list[str] = field(default_factory=list)


@with_keywords
def encode(
    data: Data,
    method: str | None = None,
    *,
    output: PathText | None = None,
    test: Data = None,
    test_output: PathText | None = None,
    save: PathText | None = None,
    using: PathText | None = None,
    allow_import: tuple[str, ...] = (),
    features: bool = False,
    map: PathText | None = None,
    config: PathText | None = None,
    **options: Unpack[EncodeOptions],
) -> EncodedTable:
    """Replace the categorical columns of a file or a DataFrame. Keywords are those of `catbench encode`."""
    settings = make_settings({**options} | {"method": method}, config)
    request = EncodeRequest(output=output, test=test, test_output=test_output, save=save, features=features, map=map)
    data = settings.data if data is None else data
    return run_encode(data, settings, with_encoder(request, using, allow_import))


def with_encoder(request: EncodeRequest, path: PathText | None, allow_import: tuple[str, ...]) -> EncodeRequest:
    if path is None:
        return request
    from catbench.storage.saved import load_encoder

    check_outputs((request.output, request.test_output, request.map), [path])
    return replace(request, using=load_encoder(path, allow_import))


def chosen_method(settings: Settings, request: EncodeRequest) -> str:
    if request.using is None:
        if settings.method is None:
            raise CatbenchError("Name an encoding with --method, such as ohe, dbe or target, or give --using FILE.")
        return settings.method
    if request.save is not None or settings.method not in (None, request.using.method):
        raise CatbenchError(
            f"--using applies a fitted {request.using.method} encoder. Leave out --save and any other --method."
        )
    return request.using.method


def run_encode(data: Data, settings: Settings, request: EncodeRequest) -> EncodedTable:
    method = chosen_method(settings, request)
    _check_request(data, request)
    with all_or_none(), ExitStack() as stack:
        table = stack.enter_context(open_table(data, settings, keep_empty_rows=request.using is not None))
        test = (
            None
            if request.test is None
            else stack.enter_context(open_table(request.test, settings, keep_empty_rows=True))
        )
        if request.using is None:
            replay = Replay(table)
            fitted = fit_table(
                table,
                method,
                settings,
                as_matrix=request.as_matrix,
                for_models=request.as_matrix,
                numbers=bool(request.save),
                replay=replay,
            )
            seen = remember_rows(fitted, table) if request.save or test is not None else None
            encoder = _Encoder(fitted.rows.schema, fitted.features, seen, settings, request.as_matrix)
            first = encoder.for_training(replay, fitted, request.output)
        else:
            saved = request.using
            if saved.sha256 and saved.sha256 == table.sha256:
                raise would_leak(table)
            encoder = _Encoder(saved.schema, saved.features, saved.seen, settings, request.as_matrix)
            first = encoder.for_new_rows(table, request.output)
        second = None if test is None else encoder.for_new_rows(test, request.test_output)
        tables = deliver(first, request.output, data), second and deliver(second, request.test_output, request.test)
        if request.save:
            _save(encoder, method, request.save)
        columns = describe(encoder.pieces, encoder.schema, encoder.features)
        if request.map:
            write_map(columns, request.map)
    unseen = sum((Counter(new.unseen_by_column) for new in encoder.new_rows), Counter[str]())
    notices = [*encoder.notices, *(notice for new in encoder.new_rows for notice in new.notices)]
    return EncodedTable(*tables, columns, dict(unseen), notices)


class _Encoder:
    """One encoder and one layout, for one or two tables."""

    def __init__(
        self, schema: Schema, features: Features, seen: SeenRows | None, settings: Settings, as_matrix: bool
    ) -> None:
        self.schema, self.features, self.seen = schema, features, seen
        self.settings, self.as_matrix = settings, as_matrix
        self.pieces = (matrix_layout if as_matrix else table_layout)(schema, features)
        self.notices: list[str] = []
        self.new_rows: list[NewTable] = []

    def for_training(self, replay: Replay, fitted: FittedFeatures, destination: PathText | None) -> OutgoingTable:
        copied = {piece.source for piece in self.pieces if piece.origin == "copy"}
        idle = [column for column in self.schema.columns if column.left_out and column.left_out != COPIED]
        self.notices += left_out_notice([column for column in idle if column.name not in copied])
        if not self.as_matrix and not any(column.levels for column in self.schema.features):
            self.notices.append("Nothing to encode, so the table is copied. --categorical names columns to encode.")
        else:
            self.notices += left_out_notice([column for column in idle if column.name in copied], "Copied as they are")
        if texts := [column.name for column in self.schema.columns if column.kind == "text" and column.name in copied]:
            self.notices.append(f"Free text is copied as it is: {listed(texts)}. --features turns it into numbers.")
        self.notices += fitted.rows.notices
        batches, decimal = training_batches(replay, copied, fitted), training_mark(self.schema, copied)
        output = OutgoingTable(replay.table, self.features, self.pieces, batches, decimal)
        return self._checked(output, len(fitted.rows), destination)

    def for_new_rows(self, table: Table, destination: PathText | None) -> OutgoingTable:
        copies = [piece for piece in self.pieces if piece.origin == "copy"]
        unread = {piece.source for piece in copies if self.seen is None}
        reader = BatchReader(self.schema, table, self.settings, unread=unread)
        new = NewTable(table, self.schema, self.features, reader, self.seen)
        needed = [piece.source for piece in copies if piece.needed]
        names = match_columns([*reader.names], table, optional=[piece.source for piece in copies])
        absent = [name for name in needed if name not in names]
        if len(absent) == 1 and self.schema.target is None:
            self.notices.append(f"{table.name} has no column {absent[0]}, which is taken to be the target.")
        elif absent:
            raise lacks_columns(table, absent)
        pieces = [
            replace(piece, source=names[piece.source]) if piece.origin == "copy" else piece
            for piece in self.pieces
            if piece.origin != "copy" or piece.source in names
        ]
        known = ColumnFinder([column.name for column in (*self.schema.columns, self.schema.target) if column])
        if extra := [name for name in table.columns if name not in names.values() and not known.has(name)]:
            self.notices.append(f"Left out of {table.name}, as training had no such column: {listed(extra)}.")
        if self.seen is not None:
            refuse_copies(self.seen, self.schema, table, self.settings)
        self.new_rows.append(new)
        copied = {piece.source: names[piece.source] for piece in copies if piece.source in names}
        decimal = new_mark(self.schema, copied, table, self.settings)
        return self._checked(OutgoingTable(table, self.features, pieces, new.batches(), decimal), 1, destination)

    def _checked(self, output: OutgoingTable, rows: int, destination: PathText | None) -> OutgoingTable:
        check_size(output, rows, destination)
        if output.decimal == "," and destination is not None and not is_parquet_name(destination):
            between = "semicolons" if separator_for(destination, ",") == ";" else "tabs"
            self.notices.append(
                f"{output.table.name} has decimal commas, so its codes do too, with {between} between the cells."
            )
        return output


def _check_request(data: Data, request: EncodeRequest) -> None:
    inputs = [source for source in (data, request.test) if is_path(source)]
    outputs = (request.output, request.test_output, request.save, request.map)
    if request.test is None and request.test_output is not None:
        raise CatbenchError("--test-output needs a table to encode. Name it with --test.")
    if [*map(str, inputs)].count("-") > 1 or [*map(str, outputs)].count("-") > 1 or request.save == "-":
        raise CatbenchError(
            "Only one table can come from stdin, and only one can go to stdout. Name files for the rest."
        )
    if request.test is not None and is_sparse_name(request.test_output) and not request.as_matrix:
        raise CatbenchError("A .npz file holds the matrix that models see. Give --features to write both tables so.")
    check_outputs(outputs, inputs)
    check_kind("table", request.output, request.test_output, request.map)
    check_kind("saved encoder", request.save)


def _save(encoder: _Encoder, method: str, path: PathText) -> None:
    from catbench.storage.foreign import storable
    from catbench.storage.saved import save

    save(SavedEncoder(encoder.schema, storable(encoder.features), method, seen=encoder.seen), path)
