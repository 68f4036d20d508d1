"""Encoders that users bring by import path. Each column gets its own, frozen to a table of its levels."""

import inspect
import warnings
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from catbench.base.errors import CatbenchError
from catbench.base.imports import FAILURES, cause_of, check_parameters, estimator_class, seeded
from catbench.base.prints import prints_aside
from catbench.base.specs import Spec
from catbench.base.weights import resampled, with_every_code
from catbench.encoders.base import FOLDS, Category, Code, Deferred, Method, Role
from catbench.encoders.matrix import check_dense_size

_UNSEEN = "\N{REPLACEMENT CHARACTER}" * 3
_PROBES = 8  # Altered levels. A few are enough to show whether an encoder tells unseen texts apart.
_learns_from_target: dict[str, bool] = {}


@dataclass(frozen=True)
class TextReader:
    """Fitted transformers, side by side. `storage.foreign` saves them."""

    path: str
    transformers: list[Any]
    as_series: bool

    def rows(self, levels: list[str]) -> np.ndarray:
        column = _column(levels, self.as_series)
        with warnings.catch_warnings(action="ignore"), prints_aside():
            blocks = [transformer.transform(column) for transformer in self.transformers]
        for block in blocks:
            check_dense_size(len(levels), int(np.prod(block.shape[1:])))
        dense = (block.toarray() if hasattr(block, "toarray") else block for block in blocks)
        values = np.column_stack([np.asarray(block, np.float64) for block in dense]).astype(np.float32)
        return np.nan_to_num(values, posinf=0, neginf=0)


def imported_method(spec: Spec) -> Method:
    found = estimator_class(spec.name, "transform")
    check_parameters(spec, found)
    # Finding out takes a fit, which may hang or crash. Checking a name must not, so that is left to whoever fits.
    supervised = Deferred(partial(_is_supervised, spec, found))
    return Method(spec.name, "Imported.", partial(_encode, spec, found), needs_target=supervised)


def _is_supervised(spec: Spec, found: type[Any]) -> bool:
    if (key := repr((spec.name, spec.params))) not in _learns_from_target:
        with prints_aside():
            _learns_from_target[key] = _needs_target(spec, found)
    return _learns_from_target[key]


def _needs_target(spec: Spec, found: type[Any]) -> bool:
    """An encoder that can do without the target never sees it."""
    try:
        encoder = seeded(found, spec.params, 0)
    except FAILURES as error:
        raise CatbenchError(f"Cannot make {spec.label} ({cause_of(error)}). Check its parameters.") from None
    if hasattr(encoder, "__sklearn_tags__") and encoder.__sklearn_tags__().target_tags.required:
        return True
    # Not every class declares it, so try a small column.
    levels = [f"level {row % 7}" for row in range(40)]
    for targets in ([None], [np.arange(40) % 2]):
        try:
            _fit(spec, found, levels, targets, 0)
        except CatbenchError:
            continue
        return targets[0] is not None
    return False


def _encode(spec: Spec, found: type[Any], category: Category) -> Code:
    supervised, seed = _is_supervised(spec, found), int(category.stream().integers(2**31))
    cells = np.array(category.levels, object)[category.codes]
    shown = _shown_rows(category)
    reader = _fit(spec, found, cells[shown], [y[shown] for y in _targets(category)] if supervised else [None], seed)
    table = _level_rows(spec, reader, category.levels)
    unseen = _unseen_rows(reader, category.levels)
    table = category.with_mean_row(table) if unseen is None else np.vstack([table, unseen[0]])
    width = table.shape[1]
    code = Code(_role(table, category, supervised), [""] if width == 1 else [str(k + 1) for k in range(width)], table)
    if unseen is not None and not np.allclose(unseen, unseen[0]):
        code.reader = reader
    if supervised:
        code.cross_fitted = _cross_fitted(spec, found, category, code, seed)
    return code


def _shown_rows(category: Category) -> np.ndarray:
    """Encoders take no weights, so they get each row as often as its weight says, and every level at least once."""
    if category.training.weights is None:
        return np.arange(len(category.codes))
    return with_every_code(resampled(category.training.weights, category.stream()), category.codes)


def _cross_fitted(spec: Spec, found: type[Any], category: Category, code: Code, seed: int) -> np.ndarray:
    names, targets = np.array(category.levels, object), _targets(category)
    # A level that the other folds lack gets one value in every fold. Each fold's own prior would name the fold.
    values = np.tile(code.table[-1].astype(np.float32), (len(category.codes), 1))
    shown = _shown_rows(category)
    for fold in range(FOLDS):
        held = category.training.folds == fold
        known = shown[~held[shown]]
        others = category.codes[known]
        rows = np.flatnonzero(held if code.reader else held & np.isin(category.codes, others))
        varied = np.array([len(np.unique(y[known])) > 1 for y in targets])
        if not len(rows) or not varied.any():
            continue
        reader = _fit(spec, found, names[others], [y[known] for y in compress(targets, varied)], seed)
        levels, which = np.unique(category.codes[rows], return_inverse=True)
        block = _level_rows(spec, reader, names[levels].tolist())
        columns = np.repeat(varied, values.shape[1] // len(targets))
        if block.shape[1] != columns.sum():
            raise CatbenchError(
                f"{spec.label} gives different columns on different rows, so it cannot be cross-fitted. "
                "Use an encoder with a fixed number of columns."
            )
        values[np.ix_(rows, np.flatnonzero(columns))] = block[which]
    return values


def _targets(category: Category) -> list[np.ndarray]:
    """One per class, as 0 and 1: most encoders would read class numbers as amounts."""
    response = category.response.astype(np.int64) if category.training.classes else category.response
    return [y for y in response.T if np.ptp(y)] or [response[:, 0]]


def _fit(spec: Spec, found: type[Any], cells: Any, targets: list[Any], seed: int) -> TextReader:
    errors = []
    for as_series in (False, True):
        column = _column(cells, as_series)
        try:
            with warnings.catch_warnings(action="ignore"), prints_aside():
                return TextReader(spec.name, [_fitted(spec, found, column, y, seed) for y in targets], as_series)
        except MemoryError:
            raise
        except FAILURES as error:
            errors.append(error)
    raise _refusal(spec, errors[0])


def _fitted(spec: Spec, found: type[Any], column: Any, y: np.ndarray | None, seed: int) -> Any:
    params = spec.params
    if y is not None and "target_type" in inspect.signature(found).parameters:
        # scikit-learn takes a whole-number target for classes unless told.
        params = {"target_type": "continuous" if y.dtype.kind == "f" else "binary"} | params
    encoder = seeded(found, params, seed)
    encoder.fit(column) if y is None else encoder.fit(column, y)
    return encoder


def _level_rows(spec: Spec, reader: TextReader, levels: list[str]) -> np.ndarray:
    try:
        return reader.rows(levels)
    except CatbenchError, MemoryError:
        raise
    except FAILURES as error:
        raise _refusal(spec, error) from None


def _unseen_rows(reader: TextReader, levels: list[str]) -> np.ndarray | None:
    """What it makes of text like none of the levels, then of text like some of them. None if it refuses."""
    like = [f"{level} ~" for level in levels[:: len(levels) // _PROBES + 1]]
    try:
        return reader.rows([_UNSEEN, *sorted(set(like) - set(levels))])
    except FAILURES:
        return None


def _role(table: np.ndarray, category: Category, supervised: bool) -> Role:
    """Columns on an arbitrary scale are ranks, which models rescale. Flags and embeddings keep their own."""
    if supervised:
        inside = category.response.min() <= table.min() and table.max() <= category.response.max()
        return "effect" if inside else "rank"
    return "flag" if table.shape[1] != 1 and (table.std(axis=0) <= 1).all() else "rank"


def _column(cells: Any, as_series: bool) -> Any:
    from pandas import Series

    series = Series(cells, dtype=object, name="level")
    return series if as_series else series.to_frame()


def _refusal(spec: Spec, error: BaseException) -> CatbenchError:
    cause = cause_of(error)
    return CatbenchError(f"{spec.label} cannot turn a column of text into numbers ({cause}). Check its parameters.")
