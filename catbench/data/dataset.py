"""A table as arrays. Workers receive this, so it imports nothing but NumPy."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from catbench.data.schema import Schema
from catbench.data.texts import Texts

# In the block of numbers, an ordinal level that is not in the order. A gap is NaN.
UNSEEN_ORDINAL = np.inf

_PER_ROW = ("numbers", "codes", "target", "positions", "twins", "groups", "times", "folds", "weights", "exposures")
_KEPT_FITS = 2  # A split's encodings run one after another, and `auto` also fits a part of the rows.


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    schema: Schema
    numbers: np.ndarray  # float64, rows × schema.numbers. Free text stands here as its key in `texts`.
    codes: np.ndarray  # int32, rows × schema.categories; places in `levels`
    # Per category, the schema's levels followed by any others that these rows hold.
    levels: list[list[str]]
    texts: Texts = field(default_factory=Texts)
    target: np.ndarray | None = None  # float64 values, or int32 places in schema.classes

    name: str = "table"
    sha256: str = ""
    synthetic: bool = False
    positions: np.ndarray | None = None  # Each row's place in the table, if rows were left out.
    twins: np.ndarray | None = None  # Equal for fully identical rows; None if there are none.
    groups: np.ndarray | None = None  # Codes of the --group column.
    times: np.ndarray | None = None  # float64 values of the --time column.
    folds: np.ndarray | None = None  # Codes 0..k-1 of the --fold-column.
    weights: np.ndarray | None = None  # Of the --weight column, all above zero. Only rows with a target have them.
    exposures: np.ndarray | None = None  # Of the --exposure column.
    notices: list[str] = field(default_factory=list)
    fits: dict[str, dict[bytes, Any]] = field(default_factory=dict)  # See `once`. Shared with every subset.

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def y(self) -> np.ndarray:
        assert self.target is not None
        return self.target

    @property
    def units(self) -> np.ndarray | None:
        """Equal for rows that must stay on one side of any split: a group, or else identical rows."""
        return self.twins if self.groups is None else self.groups

    def once[Fit](self, topic: str, fit: Callable[[], Fit], *inputs: np.ndarray | None) -> Fit:
        """For what all the encodings of a split share. `fit` may depend on these rows and on `inputs` alone."""
        digest = hashlib.sha256()
        for array in (*(getattr(self, name) for name in _PER_ROW), *inputs):
            digest.update(b"none" if array is None else array.ravel().data)
        fits, key = self.fits.setdefault(topic, {}), digest.digest()
        fits[key] = fits.pop(key) if key in fits else fit()
        if len(fits) > _KEPT_FITS:
            del fits[next(iter(fits))]
        return fits[key]

    @property
    def rates(self) -> np.ndarray:
        """What models learn: the target for one unit of exposure. Targets, predictions and scores are totals."""
        return self.y if self.exposures is None else self.y / self.exposures

    @property
    def rate_weights(self) -> np.ndarray | None:
        """How much each rate counts. One that was seen for longer says more."""
        if self.exposures is None:
            return self.weights
        return self.exposures if self.weights is None else self.weights * self.exposures

    def totals(self, rates: np.ndarray) -> np.ndarray:
        return rates if self.exposures is None else rates * self.exposures

    def take(self, rows: np.ndarray | slice) -> Dataset:
        arrays = {name: getattr(self, name) for name in _PER_ROW}
        return replace(self, **{name: array[rows] for name, array in arrays.items() if array is not None})
