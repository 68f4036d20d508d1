"""What every method must do. A method added to the registry is covered here unasked."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import make_table
from encoding_cases import dataset_of, fitted, loss, with_noise_column

from catbench.commands.encode.run import encode
from catbench.data.splits import Split
from catbench.encoders.features import FeaturePlan
from catbench.encoders.registry import ALL_METHODS, AUTO, METHODS, resolve_method
from catbench.models.objective import Objective
from catbench.models.registry import Candidate
from catbench.runner.jobs import Job, Workbench

IMPORTED = ["category_encoders:CatBoostEncoder", "sklearn.preprocessing:TargetEncoder", "skrub:StringEncoder"]
FIXED = [*METHODS, "target+count", *IMPORTED]
SUPERVISED = [*(name for name, method in METHODS.items() if method.needs_target), *IMPORTED[:2]]

every_method = pytest.mark.parametrize("method", FIXED)
every_task = pytest.mark.parametrize("classes", [0, 2, 3], ids=["regression", "binary", "multiclass"])


def dense(features, rows):
    return features.transform(rows).dense()


def test_all_keeps_the_methods_that_scripts_rely_on():
    names = "ohe dbe dbe-sorted binary numeric native rule target cluster count hash drop"
    assert set(ALL_METHODS) >= set(names.split())


@pytest.mark.parametrize("method", METHODS)
def test_an_effect_is_in_the_targets_units(method):
    table = make_table()
    books = (fitted(dataset_of(table.assign(y=table.y * unit)), method).features.codebooks for unit in (1, 1000))
    for book, scaled in zip(*books, strict=True):
        if book.role == "effect":
            assert not np.allclose(book.table, scaled.table)


@every_task
@every_method
def test_gives_finite_columns_that_repeat_and_ignore_the_batch(method, classes):
    rows = dataset_of(make_table(classes=classes))
    first, second = fitted(rows, method), fitted(rows, method)
    matrix = first.matrix().dense()
    assert matrix.shape == (len(rows), first.features.width)
    assert matrix.dtype == np.float32
    assert np.isfinite(matrix).all()
    np.testing.assert_array_equal(matrix, second.matrix().dense())
    some = np.array([7, 3, 200])
    np.testing.assert_array_equal(dense(first.features, rows.take(some)), dense(second.features, rows)[some])


@every_method
def test_an_unseen_level_is_counted_and_takes_no_other_levels_code(method):
    rows = dataset_of(make_table())
    is_new = rows.codes[:, 1] == 4
    features = fitted(rows.take(np.flatnonzero(~is_new)), method).features
    books = [book for book in features.codebooks if book.category == 1]
    block = np.hstack([book.encode(rows.codes[:, 1], rows.levels[1]) for book in books])
    if not block.size:
        assert method in ("drop", "words")
        return
    assert features.unseen(rows)[1] == is_new.sum()
    assert not (block[~is_new] == block[is_new][0]).all(axis=1).any()


@every_method
def test_copes_with_one_level_gaps_and_a_level_for_every_row(method):
    table = make_table(30).assign(each=[f"row {row}" for row in range(30)], one=["same"] * 29 + ["other"])
    table.loc[::4, "town"] = None
    rows = dataset_of(table, categorical="each,one")
    result = fitted(rows.take(np.arange(29)), method)
    assert np.isfinite(result.matrix().dense()).all()
    assert np.isfinite(dense(result.features, rows)).all() or method == "native"


@every_task
@pytest.mark.parametrize("method", [*FIXED, AUTO])
def test_held_out_targets_change_no_prediction(method, classes):
    rows, split = dataset_of(make_table(classes=classes)), Split(9, np.arange(180), np.arange(180, 240))
    model = "lightgbm" if method == "native" else "ridge"
    objective = Objective("logloss" if classes else "rmse", False, 0)
    job = Job(method, FeaturePlan(method), split, (Candidate(model, model),), objective, keep_predictions=True)
    changed = replace(rows, target=np.concatenate([rows.y[:180], rows.y[180:][::-1]]))
    (before,), (after,) = Workbench(rows).run(job), Workbench(changed).run(job)
    assert (before.status, before.reason) == ("ok", None)
    assert before.score != after.score
    np.testing.assert_array_equal(before.predictions, after.predictions)


@pytest.mark.parametrize("method", [method for method in FIXED if method not in [*SUPERVISED, "target+count"]])
def test_a_method_that_needs_no_target_ignores_it(method):
    rows = dataset_of(make_table())
    assert not resolve_method(method)[0].method.needs_target
    np.testing.assert_array_equal(
        fitted(rows, method).matrix().dense(), fitted(replace(rows, target=None), method).matrix().dense()
    )


@every_task
@pytest.mark.parametrize("method", SUPERVISED)
def test_training_rows_codes_do_not_carry_their_own_noise(method, classes):
    random = np.random.default_rng(0)
    level, noise = random.integers(0, 400, 1600), random.normal(size=1600)
    signal = random.normal(size=400)[level] + noise
    y = [f"class {k}" for k in np.digitize(signal, [-0.6, 0.6][: classes - 1])] if classes else signal
    result = fitted(dataset_of(make_table(1600)[["age"]].assign(level=[f"l{k}" for k in level], y=y)), method)

    def share_of_noise(matrix):
        x = np.column_stack([np.ones(1600), matrix])
        return 1 - (noise - x @ np.linalg.lstsq(x, noise)[0]).var() / noise.var()

    assert share_of_noise(result.matrix().dense()) < 0.012
    assert share_of_noise(dense(result.features, result.rows)) > 0.024


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("method", [method for method in [*FIXED, AUTO] if method != "native"])
def test_a_saved_encoder_gives_the_same_table(method, classes, tmp_path):
    new = make_table(40, seed=1, classes=classes)
    new.loc[:3, "shop"] = "shop 77"
    path = tmp_path / "saved.catbench"
    direct = encode(make_table(classes=classes), method, target="y", model="ridge", test=new, save=path).test
    allowed = ("skrub",) if method.startswith("skrub") else ()
    assert encode(new, using=path, allow_import=allowed).table.equals(direct)


@every_method
def test_pooling_gives_rare_levels_one_code(method):
    table = make_table()
    table.loc[:2, "town"] = ["rare a", "rare b", "rare c"]
    rows = dataset_of(table)
    features = fitted(rows, method, min_count=3).features
    for book in (book for book in features.codebooks if book.category == 0):
        block = book.encode(rows.codes[:3, 0], rows.levels[0])
        assert (block == block[0]).all()
    assert not any(features.unseen(rows).values())


@pytest.fixture(scope="module")
def noisy():
    return with_noise_column(6000, 2500)


@pytest.mark.parametrize("method", [method for method in METHODS if method != "ohe-dense"])
def test_a_noise_column_never_helps(noisy, method):
    alone, model = noisy[["noise", "y"]], "lightgbm" if method == "native" else "ridge"
    assert loss(alone, method, model, repeats=1) > 0.995 * loss(alone, "drop", repeats=1)


@pytest.mark.parametrize("model", ["ridge", "lightgbm"])
@pytest.mark.parametrize("method", ["target", "dbe-sorted", "cluster", AUTO, "category_encoders:LeaveOneOutEncoder"])
def test_a_noise_column_does_no_harm(noisy, method, model):
    ratio = loss(noisy, method, model, repeats=1) / loss(noisy.drop(columns="noise"), method, model, repeats=1)
    assert ratio == pytest.approx(1, abs=0.02 if method == "target" else 0.06)
