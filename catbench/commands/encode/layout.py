"""Which columns an encoded table has, in what order, and under what names."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from catbench.data.schema import COPIED, DROPPED, SPARSE_PREFIX, Column, Schema
from catbench.encoders.features import Codebook, Features
from catbench.encoders.registry import CROSS
from catbench.io.names import unique_names


@dataclass(frozen=True)
class Piece:
    """Neighbouring output columns with one origin: copied cells, one of the numbers, or one codebook."""

    origin: Literal["copy", "number", "codebook"]
    source: str
    names: list[str]
    index: int = 0  # Among the kept numbers, or among the codebooks.
    needed: bool = True  # False for a copy that a new table may lack, such as the target.


class OutputColumn(NamedTuple):
    column: str
    source: str
    method: str
    level: str | None  # The level, bit, bucket or class that the column stands for.


def table_layout(schema: Schema, features: Features) -> list[Piece]:
    """The input's columns in their order, with categories, ordinals and yes/no words replaced where they stand."""
    encoded: dict[str, list[Piece]] = {}
    for piece in [*_number_pieces(schema, features), *_codebook_pieces(schema, features)]:
        encoded.setdefault(piece.source, []).append(piece)
    pieces: list[Piece] = []
    for place, column in enumerate([*schema.columns, None]):
        if schema.target is not None and place == schema.target_place:
            pieces.append(_copy(schema.target.name, needed=False))
        if column is None:
            break
        if column.left_out is None and column.levels:
            pieces += encoded.get(column.name, [])
        elif _is_copied(column, column.name in encoded):
            pieces.append(_copy(column.name, needed=column.left_out in (None, COPIED) and column.kind != "text"))
    return _with_unique_names(pieces)


def matrix_layout(schema: Schema, features: Features) -> list[Piece]:
    """The columns of the Matrix that models see."""
    books = sorted(_codebook_pieces(schema, features), key=lambda p: features.codebooks[p.index].role == "indicator")
    return _with_unique_names([*_number_pieces(schema, features), *books])


def describe(pieces: list[Piece], schema: Schema, features: Features) -> list[OutputColumn]:
    numbers, columns = features.numbers(schema), []
    for piece in pieces:
        if piece.origin == "codebook":
            book = features.codebooks[piece.index]
            labelled = zip(piece.names, book.labels, strict=True)
            columns += [OutputColumn(name, piece.source, book.method, label or None) for name, label in labelled]
        else:
            number = None if piece.origin == "copy" else numbers[piece.index]
            method = "copy" if number is None else CROSS if number.partner else number.column.kind
            columns.append(
                OutputColumn(piece.names[0], piece.source, "scaled" if method == "numeric" else method, None)
            )
    return columns


def _is_copied(column: Column, kept_as_number: bool) -> bool:
    """Not if the user left it out: by name, by --max-missing or by --min-correlation."""
    if column.left_out is None:
        return kept_as_number
    return column.left_out != DROPPED and not column.left_out.startswith(SPARSE_PREFIX)


def _copy(name: str, needed: bool) -> Piece:
    return Piece("copy", name, [name], needed=needed)


def _number_pieces(schema: Schema, features: Features) -> list[Piece]:
    kept = features.numbers(schema)
    return [Piece("number", number.column.name, [number.name], index) for index, number in enumerate(kept)]


def _codebook_pieces(schema: Schema, features: Features) -> list[Piece]:
    categories, numbers = features.categories(schema), {number.name for number in features.numbers(schema)}
    return [
        Piece("codebook", source := categories[book.category].name, _names(source, book, source in numbers), index)
        for index, book in enumerate(features.codebooks)
        if book.labels
    ]


def _names(source: str, book: Codebook, also_a_number: bool) -> list[str]:
    alone = f"{source}_{book.method}" if also_a_number else source
    return [f"{source}_{label}" if label else alone for label in book.labels]


def _with_unique_names(pieces: list[Piece]) -> list[Piece]:
    """A column that keeps its own name has first claim on it."""
    owners = {piece.source: piece for piece in reversed(pieces) if piece.names == [piece.source]}
    others = [piece for piece in pieces if owners.get(piece.source) is not piece]
    names = iter(unique_names((name for piece in others for name in piece.names), owners))
    return [
        piece if owners.get(piece.source) is piece else replace(piece, names=[next(names) for _ in piece.names])
        for piece in pieces
    ]
