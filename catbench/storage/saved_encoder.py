"""A fitted encoder, as a .catbench file holds it."""

import numpy as np
from msgspec import Struct

from catbench.data.schema import Schema
from catbench.encoders.features import Features


class SeenRows(Struct):
    """The rows whose targets an encoder learned from; see commands.encode.recognition.

    Either they are sorted and have `codes` and `scores`, or they are in the table's order and have `labels` and `ids`.
    """

    features: np.ndarray  # A fingerprint per row.
    codes: list[np.ndarray | None] = []  # Per codebook that learned from the target, each row's cross-fitted values.
    scores: np.ndarray | None = None  # The same for the scores of free text.
    labels: np.ndarray | None = None  # Fingerprints, like the ids.
    ids: np.ndarray | None = None

    def __post_init__(self) -> None:
        parts = [part for part in (self.features, self.labels, self.ids) if part is not None]
        if not self.features.size or any(
            part.dtype != np.uint64 or part.shape != (self.features.size,) for part in parts
        ):
            raise ValueError("its training rows are not fingerprints")


class SavedEncoder(Struct):
    schema: Schema
    features: Features
    method: str
    sha256: str = ""  # Format 1 knew its training table only by this, and has no `seen`.
    seen: SeenRows | None = None  # None if it learned nothing from the target.

    def __post_init__(self) -> None:
        if self.seen is None or self.seen.scores is None:
            return
        if self.seen.scores.shape != (len(self.seen.features), self.features.number_roles.count("effect")):
            raise ValueError("its training rows do not fit its numbers")
        for book, codes in zip(self.features.codebooks, self.seen.codes, strict=True):
            if codes is not None and codes.shape != (len(self.seen.features), *book.table.shape[1:]):
                raise ValueError("its training rows do not fit its codebooks")
