"""What each method computes, against other libraries where they define the same thing."""

import json

import category_encoders
import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from encoding_cases import dataset_of, fitted, loss, records
from sklearn import preprocessing
from sklearn.linear_model import Ridge

from catbench.base.errors import CatbenchError
from catbench.encoders import additive
from catbench.encoders.base import Category, Training
from catbench.encoders.registry import resolve_method


def shop_columns(table, method, **options):
    rows = dataset_of(table, drop="town,size,age", split_duplicates=True, **options)
    return fitted(rows, method).features.transform(rows).dense()


@pytest.mark.parametrize(
    ("method", "other"),
    [
        ("ohe", preprocessing.OneHotEncoder(sparse_output=False)),
        ("ohe-dense", preprocessing.OneHotEncoder(sparse_output=False)),
        ("numeric", preprocessing.OrdinalEncoder()),
        ("rule", preprocessing.OrdinalEncoder()),
        ("count", category_encoders.CountEncoder(normalize=True)),
    ],
)
def test_agrees_with_other_libraries(table, method, other):
    np.testing.assert_allclose(shop_columns(table, method), other.fit_transform(table[["shop"]]), rtol=1e-6)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_target_agrees_with_scikit_learn(classes):
    table = make_table(classes=classes)
    other = preprocessing.TargetEncoder(smooth=7.0).fit(table[["shop"]], table.y)
    np.testing.assert_allclose(shop_columns(table, "target(smoothing=7)"), other.transform(table[["shop"]]), rtol=1e-5)


def test_binary_agrees_with_category_encoders(table):
    # It numbers levels as they appear, and writes the highest bit first.
    other = category_encoders.BinaryEncoder().fit(table[["shop"]].sort_values("shop"))
    np.testing.assert_array_equal(shop_columns(table, "binary"), other.transform(table[["shop"]]).to_numpy()[:, ::-1])
    np.testing.assert_array_equal(shop_columns(table, "rule(limit=20)"), shop_columns(table, "binary"))


def test_pooling_agrees_with_scikit_learn(table):
    other = preprocessing.OneHotEncoder(min_frequency=11, sparse_output=False).fit_transform(table[["shop"]])
    assert other.shape[1] < 19
    np.testing.assert_array_equal(shop_columns(table, "ohe(min_count=11)"), other)


@pytest.mark.parametrize(("levels", "width"), [(2, 1), (3, 2), (4, 2), (5, 3), (16, 4), (17, 5)])
@pytest.mark.parametrize("method", ["dbe", "dbe-sorted"])
def test_dense_codes_take_the_fewest_bits_and_keep_common_levels_apart(method, levels, width):
    table = make_table(40 * levels).assign(shop=[f"s{row % levels}" for row in range(40 * levels)])
    block = shop_columns(table, method)
    assert block.shape[1] == width
    assert set(np.unique(block)) == {0, 1}
    assert len(np.unique(block, axis=0)) == levels


def test_hash_depends_on_the_spelling_alone(table):
    block = shop_columns(table, "hash(buckets=8)")
    assert block.shape[1] == 8
    assert (block.sum(axis=1) == 1).all()
    np.testing.assert_array_equal(shop_columns(table.head(15), "hash(buckets=8)"), block[:15])


def test_cluster_finds_planted_groups(table):
    group = table.shop.str[-2:].astype(int) % 3
    block = shop_columns(table.assign(y=10.0 * group + table.age), "cluster(groups=3)")
    np.testing.assert_array_equal(block.argmax(axis=1), group)


def many_levels(rows=3000, levels=100):
    """The level's effect is skewed, and a number that also bears on the target differs by level."""
    random = np.random.default_rng(3)
    level, effect = random.integers(0, levels, rows), random.exponential(size=levels)
    size = 2 * random.normal(size=levels)[level] + random.normal(size=rows)
    y = effect[level] + size + random.normal(0, 0.3, rows)
    return pd.DataFrame({"shop": [f"s{k:03}" for k in level], "size": size, "y": y}), effect


def test_sorted_codes_follow_the_effect_with_other_columns_held_equal():
    table, effect = many_levels()
    (book,) = fitted(dataset_of(table), "dbe-sorted").features.codebooks
    number = book.table @ 2 ** np.arange(7)
    assert np.corrcoef(number[:-1], effect)[0, 1] > 0.97
    assert abs(np.interp(number[-1], np.sort(number[:-1]), np.sort(effect)) - effect.mean()) < 0.2


def test_sorted_codes_serve_a_linear_model_as_one_hot_does():
    table, _ = many_levels()
    assert loss(table, "dbe-sorted") < 1.03 * loss(table, "ohe") < 0.5 * loss(table, "dbe")


def test_sorted_codes_keep_an_effect_that_only_shows_in_combination():
    random = np.random.default_rng(0)
    level, size = random.integers(0, 40, 3000), random.normal(size=3000)
    y = np.where(level % 2, size, -size) + random.normal(0, 0.3, 3000)
    rows = dataset_of(pd.DataFrame({"shop": [f"s{k}" for k in level], "size": size, "y": y}))
    assert len(np.unique(fitted(rows, "dbe-sorted").block(0), axis=0)) == 40


def test_the_joint_fit_is_scikit_learns_ridge():
    random = np.random.default_rng(0)
    numbers, codes, y = random.uniform(-1, 1, (300, 2)), random.integers(0, 9, 300), random.normal(size=300)
    category = Category("c", list("abcdefghi"), codes, np.bincount(codes), Training(numbers, None, [], None, ()))
    solution = additive._Design(numbers, [category], None).solve(y, np.array([5.0]))
    expected = Ridge(alpha=5).fit(np.hstack([numbers, np.eye(9)[codes]]), y).coef_
    np.testing.assert_allclose(solution[1:], expected, atol=1e-3)


def test_words_encode_an_unseen_level_by_its_spelling(table):
    rows = dataset_of(table.assign(shop=[f"{['red', 'blue'][row % 2]} {row % 14}" for row in range(240)]))
    book = fitted(rows, "words").features.codebooks[1]
    (row,) = book.encode(np.array([14]), [*rows.levels[1], "Red 99"])
    assert dict(zip(book.labels, row, strict=True)) == {"red": 1, "blue": 0}


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("hsah", "Did you mean 'hash'"),
        ("hash(bucket=3)", "Did you mean 'buckets'"),
        ("hash(buckets=0)", "whole number from 1"),
        ("cluster(groups=2.5)", "whole number from 1"),
        ("target(smoothing=-1)", "number from 0"),
        ("ohe(min_count=few)", "whole number from 1"),
        ("hash(8)", "name=value"),
        ("auto+count", "auto stands alone"),
        ("auto(min_count=3)", "auto stands alone"),
    ],
)
def test_a_bad_method_or_parameter_is_explained(method, message):
    with pytest.raises(CatbenchError, match=message):
        resolve_method(method)


def test_parameters_come_from_the_config_and_flags_win(cli, table_file, tmp_path):
    (tmp_path / "catbench.toml").write_text(
        '[parameters.hash]\nbuckets = 4\n[parameters."category_encoders:BaseNEncoder"]\nbase = 30\n'
    )
    methods = "hash,hash(buckets=6),cluster(groups=2)+count,category_encoders:BaseNEncoder"
    flags = ["--models", "ridge", "--repeats", 1, "--jobs", 1, "--format", "json"]
    done = cli("compare", table_file, "-t", "y", "--methods", methods, *flags)
    assert [cell["columns"] for cell in json.loads(done.stdout)["cells"]] == [10, 14, 8, 4]


def test_a_columns_own_method_wins(table):
    (record,) = records(table, "ohe", columns={"shop": {"method": "dbe-sorted(min_count=2)"}})
    assert record.columns == 2 + 6 + 5
