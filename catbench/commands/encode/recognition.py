"""Keep a training row's own target out of its codes when the row comes back, through --test or --using.

Where features tell the training rows apart, a row with the same features gets the cross-fitted codes that it had in
training. Those are sound for a new row too, so a rare match by chance does no harm.

In a table of few values most new rows equal an old one, so all count as new. Only the table as a whole can show that
it is a copy, and it is then refused. Either way a row's codes follow from its own features alone.
"""

import zlib
from dataclasses import replace

import numpy as np
import polars as pl

from catbench.base.errors import CatbenchError
from catbench.base.settings import Settings
from catbench.data.dataset import Dataset
from catbench.data.identity import row_fingerprints, twin_codes
from catbench.data.new_rows import BatchReader
from catbench.data.schema import Schema
from catbench.encoders.features import FittedFeatures
from catbench.io.names import ColumnFinder
from catbench.io.table import Table
from catbench.storage.saved_encoder import SeenRows

# Of training rows that equal another by chance. As many new rows will match, and lose a fold's worth of evidence.
_MOST_CHANCE_SHARE = 0.2
_MOST_COPIES = 5  # More rows than this that agree in the target too are a common case, not copies.
_COPIES_DIFFERING = 0.1  # Of how often any two targets differ. Few tables' features explain more than the rest.
_BEYOND_CHANCE = np.log(1e-7)  # The log of how seldom a table of new rows may be taken for a copy.
_AGREEING_SHARE = 0.99  # Leaves room for a few edited rows.


def with_lookalikes_grouped(rows: Dataset) -> Dataset:
    """Rows that will be recognised as one must share a fold, so that their codes hold the target of neither."""
    features = _fingerprints(rows)
    if rows.groups is not None or not _tell_rows_apart(features, rows.y):
        return rows
    return replace(rows, groups=twin_codes(features))


def remember_rows(fitted: FittedFeatures, table: Table) -> SeenRows | None:
    """None if no code was learned from the target."""
    scores = fitted.numbers[:, _score_places(fitted)]
    if not scores.size and all(block is None for block in fitted.cross_fitted):
        return None
    taught = np.flatnonzero(~np.isnan(fitted.rows.y))
    features = _fingerprints(fitted.rows)[taught]
    if not _tell_rows_apart(features, fitted.rows.y[taught]):
        labels, ids = (None if cells is None else cells[taught] for cells in _labels_and_ids(fitted.rows.schema, table))
        return SeenRows(features, labels=labels, ids=ids)
    distinct, first, which = np.unique(features, return_index=True, return_inverse=True)

    def per_fingerprint(block: np.ndarray, neutral: np.ndarray) -> np.ndarray:
        """Under --group, equal rows may lie in different folds. They get a value that holds no one's target."""
        kept = block[taught[first]]
        kept[which[(block[taught] != kept[which]).any(axis=1)]] = neutral
        return kept

    books = zip(fitted.features.codebooks, fitted.cross_fitted, strict=True)
    codes = [None if block is None else per_fingerprint(block, book.table[-1]) for book, block in books]
    return SeenRows(distinct, codes, per_fingerprint(scores, scores.mean(axis=0)))


def restore_cross_fitted(encoded: FittedFeatures, seen: SeenRows) -> int:
    """Give the training rows among `encoded` the codes that they had in training. Returns their number."""
    if seen.scores is None:
        return 0
    known, places = _look_up(_fingerprints(encoded.rows), seen.features)
    encoded.numbers[np.ix_(known, _score_places(encoded))] = seen.scores[places]
    for index, codes in enumerate(seen.codes):
        if codes is not None and known.any():
            block = encoded.block(index)
            block[known] = codes[places]
            encoded.cross_fitted[index] = block
    return int(known.sum())


def refuse_copies(seen: SeenRows, schema: Schema, table: Table, settings: Settings) -> None:
    """For training rows that cannot be recognised one by one."""
    if seen.labels is None:
        return
    reader = BatchReader(schema, table, settings)
    old, new = seen.features, np.concatenate([_fingerprints(rows) for _, rows in reader])
    labels, ids = _labels_and_ids(schema, table)
    labelled = labels is not None and bool(np.isin(labels, seen.labels).any())
    if labelled:
        old, new = old + seen.labels, new + labels
    may_be_old = True
    if ids is not None and seen.ids is not None:
        if _same_under_ids(old, seen.ids, new, ids):
            raise would_leak(table)
        may_be_old = bool(np.isin(ids, seen.ids).all())
    # Without labels to agree, two sorted tables or two full grids of different rows would look like copies.
    in_order = labelled and _same_under_ids(old, np.arange(len(old)), new, np.arange(len(new)))
    if in_order or ((labelled or may_be_old) and _one_within_other(old, new)):
        raise would_leak(table)


def would_leak(table: Table) -> CatbenchError:
    return CatbenchError(
        f"{table.name} holds rows that this encoder learned from, so it would leak each one's own target into its "
        "features. Take their codes from the table that --method wrote, which is cross-fitted, and encode only new "
        "rows with --test or --using."
    )


def _fingerprints(rows: Dataset) -> np.ndarray:
    """In single precision, since saving a table again may cost its numbers their last digits."""
    with np.errstate(over="ignore"):
        numbers = rows.numbers.astype(np.float32).astype(np.float64)
    keys = [number.column.kind == "text" for number in rows.schema.numbers]
    numbers[:, keys] = rows.numbers[:, keys]
    return row_fingerprints(replace(rows, numbers=numbers), with_target=False)


def _score_places(fitted: FittedFeatures) -> np.ndarray:
    """The numbers that were learned from the target: the scores of free text, and the means of pairs."""
    return np.flatnonzero([role == "effect" for role in fitted.features.number_roles])


def _tell_rows_apart(features: np.ndarray, targets: np.ndarray) -> bool:
    _, first, which, counts = np.unique(features, return_index=True, return_inverse=True, return_counts=True)
    differing = np.count_nonzero(targets != targets[first][which])
    shares = np.unique(targets, return_counts=True)[1] / len(targets)
    # Copies have one target, while rows that are equal by chance differ in it, if less often than any two rows do.
    are_copies = differing <= _COPIES_DIFFERING * (1 - shares @ shares) * (len(features) - len(first))
    by_chance = counts > (_MOST_COPIES if are_copies else 1)
    return bool(counts[by_chance].sum() <= _MOST_CHANCE_SHARE * len(features))


def _labels_and_ids(schema: Schema, table: Table) -> list[np.ndarray | None]:
    """A fingerprint of each row's target and of its id, where the table has such a column."""
    finder = ColumnFinder(table.columns)
    names = [name and finder.find(name) for name in (schema.target and schema.target.name, schema.id)]
    parts = [[name and _cell_fingerprints(cells.get_column(name)) for name in names] for cells in table.batches()]
    return [
        np.concatenate(column) if name else None for name, column in zip(names, zip(*parts, strict=True), strict=True)
    ]


def _cell_fingerprints(cells: pl.Series) -> np.ndarray:
    """Equal for `7` and `7.0`, and for `True` and `true`."""
    keys = cells.cast(pl.Float64, strict=False).cast(pl.String).fill_null(cells.str.to_lowercase()).fill_null("")
    return np.array([zlib.crc32(key.encode()) for key in keys], np.uint64)


def _look_up(keys: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which keys are among the ordered ones, and where those are."""
    places = np.searchsorted(ordered, keys).clip(max=len(ordered) - 1)
    known = ordered[places] == keys
    return known, places[known]


def _same_under_ids(old: np.ndarray, old_ids: np.ndarray, new: np.ndarray, new_ids: np.ndarray) -> bool:
    """Whether the ids that both tables have stand for the same rows, more surely than chance would have it."""
    order = np.argsort(old_ids)
    known, places = _look_up(new_ids, old_ids[order])
    same = old[order[places]] == new[known]
    _, which, counts = np.unique(old, return_inverse=True, return_counts=True)
    # A run of equal rows counts once, since in two sorted tables it is a single coincidence.
    kinds = which[order[places[same]]]
    chance = np.log(counts[kinds[np.diff(kinds, prepend=-1) != 0]] / len(old)).sum()
    return bool(same.sum() >= _AGREEING_SHARE * len(same) and chance < _BEYOND_CHANCE)


def _one_within_other(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether the longer table has every row of the shorter at least as often, as two samples hardly ever would."""
    from scipy.stats import binom

    short, long = sorted((old, new), key=len)
    _, which, totals = np.unique(np.concatenate([short, long]), return_inverse=True, return_counts=True)
    if (2 * np.bincount(which[: len(short)], minlength=len(totals)) > totals).any():
        return False
    # If both were drawn alike, each row would be in the shorter one by the toss of a coin.
    return bool(binom.logcdf(totals // 2, totals, len(short) / len(which)).sum() < _BEYOND_CHANCE)
