"""Estimators that users bring by import path. They are stored with skops, and loaded only with the user's leave."""

import io
import warnings
import zipfile
from collections.abc import Collection
from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec import Struct, structs

from catbench.base.errors import CatbenchError
from catbench.base.files import PathText
from catbench.base.imports import allowed_packages, package_of
from catbench.base.prints import prints_aside
from catbench.base.text import listed
from catbench.encoders.features import Features
from catbench.encoders.imported import TextReader
from catbench.storage.archive import Members, blamed_on
from catbench.storage.checks import parts

# Data that estimators hold. Making one of these, with whatever arguments, runs nothing else.
_PLAIN_TYPES = {"builtins.bytearray", "collections.OrderedDict", "numpy.dtype"}


class _Foreign(Struct, dict=True):
    path: str
    content: np.ndarray  # The bytes of a skops file.

    @staticmethod
    def _packed(estimator: Any) -> np.ndarray:
        from skops.io import dumps

        return np.frombuffer(dumps(estimator), np.uint8)

    @cached_property
    def _types(self) -> list[str]:
        """Those that skops does not hold to be harmless. Read from the index; nothing that it names is imported."""
        from skops.io import get_untrusted_types

        return get_untrusted_types(data=self.content.tobytes())

    @cached_property
    def estimator(self) -> Any:
        """Whatever came from a file must pass `open` first."""
        from sklearn.exceptions import InconsistentVersionWarning
        from skops.io import loads

        with warnings.catch_warnings(action="error", category=InconsistentVersionWarning), prints_aside():
            return loads(self.content.tobytes(), trusted=self._types)

    def open(self, allowed: Collection[str], source: PathText) -> None:
        packages = {package_of(self.path)}
        # Without leave for the package that it names, the content is not even parsed.
        if packages <= set(allowed):
            with blamed_on(source):
                packages |= {package_of(name) for name in {*self._outermost(), *self._types} - _PLAIN_TYPES}
        if refused := sorted(packages - set(allowed)):
            raise CatbenchError(
                f"{source} holds {self.path}, and loading it imports {listed(refused)}. "
                f"If you trust the file, pass --allow-import {','.join(sorted(packages))}"
            )
        try:
            _ = self.estimator
        except Exception as error:
            raise CatbenchError(
                f"Cannot load {self.path} from {source}: {str(error).partition('. ')[0].rstrip('.')}. "
                "Install the version that it was saved with, or fit it again."
            ) from None

    def _outermost(self) -> list[str]:
        """The classes of the estimators themselves, which need leave even where skops would trust them."""
        with zipfile.ZipFile(io.BytesIO(self.content.tobytes())) as archive:
            index = Members(archive, self.content.size, "schema.json").manifest()
        nodes = index["content"] if index["__loader__"] == "ListNode" else [index]
        return [f"{node['__module__']}.{node['__class__']}" for node in nodes]


class ForeignModel(_Foreign, tag="foreign-model"):
    classifies: bool

    @classmethod
    def of(cls, estimator: Any, path: str, classifies: bool) -> Self:
        return cls(path, cls._packed(estimator), classifies)

    def predict(self, x: Any) -> np.ndarray:
        with prints_aside():
            return self.estimator.predict_proba(x) if self.classifies else self.estimator.predict(x)


class ForeignEncoder(_Foreign, tag="foreign-encoder"):
    as_series: bool

    def rows(self, levels: list[str]) -> np.ndarray:
        return TextReader(self.path, self.estimator, self.as_series).rows(levels)


def storable(features: Features) -> Features:
    """With each imported encoder that reads unseen text packed for a file."""
    books = [
        structs.replace(book, reader=_packed_reader(book.reader)) if isinstance(book.reader, TextReader) else book
        for book in features.codebooks
    ]
    return structs.replace(features, codebooks=books)


def _packed_reader(reader: TextReader) -> ForeignEncoder:
    try:
        return ForeignEncoder(reader.path, ForeignEncoder._packed(reader.transformers), reader.as_series)
    except Exception as error:
        raise CatbenchError(f"{reader.path} cannot be saved without pickle ({error}). Use another method.") from None


def allow_foreign(content: Struct, allowed: str | Collection[str], source: PathText) -> None:
    """Load each foreign part, or refuse."""
    for _, part in parts(content):
        if isinstance(part, _Foreign):
            part.open(allowed_packages(allowed), source)


def foreign_paths(content: Struct) -> list[str]:
    return sorted({part.path for _, part in parts(content) if isinstance(part, _Foreign)})
