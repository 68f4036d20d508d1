"""`auto`: its choices, its cap on width, and the config that it writes."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from encoding_cases import dataset_of, fitted, loss, records, with_noise_column

from catbench import compare
from catbench.auto.matters import inner_rows
from catbench.base.errors import CatbenchError
from catbench.commands.encode.run import encode
from catbench.models.registry import MODELS


def choices(table, model="ridge", **options):
    (record,) = records(table, "auto", model, **options)
    assert record.reason is None
    return {choice.column: choice for choice in record.choices}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", MODELS)
def test_chooses_for_every_model(table, model):
    assert {name: choice.levels for name, choice in choices(table, model).items()} == {"town": 6, "shop": 20}


def test_drops_noise_and_says_which_encodings_matter():
    table = with_noise_column(2000, 700)
    table["side"] = np.where(table["size"] > 0, "left", "right")
    chosen = choices(table.drop(columns="size"), by_level=True)
    assert chosen["noise"].method == "drop"
    assert chosen["town"].matters > chosen["shop"].matters > 0.02
    # Two levels are the same under any encoding, however strong the column.
    assert max(chosen["noise"].matters, chosen["side"].matters) < 0.01


def test_keeps_a_column_whose_effect_shows_only_beside_a_stronger_one():
    random = np.random.default_rng(0)
    level, size = random.integers(0, 60, 1500), random.normal(size=1500)
    y = 50 * size + random.normal(size=60)[level] + random.normal(0, 0.3, 1500)
    table = pd.DataFrame({"shop": [f"s{k}" for k in level], "size": size, "y": y})
    assert loss(table, "auto") < 0.7 * loss(table, "drop")


def test_turns_to_words_when_they_carry_the_signal():
    random = np.random.default_rng(0)
    kind = random.integers(0, 3, 600)
    names = [f"{['oak', 'steel', 'linen'][k]} {random.integers(400)}" for k in kind]
    table = pd.DataFrame({"thing": names, "y": kind + random.normal(5, 0.2, 600)})
    assert "words" in choices(table, categorical="thing")["thing"].method


@pytest.mark.parametrize("informative", [True, False])
def test_reads_the_start_of_a_code_only_if_it_tells(informative):
    random = np.random.default_rng(0)
    area = random.integers(0, 8, 800)
    y = (area if informative else random.permutation(area)) + random.normal(20, 1, 800)
    table = pd.DataFrame({"postcode": [f"{'ABCDEFGH'[k]}{random.integers(900)}" for k in area], "y": y})
    assert ("words" in choices(table, categorical="postcode")["postcode"].method) == informative


def test_keeps_a_column_whose_rare_levels_differ_from_its_common_ones():
    random = np.random.default_rng(0)
    rare = random.random(1200) < 0.5
    shop = random.permutation(9000)[np.where(rare, np.arange(1200) + 100, random.integers(0, 100, 1200))]
    table = pd.DataFrame({"shop": [f"s{k}" for k in shop], "y": 0.35 * rare + random.normal(9, 1, 1200)})
    assert "count" in choices(table, "tree", categorical="shop")["shop"].method


def test_effect_holds_other_columns_equal():
    random = np.random.default_rng(0)
    level, truth = random.integers(0, 5, 3000), np.array([2.0, -1, 0, 1, -2])
    size = level + random.normal(size=3000)
    table = pd.DataFrame({"town": [f"t{k}" for k in level], "size": size, "y": 3 * size + truth[level]})
    coded = fitted(dataset_of(table), "effect").matrix().dense()[:, -1]
    assert len(set(coded)) == 5
    assert coded - coded.mean() == pytest.approx(truth[level] - truth[level].mean(), abs=0.1)


def test_leaves_a_columns_own_method_alone(table):
    assert list(choices(table, columns={"town": {"method": "dbe"}})) == ["shop"]
    (record,) = records(table, "ohe", columns={"town": {"method": "auto"}})
    assert [choice.column for choice in record.choices] == ["town"]


@pytest.mark.parametrize("classes", [0, 4])
@pytest.mark.parametrize("model", ["ridge", "tree"])
@pytest.mark.parametrize("cap", [2, 3, 4, 9, 15])
def test_keeps_to_a_cap_on_width(cap, model, classes):
    (record,) = records(make_table(classes=classes), "auto", model, max_width=cap)
    assert record.status == "ok"
    assert min(cap, 4) <= record.columns <= cap


def test_a_cap_that_the_numbers_alone_pass_skips_the_cell(table):
    (record,) = records(table, "auto", max_width=1)
    assert record.status == "skipped"
    assert "already take 2 columns" in record.reason


def test_works_on_the_fewest_rows():
    assert list(choices(make_table(12).drop(columns="shop"))) == ["town"]


def test_inner_rows_respect_groups_and_time(table):
    table = table.assign(customer=np.arange(240) // 6, day=np.arange(240) % 60)
    training, held_out = inner_rows(dataset_of(table, group="customer"), 0)
    assert len(held_out) and not set(training.groups) & set(held_out.groups)
    training, held_out = inner_rows(dataset_of(table, time="day"), 0)
    assert training.times.max() < held_out.times.min()


def test_encode_needs_a_target_and_names_its_choices(table):
    with pytest.raises(CatbenchError, match="--target"):
        encode(table, "auto")
    result = encode(table, "auto", target="y")
    assert any(notice.startswith("auto chose, for lightgbm: town: ") for notice in result.notices)
    assert not any(column.method == "native" for column in result.columns)


def test_the_written_config_gives_the_same_score(cli, table_file, tmp_path):
    flags = ["--methods", "ohe,auto", "--models", "ridge,tree", "--repeats", 1, "--jobs", 1, "--format", "json"]
    first = json.loads(cli("compare", table_file, "-t", "y", *flags, "--write-config", "chosen.toml").stdout)
    best = min((cell for cell in first["cells"] if cell["method"] == "auto"), key=lambda cell: cell["mean"])
    written = tomllib.loads((tmp_path / "chosen.toml").read_text())["columns"]
    assert {choice["column"]: choice["method"] for choice in best["choices"]} == {
        name: rule["method"] for name, rule in written.items() if "method" in rule
    }
    (cell,) = compare(config=tmp_path / "chosen.toml").cells
    assert (cell.model, cell.scores, cell.choices) == (best["model"], best["scores"], [])


def test_a_config_is_written_only_for_auto_and_never_over_a_file(table_file, tmp_path):
    with pytest.raises(CatbenchError, match="Add auto to --methods"):
        compare(table_file, "y", write_config=tmp_path / "new.toml")
    with pytest.raises(CatbenchError, match="may hold your edits"):
        compare(table_file, "y", methods="auto", write_config=table_file)


def test_only_models_that_add_columns_up_get_pairs():
    random = np.random.default_rng(0)
    a, b = random.integers(0, 4, (2, 800))
    table = pd.DataFrame({"a": np.char.add("a", a.astype(str)), "b": np.char.add("b", b.astype(str))})
    table["y"] = (a + b) % 2 + random.normal(0, 0.2, len(table))
    result = compare(table, "y", methods="auto", models="ridge,lightgbm", repeats=2)
    assert result.cell("auto", "ridge").mean < 0.23
    assert not any("cross" in choice.method for choice in result.cell("auto", "lightgbm").choices)
