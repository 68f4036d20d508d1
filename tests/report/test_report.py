import html
import json
import re
import shlex
import shutil
from xml.etree import ElementTree

import msgspec
import pytest
from conftest import make_table
from msgspec import structs

import catbench
from catbench import CatbenchError, write_report
from catbench.base.results import Result
from catbench.commands.report import report_chapters
from catbench.report.command_line import rerun_command
from catbench.stats.ranks import rank_results

MARKUP = '<img src=x onerror="window.ran=1"></text></svg><script>window.ran=1</script>$\\frac{$ {{ 7 }}\x1b[2J 東京'
QUICK = {"methods": "ohe,dbe,drop", "models": "ridge,tree", "repeats": 4, "cache": False}


@pytest.fixture(scope="module")
def results():
    """Three data sets, the last with a metric for which higher is better."""
    found = [catbench.compare(make_table(seed=seed), "y", **QUICK) for seed in (0, 1)]
    return [*found, catbench.compare(make_table(classes=2), "y", metric="auc", **QUICK)]


def marked_up_table(seed=0):
    """With markup in the names of the target, a column and two levels."""
    table = make_table(seed=seed).replace({"town 1": MARKUP, "town 2": "<i>$m$</i>"})
    return table.rename(columns={"y": f"y{MARKUP}", "town": "<b>$t$</b>"})


@pytest.fixture(scope="module")
def marked_up():
    return catbench.train(marked_up_table(), f"y{MARKUP}", method="ohe", model="ridge", repeats=3, importance=True)


@pytest.fixture(scope="module")
def hostile(marked_up):
    """A trained model's result, with markup for its file's name too."""
    result = marked_up.result
    return structs.replace(result, dataset=structs.replace(result.dataset, name=MARKUP), notices=[MARKUP])


def renamed(result, old, new):
    return msgspec.json.decode(result.to_json().replace(f'"{old}"', json.dumps(new)), type=Result)


def text_of(result, tmp_path):
    (page,) = write_report(result, tmp_path / "page.html")
    return html.unescape(re.sub(r"<style.*?</style>|<[^>]+>", " ", page.read_text(), flags=re.DOTALL))


def test_the_answer_comes_first_and_the_way_to_rerun_last(results, tmp_path):
    result, text = results[0], text_of(results[0], tmp_path)
    landmarks = [
        f"Best: {result.best.name}",
        "Mean RMSLE by model and encoding",
        "behind the best",
        "Scores split by split",
        "Score against time",
        "Cost of each encoding",
        "--methods ohe,dbe,drop",
        result.versions["scikit-learn"],
    ]
    places = [text.index(landmark) for landmark in landmarks]
    assert places == sorted(places)


def test_the_page_says_each_thing_once(results, tmp_path):
    result, text = results[0], text_of(results[0], tmp_path)
    for cell in result.cells:
        same = sum(f"{other.mean:.4f}" == f"{cell.mean:.4f}" for other in result.cells)
        assert text.count(f"{cell.mean:.4f}") == same + (cell is result.best)
    assert text.count("Score against") == 1


def test_cells_that_stopped_early_are_marked_and_kept_out_of_the_spread(results, tmp_path):
    result = msgspec.json.decode(results[0].to_json(), type=Result)
    early, sampled = result.cell("drop", "tree"), result.cell("drop", "ridge")
    early.scores, early.stopped_early = early.scores[:2], True
    sampled.stopped_early, sampled.sample_rows = True, 2000
    text = text_of(result, tmp_path)
    spread = text[text.index("Scores split by split") : text.index("Each encoding at its best")]
    assert "drop +" not in spread and "leaves out 2 pipelines that stopped early" in spread
    assert f"{result.figure(early):.4f}<" in text and "@2k" in text


def test_plots_are_images_that_hold_the_scores(results, tmp_path):
    files = write_report(results[2], None, plots=tmp_path / "new" / "plots", plot_format="svg")
    assert {"heatmap", "splits", "differences", "encodings", "cost-time", "cost-columns", "cost-memory"} <= {
        path.stem for path in files
    }
    labels = {text.strip("*~") for text in ElementTree.parse(tmp_path / "new/plots/heatmap.svg").getroot().itertext()}
    assert {f"{cell.mean:.4f}" for cell in results[2].cells} <= labels


def test_several_data_sets_are_ranked_in_each_metrics_own_direction(results):
    ranking = rank_results(results, "method")
    assert (ranking.names[-1], ranking.means[-1]) == ("drop", 3)
    overview, *parts = report_chapters([*results, results[0]])
    said = " ".join(sentence.text for sentence in overview.answer)
    assert overview.title == "Across 3 data sets" and len(parts) == 4
    assert f"Friedman test: χ²(2) = {ranking.statistic:.2f}" in said and "leave out 1 later one" in said
    assert [chart.name for chart in overview.charts] == ["critical-difference-encodings", "critical-difference-models"]


def test_results_with_nothing_in_common_are_shown_but_not_ranked(results, hostile):
    overview, *parts = report_chapters([results[0], hostile])
    assert "nothing can be ranked" in overview.answer[0].text and len(parts) == 2


def test_a_result_in_which_nothing_was_scored(table, tmp_path):
    text = text_of(catbench.compare(table, "y", methods="native", models="ridge", repeats=2), tmp_path)
    assert "No pipeline was scored" in text and "Skipped native + ridge" in text


def test_a_failed_gate_is_part_of_the_answer(table, tmp_path):
    model = catbench.train(table, "y", method="ohe", model="ridge", repeats=2)
    text = text_of(model.evaluate(make_table(seed=5).assign(town="new"), threshold=0.001), tmp_path)
    assert text.index("Gate failed") < text.index("Shifted since training") < text.index("Against a constant")


@pytest.mark.parametrize(
    ("run", "options", "charts"),
    [("tune", {"trials": 2}, {"tuning"}), ("ensemble", {"strategy": "mean"}, {"strategies", "weights"})],
)
def test_tuning_and_ensembles_get_charts_of_their_own(run, options, charts, table, tmp_path):
    made = getattr(catbench, run)(table, "y", methods="ohe,dbe", models="ridge,tree", **options)
    files = write_report(getattr(made, "result", made), None, plots=tmp_path, plot_format="svg")
    assert charts <= {path.stem for path in files}


def test_the_rerun_command_gives_the_same_scores(cli, table, tmp_path):
    table.rename(columns={"age": "age, in 'years'"}).to_csv(tmp_path / "my data.csv", index=False)
    options = {"methods": "hash(buckets=4,min_count=2)", "models": "ridge", "repeats": 2, "seed": 3}
    options |= {"drop": ["age, in 'years'"], "log_target": False, "columns": {"town": {"method": "numeric"}}}
    first = catbench.compare(tmp_path / "my data.csv", "y", **options)
    command, config = rerun_command(first)
    (tmp_path / "rerun.toml").write_text(config)
    again = json.loads(cli(*shlex.split(command)[1:], "--no-cache", "--format=json", fresh=True).stdout)
    assert again["cells"][0]["scores"] == first.cells[0].scores


def test_the_command_writes_a_page_or_plots(cli, hostile, tmp_path):
    (tmp_path / "result.json").write_text(hostile.to_json())
    done = cli("report", "result.json", "--plots", "plots")
    assert (done.returncode, done.stderr) == (0, "Wrote 4 charts in plots.\n")
    assert (tmp_path / "plots" / "importance.png").read_bytes().startswith(b"\x89PNG")
    assert not (tmp_path / "report.html").exists()
    assert cli("report", "result.json").returncode == 0
    assert (tmp_path / "report.html").read_text().startswith("<!DOCTYPE html>")


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"a,b\n1,2\n",
        b"\x89PNG\xff\x00",
        b"[1]",
        b'{"format": 1, "cells": [',
        b'{"format": 1, "cells": []}',
        b'{"format": 1, "cells": [{}]}',
        b'{"format": 1, "command": "cardinality", "cells": [3]}',
    ],
)
def test_a_file_that_is_not_a_result_is_refused(content, tmp_path):
    (tmp_path / "other.json").write_bytes(content)
    with pytest.raises(CatbenchError, match=r"other\.json is not a catbench result"):
        write_report(tmp_path / "other.json", tmp_path / "page.html")
    assert not (tmp_path / "page.html").exists()


def test_outputs_are_checked_before_any_is_written(results, tmp_path):
    saved = tmp_path / "result.json"
    saved.write_text(results[0].to_json())
    with pytest.raises(CatbenchError, match="over the input"):
        write_report(saved, saved)
    with pytest.raises(CatbenchError, match="it is a file"):
        write_report(saved, tmp_path / "page.html", plots=saved)
    assert saved.read_text() == results[0].to_json() and not (tmp_path / "page.html").exists()


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_in_a_browser_the_page_is_quiet_offline_and_shows_markup_as_text(results, hostile, marked_up, tmp_path):
    from playwright.sync_api import sync_playwright

    odd = [renamed(renamed(result, "dbe", MARKUP), "tree", "<i>$m$</i>") for result in (results[0], hostile)]
    study = catbench.cardinality(levels="8,64", positive=0.5, runs=2, methods="ohe")
    (tmp_path / "my result.json").write_text(odd[0].to_json())
    (file,) = write_report([tmp_path / "my result.json", odd[1], study], tmp_path / "page.html")
    explanation = tmp_path / "explanation.html"
    marked_up.explain(marked_up_table(seed=1), explanation)
    problems, requests = [], []
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        # The page's own policy is switched off, so that it cannot hide a failure to escape.
        page = browser.new_page(bypass_csp=True)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        strict = browser.new_page()
        strict.on("console", lambda message: problems.append(message.text))

        page.goto(file.as_uri())
        assert MARKUP.replace("\x1b", "\\x1b") in page.locator("h1").all_inner_texts()
        assert {"<b>$t$</b>", "<i>$m$</i>"} <= set(page.locator("svg text").all_text_contents())
        page.locator(".next code").click()
        copied = shlex.split(page.evaluate("getSelection().toString()"))
        assert copied[:4] == ["catbench", "train", "--from", str(tmp_path / "my result.json")]
        check_page(page)
        page.goto(explanation.as_uri())
        assert "<b>$t$</b>" in page.locator("h3").all_inner_texts()
        assert any(text.startswith("<i>$m$</i> (") for text in page.locator("svg text").all_text_contents())
        check_page(page)
        for path in (file, explanation):
            strict.goto(path.as_uri())
        browser.close()
    assert (problems, requests) == ([], [file.as_uri(), explanation.as_uri()])


def check_page(page):
    assert page.evaluate("window.ran") is None
    assert page.locator("script, img, b, i").count() == 0
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(element => element.id)")
    assert len(ids) == len(set(ids))
    page.emulate_media(media="screen")
    for width in (360, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(".chart svg").first.bounding_box()["width"] > 280
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 690, "height": 800})
    assert page.evaluate("[...document.querySelectorAll('figure')].every(f => f.scrollWidth <= f.clientWidth + 1)")
