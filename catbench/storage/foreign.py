"""Estimators that users bring by import path. They are stored with skops, and loaded only with the user's leave."""

from collections.abc import Collection, Iterable
from typing import Any, Self

import numpy as np
from msgspec import Struct

from catbench.errors import CatbenchError
from catbench.files import PathText
from catbench.text import listed


class _Foreign(Struct, dict=True):
    path: str
    content: np.ndarray  # The bytes of a skops file.

    @staticmethod
    def _packed(estimator: Any) -> np.ndarray:
        from skops.io import dumps

        return np.frombuffer(dumps(estimator), np.uint8)

    def open(self, allowed: Collection[str], source: PathText) -> None:
        from skops.io import get_untrusted_types, loads

        types = get_untrusted_types(data=self.content.tobytes())
        packages = {name.replace(":", ".").partition(".")[0] for name in [self.path, *types]}
        if refused := sorted(packages - set(allowed)):
            raise CatbenchError(
                f"{source} holds {self.path}, and loading it imports {listed(refused)}. "
                f"If you trust the file, pass --allow-import {','.join(sorted(packages))}"
            )
        self.__dict__["estimator"] = loads(self.content.tobytes(), trusted=types)


class ForeignModel(_Foreign, tag="foreign-model"):
    classifies: bool

    @classmethod
    def of(cls, estimator: Any, path: str, classifies: bool) -> Self:
        return cls(path, cls._packed(estimator), classifies)

    def predict(self, x: Any) -> np.ndarray:
        estimator = self.__dict__["estimator"]
        return estimator.predict_proba(x) if self.classifies else estimator.predict(x)


class ForeignEncoder(_Foreign, tag="foreign-encoder"):
    def rows(self, levels: list[str]) -> np.ndarray:
        return self.__dict__["estimator"].transform(levels)


def allow_foreign(parts: Iterable[object], allowed: Collection[str], source: PathText) -> None:
    for part in parts:
        if isinstance(part, _Foreign):
            part.open(allowed, source)
