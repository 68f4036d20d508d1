"""From a table to a Dataset, deciding the schema on the way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs

from catbench.base.errors import CatbenchError
from catbench.base.settings import Data, Settings, Task
from catbench.base.text import counted, listed
from catbench.data.dataset import Dataset
from catbench.data.free_text import Skimmer
from catbench.data.identifiers import has_id_name, is_named_as_id, is_saved_index
from catbench.data.identity import row_fingerprints, twin_codes, with_values
from catbench.data.kinds import KindJudge
from catbench.data.levels import category_levels, report_case
from catbench.data.rules import Rules, resolve_rules
from catbench.data.scan import Cells, Scan
from catbench.data.schema import COPIED, DROPPED, EXPOSURE, SPARSE_PREFIX, WEIGHT, Column, Schema
from catbench.data.sentinels import find_sentinels, spelled
from catbench.data.target import check_target, follows_order, learn_target, no_target, unlabelled_notice
from catbench.data.totals import refuse_totals_row
from catbench.data.values import ValueReader, number_features
from catbench.data.weights import as_quantity, no_weight, read_quantities
from catbench.io.reader import open_table
from catbench.io.table import Batch, Table, one_ahead

_NAMES_SHOWN = 6


@dataclass(frozen=True)
class Survey:
    """Every row of a table, with or without a target, and what was found on the way."""

    rows: Dataset  # Its target is not set.
    targets: np.ndarray | None  # Per row: the value, or the class as a float. NaN for none.
    lines: np.ndarray
    line_word: str

    def labelled(self) -> Dataset:
        """The rows that have a target."""
        schema = self.rows.schema
        assert self.targets is not None and schema.target is not None and schema.task is not None
        known = ~np.isnan(self.targets)
        counting = known if self.rows.weights is None else known & (self.rows.weights > 0)
        if schema.weight and known.any() and not counting.any():
            raise no_weight(schema.weight, self.rows.name, f"{self.line_word} {self.lines[0]} onwards")
        weightless = int(np.count_nonzero(known & ~counting))
        notices = [
            *self.rows.notices,
            *([f"Left out {counted(weightless, 'row')} of weight 0."] if weightless else []),
            *unlabelled_notice(schema.target.name, self.lines[~known].tolist(), self.line_word),
            *check_target(schema.target, schema.task, self.targets[counting]),
        ]
        return with_target(replace(self.rows, notices=notices), self.targets)


def load_dataset(data: Data | None, settings: Settings) -> Dataset:
    with open_table(data, settings) as table:
        if settings.target is None:
            raise no_target(table.columns, table.name)
        rows = survey(table, settings).labelled()
        return replace(rows, sha256=table.sha256, notices=[*left_out_notice(rows.schema.columns), *rows.notices])


def with_target(rows: Dataset, targets: np.ndarray) -> Dataset:
    """Leave out the rows whose target is NaN, or whose weight is 0."""
    known = np.flatnonzero(~np.isnan(targets) & (rows.weights is None or rows.weights > 0))
    if len(known) < len(rows):
        positions = np.arange(len(rows)) if rows.positions is None else rows.positions
        rows, targets = replace(rows, positions=positions).take(known), targets[known]
        twins, folds = (
            None if codes is None else np.unique(codes, return_inverse=True)[1] for codes in (rows.twins, rows.folds)
        )
        rows = replace(rows, twins=twin_codes(twins), folds=folds)
    return replace(rows, target=targets.astype(np.int32) if rows.schema.classes else targets)


def survey(
    table: Table,
    settings: Settings,
    *,
    twins: bool = True,
    numbers: bool = True,
    for_matrix: bool = True,
    parts: Callable[[], Iterable[Batch]] | None = None,
) -> Survey:
    """For callers that only copy them, numbers and dates are left out without `numbers`.

    Without `for_matrix`, so is free text, and whole numbers are what their values make them.
    """
    rules = resolve_rules(table, settings)
    names = table.columns
    cells, skimmed, lines = _scanned(table, settings, rules, parts or table.parts, for_matrix)
    reader = ValueReader(table, settings, lines)
    refuse_totals_row(table, lines, cells.values())
    judge = KindJudge(reader, rules, cells)
    judged = {name: skimmed.get(name) or judge.column(name) for name in names}
    splits = _split_arrays(reader, rules, cells, judged)
    if twins and rules.target is not None and not splits:
        _report_repeated_ids(judge)

    target, task, targets = None, None, None
    if rules.target is not None:
        target, task, targets = learn_target(
            reader, cells.pop(rules.target), judged[rules.target], kind_given=rules.target in rules.kinds
        )
        _report_telling_counters(judge, judged, targets, task)
    for role, name in ((WEIGHT, rules.weight), (EXPOSURE, rules.exposure)):
        if name is not None:
            judged[name] = structs.replace(as_quantity(judged[name]), left_out=role)
    if targets is not None:
        quantities = [judged[name] for name in (rules.weight, rules.exposure) if name]
        splits |= read_quantities(reader, [(column, cells[column.name]) for column in quantities], targets)
    builder = _Builder(reader, rules, numbers, for_matrix, np.zeros(len(lines), np.uint64) if twins else None)
    columns = [builder.add(judged[name], cells.pop(name, None)) for name in names if name != rules.target]
    label, place = _label_column(table, rules, columns), names.index(rules.target) if rules.target else 0
    schema = Schema(
        columns=columns, target=target, task=task, id=label, target_place=place, separator=table.separator or ","
    )
    rows = Dataset(
        schema=schema,
        numbers=stacked(builder.numbers, len(lines), np.float64),
        codes=stacked(builder.codes, len(lines), np.int32),
        levels=[column.levels for column in schema.categories],
        texts=reader.texts,
        name=table.name,
        notices=[*table.notices, *reader.findings.notices()],
        **splits,
    )
    if builder.copied is not None:
        identities = row_fingerprints(rows, with_target=False) ^ builder.copied
        rows = replace(rows, twins=twin_codes(identities if targets is None else with_values(identities, targets)))
    return Survey(rows, targets, lines, table.line_word)


def _scanned(
    table: Table, settings: Settings, rules: Rules, parts: Callable[[], Iterable[Batch]], for_matrix: bool
) -> tuple[dict[str, Cells], dict[str, Column], np.ndarray]:
    """The columns that are held, those that skimming settled, and each row's line."""
    names = table.columns
    measurable = {name for name in names if settings.decimal != "," and rules.may_be_measured(name)}
    skimmer = Skimmer(lambda: one_ahead(parts()), [] if for_matrix else [*filter(rules.may_be_skimmed, names)])
    scan = Scan(skimmer.parts, names, measurable)
    cells, skimmed = {name: scan.take(name) for name in scan.names}, {}
    for name, words, missing_share in skimmer.skimmed():
        found, reason = words.kind(is_named_as_id(name, table))
        kind = rules.kinds.get(name, found)
        if kind != "unordered" or name in rules.dropped:
            reason = reason if kind == found else "given"
            skimmed[name] = Column(name=name, kind=kind, reason=reason, missing_share=missing_share)
    if misjudged := [name for name in names if name not in cells and name not in skimmed]:
        again = Scan(table.parts, misjudged)
        cells |= {name: again.take(name) for name in misjudged}
    return cells, skimmed, scan.lines


def stacked(columns: list[np.ndarray], rows: int, dtype: Any) -> np.ndarray:
    """Empties the list as it goes, so that a long table is never held twice."""
    block = np.empty((rows, len(columns)), dtype, order="F")
    while columns:
        block[:, len(columns) - 1] = columns[-1]
        columns.pop()
    return block


def left_out_notice(columns: list[Column], label: str = "Left out") -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for column in columns:
        if column.left_out not in (None, DROPPED, WEIGHT, EXPOSURE):
            by_reason.setdefault(str(column.left_out), []).append(column.name)
    groups = [f"{listed(names, _NAMES_SHOWN)} ({reason})" for reason, names in by_reason.items()]
    return [f"{label}: {'; '.join(groups)}."] if groups else []


class _Builder:
    """Settles which columns are features, and gathers their arrays."""

    def __init__(
        self, reader: ValueReader, rules: Rules, with_numbers: bool, for_matrix: bool, copied: np.ndarray | None
    ) -> None:
        self.copied = copied  # Fingerprints of the features that the Dataset does not hold, if they are wanted.
        self.reader, self.rules, self.with_numbers, self.for_matrix = reader, rules, with_numbers, for_matrix
        self.numbers: list[np.ndarray] = []
        self.codes: list[np.ndarray] = []

    def add(self, column: Column, cells: Cells | None) -> Column:
        """`cells` is None for a column that was only skimmed."""
        if reason := column.left_out or self._reason_to_leave_out(column):
            return structs.replace(column, left_out=reason)
        assert cells is not None
        column = structs.replace(column, doubtful=column.doubtful and self.for_matrix)
        if column.kind == "unordered":
            return self._add_category(column, cells)
        values = self.reader.values(cells, column)
        gaps = np.isnan(values)
        column = structs.replace(column, missing_share=int(np.count_nonzero(gaps)) / len(gaps))
        if gaps.all() or np.fmin.reduce(values) == np.fmax.reduce(values):
            return structs.replace(column, left_out="empty" if gaps.all() else "constant")
        if not self.with_numbers and not column.levels:
            self.reader.findings.forget(column.name)
            self.copied = None if self.copied is None else with_values(self.copied, values)
            return structs.replace(column, left_out=COPIED)
        if column.kind == "numeric" and column.name not in (*self.rules.literal, self.rules.time):
            column = self._with_sentinels(column, values)
        self.numbers += number_features(values, column)
        return structs.replace(column, fill=self.rules.of(column.name).fill or self.reader.settings.fill)

    def _with_sentinels(self, column: Column, values: np.ndarray) -> Column:
        if not (codes := find_sentinels(values)):
            return column
        rows = int(np.count_nonzero(np.isin(values, codes)))
        self.reader.findings.add("sentinels", column.name, ", ".join(map(spelled, codes)), rows)
        return structs.replace(column, sentinels=codes, missing_share=column.missing_share + rows / len(values))

    def _reason_to_leave_out(self, column: Column) -> str | None:
        limit = self.reader.settings.max_missing
        reasons = {
            DROPPED: column.name in self.rules.dropped,
            "groups": column.name == self.rules.group,
            "folds": column.name == self.rules.fold,
            "id": column.kind == "id",
            "empty": column.missing_share == 1,
            f"{SPARSE_PREFIX}{100 * (limit or 0):g}%": limit is not None and column.missing_share > limit,
            COPIED: column.kind == "text" and not self.for_matrix,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    def _add_category(self, column: Column, cells: Cells) -> Column:
        settings = self.reader.settings
        levels, places = category_levels(cells, column.missing, settings.merge_case)
        if len(levels) == 1:
            return structs.replace(column, left_out="constant")
        if not settings.merge_case:
            report_case(cells, column.name, self.reader.findings)
        self.codes.append(cells.per_row(places.astype(np.min_scalar_type(len(levels)))))
        by_mode = self.rules.of(column.name).fill or settings.fill_categories == "mode"
        return structs.replace(column, levels=levels, fill="mode" if by_mode else None)


def _report_repeated_ids(judge: KindJudge) -> None:
    for name, ids in judge.repeated_ids.items():
        judge.reader.findings.add("repeats", name, f"{len(ids.entries):,} values in {len(ids):,} rows")


def _report_telling_counters(judge: KindJudge, columns: dict[str, Column], targets: np.ndarray, task: Task) -> None:
    for name, column in columns.items():
        if column.reason == "row numbers" and name not in (*judge.rules.kinds, *judge.rules.dropped):
            values = judge.cells[name].per_row(judge.numbers(name))
            if follows_order(targets, task, values):
                judge.reader.findings.add("telling", name, "the target follows its order")


def _label_column(table: Table, rules: Rules, columns: list[Column]) -> str | None:
    """The id that the user named, or else the first that is called one, or else the first."""
    given = [name for name, kind in rules.kinds.items() if kind == "id"]
    found = [
        column.name
        for column in columns
        if column.kind == "id"
        and (column.left_out != DROPPED or has_id_name(column.name))
        and not is_saved_index(column.name, table.unnamed)
    ]
    return next(iter([*given, *filter(has_id_name, found), *found]), None)


def _split_arrays(
    reader: ValueReader, rules: Rules, cells: dict[str, Cells], columns: dict[str, Column]
) -> dict[str, Any]:
    """As keywords for a Dataset."""
    arrays = {}
    if rules.group is not None:
        codes, gaps = _codes(reader, cells[rules.group], columns[rules.group])
        # Nothing says that rows without a group belong together.
        codes[gaps] += np.arange(np.count_nonzero(gaps), dtype=np.int32)
        arrays["groups"] = codes
    if rules.fold is not None:
        arrays["folds"], gaps = _codes(reader, cells[rules.fold], columns[rules.fold])
        _refuse_gaps(reader, gaps, f"--fold-column {rules.fold} has no value")
    if rules.time is not None:
        column = columns[rules.time]
        readable = structs.replace(column, kind="numeric") if column.kind in ("id", "unordered", "text") else column
        arrays["times"] = reader.instants(cells[rules.time], readable)
        _refuse_gaps(reader, ~np.isfinite(arrays["times"]), f"--time {rules.time} has no date or number")
    return arrays


def _codes(reader: ValueReader, cells: Cells, column: Column) -> tuple[np.ndarray, np.ndarray]:
    _, places = category_levels(cells, column.missing, reader.settings.merge_case)
    return places[cells.codes], cells.of(cells.vocabulary.marked_missing(column.missing))[cells.codes]


def _refuse_gaps(reader: ValueReader, gaps: np.ndarray, problem: str) -> None:
    if gaps.any():
        table = reader.table
        raise CatbenchError(
            f"{problem} on {table.line_word} {reader.lines[gaps.argmax()]} of {table.name}. "
            "Every row needs one: fill it in, or remove the row."
        )
