"""`suite`: its file, its ranking, what fails, and being killed."""

import json

import numpy as np
import pytest
from conftest import make_table
from matplotlib.figure import Figure
from msgspec import structs
from processes import fits_in, running, wait_until
from scipy.stats import chisquare, friedmanchisquare, gmean, rankdata

from catbench import CatbenchError, compare, suite, write_report
from catbench.base.files import check_kind
from catbench.base.results import Cell
from catbench.base.suite import SuiteResult
from catbench.commands.suite.reading import read_suite
from catbench.report.document import entry as as_entry
from catbench.report.rank_words import rank_answer
from catbench.report.suite_page import _cost_chart
from catbench.report.suite_tables import by_model_table, suite_answer, troubles
from catbench.stats.ranks import Ranking
from catbench.stats.standings import standings
from catbench.storage.results import as_document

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
    del content["test"]["left_out"], content["results"][0]["leaks"]  # As earlier versions saved it.
    assert as_document(content, SuiteResult, saved).test == ranked.test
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
    assert (found[picky].ranks[0], found[picky].failures) == (3, 1)
    assert found[picky].ranks[1] < 4
    assert (found[missing].ranks, found[missing].relative_loss, found[missing].wins) == ([4, 4], None, 0)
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
    assert [text.split(" on ")[0] for text in troubles(result)] == [f"{models[1]} failed with every encoding"]


def test_an_encoder_with_no_score_anywhere_is_last_and_changes_no_test(ranked):
    dead = Cell(method="gone:Encoder", model="ridge", status="failed")
    found, test = standings([structs.replace(table, cells=[dead, *table.cells]) for table in ranked.results])
    assert (test.statistic, test.p_value) == pytest.approx(tuple(friedmanchisquare(*losses(ranked, ranked.models).T)))
    assert (found[:-1], test.critical_difference) == (ranked.ranking, ranked.test.critical_difference)
    assert (found[-1].method, found[-1].mean_rank, test.left_out) == (dead.method, 5, [dead.method])
    assert f"χ²(3) = {test.statistic:.2f}" in suite_answer(structs.replace(ranked, ranking=found, test=test))[1].text


def test_one_encoder_with_a_score_is_not_tested(tmp_path):
    result = suite({**QUICK, "methods": ["gone:Encoder", "ohe"], "data": [entry()]})
    assert ([own.method for own in result.ranking], result.test.p_value) == (["ohe", "gone:Encoder"], 1)
    (saved := tmp_path / "suite.json").write_text(result.to_json())
    write_report(saved, tmp_path / "page.html")
    assert "nothing to test" in (tmp_path / "page.html").read_text()


def test_an_odd_table_and_a_repeated_one_are_named_and_the_rest_are_ranked():
    odd = entry(2, name="odd", methods=["ohe", "count"], models=["tree"])
    result = suite({**QUICK, "methods": ["ohe", "drop"], "data": [odd, entry(name="a"), entry(1), entry(name="again")]})
    assert len(result.test.tables) == 2
    assert result.test.p_value == pytest.approx(chisquare([2, 0]).pvalue)  # Two wins of two.
    assert result.notices[0].endswith(": odd.") and result.notices[1].endswith("of a, which count once: again.")
    table = by_model_table(result)
    rows = {row[0]: [as_entry(own).text.strip() for own in row[1:]] for row in [*table.rows, *table.footer]}
    assert rows["count"][0] and rows["tables"] == ["1", "2"]


def test_an_encoder_that_failed_somewhere_is_hollow_and_off_the_line(ranked):
    figures = [(1.0, 2, 1), (1.1, 50, 0), (1.2, 10, 0), (1.3, 20, 0)]
    ranking = [
        structs.replace(own, relative_loss=loss, columns=columns, failures=failures)
        for own, (loss, columns, failures) in zip(ranked.ranking, figures, strict=True)
    ]
    _cost_chart(ranking, "width").draw(axes := Figure(layout="constrained").subplots())
    line, *points = axes.lines
    assert list(line.get_xdata()) == [50, 10]
    assert [point.get_xdata()[0] for point in points if point.get_markerfacecolor() == "none"] == [2]


def test_a_difference_that_sets_no_encoding_behind_the_best_is_worded_so():
    ranks = [[1, 1, 2, 2], [2, 2, 1, 1], [3, 3, 4, 4], [4, 4, 3, 3]]
    assert friedmanchisquare(*ranks).pvalue < 0.05  # The widest gap is 2, and the critical difference 2.35.
    assert "too few to show which" in rank_answer(Ranking(METHODS, np.array(ranks).T), "encoding")[1].text


def test_a_leak_a_gate_and_a_missing_target_are_told_in_the_suites_own_terms():
    leaky = make_table(120).assign(copy=lambda rows: rows.y / 1000)
    tables = [entry(data=leaky, name="leaky"), entry(1, threshold=0.01), entry(target=None)]
    result = suite({**QUICK, "methods": ["ohe", "drop"], "data": tables})
    no_target, leak, gate = troubles(result)
    assert "`target`" in no_target and "--" not in no_target + leak
    assert leak.startswith("leaky: 'copy' alone gives away")
    assert f"{min(cell.mean for cell in result.results[1].cells):.4f} against 0.0100" in gate


@pytest.mark.parametrize("name", ["x.csv", "x.md"])
def test_json_is_not_saved_under_another_formats_name(tmp_path, name):
    with pytest.raises(CatbenchError, match="it is JSON"):
        check_kind("result", tmp_path / name)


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
        ('target = "y"\n[[data]]\ndata = "a.csv"\n[[data]]\ndata = "b.csv"', "compared. a.csv: .* b.csv: "),
        ('method = ["ohe"]\n[[data]]\ndata = "a.csv"', "Did you mean 'methods'"),
        ('methods = ["ohe", "dbee"]\n[[data]]\ndata = "a.csv"', "^There is no method 'dbee'. Did you mean 'dbe'"),
        ('methods = ["gone:Encoder+cuont"]\n[[data]]\ndata = "a.csv"', "^There is no method 'cuont'"),
        ('[[data]]\ndata = "a.csv"\nmodels = ["all", "lightgmb"]', "^There is no model .*Did you mean 'lightgbm'"),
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
