import io
import json
import sys
import zipfile
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from conftest import make_table

import catbench
from catbench import CatbenchError, Settings
from catbench.data.splits import all_rows
from catbench.encoders.features import FeaturePlan
from catbench.models.fitting import Encoded
from catbench.models.pipeline import Pipeline
from catbench.models.registry import MODELS, Candidate
from catbench.runner.experiment import open_experiment
from catbench.storage.freezing import freeze
from catbench.storage.saved import SavedMember, SavedModel, profile_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Fewer rounds change nothing about how a model is stored.
SHORT = {"mlp": {"max_iter": 8}} | {name: {"n_estimators": 6} for name in ("rf", "gbr", "xgboost", "lightgbm")}
VARIANTS = [("svr", {"landmarks": 30}), ("rf", {"extra_trees": True}), ("mlp", {"layers": 2})]


def wide_table(classes, rows=200, seed=0):
    """Wide enough under ohe for models to get a sparse matrix."""
    return make_table(rows, seed, classes).assign(shop=[f"s{(row * 7 + seed) % (90 + seed)}" for row in range(rows)])


def fitted_pipelines(experiment, training):
    """Each model under each preset and method, as the library's own estimator."""
    candidates = [
        Candidate(name, name, preset, SHORT.get(name, {})) for name in MODELS for preset in ("default", "library")
    ]
    candidates += [Candidate(name, name, "default", SHORT.get(name, {}) | params) for name, params in VARIANTS]
    for method in ("ohe", "dbe", "target", "native"):
        encoded = Encoded(training, FeaturePlan(method), experiment.objective, (0,))
        for candidate in candidates:
            if method != "native" or candidate.native_levels:
                yield method, candidate, Pipeline(encoded.features, encoded.fit(candidate).learner)


@pytest.fixture(scope="module", params=[0, 2, 4], ids=["regression", "binary", "multiclass"])
def everything(request):
    """A model whose members are every pipeline, frozen, with the live pipelines and rows that they never saw."""
    from threadpoolctl import threadpool_limits

    experiment = open_experiment(wide_table(request.param), Settings(target="y"))
    training, held_out = experiment.dataset.take(np.arange(150)), experiment.dataset.take(np.arange(150, 200))
    codes = held_out.codes.copy()
    codes[::5] = [len(levels) for levels in held_out.levels]
    held_out = replace(held_out, codes=codes, levels=[[*levels, "new"] for levels in held_out.levels])
    with threadpool_limits(1):
        live = list(fitted_pipelines(experiment, training))
        members = [SavedMember(m, f"{c.name} {c.preset} {c.params}", 1 / len(live), freeze(p, c)) for m, c, p in live]
    result = experiment.result("ensemble", [replace(all_rows(experiment.dataset), test=np.arange(9))], [])
    dataset, objective = experiment.dataset, experiment.objective
    saved = SavedModel(dataset.schema, objective, members, profile_of(dataset, objective), result)
    return catbench.Model(saved), [pipeline for *_, pipeline in live], held_out, request.param


def test_frozen_copies_agree_with_the_live_estimators(everything):
    model, live, rows, _ = everything
    assert any(pipeline.learner.form.sparse for pipeline in live)
    for member, pipeline in zip(model.saved.members, live, strict=True):
        close = np.isclose(member.pipeline.predict(rows), pipeline.predict(rows), rtol=2e-3, atol=2e-3)
        # Neighbours at the same distance may be chosen in another order.
        assert close.mean() >= (0.9 if member.model.startswith("knn") else 1), (member.method, member.model)


def test_a_row_gets_the_same_answer_alone_as_in_a_batch(everything):
    model, _, rows, _ = everything
    for member in model.saved.members:
        single = msgspec.structs.replace(model.saved, members=[msgspec.structs.replace(member, weight=1.0)])
        alone = np.concatenate([single.predict_rows(rows.take(np.array([row]))) for row in range(6)])
        np.testing.assert_array_equal(alone, single.predict_rows(rows)[:6], f"{member.method} {member.model}")


def test_a_new_process_predicts_exactly_the_same(everything, cli, tmp_path):
    model, _, _, classes = everything
    wide_table(classes, 40, seed=3).to_csv(tmp_path / "new.csv", index=False)
    catbench.predict(model, tmp_path / "new.csv", output=tmp_path / "here.csv", proba=bool(classes))
    model.save(tmp_path / "m.catbench")
    done = cli("predict", "m.catbench", "new.csv", "-o", "-", *["--proba"] * bool(classes), fresh=True)
    assert done.stdout == (tmp_path / "here.csv").read_text()
    with zipfile.ZipFile(tmp_path / "m.catbench") as archive:
        for name in set(archive.namelist()) - {"catbench.json"}:
            assert np.load(io.BytesIO(archive.read(name)), allow_pickle=False).dtype.kind in "biuf"


@pytest.fixture(scope="module")
def tree_model():
    return catbench.train(make_table(), "y", method="dbe", model="tree", repeats=2, cache=False)


@pytest.fixture
def saved(tree_model, tmp_path):
    tree_model.save(tmp_path / "m.catbench")
    return tmp_path / "m.catbench"


def rewrite(path, change):
    """`change` takes the manifest and the other members, and edits them in place."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("catbench.json"))
    change(manifest, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"catbench.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def predictor(manifest):
    return manifest["content"]["members"][0]["pipeline"]["learner"]["predictor"]


def test_cut_or_corrupted_files_are_refused_or_unharmed(saved, tree_model, table):
    whole, expected = saved.read_bytes(), tree_model.predict(table)
    for length in (0, 3, len(whole) // 2, len(whole) - 1):
        saved.write_bytes(whole[:length])
        with pytest.raises(CatbenchError, match="not a whole"):
            catbench.load(saved)
    refused = 0
    for place in range(0, len(whole), 37):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert catbench.load(saved).predict(table).equals(expected)
        except CatbenchError:
            refused += 1
    assert refused > len(whole) / 37 / 2


def test_foreign_and_newer_files_are_refused(saved, table_file, tmp_path):
    np.savez(tmp_path / "other.npz", np.ones(3))
    catbench.encode(table_file, "dbe", save=tmp_path / "encoder.catbench")
    rewrite(saved, lambda manifest, _: manifest.update(format=99))
    for name, message in (
        ("table.csv", "another kind of file"),
        ("other.npz", "zip file without catbench.json"),
        ("encoder.catbench", "holds a saved encoder"),
        ("m.catbench", "format 99, from a newer catbench"),
        ("absent", "Cannot read"),
    ):
        with pytest.raises(CatbenchError, match=message):
            catbench.load(tmp_path / name)


@pytest.mark.parametrize(
    ("field", "spoil"),
    [
        ("values", lambda array: array.astype(object)),
        ("children", np.zeros_like),
        ("feature", lambda array: array + 99),
    ],
    ids=["a pickled array", "a tree that loops", "a column that is not there"],
)
def test_unsound_arrays_are_refused(saved, field, spoil):
    def change(manifest, members):
        name, buffer = predictor(manifest)[field], io.BytesIO()
        np.save(buffer, spoil(np.load(io.BytesIO(members[name]))))
        members[name] = buffer.getvalue()

    rewrite(saved, change)
    with pytest.raises(CatbenchError, match="not a whole"):
        catbench.load(saved)


@pytest.mark.parametrize(
    ("path", "classes"),
    [
        ("sklearn.linear_model:HuberRegressor", 0),
        ("sklearn.naive_bayes:GaussianNB", 3),
        ("catboost:CatBoostRegressor(iterations=5)", 0),
        ("catboost:CatBoostClassifier(iterations=5)", 2),
    ],
)
def test_imported_estimators_load_with_leave(tmp_path, path, classes):
    package = path.replace(":", ".").partition(".")[0]
    pytest.importorskip(package)
    table = make_table(classes=classes)
    model = catbench.train(table, "y", method="dbe", model=path, repeats=1, jobs=1)
    model.save(saved := tmp_path / "m.catbench")
    with pytest.raises(CatbenchError, match=f"pass --allow-import {package}$"):
        catbench.load(saved)
    assert catbench.load(saved, package).predict(table, bool(classes)).equals(model.predict(table, bool(classes)))


def test_a_file_imports_nothing_that_was_not_allowed(table, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "homemade.py").write_text("from troublemakers import Steady\nclass Mine(Steady): pass")
    catbench.train(table, "y", model="homemade:Mine", repeats=1).save(saved := tmp_path / "m.catbench")
    del sys.modules["homemade"]
    # What counts is what the file holds, and not what it says that it holds.
    rewrite(saved, lambda manifest, _: predictor(manifest).update(path="sklearn.linear_model:Ridge"))
    for allowed, refused in (((), "sklearn"), ("sklearn", "homemade")):
        with pytest.raises(CatbenchError, match=f"imports {refused}"):
            catbench.load(saved, allowed)
    assert "homemade" not in sys.modules
    assert len(catbench.load(saved, "sklearn,homemade").predict(table)) == len(table)

    del sys.modules["homemade"]
    (tmp_path / "homemade.py").unlink()
    with pytest.raises(CatbenchError, match="Install the version that it was saved with"):
        catbench.load(saved, "sklearn,homemade")
