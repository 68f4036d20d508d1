"""XGBoost's and LightGBM's models, stored in the libraries' own formats.

Their loaders hang or crash on a damaged model, and importing either takes longer than most predictions. So the stored
bytes are read here and checked. NumPy walks a few rows through the trees, and sweeps many. What suits neither goes to
the library, which gets a model written anew from the checked arrays. All three ways add the leaves in the same order
and precision, so they agree to the last bit.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from catbench.storage.lightgbm_trees import LightGBMTrees
from catbench.storage.sweep import Sweep
from catbench.storage.xgboost_trees import XGBoostTrees

_WALKS_PER_IMPORT = 3_000_000  # Rows × trees that NumPy walks in the time that importing a library takes.


class Booster(Struct, tag="booster", dict=True):
    library: Literal["xgboost", "lightgbm"]
    content: np.ndarray  # Its bytes.
    binary: bool

    @cached_property
    def trees(self) -> LightGBMTrees | XGBoostTrees:
        return (LightGBMTrees if self.library == "lightgbm" else XGBoostTrees).read(self.content.tobytes())

    @cached_property
    def _compiled(self) -> Callable[[Any], np.ndarray]:
        return self.trees.compiled()

    @cached_property
    def _swept(self) -> Callable[[Any], np.ndarray]:
        return self.trees.swept()

    def predict(self, x: Any) -> np.ndarray:
        return self.finished(self._margins(x).reshape(x.shape[0], self.trees.outputs).astype(np.float64))

    def _margins(self, x: Any) -> np.ndarray:
        if Sweep.suits(self.trees.most_leaves, x):
            return self._swept(x)
        walks = self.__dict__["walks"] = self.__dict__.get("walks", 0) + x.shape[0] * len(self.trees.roots)
        return self._compiled(x) if walks > _WALKS_PER_IMPORT else self.trees.margins(x)

    def finished(self, margins: np.ndarray) -> np.ndarray:
        raw = self.trees.linked(margins)
        return np.hstack([1 - raw, raw]) if self.binary else raw

    @cached_property
    def explainer(self) -> Callable[[Any], np.ndarray] | None:
        """The library's Shapley values of the margins: rows × outputs × (each column, then the base)."""
        own = self.trees.explainer()
        return own and (lambda x: own(x).reshape(x.shape[0], self.trees.outputs, -1))
