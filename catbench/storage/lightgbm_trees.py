"""LightGBM's text format, read into arrays and written back. See `boosters`."""

import re
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from catbench.storage.predictors import Nodes, linked, sigmoid
from catbench.storage.sweep import Splits, Sweep

_WORD = 32  # Levels to each word of a set of levels.
_LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), lambda raw: raw),
    **dict.fromkeys(("lambdarank", "rank_xendcg"), lambda raw: raw),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), lambda raw: linked(raw, "exp")),
    **dict.fromkeys(("binary", "cross_entropy", "multiclassova"), sigmoid),
    "cross_entropy_lambda": lambda raw: np.logaddexp(0, raw),
    "multiclass": lambda raw: linked(raw, "softmax"),
}


class LightGBMTrees(Nodes):
    """The inner nodes of all trees come first, then the leaves."""

    width: int
    outputs: int
    objective: str
    averages: bool
    splits: np.ndarray  # Per tree, the number of inner nodes.
    threshold: np.ndarray
    values: np.ndarray  # Per leaf.
    # Per inner node, where the bits of the levels that go left stand in `words`. Empty for a split on a number.
    set_start: np.ndarray
    set_size: np.ndarray
    words: np.ndarray
    leaf_rows: np.ndarray  # How many training rows reached each leaf.

    @classmethod
    def read(cls, content: bytes) -> Self:
        text, ended, _ = content.partition(b"\nend of trees")

        def lines(key: str) -> list[bytes]:
            return re.findall(rb"\n%b=(.*)" % key.encode(), text)

        def numbers(key: str, count: int, kind: type = np.int64) -> np.ndarray:
            found: np.ndarray = np.fromstring(b" ".join(filter(None, lines(key))), kind, sep=" ")
            if len(found) != count or not np.isfinite(found).all():
                raise ValueError(f"LightGBM's {key} is incomplete")
            return found

        count, outputs = text.count(b"\nTree="), int(numbers("num_tree_per_iteration", 1)[0])
        splits, sets = numbers("num_leaves", count) - 1, numbers("num_cat", count)
        objective = b"".join(lines("objective")).decode().partition(" ")[0]
        if not (ended and count and outputs > 0 and count % outputs == 0 and objective in _LINKS):
            raise ValueError("LightGBM's model is incomplete")
        if not (splits < len(text)).all() or not ((sets >= 0) & (sets <= splits)).all():
            raise ValueError("LightGBM's trees have impossible sizes")
        inner = int(splits.sum())
        local = np.column_stack([numbers("left_child", inner), numbers("right_child", inner)])
        tree, first = np.repeat(np.arange(count), splits), splits.cumsum() - splits
        first_leaf = inner + first + np.arange(count)
        if ((local >= splits[tree, None]) | (~local > splits[tree, None])).any():
            raise ValueError("a tree's nodes do not lead to its leaves")
        children = np.where(local >= 0, first[tree, None] + local, first_leaf[tree, None] + ~local)

        # A split on levels holds, as its threshold, its place among the tree's sets.
        threshold, native = numbers("threshold", inner, np.float64), numbers("decision_type", inner) % 2 == 1
        bounds = numbers("cat_boundaries", int((sets + (sets > 0)).sum()))
        sizes = np.delete(np.diff(bounds), (sets[sets > 0] + 1).cumsum()[:-1] - 1)
        if ((threshold < 0) | (threshold >= sets[tree]))[native].any() or ((sizes < 1) | (sizes > len(text))).any():
            raise ValueError("a tree names a set of levels that is not there")
        place = (sets.cumsum() - sets)[tree[native]] + threshold[native].astype(np.int64)
        if (np.diff(np.sort(place)) == 0).any():
            raise ValueError("two splits share a set of levels")
        set_start, set_size = np.zeros((2, inner), np.int64)
        set_start[native], set_size[native] = (sizes.cumsum() - sizes)[place], sizes[place]
        # Some versions count no rows for a tree of one leaf.
        leaf_rows = np.fromstring(b" ".join(line or b"1" for line in lines("leaf_count")), np.int64, sep=" ")
        if len(leaf_rows) != inner + count:
            raise ValueError("LightGBM's leaf_count is incomplete")
        return cls(
            np.where(splits > 0, first, first_leaf),
            np.vstack([children, np.full((inner + count, 2), -1)]),
            np.append(numbers("split_feature", inner), np.zeros(inner + count, np.int64)),
            int(numbers("max_feature_idx", 1)[0]) + 1,
            outputs,
            objective,
            b"\naverage_output\n" in text,
            splits,
            threshold,
            numbers("leaf_value", inner + count, np.float64),
            set_start,
            set_size,
            numbers("cat_threshold", int(sizes.sum())).astype(np.uint32),
            leaf_rows.clip(1),
        )

    @property
    def highest_level(self) -> int:
        """A level that some split's set reaches, to within a word."""
        return (int(self.set_size.max(initial=0)) - 1) * _WORD

    def margins(self, x: Any) -> np.ndarray:
        shape = (-1, len(self.roots) // self.outputs, self.outputs)
        values = (self.values[leaves - len(self.threshold)] for leaves in self.leaves(x, self._goes_right))
        return np.vstack([part.reshape(shape).cumsum(axis=1)[:, -1].copy() for part in values])

    @property
    def most_leaves(self) -> int:
        return int(self.splits.max()) + 1

    def swept(self) -> Callable[[Any], np.ndarray]:
        threshold = np.append(self.threshold, np.zeros_like(self.values))
        with np.errstate(over="ignore"):
            near = threshold.astype(np.float32)
            limit = np.where(near > threshold, near, np.nextafter(near, np.inf))
        owners = np.repeat(np.arange(len(self.set_size)), self.set_size)
        words = np.arange(len(owners)) - np.searchsorted(owners, owners)
        held = self.words[self.set_start[owners] + words].astype("<u4").view(np.uint8)
        which, bit = np.divmod(np.flatnonzero(np.unpackbits(held, bitorder="little")), _WORD)
        sends_all_right = np.isin(np.arange(len(limit)), np.setdiff1d(owners, owners[which]))  # An empty set.
        limit[sends_all_right] = -np.inf
        sweep = Sweep(self, Splits(limit, owners[which], words[which] * _WORD + bit, True, sends_all_right, 0))
        values, turns = np.append(np.zeros_like(self.threshold), self.values), np.arange(len(self.roots)) % self.outputs
        return lambda x: sweep.sums(x, values, turns, np.zeros(self.outputs))

    def linked(self, margins: np.ndarray) -> np.ndarray:
        return _LINKS[self.objective](margins / (len(self.roots) // self.outputs) if self.averages else margins)

    def _goes_right(self, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        right = values > self.threshold.take(nodes)
        if len(self.words):
            native = np.flatnonzero(self.set_size.take(nodes))
            nodes, values = nodes[native], values[native]
            right[native] = True
            held = (values >= 0) & (values < _WORD * self.set_size[nodes])
            word, bit = np.divmod(values[held].astype(np.int64), _WORD)
            right[native[held]] = (self.words[self.set_start[nodes[held]] + word] >> bit) % 2 == 0
        return right

    def compiled(self) -> Callable[[Any], np.ndarray]:
        booster = self._booster(np.zeros(len(self.feature), np.int64))
        return lambda x: np.asarray(booster.predict(x, raw_score=True))

    def explainer(self) -> Callable[[Any], np.ndarray] | None:
        if (counts := self.covers(np.append(np.ones(len(self.threshold)), self.leaf_rows))) is None:
            return None
        booster = self._booster(counts.astype(np.int64))
        # For sparse rows, the library answers in another form.
        return lambda x: booster.predict(x if isinstance(x, np.ndarray) else x.toarray(), pred_contrib=True)

    def _booster(self, counts: np.ndarray) -> Any:
        from lightgbm import Booster

        header = {
            "version": ["v4"],
            "num_class": [self.outputs],
            "num_tree_per_iteration": [self.outputs],
            "label_index": [0],
            "max_feature_idx": [self.width - 1],
            "feature_names": range(self.width),
            "feature_infos": ["none"] * self.width,
        }
        trees = (self._tree(tree, end, counts) for tree, end in enumerate(self.splits.cumsum()))
        text = "\n\n".join(["tree", *map(_block, (header, *trees)), "end of trees\n"])
        return Booster(model_str=text)

    def _tree(self, tree: int, end: int, counts: np.ndarray) -> dict[str, Any]:
        first = end - self.splits[tree]
        children, sizes = self.children[first:end], self.set_size[first:end]
        local = np.where(children < end, children - first, ~(children - len(self.threshold) - first - tree))
        native = np.flatnonzero(sizes)
        threshold = self.threshold[first:end].copy()
        threshold[native] = np.arange(len(native))
        sets = zip(self.set_start[first + native], sizes[native], strict=True)
        return {
            "Tree": [tree],
            "num_leaves": [end - first + 1],
            "num_cat": [len(native)],
            "split_feature": self.feature[first:end].tolist(),
            "threshold": threshold.tolist(),
            "decision_type": np.sign(sizes).tolist(),
            "left_child": local[:, 0].tolist(),
            "right_child": local[:, 1].tolist(),
            "leaf_value": self.values[first + tree : end + tree + 1].tolist(),
            "leaf_count": counts[len(self.threshold) :][first + tree : end + tree + 1].tolist(),
            "internal_count": counts[first:end].tolist(),
            "cat_boundaries": [0, *sizes[native].cumsum()],
            "cat_threshold": [word for start, size in sets for word in self.words[start : start + size].tolist()],
            "shrinkage": [1],
        }


def _block(fields: dict[str, Any]) -> str:
    return "\n".join(f"{key}={' '.join(map(str, values))}" for key, values in fields.items())
