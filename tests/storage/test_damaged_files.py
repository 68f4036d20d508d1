"""A stranger's file is refused, or predicts. It never hangs, crashes, fills the memory or runs anything unasked."""

import io
import json
import random
import re
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import catbench
from catbench import CatbenchError
from catbench.storage import archive, boosters

STORED = Path(__file__).parents[1] / "stored" / f"format-{archive.FORMAT}"
ODD_VALUES = [None, True, -1, 0, 1, 2, 10**9, 10**30, -0.5, 1e308, "", "x", "softmax", "native", "date", [], [[]], {}]


class Opened:
    """A saved file, taken apart for editing."""

    def __init__(self, path, predictor=None):
        with zipfile.ZipFile(path) as file:
            self.files = {name: file.read(name) for name in file.namelist()}
        self.manifest = json.loads(self.files.pop("catbench.json"))
        self.content = self.manifest["content"]
        if predictor:
            self.keep(next(member for member in self.content["members"] if f'"{predictor}"' in json.dumps(member)))

    def keep(self, member):
        self.content["members"] = [member | {"weight": 1.0}]
        self.learner = member["pipeline"]["learner"]
        self.predictor = self.learner["predictor"]

    def array(self, name):
        return np.load(io.BytesIO(self.files[name]))

    def put(self, name, array):
        np.save(buffer := io.BytesIO(), np.frombuffer(array, np.uint8) if isinstance(array, bytes) else array)
        self.files[name] = buffer.getvalue()

    def write(self, path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
            for name, content in ({"catbench.json": json.dumps(self.manifest)} | self.files).items():
                file.writestr(name, content)
        return path


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list) and key not in ("settings", "versions", "cells"):
            yield from places(inner)


def spoil_bytes(content, draw):
    if content.startswith(b"tree") and draw.random() < 0.7:
        number = draw.choice(list(re.finditer(rb"-?[\d.]+", content[: content.index(b"end of trees")])))
        value = draw.choice([b"", b"0", b"1", b"-1", b"-2", b"7", b"99999999999", b"nan", b"1 1"])
        return content[: number.start()] + value + content[number.end() :]
    place = draw.randrange(len(content))
    rest = b"" if draw.random() < 0.1 else content[place + 1 :]
    return content[:place] + bytes([draw.choice([0, 1, 2, 127, 255])]) + rest


def spoil_array(array, draw):
    if array.dtype == np.uint8:
        return spoil_bytes(array.tobytes(), draw)
    changed = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
    if array.size:
        odd = [np.nan, np.inf, 1e300] if array.dtype.kind == "f" else [-2, 2**40]
        changed.flat[draw.randrange(array.size)] = draw.choice([-1, 0, 1, *odd])
    others = [array[:-1], array[:0], array.T, array[None], array.astype(bool), array.astype("f4"), array.sum()]
    return changed if draw.random() < 0.5 else draw.choice(others)


def spoiled(path, draw):
    file = Opened(path)
    if "members" in file.content:
        file.keep(draw.choice(file.content["members"]))
    spots = list(places(file.content))
    arrays = [holder[key] for holder, key in spots if str(holder[key]).startswith("arrays/")]
    booster = getattr(file, "predictor", {}).get("content")
    if draw.random() < 0.5:
        name = booster or draw.choice(arrays)
        file.put(name, spoil_array(file.array(name), draw))
    elif draw.random() < 0.2:
        holder, key = draw.choice(spots)
        del holder[key]
    else:
        holder, key = draw.choice(spots)
        holder[key] = draw.choice([*ODD_VALUES, draw.choice(arrays)])
    return file


def use(path, kind, rows):
    if kind == "encoder":
        return catbench.encode(rows, using=path)
    predicted = catbench.predict(path, rows, proba=kind == "classes").table
    assert not predicted.isna().to_numpy().any()
    return predicted


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", ["regression", "classes", "encoder"])
def test_a_spoiled_file_is_refused_or_works(kind, tmp_path, monkeypatch):
    refused = 0
    for seed in range(100):
        # Every other time, boosters go through their libraries as they do for many rows.
        monkeypatch.setattr(boosters, "_WALKS_PER_IMPORT", seed % 2 * 10**6)
        path = spoiled(STORED / f"{kind}.catbench", random.Random(seed)).write(tmp_path / "m.catbench")
        try:
            use(path, kind, STORED / "new.csv")
        except CatbenchError:
            refused += 1
    assert refused > 40


def edited_booster(library, pattern, replacement):
    file = Opened(STORED / "regression.catbench", library)
    name = file.predictor["content"]
    content, count = re.subn(pattern, replacement, file.array(name).tobytes(), count=1, flags=re.DOTALL)
    assert count
    file.put(name, content)
    return file


@pytest.mark.parametrize(
    "edit",
    [
        ("lightgbm", rb"left_child=-?\d+", b"left_child=0"),
        ("lightgbm", rb"right_child=.*", b"right_child=1"),
        ("lightgbm", rb"split_feature=\d+", b"split_feature=999"),
        ("xgboost", rb"(left_children\[\$l#L.{12}).{4}", b"\\1\0\0\0\1"),
        ("xgboost", rb"right_children.*", b""),
        ("xgboost", rb"^", b"[#L\0\0\0\0\0\0\0\1" * 100_000),
    ],
    ids=["loop", "cut", "column", "xgboost loop", "xgboost cut", "xgboost nesting"],
)
def test_unsound_boosters_are_refused(edit, tmp_path):
    with pytest.raises(CatbenchError, match="not a whole"):
        catbench.load(edited_booster(*edit).write(tmp_path / "m.catbench"))


def huge_header(file):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    file.files[file.predictor["weights"][0]] = buffer.getvalue()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.content.update(members=[]),
        lambda file: file.content["members"][0].update(weight=-1),
        lambda file: file.content["members"][0].update(weight=5),
        lambda file: file.content["schema"]["columns"].pop(),
        lambda file: file.content["schema"]["columns"][0]["levels"].pop(),
        lambda file: file.content["schema"].update(task="classification"),
        lambda file: file.files.update({"catbench.json": "[" * 100_000}),
        lambda file: file.files.update({"catbench.json": "[" + "[]," * 1_000_000 + "[]]"}),
        lambda file: file.put(file.predictor["weights"][0], np.zeros((3_000_000, 1))),
        lambda file: file.put(file.content["profile"]["fingerprints"], np.zeros(3_000_000, np.uint64)),
        huge_header,
    ],
)
def test_unsound_parts_are_refused_in_little_memory(spoil, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_FREE_BYTES", 10_000_000)  # So that small bombs stand for large ones.
    spoil(file := Opened(STORED / "regression.catbench", "ridge"))
    path = file.write(tmp_path / "m.catbench")
    tracemalloc.start()
    try:
        with pytest.raises(CatbenchError, match="not a whole"):
            catbench.load(path)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_large_sound_model_loads_however_well_it_packs(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_FREE_BYTES", 1_000_000)
    file = Opened(STORED / "regression.catbench", "mlp(units=4)")
    expected = use(file.write(tmp_path / "m.catbench"), "regression", STORED / "new.csv")
    (first, second), bias, idle = file.predictor["weights"], file.predictor["biases"][0], (0, 200_000)
    for name, padding in ((first, [(0, 0), idle]), (second, [idle, (0, 0)]), (bias, [idle])):
        file.put(name, np.pad(file.array(name), padding))
    assert use(file.write(tmp_path / "m.catbench"), "regression", STORED / "new.csv").equals(expected)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return type(self), (self.path,)


@pytest.mark.parametrize("allowed", ["", "numpy", "sklearn"])
@pytest.mark.parametrize("path", ["numpy.dtype", "collections.OrderedDict", "sklearn.linear_model:Ridge"])
def test_no_foreign_part_runs_without_leave(path, allowed, tmp_path):
    from skops.io import dumps

    with zipfile.ZipFile(io.BytesIO(dumps(MakesAFolder(str(tmp_path / "proof"))))) as packed:
        index = json.loads(packed.read("schema.json")) | {"__module__": "os", "__class__": "mkdir"}
    with zipfile.ZipFile(payload := io.BytesIO(), "w") as packed:
        packed.writestr("schema.json", json.dumps(index))
    file = with_foreign(path, payload.getvalue()).write(tmp_path / "m.catbench")
    with pytest.raises(CatbenchError, match="--allow-import"):
        catbench.load(file, allowed)
    assert not (tmp_path / "proof").exists()
    with pytest.raises(CatbenchError):
        catbench.load(file, "os,numpy,collections,sklearn")
    assert (tmp_path / "proof").exists()


def test_leave_for_one_package_is_not_leave_for_another(tmp_path):
    from sklearn.linear_model import Ridge
    from skops.io import dumps

    with pytest.raises(CatbenchError, match="imports sklearn"):
        catbench.load(with_foreign("numpy.dtype", dumps(Ridge())).write(tmp_path / "m.catbench"), "numpy")


def with_foreign(path, payload):
    file = Opened(STORED / "regression.catbench", "ridge")
    file.put("arrays/payload.npy", payload)
    part = {"type": "foreign-model", "path": path, "content": "arrays/payload.npy", "classifies": False}
    file.learner["predictor"] = part
    return file
