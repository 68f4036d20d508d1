"""Tell apart the three things that a column of words can be: an id, free text or a category.

`encode` only copies the first two, so on a long table it skims them and does not hold them.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from catbench.base.settings import Kind
from catbench.data.identifiers import is_all_different
from catbench.data.scan import TRIAL_ROWS, Cells
from catbench.data.schema import Reason
from catbench.data.texts import UNSPACED
from catbench.data.totals import may_end_in_totals
from catbench.data.vocabulary import Vocabulary
from catbench.io.table import Batch, select

_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_SAMPLED_TEXTS = 500
_FEWEST_TEXTS = 20  # Fewer are a list of answers, however long each is.
_FEWEST_SHARED_WORDS = 5  # "Order no. 17" and "Order no. 18" have words, but nothing to learn from.
# Mean words, and the share of rows that must differ. Titles and addresses are text only if they hardly ever repeat,
# since a level says more than its words. Sentences are text even if many are copies.
_PHRASES, _SENTENCES = (3, 0.9), (6, 0.3)
_SKIMMED_SHARE = 0.9  # Of the first part's cells that differ. A wrong guess only costs a second reading.


@dataclass(frozen=True)
class Words:
    """All that is needed to judge a column of words."""

    sample: pl.Series  # Of the distinct cells.
    distinct: int  # Without the empty cell.
    commonest: int  # Rows that hold the commonest cell, which in free text is the one for "nothing to say".
    rows: int

    @classmethod
    def of(cls, cells: Cells, filled: np.ndarray) -> Words:
        entries = np.flatnonzero(filled)
        sample = cells.vocabulary.texts.gather(cells.entries[entries[:: len(entries) // _SAMPLED_TEXTS + 1]])
        return cls(sample, len(entries), int(cells.counts.max()), len(cells))

    def kind(self, named_as_id: bool) -> tuple[Kind, Reason]:
        different = is_all_different(self.distinct, self.rows, named_as_id)
        if not (different and named_as_id) and self._is_free_text():
            return "text", "free text"
        return ("id", "all different") if different else ("unordered", "labels")

    def _is_free_text(self) -> bool:
        share = self.distinct / (self.rows - self.commonest + 1)
        if self.distinct < _FEWEST_TEXTS or share < _SENTENCES[1]:
            return False
        texts = [_WORD.findall(text.casefold()) for text in self.sample]
        length = np.mean([len(words) for words in texts])
        holders = Counter(word for words in texts for word in set(words) if any(map(str.isalpha, word)))
        shared = sum(count > 1 for count in holders.values())
        wordy = any(length >= least and share >= differing for least, differing in (_PHRASES, _SENTENCES))
        return wordy and shared >= _FEWEST_SHARED_WORDS


class Skimmer:
    """Passes a table's parts on without the columns that start like ids or free text, and keeps a hash of each cell."""

    def __init__(self, parts: Callable[[], Iterable[Batch]], copied: Collection[str]) -> None:
        self._parts, self._copied = parts, copied
        self._first: dict[str, Words] = {}
        self._hashes: dict[str, bytearray] = {}
        self._empty: Counter[str] = Counter()

    def parts(self) -> Iterator[Batch]:
        for number, part in enumerate(self._parts()):
            if not number:
                self._first = _worth_skimming(part, self._copied)
                self._hashes, self._empty = {name: bytearray() for name in self._first}, Counter()
            for name, hashes in self._hashes.items():
                column = part.cells.get_column(name).fill_null("")
                hashes += column.hash().to_numpy().astype(np.uint32).data
                self._empty[name] += int((column == "").sum())
            kept = [name for name in part.cells.columns if name not in self._first]
            yield part._replace(cells=select(part.cells, kept)) if self._first else part
        if self._first and may_end_in_totals(part):
            self._hashes = {}  # The check for a row of totals needs every column.

    def skimmed(self) -> Iterator[tuple[str, Words, float]]:
        """Each column's name, its words over the whole table, and its share of empty cells."""
        while self._hashes:
            name, hashes = self._hashes.popitem()
            counts = np.unique(np.frombuffer(hashes, np.uint32), return_counts=True)[1]
            distinct, rows = len(counts) - bool(self._empty[name]), int(counts.sum())
            yield name, Words(self._first[name].sample, distinct, int(counts.max()), rows), self._empty[name] / rows


def _worth_skimming(part: Batch, names: Collection[str]) -> dict[str, Words]:
    found = {}
    for name in names if len(part.lines) >= TRIAL_ROWS else ():
        column = part.cells.get_column(name)
        trial = column.head(TRIAL_ROWS).drop_nulls().unique(maintain_order=True)
        sample = trial.head(_SAMPLED_TEXTS)
        # Spares categories and plain numbers the closer look.
        if len(trial) < _SAMPLED_TEXTS or not sample.cast(pl.Float64, strict=False).has_nulls():
            continue
        counts = column.unique_counts().to_numpy()
        words = Words(sample, len(counts), int(counts.max()), len(column))
        varied = words.distinct >= _SKIMMED_SHARE * words.rows or words.kind(named_as_id=False)[0] == "text"
        if varied and not _may_be_values(Vocabulary(sample)):
            found[name] = words
    return found


def _may_be_values(cells: Vocabulary) -> bool:
    readings = (*cells.amounts.by_decimal.values(), *cells.dates.by_order.values(), *cells.seconds.values())
    return any(np.isnan(values).mean() < 0.5 for values in readings)
