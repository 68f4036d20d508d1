"""Read the target: numbers to estimate, or classes to choose from."""

import numpy as np
from msgspec.structs import replace

from catbench.base.errors import CatbenchError
from catbench.base.metrics import METRICS
from catbench.base.numbers import is_whole
from catbench.base.settings import Settings, Task
from catbench.base.specs import parse_spec
from catbench.base.text import counted, listed
from catbench.data.findings import quoted
from catbench.data.levels import find_levels, match_levels, report_case
from catbench.data.scan import Cells
from catbench.data.schema import Column
from catbench.data.sentinels import find_sentinels, spelled
from catbench.data.values import ValueReader

MAX_CLASSES = 1000
# Whole numbers are classes if there are this few of them, close together, with several rows each.
_FEW_VALUES, _NARROW_RANGE, _ROWS_PER_VALUE = 10, 20, 4
# Unless they trail off like counts: the highest is this rare, and this few rows are missing beyond it by chance.
_LAST_SHARE, _MISSED_ROWS, _CHANCE_RISE = 0.02, 5, 3.0
_LONG_TAIL, _CAPPED_SHARE = 7, 0.05  # So many values falling in a row are a count, even if the last means "or more".

# Among classes these are classes, though among quantities they are gaps.
_CLASS_WORDS = ["none", "nil"]
# The target follows a counter if a few stretches of it explain this share of its variance, which chance would not.
_TELLING_SHARE, _STRETCHES, _ROWS_PER_STRETCH = 0.3, 10, 15
_FEWEST_ORDERED_ROWS, _ORDER_SAMPLE = 30, 5000
_LIKELY_WORDS = ("target", "label", "class", "outcome", "price", "sales", "salary", "churn", "survived", "score")


def no_target(columns: list[str], table: str) -> CatbenchError:
    named = [name for name in reversed(columns) if name.lower() == "y" or any(w in name.lower() for w in _LIKELY_WORDS)]
    likely = [*dict.fromkeys([*named[:4], columns[-1], *columns[:2]])]
    return CatbenchError(f"Name the column to predict with --target. Likely columns in {table}: {listed(likely)}.")


def learn_target(
    reader: ValueReader, cells: Cells, column: Column, kind_given: bool
) -> tuple[Column, Task, np.ndarray]:
    """The target's description, the task, and each row's value or class as a float, with NaN for none."""
    name, task = column.name, reader.settings.task
    if column.kind == "date":
        raise CatbenchError(f"The target {name} holds dates. Predict a number instead, such as days from a start.")
    numeric = column.kind == "numeric" or (column.kind == "boolean" and not column.levels)
    asked = _task_implied(reader.settings)
    if task is None and asked == "regression" and (column.kind == "numeric" or (numeric and reader.settings.exposure)):
        task = "regression"
    if task == "regression" and column.kind not in ("numeric", "boolean", "ordinal"):
        raise CatbenchError(
            f"The target {name} holds text, such as {quoted(cells.text(int(cells.counts.argmax())))}. "
            f"Use --task classification, or --numeric {name} to leave out the rows that have no number."
        )
    if column.kind != "unordered":
        values = reader.values(cells, column)
        values = np.where(np.isinf(values), np.nan, values)
        is_number = numeric and (not _are_few(values) or (asked is None and _trail_off(values)))
        task = task or ("regression" if is_number else "classification")
        if task == "regression":
            for code in find_sentinels(values):
                reader.findings.add("suspects", name, spelled(code), int(np.count_nonzero(values == code)))
            return replace(column, missing_share=float(np.isnan(values).mean())), task, values
    vocabulary = cells.vocabulary
    gaps = cells.of(vocabulary.marked_missing(column.missing))
    identity = cells.of(vocabulary.folded_hash if reader.settings.merge_case else vocabulary.rank)
    if column.kind != "unordered":
        by_entry = np.empty(len(cells.entries))
        by_entry[cells.codes] = values
        unread = np.isnan(by_entry) & ~gaps
        is_class_word = cells.of(vocabulary.folded.is_in(_CLASS_WORDS).to_numpy())
        words = unread & (is_class_word | ~cells.of(vocabulary.is_missing_word)) & (not kind_given)
        gaps = gaps | (unread & ~words)
        if words.any():
            reader.findings.forget(name)
            column = replace(column, kind="unordered")
        elif column.kind != "numeric":
            identity = by_entry
    labels, places = find_levels(cells, gaps, identity, vocabulary.texts)
    if column.kind in ("boolean", "ordinal"):
        _, by_value = np.unique(identity[~gaps], return_inverse=True)
        labels = [
            labels[place] for _, place in sorted(set(zip(by_value.tolist(), places[~gaps].tolist(), strict=True)))
        ]
        places[~gaps] = by_value
    elif not reader.settings.merge_case:
        report_case(cells, name, reader.findings)
    classes = np.where(gaps, np.nan, places)[cells.codes]
    kind = "boolean" if column.kind == "boolean" else "unordered"
    return replace(column, kind=kind, levels=labels), "classification", classes


def _task_implied(settings: Settings) -> Task | None:
    """What the other options say of a target whose few whole numbers could be read either way."""
    known = METRICS.get(parse_spec(settings.metric).name) if settings.metric else None
    if settings.exposure or (known and known.task == "regression"):
        return "regression"
    return "classification" if known or settings.positive else None


def check_target(column: Column, task: Task, values: np.ndarray) -> list[str]:
    """Refuse a target that cannot be learned, and return the notices for one that can."""
    if not len(values):
        raise CatbenchError(f"The target {column.name} has no values. Use a labelled file, or another --target.")
    if values.min() == values.max():
        raise CatbenchError(f"The target {column.name} is the same in every row, so there is nothing to predict.")
    if task == "regression":
        return []
    if len(column.levels) > min(MAX_CLASSES, max(len(values) / 2, _FEW_VALUES)):
        raise _too_many_classes(column.name)
    counts = np.bincount(values.astype(np.int64))
    lone = [quoted(column.levels[place]) for place in np.flatnonzero(counts == 1)]
    if not lone:
        return []
    return [f"Only one row has class {listed(lone, 4)} of {column.name}, so it cannot be both learned and tested."]


def follows_order(targets: np.ndarray, task: Task, counter: np.ndarray) -> bool:
    """Whether knowing roughly where a row stands in the counter tells much of its target."""
    known = np.flatnonzero(~np.isnan(targets) & ~np.isnan(counter))
    known = known[:: max(1, len(known) // _ORDER_SAMPLE)]
    if len(known) < _FEWEST_ORDERED_ROWS:
        return False
    _, place, counts = np.unique(targets[known[np.argsort(counter[known])]], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[place, None]
    response = ranks if task == "regression" else place[:, None] == np.argsort(-counts)[:_FEW_VALUES]
    stretches = np.array_split(response, min(_STRETCHES, len(known) // _ROWS_PER_STRETCH))
    within = sum(float(stretch.var(axis=0).sum()) * len(stretch) for stretch in stretches) / len(known)
    return within < (1 - _TELLING_SHARE) * float(response.var(axis=0).sum())


def read_target(reader: ValueReader, cells: Cells, column: Column, task: Task | None) -> np.ndarray:
    """As learn_target, for new rows."""
    if task != "classification":
        values = reader.values(cells, column)
        return np.where(np.isinf(values), np.nan, values)
    vocabulary = cells.vocabulary
    places = match_levels(cells, column.levels).astype(np.float64)
    if column.kind == "boolean":
        places = np.where(places < 0, np.nan_to_num(cells.of(vocabulary.truth), nan=-1), places)
    gaps = cells.of(vocabulary.marked_missing(column.missing)) | ((places < 0) & cells.of(vocabulary.is_missing_word))
    if (unknown := (places < 0) & ~gaps).any():
        raise CatbenchError(
            f"{reader.table.name} has a class of {column.name} that the model does not know: "
            f"{reader.example(cells, int(unknown.argmax()))}. Its classes are {listed(column.levels)}. "
            "Correct the row, or train again."
        )
    return np.where(gaps, np.nan, places)[cells.codes]


def unlabelled_notice(name: str, lines: list[int], line_word: str) -> list[str]:
    return [f"Left out {counted(len(lines), 'row')} with no {name} ({line_word} {listed(lines, 3)})."] if lines else []


def _trail_off(values: np.ndarray) -> bool:
    """Counts start at zero and grow ever rarer past their peak. Classes and grades end while still common."""
    present = values[~np.isnan(values)]
    if present.min() != 0 or len(np.unique(present)) < 3:
        return False
    rows = np.bincount(present.astype(np.int64))
    seen = rows[rows > 0]
    peak = 1 + int(rows[1:].argmax())  # Zeros may be in excess.
    tail = rows[peak:]
    rises = np.diff(tail) > _CHANCE_RISE * np.sqrt(tail[1:] + tail[:-1])
    if not rows[: peak + 1].all() or rises.any() or 2 * seen[-2] > rows.max():
        return False
    if len(seen) >= _LONG_TAIL:
        return bool(seen[-1] <= _CAPPED_SHARE * len(present))
    beyond = seen[-1] ** 2 / seen[-2]  # The rows that the next value would have, were the tail to go on.
    return bool(seen[-1] <= _LAST_SHARE * len(present) and beyond <= _MISSED_ROWS)


def _are_few(values: np.ndarray) -> bool:
    present = values[~np.isnan(values)]
    if len(np.unique(present[:1000])) > _FEW_VALUES:
        return False
    distinct = np.unique(present)
    if len(distinct) <= 2:
        return len(present) > 2 or set(distinct) == {0, 1}
    few = len(distinct) <= min(_FEW_VALUES, len(present) / _ROWS_PER_VALUE)
    return few and is_whole(distinct) and distinct[-1] - distinct[0] <= _NARROW_RANGE


def _too_many_classes(name: str) -> CatbenchError:
    return CatbenchError(
        f"The target {name} has too many different values to be classes: the limit is {MAX_CLASSES:,}, and half the "
        f"rows. If it is a quantity, give --task regression, with --numeric {name} if it has words in it."
    )
