"""The levels of a category: found and sorted in a training table, and matched in a new one."""

import numpy as np
import polars as pl

from catbench.data.findings import Findings, quoted
from catbench.data.scan import Cells
from catbench.data.schema import MISSING_LEVEL
from catbench.data.vocabulary import level_keys


def find_levels(
    cells: Cells, gaps: np.ndarray, identity: np.ndarray, spellings: pl.Series
) -> tuple[list[str], np.ndarray]:
    """The sorted levels, without the missing one, and each entry's place among them. Gaps come after the last.

    Entries with the same `identity` are one level, which takes its commonest spelling.
    """
    vocabulary, present = cells.vocabulary, np.flatnonzero(~gaps)
    rank = cells.of(vocabulary.rank)
    commonest_first = present[np.lexsort((rank[present], -cells.counts[present]))]
    _, first, level = np.unique(identity[commonest_first], return_index=True, return_inverse=True)
    representatives = commonest_first[first]
    order = np.lexsort((rank[representatives], _sort_values(cells, representatives)))
    places = np.full(len(gaps), len(order), np.int32)
    places[commonest_first] = np.argsort(order)[level]
    return spellings.gather(cells.entries[representatives[order]]).to_list(), places


def category_levels(cells: Cells, markers: list[str], merge_case: bool) -> tuple[list[str], np.ndarray]:
    vocabulary = cells.vocabulary
    gaps = cells.of(vocabulary.marked_missing(markers))
    identity = cells.of(vocabulary.folded_hash if merge_case else vocabulary.rank)
    levels, places = find_levels(cells, gaps, identity, vocabulary.keys)
    return ([*levels, MISSING_LEVEL] if gaps.any() else levels), places


def report_case(cells: Cells, name: str, findings: Findings) -> None:
    """Name two levels that differ only in letter case, if there are any."""
    rank, folded = cells.of(cells.vocabulary.rank), cells.of(cells.vocabulary.folded_hash)
    order = np.lexsort((rank, folded))
    clashes = np.flatnonzero((np.diff(folded[order]) == 0) & (np.diff(rank[order]) != 0))
    if len(clashes):
        at = clashes[rank[order[clashes]].argmin()]
        findings.add("case", name, f"{quoted(cells.text(order[at]))} and {quoted(cells.text(order[at + 1]))}")


class LevelMatcher:
    """Finds cells among known levels: as written, or else in any letter case if only one level fits."""

    def __init__(self, levels: list[str]) -> None:
        self._exact = pl.DataFrame({"key": level_keys(levels)}).with_row_index("place").unique("key", keep="first")
        self._folded = self._exact.with_columns(pl.col("key").str.to_lowercase()).unique("key", keep="none")

    def places(self, cells: Cells) -> np.ndarray:
        """Per entry; -1 for no match."""
        places = _look_up(cells.vocabulary.keys.gather(cells.entries), self._exact)
        if (unknown := places < 0).any():
            places[unknown] = _look_up(cells.vocabulary.folded.gather(cells.entries[unknown]), self._folded)
        return places


def match_levels(cells: Cells, levels: list[str]) -> np.ndarray:
    return LevelMatcher(levels).places(cells)


def _look_up(keys: pl.Series, known: pl.DataFrame) -> np.ndarray:
    return keys.replace_strict(known["key"], known["place"], default=-1, return_dtype=pl.Int32).to_numpy(writable=True)


def _sort_values(cells: Cells, entries: np.ndarray) -> np.ndarray:
    """The levels' values if all are bare numbers; otherwise zeros, which leaves the order to the text."""
    amounts, texts = cells.vocabulary.amounts, cells.entries[entries]
    if not amounts.unit[texts].any():
        for values in amounts.by_decimal.values():
            if not np.isnan(values[texts]).any():
                return values[texts]
    return np.zeros(len(entries))
