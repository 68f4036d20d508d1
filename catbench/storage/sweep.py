"""Many rows through small trees, with one bit for each row.

A walk pays for each row and each node on its path. A sweep puts every split to all rows, but to 64 of them in one
operation, and asks a question that several trees share only once. On boosted trees that beats the libraries' own code.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from catbench.storage.predictors import Nodes, filled

_MOST_LEAVES = 1024  # In one tree. Past this, the libraries' walk is the quicker.
_FEWEST_ROWS, _ROWS_PER_LEAF = 64, 4  # With fewer rows, a walk is over before a sweep is under way.
_WORD = 64
_CHUNK_ROWS = 8192  # Enough to hide the cost of calling NumPy for each tree.
_CHUNK_CELLS = 4_000_000  # Of the columns that are read: 16 MB.
_CHUNK_BITS = 512_000_000  # Of the answers to all questions: 64 MB.
# These keep the arrays that are being worked on in the processor's cache.
_QUESTIONS_AT_ONCE, _LEAVES_AT_ONCE = 16, 4096


class Splits(NamedTuple):
    """What each inner node asks of its column. The arrays `limit` and `gap_flips` have an entry for each node."""

    limit: np.ndarray  # float32. From this value on, rows go right, unless the node lists levels.
    listing: np.ndarray  # Ascending: a node, once for each level that it lists.
    levels: np.ndarray  # Those levels.
    listed_go_left: bool
    gap_flips: np.ndarray  # Whether NaN goes the way of a large value or a listed level.
    absent: float  # What an entry stands for that a sparse matrix leaves out.


class _Step(NamedTuple):
    """The inner nodes at one depth: their places in a group's rows of bits, their questions and their children."""

    nodes: np.ndarray
    questions: np.ndarray
    no: np.ndarray
    yes: np.ndarray


class _Group(NamedTuple):
    """Trees that are swept together. Their leaves take the first places, as in `leaves`."""

    leaves: np.ndarray  # Nodes: a power of two × trees.
    roots: np.ndarray
    places: int
    steps: list[_Step]


class Sweep:
    def __init__(self, nodes: Nodes, splits: Splits) -> None:
        self._absent, inner = splits.absent, nodes.children[:, 0] >= 0
        self._used, column = np.unique(nodes.feature, return_inverse=True)
        self._sets, listed = np.unique(splits.listing, return_counts=True)
        by_limit = np.setdiff1d(np.flatnonzero(inner), self._sets)
        self._limits, limit_places = _distinct(column[by_limit], splits.limit[by_limit])
        self._levels, level_places = _distinct(column[splits.listing], splits.levels.astype(np.float32))
        # Longest first, so that the sets with more than k levels are the first ones.
        order = np.argsort(-listed, kind="stable")
        starts, listed = (listed.cumsum() - listed)[order], listed[order]
        self._members = [level_places[starts[listed > k] + k] for k in range(listed.max(initial=0))]

        question = np.zeros(len(inner), np.int64)
        question[by_limit] = limit_places
        question[self._sets[order]] = len(self._limits[0]) + np.arange(len(order))
        self._count = len(self._limits[0]) + len(order)
        flips = np.flatnonzero(inner & splits.gap_flips)
        self._flipped, first, which = np.unique(question[flips], return_index=True, return_inverse=True)
        self._flipped_columns, question[flips] = column[flips[first]], self._count + which

        children = nodes.children.copy()
        if splits.listed_go_left:
            children[self._sets] = children[self._sets, ::-1]
        self._groups = list(_groups(nodes.roots, children, question))

    @staticmethod
    def suits(most_leaves: int, x: Any) -> bool:
        enough = _FEWEST_ROWS + _ROWS_PER_LEAF * most_leaves
        return bool(most_leaves <= _MOST_LEAVES and x.shape[0] >= enough and x.dtype == np.float32)

    def sums(self, x: Any, values: np.ndarray, outputs: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Rows × outputs. From `start` on, each tree in turn adds its leaf's value to its own output."""
        sums = np.repeat(start[:, None], x.shape[0], axis=1)
        most = min(_CHUNK_CELLS // len(self._used), _CHUNK_BITS // (2 * self._count + len(self._levels[0]) + 1))
        parts = -(-x.shape[0] // max(min(_CHUNK_ROWS, most), _WORD))
        step = -(-x.shape[0] // parts)
        for at in range(0, x.shape[0], step):
            answers, own, output = self._answers(x[at : at + step]), sums[:, at : at + step], iter(outputs.tolist())
            for group in self._groups:
                for table, leaves in zip(values[group.leaves.T], _leaves(group, answers, own.shape[1]), strict=True):
                    own[next(output)] += table.take(leaves, mode="wrap")
        return sums.T

    def _answers(self, x: Any) -> np.ndarray:
        """Questions × words, with a bit for each row."""
        shape = (len(self._used), -(-x.shape[0] // _WORD) * _WORD)
        if isinstance(x, np.ndarray):
            columns = np.zeros(shape, np.float32)
            columns[:, : x.shape[0]] = x.T[self._used]
        else:
            columns = filled(x.T.tocsr()[self._used], self._absent, shape)
        answers = np.zeros((self._count + len(self._flipped), columns.shape[1] // _WORD), np.uint64)
        _ask(np.greater_equal, columns, *self._limits, answers)
        is_level = np.empty((len(self._levels[0]), answers.shape[1]), np.uint64)
        _ask(np.equal, columns, *self._levels, is_level)
        for members in self._members:
            answers[len(self._limits[0]) :][: len(members)] |= is_level[members]
        if len(self._flipped):
            answers[self._count :] = answers[self._flipped] | _packed(np.isnan(columns))[self._flipped_columns]
        return answers


def _distinct(columns: np.ndarray, values: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The distinct pairs, and each pair's place among them."""
    _, first, places = np.unique(columns << 32 | values.view(np.uint32), return_index=True, return_inverse=True)
    return (columns[first], values[first]), places


def _packed(truths: np.ndarray) -> np.ndarray:
    return np.packbits(truths, axis=1).view(np.uint64)


def _ask(compare: np.ufunc, columns: np.ndarray, places: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    for at in range(0, len(places), _QUESTIONS_AT_ONCE):
        own = slice(at, min(at + _QUESTIONS_AT_ONCE, len(places)))
        out[own] = _packed(compare(columns[places[own]], values[own, None]))


def _groups(roots: np.ndarray, children: np.ndarray, question: np.ndarray) -> Iterator[_Group]:
    inner, tree, depth = children[:, 0] >= 0, np.full(len(children), -1), np.zeros(len(children), np.int64)
    tree[roots], level = np.arange(len(roots)), roots
    while len(level := level[inner[level]]):
        tree[children[level]], depth[children[level]] = tree[level, None], depth[level, None] + 1
        level = children[level].ravel()
    ordered = np.argsort(tree, kind="stable")
    slots = 2 ** int(np.bincount(tree[~inner & (tree >= 0)]).max() - 1).bit_length()
    place, size = np.zeros(len(children), np.int64), max(_LEAVES_AT_ONCE // slots, 4)
    bounds = np.searchsorted(tree[ordered], np.arange(0, len(roots) + size, size))
    for number, first in enumerate(range(0, len(roots), size)):
        nodes, own_roots = ordered[bounds[number] : bounds[number + 1]], roots[first : first + size]
        ends, forks = nodes[~inner[nodes]], nodes[inner[nodes]]
        ranks = np.arange(len(ends)) - np.searchsorted(tree[ends], tree[ends])
        leaves = np.full((2 ** int(ranks.max()).bit_length(), len(own_roots)), ends[0])
        leaves[ranks, tree[ends] - first] = ends
        place[ends], place[forks] = ranks * len(own_roots) + tree[ends] - first, leaves.size + np.arange(len(forks))
        levels = (forks[depth[forks] == down] for down in range(depth[nodes].max()))
        steps = [_Step(place[level], question[level], *place[children[level]].T) for level in levels]
        yield _Group(leaves, place[own_roots], leaves.size + len(forks), steps)


def _leaves(group: _Group, answers: np.ndarray, rows: int) -> np.ndarray:
    """Trees × rows: the number of the leaf that is reached."""
    reached = np.empty((group.places, answers.shape[1]), np.uint64)
    reached[: group.leaves.size] = 0
    reached[group.roots] = ~np.uint64(0)
    for step in group.steps:
        here, yes = reached.take(step.nodes, axis=0), answers.take(step.questions, axis=0)
        yes &= here
        here ^= yes
        reached[step.no], reached[step.yes] = here, yes
    # A row's number has its highest bit set if the row is in the upper half of the leaves. Fold, and ask again.
    leaves = reached[: group.leaves.size].reshape(*group.leaves.shape, -1)
    numbers = np.zeros((len(group.roots), _WORD * answers.shape[1]), np.min_scalar_type(len(leaves) - 1))
    while half := len(leaves) // 2:
        numbers += numbers
        numbers |= np.unpackbits(np.bitwise_or.reduce(leaves[half:]).view(np.uint8)).reshape(numbers.shape)
        leaves[:half] |= leaves[half:]
        leaves = leaves[:half]
    return numbers[:, :rows]
