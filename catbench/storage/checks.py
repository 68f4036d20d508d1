"""Whether the parts of a saved file fit together. Each check raises a ValueError that says what does not."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct, structs

from catbench.data.schema import Schema
from catbench.data.texts import BUCKETS
from catbench.encoders.features import Codebook, Features
from catbench.encoders.words import SharedWords
from catbench.models.neighbours import Neighbours, Rows
from catbench.models.pipeline import Constant, Learner, Pipeline
from catbench.storage.boosters import Booster
from catbench.storage.predictors import CalibratedKernel, Kernel, Layers, Trees


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"it has the wrong {what}")


def parts(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    """Every struct, array and number within `value`, with the name of its field."""
    yield name, value
    if isinstance(value, Struct):
        for field, inner in structs.asdict(value).items():
            yield from parts(inner, field)
    elif isinstance(value, list | tuple) and value and not isinstance(value[0], str):
        for inner in value:
            yield from parts(inner, name)


def check_finite(value: object) -> None:
    for name, part in parts(value):
        # A split that sends every number one way has an infinite threshold, and `native` makes an unseen level NaN.
        # Among whole numbers that are read as levels, NaN is the missing one.
        if isinstance(part, Codebook):
            require(_finite(part.table[:-1] if part.role == "native" else part.table), "codes")
        elif isinstance(part, np.ndarray) and name not in ("table", "threshold", "whole_numbers"):
            require(_finite(part), f"numbers in '{name}'")


def check_schema(schema: Schema) -> None:
    names = [column.name for column in schema.columns]
    require(len(set(names)) == len(names) and schema.id in (None, *names), "column names")
    require(0 <= schema.target_place <= len(names), "place for the target")
    require(len(set(schema.classes)) == len(schema.classes), "classes")
    for column in schema.features:
        distinct = len(set(column.levels)) == len(column.levels)
        require(distinct and (column.kind != "boolean" or len(column.levels) in (0, 2)), f"levels of '{column.name}'")


def check_features(features: Features, schema: Schema) -> None:
    _check_readings(features, schema)
    schema = features.views.schema(schema)
    scaling, categories = features.scaling, schema.categories
    count = len(features.number_roles) - sum(len(text.offsets) for text in features.embeddings)
    count -= sum(len(cross.labels) for cross in features.crosses)
    require(_indices(scaling.kept, len(schema.numbers)) and len(scaling.kept) == count, "number columns")
    require(_shaped((count,), scaling.fill, scaling.mean, scaling.centre, scaling.scale), "scales")
    for cross in features.crosses:
        edges, keys = cross.partner.edges, cross.keys
        partners = len(categories) if edges is None else count
        require(0 <= cross.category < len(categories) and 0 <= cross.partner.place < partners, "pairs of columns")
        require((edges is None or edges.ndim == 1) and keys.ndim == 1 and len(keys), "pairs of values")
        require(cross.table.shape == (len(keys) + 1, len(cross.labels)) and _finite(cross.table), "pairs of values")
    for book in features.codebooks:
        require(0 <= book.category < len(categories), "category columns")
        column, width = categories[book.category], len(book.labels)
        what, rows = f"codes for '{column.name}'", len(book.table)
        require(_indices(book.lookup, rows) and len(book.lookup) == len(column.levels) + 1 >= rows - 1, what)
        require(book.table.shape == (rows, 1 if book.role == "indicator" else width), what)
        if book.role == "indicator":
            require(book.reader is None and _indices(book.table[:, 0], width, low=-1), what)
        if isinstance(book.reader, SharedWords):
            require(len(book.reader.words) == width, what)


def _check_readings(features: Features, schema: Schema) -> None:
    """Of doubtful whole numbers, and of free text."""
    views, numbers = features.views, [number.column for number in schema.numbers]
    codes = {place for place, column in enumerate(schema.categories) if column.doubtful}
    require({*views.idle_levels} <= {*views.added_numbers} <= codes, "columns of codes")
    for view in views.added_levels:
        require(0 <= view.number < len(numbers) and numbers[view.number].doubtful, "columns of codes")
        require(
            view.whole_numbers.ndim == 1
            and np.array_equal(view.whole_numbers, np.unique(view.whole_numbers), equal_nan=True),
            "codes",
        )
    for text in features.embeddings:
        require(0 <= text.number < len(numbers) and numbers[text.number].kind == "text", "text columns")
        terms, width = len(text.terms), len(text.offsets)
        require(_indices(text.terms, BUCKETS) and text.idf.shape == (terms,), "terms")
        require(text.weights.shape == (terms, width) and text.offsets.shape == (len(text.labels),), "text weights")


def check_pipeline(pipeline: Pipeline, schema: Schema) -> None:
    features, learner = pipeline.features, pipeline.learner
    check_features(features, schema)
    if (conditioner := learner.form.conditioner) is not None:
        columns, *settings = structs.astuple(conditioner)
        ordinary = features.width - sum(len(book.labels) for book in features.codebooks if book.role == "indicator")
        require(_indices(columns, ordinary) and _shaped(columns.shape, *settings), "scales")
    _check_learner(learner, features, len(schema.classes))


def _check_learner(learner: Learner, features: Features, classes: int) -> None:
    prior, predictor, width = learner.output.prior, learner.predictor, features.width
    require(0 <= learner.output.smoothing <= 1 and (prior is not None) == bool(classes), "kind of output")
    require(prior is None or (prior.shape == (classes,) and prior.min() >= 0 and prior.max() > 0), "class shares")
    outputs = 1 if prior is None else int(np.count_nonzero(prior))
    raw = 1 if getattr(predictor, "link", None) == "logistic" else outputs
    match predictor:
        case Constant(value):
            require(value.shape == (outputs,), "constant")
        case Layers(weights, biases):
            sizes = [width, *map(len, biases)]
            require(weights and sizes[-1] == raw and all(bias.ndim == 1 for bias in biases), "layers")
            require([layer.shape for layer in weights] == list(pairwise(sizes)), "layers")
        case Kernel():
            _check_kernel(predictor, width, raw)
        case CalibratedKernel(pairs, count, slopes, offsets):
            require(count == outputs and _shaped((1 if count == 2 else count,), slopes, offsets), "calibration")
            _check_kernel(pairs, width, count * (count - 1) // 2)
        case Neighbours(rows, answers, count):
            _check_rows(rows, width)
            require(answers.shape == (len(rows), outputs) and 1 <= count <= len(rows), "neighbours")
        case Trees():
            _check_trees(predictor, width, raw)
        case Booster():
            trees, levels = predictor.trees, max((len(book.table) for book in features.codebooks), default=0)
            require(trees.width == width and trees.outputs + predictor.binary == outputs, "booster")
            require(trees.highest_level <= levels, "sets of levels")
            trees.check(width)


def _check_rows(rows: Rows, width: int) -> None:
    require(rows.width == width, "stored rows")
    if rows.starts is None or rows.places is None:
        require(rows.starts is rows.places and rows.values.shape == (len(rows), width), "stored rows")
    else:
        require(_indices(rows.places, width) and rows.values.shape == rows.places.shape, "stored rows")
        require(_indices(rows.starts, len(rows.places) + 1) and (np.diff(rows.starts) >= 0).all(), "stored rows")


def _check_kernel(kernel: Kernel, width: int, outputs: int) -> None:
    _check_rows(kernel.rows, width)
    require(kernel.weights.shape == (len(kernel.rows), outputs) and kernel.bias.shape == (outputs,), "kernel")
    require(kernel.gamma >= 0 and (kernel.linear is None or kernel.linear.shape == (width, outputs)), "kernel")


def _check_trees(trees: Trees, width: int, outputs: int) -> None:
    nodes, turns = len(trees.feature), trees.turns
    require(turns in (1, outputs) and len(trees.roots) % turns == 0, "number of trees")
    require(trees.threshold.shape == (nodes,) and trees.values.shape == (nodes, outputs // turns), "leaves")
    require(trees.bias.shape in ((1,), (outputs,)), "leaves")
    trees.check(width)
    if (sets := trees.left_levels) is not None and trees.level_set is not None:
        require(sets.dtype == bool and sets.ndim == 2 and sets.size, "sets of levels")
        require(_indices(trees.level_set, len(sets), low=-1) and len(trees.level_set) == nodes, "sets of levels")


def _finite(array: np.ndarray) -> bool:
    return not array.size or bool(np.isfinite([array.min(), array.max()]).all())


def _shaped(shape: tuple[int, ...], *arrays: Any) -> bool:
    return all(array.shape == shape for array in arrays)


def _indices(array: np.ndarray, count: int, low: int = 0) -> bool:
    return array.dtype.kind == "i" and array.ndim == 1 and (not array.size or low <= array.min() <= array.max() < count)
