"""The study's tables: one column, whose level decides the class."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from catbench.base.seeds import random_stream
from catbench.base.study import Design, positive_levels
from catbench.data.dataset import Dataset
from catbench.data.schema import Column, Schema
from catbench.data.splits import Split


@dataclass(frozen=True)
class Draw:
    """One run's rows. Every method and model gets the same ones, so their scores pair up."""

    design: Design
    levels: int
    positive: float
    seed: int
    run: int

    def rows(self) -> Dataset:
        """The training rows, then, for a held-out score, as many again with noise of their own."""
        stream = random_stream(self.seed, "cardinality", self.levels, self.positive, self.run)
        is_positive = stream.permutation(self.levels) < positive_levels(self.levels, self.positive)
        codes = np.tile(np.arange(self.levels, dtype=np.int32), self.design.rows_per_level * (1 + self.design.held_out))
        flipped = stream.random(len(codes)) < self.design.noise
        schema = level_schema(self.levels)
        return Dataset(
            schema=schema,
            numbers=np.empty((len(codes), 0)),
            codes=codes[:, None],
            levels=[schema.columns[0].levels],
            target=(is_positive[codes] ^ flipped).astype(np.int32),
            synthetic=True,
        )

    def split(self) -> Split:
        train = np.arange(self.levels * self.design.rows_per_level, dtype=np.int32)
        return Split(self.run, train, train + len(train) if self.design.held_out else train)


@lru_cache(maxsize=16)
def level_schema(levels: int) -> Schema:
    # Padded, so that the names sort as the numbers do.
    names = [str(level).zfill(len(str(levels - 1))) for level in range(levels)]
    return Schema(
        columns=[Column(name="level", kind="unordered", levels=names)],
        target=Column(name="label", kind="unordered", levels=["negative", "positive"]),
        task="classification",
    )
