"""Which rows train and which are held out."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import structs

from catbench.base.errors import CatbenchError
from catbench.base.seeds import random_stream
from catbench.base.settings import Settings
from catbench.base.text import counted
from catbench.data.dataset import Dataset

FEWEST_ROWS = 12
_FEWEST_TRAINING_ROWS = 6
_FINAL_INDEX = -1
_USUAL_REPEATS = 20  # As in the dense-binary paper.
_MOST_FOLDS, _SPLITS_PER_PASS = (
    10,
    4,
)  # Where folds do not fit the test size, or would be many, a pass is this many splits.


@dataclass(frozen=True, eq=False)
class Split:
    index: int
    train: np.ndarray
    test: np.ndarray

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.index, len(self.train))).encode())
        for rows in (self.train, self.test):
            digest.update(rows.astype(np.int32).tobytes())
        return digest.hexdigest()[:24]


def all_rows(dataset: Dataset) -> Split:
    """The split for a final fit."""
    return Split(_FINAL_INDEX, np.arange(len(dataset), dtype=np.int32), np.zeros(0, np.int32))


def overlap_of(splits: list[Split]) -> float:
    return sum(len(split.test) for split in splits) / sum(len(split.train) for split in splits)


def split_kind(dataset: Dataset) -> str:
    if dataset.folds is not None:
        return "given"
    if dataset.times is not None:
        return "time"
    if dataset.groups is not None:
        return "grouped"
    return "stratified" if dataset.schema.classes else "random"


def check_row_count(dataset: Dataset) -> None:
    if len(dataset) < FEWEST_ROWS:
        raise CatbenchError(
            f"{dataset.name} has {counted(len(dataset), 'usable row')}, too few to hold any out. "
            f"Bring at least {FEWEST_ROWS}."
        )


def sampled(split: Split, rows: int, seed: int) -> Split:
    """At most this many rows on each side. A smaller sample lies within a larger one."""
    sides = (random_stream(seed, "sample").permutation(side)[:rows] for side in (split.train, split.test))
    return Split(split.index, *map(np.sort, sides))


def folds_to_hold_out(rows: int, folds: list[Split]) -> int:
    """How many of the folds it takes."""
    return min(int(np.searchsorted(np.cumsum([len(fold.test) for fold in folds]), rows)) + 1, len(folds))


def scoring_splits(dataset: Dataset, settings: Settings, passes: int = 1) -> list[Split]:
    """The user's --repeats, or else this many passes that each hold every row out once.

    Folds reach every row in a few fits, where as many random splits would miss a third of the rows.
    """
    count = max(round(1 / settings.test_size), 2)
    if settings.repeats or dataset.folds is not None:
        return repeated_splits(dataset, settings)
    if (
        dataset.times is not None
        or count > _MOST_FOLDS
        or not math.isclose(count * settings.test_size, 1, abs_tol=0.02)
    ):
        return repeated_splits(dataset, structs.replace(settings, repeats=passes * _SPLITS_PER_PASS))
    check_row_count(dataset)
    alone = np.bincount(dataset.y)[dataset.y] == 1 if dataset.schema.classes else np.zeros(len(dataset), bool)
    alone &= dataset.groups is None
    lone, rest = np.flatnonzero(alone).astype(np.int32), np.flatnonzero(~alone)
    parts = [part for number in range(passes) for part in folds(dataset, rest, count, settings.seed + number * 2**31)]
    if min(len(part.train) for part in parts) < _FEWEST_TRAINING_ROWS:
        raise _too_few(dataset)
    return [Split(index, np.concatenate([part.train, lone]), part.test) for index, part in enumerate(parts)]


def repeated_splits(dataset: Dataset, settings: Settings) -> list[Split]:
    """More repeats add splits and change none of the earlier ones."""
    check_row_count(dataset)
    repeats = settings.repeats or _USUAL_REPEATS
    if dataset.folds is not None:
        return folds(dataset, np.arange(len(dataset)), 0, settings.seed)
    pairs = _by_time(dataset, settings, repeats) if dataset.times is not None else _shuffled(dataset, settings, repeats)
    splits = [Split(index, train.astype(np.int32), test.astype(np.int32)) for index, (train, test) in enumerate(pairs)]
    if not splits or any(len(split.train) < _FEWEST_TRAINING_ROWS or not len(split.test) for split in splits):
        raise _too_few(dataset)
    return splits


def folds(dataset: Dataset, rows: np.ndarray, count: int, seed: int) -> list[Split]:
    """Hold out each of `rows` once. With a time column, the earliest rows only ever train."""
    part = dataset.take(rows)
    if part.folds is not None and len(np.unique(part.folds)) > 1:
        fold = part.folds
    elif part.times is not None:
        edges = np.unique(np.quantile(part.times, np.linspace(0.4, 1, count + 1)[:-1], method="higher"))
        fold = np.searchsorted(edges, part.times, "right")
        pairs = [_apart(part, fold < block, fold == block) for block in range(1, fold.max() + 1)]
        return _as_splits(dataset, rows, [pair for pair in pairs if len(pair[0]) >= _FEWEST_TRAINING_ROWS])
    else:
        unit, first = _units(part)
        order = random_stream(seed, "folds").permutation(len(first))
        if part.schema.classes:
            order = order[np.argsort(part.y[first][order], kind="stable")]
        fold = (np.argsort(order) % count)[unit]
    return _as_splits(dataset, rows, [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)])


def _as_splits(dataset: Dataset, rows: np.ndarray, pairs: list[tuple[np.ndarray, np.ndarray]]) -> list[Split]:
    if not pairs or min(len(train) for train, _ in pairs) < 2:
        raise _too_few(dataset)
    rows = rows.astype(np.int32)
    return [Split(index, rows[train], rows[test]) for index, (train, test) in enumerate(pairs)]


def _units(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each row's unit, and each unit's first row. A unit is never split."""
    if dataset.units is None:
        return np.arange(len(dataset)), np.arange(len(dataset))
    _, first, unit = np.unique(dataset.units, return_index=True, return_inverse=True)
    if dataset.groups is not None:
        return unit, first
    # Numbered by first appearance, so that the splits depend on the rows and not on how they were hashed.
    return np.argsort(np.argsort(first))[unit], np.sort(first)


def _shuffled(dataset: Dataset, settings: Settings, repeats: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    unit, first = _units(dataset)
    if dataset.schema.classes and dataset.groups is None:
        pairs = _stratified(dataset.y[first], settings, repeats)
    else:
        # These are scikit-learn's ShuffleSplit draws. Importing it would take longer than a cached run.
        state, held_out = np.random.RandomState(settings.seed), math.ceil(settings.test_size * len(first))
        orders = (state.permutation(len(first)) for _ in range(repeats))
        pairs = ((order[held_out:], order[:held_out]) for order in orders)
    for train, test in pairs:
        if len(first) == len(dataset) and dataset.groups is None:
            yield train, test
        else:
            held = np.isin(unit, test)
            yield np.flatnonzero(~held), np.flatnonzero(held)


def _stratified(labels: np.ndarray, settings: Settings, repeats: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    from sklearn.model_selection import StratifiedShuffleSplit

    alone = np.bincount(labels)[labels] == 1
    rest = np.flatnonzero(~alone)
    splitter = StratifiedShuffleSplit(repeats, test_size=settings.test_size, random_state=settings.seed)
    try:
        for train, test in splitter.split(rest, labels[rest]):
            yield np.concatenate([rest[train], np.flatnonzero(alone)]), rest[test]
    except ValueError:
        raise CatbenchError(
            f"{counted(len(labels), 'distinct row')} are too few to put each of the {len(np.unique(labels))} classes "
            "on both sides of a split. Merge rare classes, change --test-size, or pass --task regression for a number."
        ) from None


def _by_time(dataset: Dataset, settings: Settings, repeats: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each split trains on all rows before a cut and tests on those that follow. The first cut is the latest."""
    assert dataset.times is not None
    times, ordered = dataset.times, np.sort(dataset.times)
    held_out = math.ceil(settings.test_size * len(times))
    latest, made = len(times) - held_out, set()
    for index in range(repeats):
        # Reversed binary digits spread the cuts evenly for any number of repeats.
        start = round(latest * (1 - int(f"{index:016b}"[::-1], 2) / 2**17))
        window = ordered[start], ordered[start + held_out - 1]
        if window[0] not in made and window[0] > ordered[0]:
            made.add(window[0])
            yield _apart(dataset, times < window[0], (times >= window[0]) & (times <= window[1]))


def _apart(dataset: Dataset, train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if dataset.groups is not None:
        train = train & ~np.isin(dataset.groups, dataset.groups[test])
    return np.flatnonzero(train), np.flatnonzero(test)


def _too_few(dataset: Dataset) -> CatbenchError:
    remedy = {
        "given": "Use a --fold-column with at least two values",
        "time": "Use a --time column with more distinct values, or no --group",
        "grouped": "Use a --group column with more values, or a smaller --test-size",
    }.get(split_kind(dataset), "Bring more distinct rows, lower --test-size, or pass --split-duplicates")
    return CatbenchError(f"A split of {dataset.name} would leave too few rows to train on. {remedy}.")
