"""Integer codes, free text and ids, told apart by their values."""

import numpy as np
import polars as pl
import pytest
from text_cases import reviews

import catbench
from catbench.data import free_text

ROWS = 3000


def kind_of(values, **options):
    return catbench.inspect(pl.DataFrame({"a": values}), methods=["drop"], **options).columns[0].kind


def drawn(random, levels, rows=ROWS, uneven=False):
    shares = random.lognormal(0, uneven, len(levels))
    return random.choice(levels, rows, p=shares / shares.sum())


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda r: drawn(r, r.integers(10_000, 99_999, 40)), "unordered"),
        (lambda r: drawn(r, r.integers(1000, 9999, 60)), "unordered"),
        (lambda r: drawn(r, np.arange(1, 121), uneven=True), "unordered"),
        (lambda r: drawn(r, r.integers(100_000, 999_999, 3000), rows=12_000), "unordered"),
        (lambda r: r.poisson(4, ROWS), "numeric"),
        (lambda r: r.normal(45, 12, ROWS).astype(int), "numeric"),
        (lambda r: r.normal(12_000, 100, ROWS).astype(int), "numeric"),
        (lambda r: drawn(r, np.arange(1950, 2020), uneven=True), "numeric"),
        (lambda r: drawn(r, np.arange(10_000, 90_000, 500), uneven=True), "numeric"),
        (lambda r: [f"{n:,}" for n in drawn(r, r.integers(10_000, 99_999, 40))], "numeric"),
    ],
)
def test_codes_are_categories_and_measurements_are_numbers(make, kind):
    assert kind_of(make(np.random.default_rng(0))) == kind


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (reviews(100)["review"].to_list(), "text"),
        ([*reviews(60)["review"], *["NA"] * 400], "text"),
        ([*reviews(100)["review"]] * 2, "text"),
        ([*reviews(25)["review"]] * 10, "unordered"),
        (["".join(np.random.default_rng(n).choice([*"好吃难不很味道差服务"], 12)) for n in range(50)], "text"),
        ([f"PC {n * 37}" for n in range(100)], "id"),
        ([f"Order number A{n}" for n in range(100)], "id"),
    ],
)
def test_free_text_is_neither_an_id_nor_a_category(values, kind):
    assert kind_of(values) == kind


def test_flags_settle_the_kind():
    assert kind_of(["red wine", "white wine"] * 5, text=["a"]) == "text"
    assert kind_of(reviews(50)["review"].to_list(), id=["a"]) == "id"
    with pytest.raises(catbench.CatbenchError, match="is the target"):
        catbench.inspect(reviews(50), target="review", text=["review"])


def test_encode_says_what_it_took_for_codes_and_copies_text():
    table = reviews(200).assign(zip=np.tile([90211, 10027, 60614, 73301, 94103], 40), rooms=[1, 2, 3, 4] * 50)
    done = catbench.encode(table, "ohe")
    assert [*done.table] == ["review", "shop_a", "shop_b", "y", *(f"zip_{n}" for n in sorted({*table.zip})), "rooms"]
    assert done.table["review"].equals(table["review"])
    assert any("--numeric zip" in notice for notice in done.notices)
    assert catbench.encode(table, "ohe", numeric=["zip"]).table["zip"].equals(table["zip"])


def test_encode_holds_no_long_text_and_reads_again_what_turns_out_to_repeat(tmp_path, monkeypatch):
    rows = 5000
    table = pl.from_pandas(reviews(rows)).with_columns(ticket=pl.Series([f"t{n}x" for n in range(rows)]))
    table = pl.concat([table, table.with_columns(review=pl.col("review") + " again")])
    table.write_csv(tmp_path / "t.csv")
    skimmed, worth = [], free_text._worth_skimming
    first_half = lambda part, names: skimmed.append(worth(part.slice(0, rows), names)) or skimmed[-1]  # noqa: E731
    monkeypatch.setattr(free_text, "_worth_skimming", first_half)
    done = catbench.encode(tmp_path / "t.csv", "count").table
    assert [*skimmed[0]] == ["review", "ticket"]
    assert done["review"].equals(table["review"])
    assert done["ticket"].to_numpy() == pytest.approx(1 / rows)
