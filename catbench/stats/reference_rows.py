"""A few made-up rows that stand for the training table. A row's reasons say how it differs from them."""

from typing import Self

import numpy as np
from msgspec import Struct

from catbench.base.seeds import random_stream
from catbench.data.dataset import Dataset
from catbench.data.schema import Schema
from catbench.stats.importance import places_of

SET_ROWS = 8  # Walking from one costs a prediction for every column of every explained row.
_SETS = 16  # A tree's mean over one set can be far from its mean over the table. One of this many is near.
_MOST_ROWS = 50_000  # That the quantiles are taken from.


class ReferenceRows(Struct, frozen=True):
    """Each column holds its own quantiles in an order of its own, so none of them is a training row.

    They come in sets of `SET_ROWS`, each of which spans every column from low to high.
    """

    numbers: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, rows: Dataset) -> Self:
        if len(rows) > _MOST_ROWS:
            rows = rows.take(random_stream("reference").choice(len(rows), _MOST_ROWS, replace=False))
        schema, count = rows.schema, _SETS * SET_ROWS
        middles = ((np.arange(count) + 0.5) * len(rows) / count).astype(np.int64)
        made = cls(np.full((count, len(schema.numbers)), np.nan), np.zeros((count, len(schema.categories)), np.int32))
        for column in (column for column in schema.features if column.kind != "text"):
            block, places = places_of(schema, column)
            values = getattr(rows, block)[:, places]
            keys = values[:, 0]
            if column.kind == "unordered":  # By their mean target, so that the chosen levels' effects balance.
                means = np.bincount(keys, rows.y) / np.maximum(np.bincount(keys), 1)
                keys = np.argsort(np.argsort(means, kind="stable"))[keys]
            stream, bands = random_stream("reference", column.name), np.argsort(keys)[middles].reshape(SET_ROWS, _SETS)
            sets = stream.permuted(stream.permuted(bands, axis=1).T, axis=1)
            getattr(made, block)[:, places] = values[sets.ravel()]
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
        count = len(self.codes) if self.codes.ndim else 0
        if count % SET_ROWS or not 0 < count <= _SETS * SET_ROWS:
            return False
        shapes = (count, len(schema.numbers)), (count, len(schema.categories))
        if (self.numbers.shape, self.codes.shape, self.numbers.dtype, self.codes.dtype) != (*shapes, "f8", "i4"):
            return False
        return bool(((self.codes >= 0) & (self.codes < [len(column.levels) for column in schema.categories])).all())
