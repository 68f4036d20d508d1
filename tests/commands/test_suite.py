"""`suite`: its file, its ranking, what fails, and being killed."""

import json

import numpy as np
import pytest
from conftest import make_table
from processes import fits_in, running, wait_until
from scipy.stats import friedmanchisquare, gmean, rankdata

from catbench import CatbenchError, compare, suite, write_report
from catbench.commands.suite.reading import read_suite
from catbench.report.suite_tables import troubles

METHODS = ["ohe", "target", "numeric", "drop"]
QUICK = {"models": ["ridge"], "repeats": 2, "jobs": 1, "cache": False}


def entry(seed=0, classes=0, **keys):
    return {"data": make_table(120, seed, classes), "target": "y", **keys}


def write_suite(folder, head, count=2):
    folder.mkdir()
    for seed in range(count):
        make_table(80, seed).to_csv(folder / f"{seed}.csv", index=False)
        head += f'\n[[data]]\ndata = "{seed}.csv"\ntarget = "y"\n'
    (folder / "suite.toml").write_text(head)
    return folder / "suite.toml"


@pytest.fixture(scope="module")
def ranked():
    tables = [*(entry(seed) for seed in range(4)), entry(4, 2, metric="auc"), entry(5, metric="r2", name="<b>last")]
    return suite({**QUICK, "methods": METHODS, "models": ["ridge", "tree"], "data": tables})


def losses(result, models):
    def loss(table, cell):
        return 1 - cell.mean if table.metric in ("auc", "r2") else cell.mean

    return np.array(
        [
            [min(loss(table, table.cell(method, model)) for model in models) for method in METHODS]
            for table in result.results
        ]
    )


@pytest.mark.parametrize("models", [["ridge", "tree"], ["ridge"], ["tree"]])
def test_the_ranking_agrees_with_scipy(ranked, models):
    found = ranked if len(models) > 1 else next(own for own in ranked.by_model if own.model == models[0])
    table, by_name = losses(ranked, models), {own.method: own for own in found.ranking}
    own, lowest = [by_name[method] for method in METHODS], table.min(axis=1, keepdims=True)
    assert (found.test.statistic, found.test.p_value) == pytest.approx(tuple(friedmanchisquare(*table.T)))
    assert [one.mean_rank for one in own] == pytest.approx(rankdata(table, axis=1).mean(axis=0))
    assert [one.relative_loss for one in own] == pytest.approx(gmean(table / lowest))
    assert [one.wins for one in own] == (table == lowest).sum(axis=0).tolist()
    assert [one.mean_rank for one in found.ranking] == sorted(one.mean_rank for one in own)


def test_verdicts_and_widths(ranked):
    first, last = ranked.ranking[0], ranked.ranking[-1]
    assert (first.verdict, last.method, last.verdict, last.columns) == ("best", "drop", "worse", pytest.approx(2))
    assert ranked.ranking[1].verdict == "undecided"
    assert ranked.passed
    assert ranked.to_frame()["method"][0] == first.method


def test_a_table_scores_as_it_does_in_compare(ranked):
    alone = compare(make_table(120, 1), "y", methods="target", **QUICK)
    assert ranked.results[1].cell("target", "ridge").scores == alone.cells[0].scores


def test_report_opens_a_saved_suite(ranked, tmp_path):
    (saved := tmp_path / "suite.json").write_text(ranked.to_json())
    write_report(saved, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("<svg") == 5
    assert f"critical difference {ranked.test.critical_difference:.2f}" in page
    assert "Loss against time" in page and "&lt;b&gt;last" in page and "<b>last" not in page

    content = json.loads(saved.read_text())
    content["ranking"][0]["ranks"].pop()
    saved.write_text(json.dumps(content))
    with pytest.raises(CatbenchError, match="ranking is incomplete"):
        write_report(saved, tmp_path / "page.html")


def test_what_fails_is_reported_and_ranks_last():
    picky, missing = "sklearn.preprocessing:StandardScaler", "no_such_package:Encoder"
    digits = make_table(120).replace(r"\D", "", regex=True)
    tables = [entry(), entry(data=digits, categorical=["town", "shop"]), entry(target="absent", name="broken")]
    result = suite({**QUICK, "methods": [missing, "drop", picky, "ohe", "native"], "data": tables})
    found = {own.method: own for own in result.ranking}
    assert (found[picky].ranks[0], found[picky].failures) == (3.5, 1)
    assert found[picky].ranks[1] < 4
    assert (found[missing].ranks, found[missing].relative_loss, found[missing].wins) == ([3.5, 4], None, 0)
    assert "absent" in result.results[2].reason and "broken" not in result.test.tables
    assert [text.split()[0] for text in troubles(result)] == ["broken", picky, missing]
    assert "native" in result.notices[0]
    assert not result.passed


def test_a_model_that_does_not_suit_one_table_costs_only_its_own_cells():
    models = ["ridge", "sklearn.linear_model:Lasso"]
    result = suite({**QUICK, "methods": ["ohe", "ohe-dense"], "models": models, "data": [entry(), entry(1, 2)]})
    assert [len(own.test.tables) for own in result.by_model] == [2, 1]
    assert result.results[1].cell("ohe", models[1]).status == "failed"
    assert result.ranking[1].verdict == "equivalent"


def test_a_table_without_categories_is_named_and_not_ranked():
    tables = [entry(), entry(drop=["town", "shop"], name="numbers")]
    result = suite({**QUICK, "methods": ["ohe", "drop"], "data": tables})
    assert [own.mean_rank for own in result.ranking] == [1, 2]
    assert "numbers" in result.notices[0]


def test_options_win_over_an_entry_and_that_over_the_top(tmp_path):
    (path := tmp_path / "suite.toml").write_text(
        'seed = 1\njobs = 3\ntarget = "y"\n[parameters.hash]\nbuckets = 4\n'
        '[[data]]\ndata = "a.csv"\nseed = 2\njobs = 4\n[data.parameters.ridge]\nalpha = 2\n'
        '[[data]]\ndata = "a.csv"\ntarget = "z"\n'
    )
    first, second = read_suite(path, {"jobs": 5}).entries
    assert (first.settings.seed, second.settings.seed, first.settings.jobs) == (2, 1, 5)
    assert first.settings.parameters == {"hash": {"buckets": 4}, "ridge": {"alpha": 2}}
    assert first.settings.data == str(tmp_path / "a.csv")
    assert first.name != second.name


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods = [", "not valid TOML"),
        ('data = "a.csv"', r"\[\[data\]\] entry"),
        ('[[data]]\ntarget = "y"', "table 1: no file"),
        ('[[data]]\ndata = "a.csv"\ntraget = "y"', "table 1.*Did you mean 'target'"),
        ('repeats = 0\n[[data]]\ndata = "a.csv"', "Bad value for repeats"),
        ('[[data]]\ndata = "a.csv"\ntarget = "y"', "No table could be compared. a.csv"),
    ],
)
def test_a_bad_suite_is_refused(tmp_path, text, message):
    (tmp_path / "suite.toml").write_text(text)
    with pytest.raises(CatbenchError, match=message):
        suite(tmp_path / "suite.toml")


def test_the_command_saves_and_shows_and_exits_1_on_a_failure(cli, tmp_path):
    path = write_suite(tmp_path / "tables", 'methods = ["ohe", "drop"]\nmodels = ["ridge"]')
    (path.parent / "1.csv").unlink()
    done = cli("suite", path, "--repeats", 1, "--jobs", 1, "-o", "suite.json")
    assert done.returncode == 1
    assert "Best encoding: ohe" in done.stdout and "1.csv failed" in done.stdout
    saved = json.loads((tmp_path / "suite.json").read_text())
    assert [table["status"] for table in saved["results"]] == ["ok", "failed"]


def test_a_killed_suite_repeats_no_finished_work_and_gives_the_same_result(tmp_path):
    log, before_kill, fits = tmp_path / "fits.log", 6, 2 * 2 * 2
    (module := tmp_path / "stalling.py").write_text(
        "from pathlib import Path\nfrom troublemakers import Hang\n\n"
        "class Stalls(Hang):\n    def misbehave(self):\n"
        f"        if len(Path(self.log).read_text().split()) == {before_kill + 1}:\n            super().misbehave()\n"
    )
    head = (
        f"""methods = ["target", "numeric"]\nmodels = ["{module.stem}:Stalls(log='{log.as_posix()}')"]\nrepeats = 2"""
    )
    command = ("catbench", "suite", write_suite(tmp_path / "tables", head), "--jobs", 1, "--format", "json")

    def finished(*flags):
        with running(*command, *flags, cwd=tmp_path) as process:
            found = json.loads(process.communicate()[0])
        scores = [cell["scores"] for table in found["results"] for cell in table["cells"]]
        return scores, [own | {"seconds": None} for own in found["ranking"]], found["test"]

    with running(*command, cwd=tmp_path):
        wait_until(lambda: len(fits_in(log)) > before_kill)
    resumed = finished()
    assert len(fits_in(log)) == fits + 1  # Only the fit that the kill cut short is done again.
    assert resumed == finished("--no-cache")
