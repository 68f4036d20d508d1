"""Indicators for the words and leading characters that several levels share."""

import re
from collections import Counter

import numpy as np
from msgspec import Struct

from catbench.encoders.base import Category, Code

MOST_WORDS = 100
_WORD = re.compile(r"\w+(?:\.\d+)?")
_LONGEST_PREFIX = 3  # The start of a postcode or part number names its area or family.
_FEWEST_ROWS = 5  # A rarer word is not worth a column.


class SharedWords(Struct, frozen=True, tag="vocabulary"):
    words: list[str]

    def rows(self, levels: list[str]) -> np.ndarray:
        place = {word: index for index, word in enumerate(self.words)}
        table = np.zeros((len(levels), len(self.words)), np.float32)
        for row, level in enumerate(levels):
            table[row, [place[word] for word in _words(level) if word in place]] = 1
        return table


def shared_words(category: Category, most: int = MOST_WORDS) -> Code:
    vocabulary = vocabulary_of(category.levels, category.counts, most)
    return Code("flag", vocabulary.words, vocabulary.rows([*category.levels, ""]), reader=vocabulary)


def vocabulary_of(names: list[str], counts: np.ndarray, most: int = MOST_WORDS) -> SharedWords:
    holders: dict[str, list[int]] = {}
    for index, level in enumerate(names):
        for word in _words(level):
            holders.setdefault(word, []).append(index)
    # Words that always occur together say the same thing, so one of them stands for all.
    distinct = {tuple(levels): word for word, levels in sorted(holders.items()) if 1 < len(levels) < len(names)}
    rows = Counter({word: int(counts[list(levels)].sum()) for levels, word in distinct.items()})
    return SharedWords([word for word, count in rows.most_common(most) if count >= _FEWEST_ROWS])


def _words(level: str) -> set[str]:
    words = _WORD.findall(level.casefold())
    # Codes such as postcodes and part numbers are one word, and share their start.
    prefixes = [f"{words[0][:size]}…" for size in range(1, _LONGEST_PREFIX + 1)] if len(words) == 1 else []
    return {*words, *prefixes}
