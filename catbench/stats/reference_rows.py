"""A few made-up rows that stand for the training table. A row's reasons say how it differs from them."""

from typing import Self

import numpy as np
from msgspec import Struct

from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset
from catbench.data.schema import Schema
from catbench.stats.importance import places_of

_COUNT = 8  # Each costs a prediction for every column of every explained row.


class ReferenceRows(Struct, frozen=True):
    """Each column holds its own quantiles in an order of its own, so none of them is a training row."""

    numbers: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, rows: Dataset) -> Self:
        schema, middles = rows.schema, ((np.arange(_COUNT) + 0.5) * len(rows) / _COUNT).astype(np.int64)
        made = cls(np.full((_COUNT, len(schema.numbers)), np.nan), np.zeros((_COUNT, len(schema.categories)), np.int32))
        for column in (column for column in schema.features if column.kind != "text"):
            block, places = places_of(schema, column)
            values = getattr(rows, block)[:, places]
            keys = values[:, 0]
            if column.kind == "unordered":  # By their mean target, so that the chosen levels' effects balance.
                means = np.bincount(keys, rows.y) / np.maximum(np.bincount(keys), 1)
                keys = np.argsort(np.argsort(means, kind="stable"))[keys]
            chosen = random_stream("reference", column.name).permutation(np.argpartition(keys, middles)[middles])
            getattr(made, block)[:, places] = values[chosen]
        return made

    @classmethod
    def blank(cls, schema: Schema) -> Self:
        """For files that hold none: one row of gaps and unseen levels, which encoders take for the average."""
        unseen = np.array([[len(column.levels) for column in schema.categories]], np.int32)
        return cls(np.full((1, len(schema.numbers)), np.nan), unseen)

    def dataset(self, schema: Schema) -> Dataset:
        levels = [[*column.levels, "(unseen)"] for column in schema.categories]
        return Dataset(schema=schema, numbers=self.numbers, codes=self.codes, levels=levels)

    def is_sound(self, schema: Schema) -> bool:
        shapes = (_COUNT, len(schema.numbers)), (_COUNT, len(schema.categories))
        if (self.numbers.shape, self.codes.shape, self.numbers.dtype, self.codes.dtype) != (*shapes, "f8", "i4"):
            return False
        return bool(((self.codes >= 0) & (self.codes < [len(column.levels) for column in schema.categories])).all())
