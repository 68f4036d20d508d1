"""XGBoost's binary JSON format, read into arrays and written back as JSON. See `boosters`."""

from collections.abc import Callable
from typing import Any, Self

import msgspec
import numpy as np

from catbench.storage.predictors import Nodes, linked, sigmoid
from catbench.storage.sweep import Splits, Sweep

_LEVELS = 2**24  # XGBoost takes no higher code.
_NUMBER_TYPES = {b"i": "i1", b"U": "u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_BYTES_PER_VALUE = 12  # The fewest in a real model, on average. More values would only cost time and memory.
_LOGISTIC = ("binary:logistic", "reg:logistic")
EXPONENTIAL = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox")


class XGBoostTrees(Nodes):
    """`roots` holds all trees of the first output, then those of the next."""

    width: int
    outputs: int
    objective: str
    base: np.ndarray  # Per output, the margin before any tree.
    ends: np.ndarray  # Per root, where its tree's nodes end.
    value: np.ndarray  # A leaf's value; at an inner node, the least value that goes right.
    missing_left: np.ndarray
    is_native: np.ndarray
    right_levels: np.ndarray  # Sorted: node * _LEVELS + level, for each level that goes right.
    hessians: np.ndarray  # Per node, their sum over the training rows that reached it.

    @classmethod
    def read(cls, content: bytes) -> Self:
        learner = _BinaryJson(content).value()["learner"]
        booster, settings = learner["gradient_booster"], learner["learner_model_param"]
        model, objective = booster.get("gbtree", booster)["model"], learner["objective"]["name"]
        trees, output = model["trees"], np.asarray(model["tree_info"], np.int64)
        outputs = max(int(settings["num_class"]), 1)
        if trees and "leaf_weights" in trees[0]:
            if outputs * sum(len(tree["left_children"]) for tree in trees) > len(content):
                raise ValueError("XGBoost's leaves are incomplete")
            trees = [_one_output(tree, output, outputs) for tree in trees for output in range(outputs)]
            output = np.arange(len(trees)) % outputs
        if not trees or not np.array_equal(np.sort(output), np.arange(len(trees)) // (len(trees) // outputs or 1)):
            raise ValueError("XGBoost's model is incomplete")
        sizes = np.array([len(tree["left_children"]) for tree in trees])
        first = sizes.cumsum() - sizes

        def joined(key: str, kind: type = np.int64, lengths: np.ndarray = sizes) -> np.ndarray:
            if not np.array_equal([len(tree[key]) for tree in trees], lengths):
                raise ValueError(f"XGBoost's {key} is incomplete")
            return np.concatenate([tree[key] for tree in trees]).astype(kind).reshape(lengths.sum())

        local = np.column_stack([joined("left_children"), joined("right_children")])
        leaf, tree = local[:, 0] < 0, np.repeat(np.arange(len(trees)), sizes)
        if sizes.min() < 1 or ((local < 1) | (local >= sizes[tree, None]))[~leaf].any():
            raise ValueError("a tree's nodes do not lead to its leaves")
        is_native = (joined("split_type") > 0) & ~leaf
        value = np.where(is_native, 0, joined("split_conditions", np.float32))
        if len(dropout := (booster | model).get("weight_drop", ())):  # Newer XGBoost has it in the model.
            value[leaf] *= np.asarray(dropout, np.float32)[tree[leaf]]

        sets, counts = (np.array([len(tree[key]) for tree in trees]) for key in ("categories_nodes", "categories"))
        owners = joined("categories_nodes", lengths=sets) + np.repeat(first, sets)
        levels, set_sizes = joined("categories", lengths=counts), joined("categories_sizes", lengths=sets)
        if set_sizes.max(initial=0) > len(levels) or set_sizes.sum() != len(levels) or (levels // _LEVELS).any():
            raise ValueError("XGBoost's sets of levels are incomplete")
        right_levels = np.sort(np.repeat(owners, set_sizes) * _LEVELS + levels)
        right_levels = right_levels[is_native[right_levels // _LEVELS]]
        base = _margin(np.array(settings["base_score"].strip("[]").split(",", outputs), np.float32), objective)
        has_levels = np.bincount(right_levels // _LEVELS, minlength=len(leaf)) > 0
        if not (np.isfinite(value).all() and np.isfinite(base).all() and has_levels[is_native].all()):
            raise ValueError("XGBoost's values are incomplete")
        order = np.argsort(output, kind="stable")
        return cls(
            first[order],
            np.where(leaf[:, None], -1, local + first[tree, None]),
            np.where(leaf, 0, joined("split_indices")),
            int(settings["num_feature"]),
            outputs,
            objective,
            np.broadcast_to(base, output.max() + 1).reshape(outputs),
            (first + sizes)[order],
            value,
            joined("default_left") > 0,
            is_native,
            right_levels,
            joined("sum_hessian", np.float64),
        )

    @property
    def highest_level(self) -> int:
        return int((self.right_levels % _LEVELS).max(initial=0))

    def margins(self, x: Any) -> np.ndarray:
        sums = []
        for leaves in self.leaves(x, self._goes_right, absent=np.nan):
            values = self.value[leaves].reshape(-1, self.outputs, len(self.roots) // self.outputs)
            values[:, :, 0] += self.base
            sums.append(values.cumsum(axis=2)[:, :, -1].copy())
        return np.vstack(sums)

    @property
    def most_leaves(self) -> int:
        return int((self.ends - self.roots).max() + 1) // 2

    def swept(self) -> Callable[[Any], np.ndarray]:
        listing, levels = np.divmod(self.right_levels, _LEVELS)
        sweep = Sweep(self, Splits(self.value, listing, levels, False, ~self.missing_left, np.nan))
        outputs = np.repeat(np.arange(self.outputs), len(self.roots) // self.outputs)
        return lambda x: sweep.sums(x, self.value, outputs, self.base)

    def linked(self, margins: np.ndarray) -> np.ndarray:
        if self.objective in _LOGISTIC:
            margins = sigmoid(margins)
        elif self.objective in EXPONENTIAL:
            margins = linked(margins, "exp")
        elif self.objective == "multi:softprob":
            margins = linked(margins, "softmax")
        elif self.objective == "binary:hinge":
            margins = margins > 0
        return margins.astype(np.float32).astype(np.float64)  # As the library rounds.

    def _goes_right(self, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        right, missing = values >= self.value.take(nodes), np.isnan(values)
        if len(self.right_levels):
            native = np.flatnonzero(self.is_native.take(nodes) & ~missing)
            keys = nodes[native] * _LEVELS + values[native].clip(0, _LEVELS - 1).astype(np.int64)
            right[native] = self.right_levels.take(np.searchsorted(self.right_levels, keys), mode="clip") == keys
        return right | (missing & ~self.missing_left.take(nodes)) if missing.any() else right

    def compiled(self) -> Callable[[Any], np.ndarray]:
        booster = self._booster(np.zeros(len(self.value)))
        return lambda x: booster.inplace_predict(x, base_margin=np.tile(self.base, (x.shape[0], 1)))

    def explainer(self) -> Callable[[Any], np.ndarray] | None:
        from xgboost import DMatrix

        if (covers := self.covers(self.hessians)) is None:
            return None
        booster = self._booster(covers)
        return lambda x: booster.predict(
            DMatrix(x, base_margin=np.tile(self.base, (x.shape[0], 1))), pred_contribs=True, validate_features=False
        )

    def _booster(self, covers: np.ndarray) -> Any:
        from xgboost import Booster

        count = len(self.roots)
        in_rounds = np.arange(count).reshape(self.outputs, -1).T.ravel()
        model = {
            "cats": {"enc": [], "feature_segments": [], "sorted_idx": []},
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(count)},
            "iteration_indptr": list(range(0, count + 1, self.outputs)),
            "tree_info": [place % self.outputs for place in range(count)],
            "trees": [self._tree(place, tree, covers) for place, tree in enumerate(in_rounds.tolist())],
        }
        learner = {
            "attributes": {},
            "feature_names": [],
            "feature_types": [],
            "gradient_booster": {"name": "gbtree", "model": model},
            "learner_model_param": {
                "base_score": "[0E0]",
                "boost_from_average": "0",
                "num_class": "0",
                "num_feature": str(self.width),
                "num_target": str(self.outputs),
            },
            "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
        }
        text = msgspec.json.encode({"learner": learner, "version": [3, 2, 0]}, enc_hook=lambda array: array.tolist())
        return Booster(model_file=bytearray(text))

    def _tree(self, place: int, tree: int, covers: np.ndarray) -> dict[str, Any]:
        first, end = self.roots[tree], self.ends[tree]
        children = np.maximum(self.children[first:end] - first, -1)
        inner, parents = np.flatnonzero(children[:, 0] >= 0), np.zeros(end - first, np.int64)
        parents[children[inner]], parents[0] = inner[:, None], 2**31 - 1
        keys = self.right_levels[slice(*np.searchsorted(self.right_levels, [first * _LEVELS, end * _LEVELS]))]
        owners, starts, sizes = np.unique(keys // _LEVELS - first, return_index=True, return_counts=True)
        return dict.fromkeys(("base_weights", "loss_changes"), np.zeros(end - first)) | {
            "id": place,
            "tree_param": {
                "num_deleted": "0",
                "num_nodes": str(end - first),
                "num_feature": str(self.width),
                "size_leaf_vector": "1",
            },
            "left_children": children[:, 0],
            "right_children": children[:, 1],
            "parents": parents,
            "sum_hessian": covers[first:end],
            "split_indices": self.feature[first:end],
            "split_conditions": self.value[first:end],
            "split_type": self.is_native[first:end].astype(np.int8),
            "default_left": self.missing_left[first:end].astype(np.int8),
            "categories": keys % _LEVELS,
            "categories_nodes": owners,
            "categories_segments": starts,
            "categories_sizes": sizes,
        }


def _margin(score: np.ndarray, objective: str) -> np.ndarray:
    """From a prediction back to a sum of leaves."""
    return -np.log(1 / score - 1) if objective in _LOGISTIC else np.log(score) if objective in EXPONENTIAL else score


def _one_output(tree: dict[str, Any], output: int, outputs: int) -> dict[str, Any]:
    """From a tree whose leaves hold a value for every output. A leaf's right child is its row of values."""
    leaf = tree["left_children"] < 0
    values = tree["leaf_weights"].reshape(-1, outputs)[np.where(leaf, tree["right_children"], 0), output]
    return tree | {"split_conditions": np.where(leaf, values, tree["split_conditions"])}


class _BinaryJson:
    """As much of UBJSON as XGBoost writes. Typed lists become arrays."""

    def __init__(self, content: bytes) -> None:
        self._content, self._at, self._values_left = content, 0, len(content) // _BYTES_PER_VALUE

    def value(self) -> Any:
        self._values_left -= 1
        if self._values_left < 0:
            raise ValueError("XGBoost's model holds too many values")
        mark = self._take(1)
        if mark == b"{":
            fields = {}
            while not self._skips(b"}"):
                key = self._text()
                fields[key] = self.value()
            return fields
        if mark == b"[" and self._skips(b"$"):
            kind = np.dtype(_NUMBER_TYPES[self._take(1)])
            return np.frombuffer(self._take(self._length(b"#L") * kind.itemsize), kind)
        if mark == b"[":
            return [self.value() for _ in range(self._length(b"#L"))]
        if mark == b"S":
            return self._text()
        kind = np.dtype(_NUMBER_TYPES[mark])
        return np.frombuffer(self._take(kind.itemsize), kind).item()

    def _text(self) -> str:
        return self._take(self._length(b"L")).decode()

    def _length(self, mark: bytes) -> int:
        if not self._skips(mark):
            raise ValueError("XGBoost's model is garbled")
        return int.from_bytes(self._take(8))

    def _skips(self, mark: bytes) -> bool:
        found = self._content.startswith(mark, self._at)
        self._at += len(mark) if found else 0
        return found

    def _take(self, size: int) -> bytes:
        self._at += size
        if self._at > len(self._content):
            raise ValueError("XGBoost's model is cut short")
        return self._content[self._at - size : self._at]
