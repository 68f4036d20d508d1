import os
import random
import time

import pytest
from processes import fits_in, running, wait_until

import catbench
from catbench.runner import cache
from catbench.storage.results import read_result

GRID = {"methods": "ohe,dbe", "models": "ridge", "repeats": 3}


def scores(result):
    return {cell.name: cell.scores for cell in result.cells}


def reused(result):
    return sum(cell.cached for cell in result.cells)


def test_a_second_run_reuses_everything_and_says_so(table):
    first, second = (catbench.compare(table, "y", **GRID) for _ in range(2))
    assert (reused(first), reused(second)) == (0, 6)
    assert scores(first) == scores(second)


def test_more_repeats_and_models_compute_only_what_is_new(table, tmp_path):
    log = tmp_path / "fits"
    logged = f"troublemakers:Steady(log={str(log)!r})"
    catbench.compare(table, "y", methods="dbe", models=logged, repeats=3)
    more = catbench.compare(table, "y", methods="dbe", models=f"ridge,{logged}", repeats=5)
    assert len(fits_in(log)) == 5
    assert [cell.cached for cell in more.cells] == [0, 3]
    assert scores(more) == scores(
        catbench.compare(table, "y", methods="dbe", models=more.models, repeats=5, cache=False)
    )


@pytest.mark.parametrize(("column", "value"), [("y", 100.0), ("size", 0.123456), ("town", "town 9")])
def test_one_changed_cell_is_noticed(table, column, value):
    before = catbench.compare(table, "y", **GRID)
    table.loc[17, column] = value
    after = catbench.compare(table, "y", **GRID)
    assert reused(after) == 0
    assert scores(after) != scores(before)


@pytest.mark.parametrize(
    "change",
    [
        *({"seed": 1}, {"test_size": 0.3}, {"metric": "mae"}, {"log_target": False}, {"params": "library"}),
        *({"drop": "age"}, {"min_count": 12}, {"fill": "median"}, {"group": "shop"}),
        {"parameters": {"ridge": {"alpha": 50}}},
        {"columns": {"town": {"method": "target"}}},
    ],
    ids=str,
)
def test_a_changed_setting_is_noticed(table, change):
    catbench.compare(table, "y", **GRID)
    assert reused(catbench.compare(table, "y", **GRID, **change)) == 0


@pytest.mark.parametrize("name", ["code_fingerprint", "library_versions"])
def test_other_versions_share_nothing(table, monkeypatch, name):
    catbench.compare(table, "y", **GRID)
    monkeypatch.setattr(cache, name, lambda: "other")
    assert reused(catbench.compare(table, "y", **GRID)) == 0


def test_an_edited_estimator_is_fitted_anew(table, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    means = []
    for shift in ("0", "0.5"):
        (tmp_path / "edited.py").write_text(
            f"from troublemakers import Steady\nclass Mine(Steady):\n  def predict(self, x): return x[:, 0] + {shift}"
        )
        means.append(catbench.compare(table, "y", methods="dbe", models="edited:Mine", repeats=2, jobs=1).best.mean)
    assert means[0] != means[1]


def test_failures_are_never_stored(table, tmp_path):
    options = {"methods": "dbe", "models": f"troublemakers:FailsOnce(log={str(tmp_path / 'fits')!r})", "repeats": 2}
    assert [catbench.compare(table, "y", jobs=1, **options).cells[0].status for _ in range(2)] == ["failed", "ok"]


def test_damaged_entries_are_computed_again(table):
    first = catbench.compare(table, "y", **GRID)
    ((path, _),) = cache.cache_files()
    lines = path.read_bytes().split(b"\n")
    lines[1] = lines[1].replace(b'"score":0.', b'"score":9.')
    lines[2] = b"\0\xff" * 40
    lines[-1] = lines[-1][:-20]
    path.write_bytes(b"\n".join(lines))
    second, third = (catbench.compare(table, "y", **GRID) for _ in range(2))
    assert (reused(second), reused(third)) == (3, 6)
    assert scores(first) == scores(second) == scores(third)


def test_an_unusable_folder_only_costs_time(table, table_file, monkeypatch):
    monkeypatch.setenv("CATBENCH_CACHE_DIR", str(table_file / "below a file"))
    assert catbench.compare(table, "y", **GRID).passed


def test_no_cache_neither_reads_nor_writes(table):
    catbench.compare(table, "y", **GRID, cache=False)
    assert not cache.cache_files()
    catbench.compare(table, "y", **GRID)
    assert reused(catbench.compare(table, "y", **GRID, cache=False)) == 0


def test_the_size_is_bounded_and_the_oldest_goes_first(table, monkeypatch):
    catbench.compare(table, "y", **GRID)
    ((oldest, size),) = cache.cache_files()
    os.utime(oldest, (1, 1))
    monkeypatch.setattr(cache, "MAX_BYTES", 2.5 * size)
    for rows in (200, 210):
        catbench.compare(table.head(rows), "y", **GRID)
    assert len(cache.cache_files()) == 2
    assert not oldest.exists()


def test_clear_removes_only_its_own_files(table, cli):
    catbench.compare(table, "y", **GRID)
    (cache.cache_folder() / "notes.txt").touch()
    assert "Cleared" in cli("cache", "clear").stdout
    assert [path.name for path in cache.cache_folder().iterdir()] == ["notes.txt"]


def test_runs_killed_at_random_moments_end_with_the_same_scores(table_file, tmp_path):
    log, chance = tmp_path / "fits", random.Random(0)
    model = f"troublemakers:Steady(seconds=0.03,log={str(log)!r})"
    command = ("catbench", "compare", table_file, "-t", "y", "--methods", "dbe,target", "--models", model, "-j", 2)
    for _ in range(3):
        enough = len(fits_in(log)) + chance.randint(5, 9)
        with running(*command) as process:
            wait_until(lambda: len(fits_in(log)) >= enough or process.poll() is not None)  # noqa: B023
            time.sleep(chance.random() * 0.04)
    with running(*command, "-o", tmp_path / "resumed.json") as process:
        process.communicate()
    resumed = read_result(tmp_path / "resumed.json")
    assert reused(resumed) > 0
    assert scores(resumed) == scores(catbench.compare(table_file, "y", methods="dbe,target", models=model, cache=False))


def test_concurrent_runs_share_a_cache(table_file, tmp_path):
    model = "troublemakers:Steady(seconds=0.03)"
    command = ("catbench", "compare", table_file, "-t", "y", "--methods", "dbe", "--models", model, "-j", 1, "-o")
    with running(*command, tmp_path / "1.json") as one, running(*command, tmp_path / "2.json") as other:
        assert (one.wait(), other.wait()) == (0, 0)
    again = catbench.compare(table_file, "y", methods="dbe", models=model)
    assert scores(read_result(tmp_path / "1.json")) == scores(read_result(tmp_path / "2.json")) == scores(again)
    assert reused(again) == len(again.best.scores) == 4
