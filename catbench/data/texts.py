"""Free text in a Dataset. The block of numbers holds a key for each cell, and the texts are looked up by it."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

# Chinese, Japanese and Thai put no spaces between words, so each character counts as one.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff"
_WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]+"
BUCKETS = 2**21  # Few terms share one. Saved models depend on this number, and on the terms.


@dataclass(eq=False)
class Texts:
    by_key: dict[float, str] = field(default_factory=dict)

    def add(self, texts: Iterable[str]) -> np.ndarray:
        """Their keys: checksums that fit a float, so that equal texts have equal keys in any table."""
        keys = []
        for text in texts:
            keys.append(
                float(int.from_bytes(hashlib.blake2b(" ".join(text.split()).encode(), digest_size=8).digest()) >> 11)
            )
            self.by_key[keys[-1]] = text
        return np.array(keys)

    def first(self, count: int) -> Texts:
        """The others count as gaps."""
        return Texts(dict(islice(self.by_key.items(), count)))

    def words(self, key: float) -> set[str]:
        return set(re.findall(_WORD, self.by_key.get(key, "").lower()))

    def counts(self, keys: np.ndarray) -> Any:
        """Sparse rows × hashed words and word pairs. A gap has none."""
        places, counts = self._counted
        return counts[[places.get(key, -1) for key in keys.tolist()]]

    @cached_property
    def _counted(self) -> tuple[dict[float, int], Any]:
        """Hashing learns nothing from the texts, so it is done once for all splits."""
        from sklearn.feature_extraction.text import HashingVectorizer

        hashing = HashingVectorizer(
            token_pattern=_WORD,
            ngram_range=(1, 2),
            n_features=BUCKETS,
            alternate_sign=False,
            norm=None,
            dtype=np.float32,
        )
        return {key: place for place, key in enumerate(self.by_key)}, hashing.transform([*self.by_key.values(), ""])
