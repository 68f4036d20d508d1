"""`submit-format`: put predictions under a competition's header, in its order, and check them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from catbench.base.config import make_settings
from catbench.base.errors import CatbenchError
from catbench.base.files import PathText, check_kind, check_outputs
from catbench.base.options import FileOptions, with_keywords
from catbench.base.settings import Data, Settings
from catbench.base.text import counted, listed
from catbench.commands.submit_format.sheet import Sheet, are_probabilities, as_numbers, read_sheet
from catbench.commands.submit_format.wanted import Labelling, as_wanted
from catbench.data.identifiers import is_saved_index
from catbench.data.vocabulary import level_keys
from catbench.io.names import ColumnFinder, numbered_names
from catbench.io.writer import write_table
from catbench.storage.saved import HasSavedModel, as_saved

_GROUPED_DIGITS = r"^[0-9]{1,3}(?:[.,'\s][0-9]{3})*$"

_REASONS = r"^(reasons_for|reason_\d+|contribution_\d+|rest|base)$"  # What predict --reasons adds.


@dataclass(frozen=True)
class SubmissionRequest:
    """What the competition wants; the fields are the flags of `submit-format`."""

    sample: Any = None
    id: str | None = None
    target: str | None = None
    ids: Any = None
    proba: bool | None = None
    positive: str | None = None
    by_position: bool = False
    model: HasSavedModel | PathText | None = None
    cutoff: float | None = None
    allow_import: str | Collection[str] = ()


@dataclass
class Submission:
    table: pl.DataFrame  # All text, exactly as it is written.
    notices: list[str]


@with_keywords
def submit_format(
    predictions: Data,
    sample: Data | None = None,
    *,
    output: PathText | None = None,
    id: str | None = None,
    target: str | None = None,
    ids: Data | None = None,
    proba: bool | None = None,
    positive: object = None,
    by_position: bool = False,
    model: HasSavedModel | PathText | None = None,
    cutoff: float | None = None,
    allow_import: str | Collection[str] = (),
    **options: Unpack[FileOptions],
) -> Submission:
    """Keywords are those of `catbench submit-format`; `proba=False` is --labels."""
    request = SubmissionRequest(
        sample,
        id,
        target,
        ids,
        proba,
        None if positive is None else str(positive),
        by_position,
        model,
        cutoff,
        allow_import,
    )
    return run_submission(predictions, request, make_settings(options), output)


def run_submission(
    predictions: Data, request: SubmissionRequest, settings: Settings, output: PathText | None
) -> Submission:
    check_outputs([output], [predictions, request.sample, request.ids, request.model])
    check_kind("table", output)
    if request.sample is not None and (request.ids is not None or request.target):
        raise CatbenchError("The sample gives the header and the ids. Leave out --target and --ids, or --sample.")
    own = read_sheet(predictions, settings)
    sample = None if request.sample is None else read_sheet(request.sample, settings)
    own = _without_row_numbers(own, sample, request)
    sample = sample or _from_flags(own, request, settings)
    id_name = _sample_id(sample, own, request.id)
    ids, examples = sample.cells[id_name], sample.cells.drop(id_name)
    if not examples.width:
        raise CatbenchError(f"{sample.name} has only the column {id_name}. A sample has ids and a prediction column.")
    _check_ids(ids, sample)

    if (own_id := _own_id(own, id_name, examples.columns)) is None:
        _check_by_position(own, sample, ids, request.by_position)
        values = own.cells
    else:
        own = _without_spare_rows(own, own_id, len(ids))
        _check_ids(own.cells[own_id], own)
        values = own.cells.drop(own_id)[_places(own.cells[own_id], ids, own.name, sample.name)]
    if "reason_1" in values.columns:
        values = values.select(pl.exclude(_REASONS))
    model = None if request.model is None else as_saved(request.model, request.allow_import)
    columns, notices = as_wanted(
        values, examples, ids, request.proba, Labelling(request.positive, model, request.cutoff)
    )
    table = pl.DataFrame([ids if name == id_name else columns[name] for name in sample.cells.columns])
    if output is not None:
        write_table([table], output)
    return Submission(table, [*dict.fromkeys([*own.notices, *sample.notices]), *notices])


def _from_flags(own: Sheet, request: SubmissionRequest, settings: Settings) -> Sheet:
    """A sample whose prediction cells are empty."""
    own_id = _own_id(own, request.id, [request.target] if request.target else [])
    source = own if request.ids is None else read_sheet(request.ids, settings)
    if request.ids is not None:
        name = request.id or own_id
        ids = source.cells[ColumnFinder(source.cells.columns).require(name) if name else source.cells.columns[0]]
    elif own_id:
        source = _without_spare_rows(own, own_id, None)
        ids = source.cells[own_id]
    else:
        raise CatbenchError(f"{own.name} has no id column. Give --sample FILE, or --ids FILE with the test rows.")
    names = [request.target] if request.target else [name for name in own.cells.columns if name != own_id]
    if (id_name := request.id or ids.name) in names:
        raise CatbenchError(f"The ids and the predictions would both be called {id_name}. Change --id or --target.")
    blanks = [pl.Series(name, dtype=pl.String).clear(len(ids)) for name in names]
    return Sheet(source.name, pl.DataFrame([ids.alias(id_name), *blanks]), source.lines, source.notices)


def _sample_id(sample: Sheet, own: Sheet, named: str | None) -> str:
    """The column named, or one that both files have with mostly the same distinct values, or else the first."""
    finder = ColumnFinder(sample.cells.columns)
    if named:
        return finder.require(named)
    for column in own.cells if own.cells.width > 1 else ():
        theirs = sample.cells[name] if (name := finder.find(column.name)) else None
        if theirs is not None and theirs.is_unique().all() and 2 * theirs.is_in(column.implode()).sum() > len(theirs):
            return theirs.name
    return sample.cells.columns[0]


def _own_id(own: Sheet, id_name: str | None, wanted: list[str]) -> str | None:
    """The column with the ids' name, or else the first, unless that is a prediction."""
    if own.cells.width == 1:
        return None
    if id_name and (found := ColumnFinder(own.cells.columns).find(id_name)):
        return found
    first = own.cells.columns[0]
    return None if are_probabilities(own.cells) or ColumnFinder(wanted).has(first) else first


def _without_row_numbers(own: Sheet, sample: Sheet | None, request: SubmissionRequest) -> Sheet:
    """predict copies a saved index. One that only counts the rows would pair them by position, unasked."""
    first = own.cells.to_series()
    named = first.name in (request.id, *(sample.cells.columns if sample else ()))
    if named or own.cells.width == 1 or not is_saved_index(first.name, numbered_names(1)):
        return own
    numbers = as_numbers(first.drop_nulls())
    counts = len(numbers) and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all()
    return replace(own, cells=own.cells[:, 1:]) if counts or request.by_position else own


def _without_spare_rows(own: Sheet, id_name: str, wanted: int | None) -> Sheet:
    """predict also answers a test file's empty rows, which the competition does not ask for."""
    named = own.cells[id_name].is_not_null()
    # With no list of ids, a row that lacks one may be a case. Those at the very end are what spreadsheets leave.
    spare = named.sum() == wanted if wanted else named.any() and named.head(int(named.sum())).all()
    if named.all() or not spare:
        return own
    notice = f"Left out {counted(own.cells[id_name].null_count(), 'prediction')} with no {id_name}."
    return Sheet(own.name, own.cells.filter(named), own.lines[named.to_numpy()], [*own.notices, notice])


def _keys(ids: pl.Series) -> pl.Series:
    """A spreadsheet may show the id 1001 as 1,001 or 1.001, and the id 1 as 1.000."""
    grouped = ids.str.contains(_GROUPED_DIGITS).all() and not ids.str.ends_with(".000").all()
    return level_keys(ids.str.replace_all(r"\D", "") if grouped else ids)


def _check_ids(ids: pl.Series, sheet: Sheet) -> None:
    if ids.has_nulls():
        lines = listed(sheet.lines[ids.is_null().to_numpy()].tolist(), 5)
        raise CatbenchError(f"{sheet.name} has no {ids.name} on line {lines}. Every row needs an id.")
    if len(repeated := ids.filter(_keys(ids).is_duplicated()).unique(maintain_order=True)):
        raise CatbenchError(
            f"{sheet.name} has {counted(len(repeated), 'duplicate id')} in {ids.name}: {listed(repeated, 5)}. "
            "Each id must appear once."
        )


def _places(own: pl.Series, wanted: pl.Series, own_name: str, sample_name: str) -> pl.Series:
    """For each wanted id, its row among the predictions."""
    own_keys, wanted_keys = _keys(own), _keys(wanted)
    places = wanted_keys.replace_strict(own_keys, pl.int_range(len(own), eager=True), default=None)
    missing, surplus = wanted.filter(places.is_null()), own.filter(~own_keys.is_in(wanted_keys.implode()))
    problems = [
        f"{verb} {counted(len(ids), 'id')} that {sample_name} {other}: {listed(ids, 5)}"
        for verb, ids, other in (("is missing", missing, "has"), ("has a surplus of", surplus, "lacks"))
        if len(ids)
    ]
    if problems:
        raise CatbenchError(f"{own_name} {'; and '.join(problems)}. Predict on the competition's whole test file.")
    return places


def _check_by_position(own: Sheet, sample: Sheet, ids: pl.Series, allowed: bool) -> None:
    if len(own.cells) != len(ids):
        raise CatbenchError(
            f"{own.name} has {counted(len(own.cells), 'row')} and no ids, and {sample.name} has {len(ids):,}. "
            "Predict on the competition's whole test file, without any empty rows, since those are answered too."
        )
    if not allowed:
        raise CatbenchError(
            f"{own.name} has no ids to match with {ids.name} in {sample.name}. Run predict with --id COLUMN, "
            "or pass --by-position if the rows that were predicted are in that file's order."
        )
