import csv
import json
from statistics import fmean

import numpy as np
import pytest

from catbench import CatbenchError, cardinality
from catbench.base.study import make_design
from catbench.commands.cardinality.synthetic import Draw


@pytest.fixture(scope="module")
def study():
    """The default study, with fewer runs."""
    return cardinality(runs=4)


def test_defaults_are_those_of_the_original_study():
    design = make_design({})
    assert design.levels == (8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192)
    assert (design.positive, design.runs, design.depth) == ((0.25, 0.5), 250, 30)


def test_one_hot_equals_its_closed_form(study):
    cells = study.scored(method="ohe")
    assert len(cells) == 22
    for cell in cells:
        positives = cell.levels * cell.positive
        assert cell.scores == pytest.approx([min(1, (cell.levels - positives + 30) / cell.levels)] * 4)
        assert (cell.leaves, cell.depth) == (min(positives, 30) + 1, min(positives, 30))


def test_native_and_binary_are_perfect_and_numeric_is_near_the_published_mean(study):
    assert {(cell.mean, cell.leaves, cell.depth) for cell in study.scored(method="native")} == {(1, 2, 1)}
    assert study.average("mean", method="binary") == 1
    assert study.average("mean", method="numeric") == pytest.approx(0.92, abs=0.015)


def test_one_hot_crosses_over_once_its_positive_levels_outnumber_the_depth(study):
    found = {c.positive: c.levels for c in study.crossovers if (c.method, c.behind) == ("ohe", "native")}
    assert found == {0.25: 128, 0.5: 64}
    assert {crossover.method for crossover in study.crossovers} == {"ohe", "numeric"}


def test_every_drawn_tree_gives_each_level_its_true_class(study):
    def says_yes(question, level):
        word, _, rest = question.partition(" ")
        if word == "bit":
            return (level + 1) >> (int(rest) - 1) & 1
        return level <= float(rest) if word == "≤" else level in map(int, rest.split(", "))

    def follow(node, level):
        return follow(node.branches[not says_yes(node.question, level)], level) if node.branches else node.positive

    truth = Draw(study.settings, 16, 0.25, study.seed, 0).rows().y.tolist()
    assert [drawing.method for drawing in study.drawings] == ["native", "numeric", "ohe", "binary"]
    for drawing in study.drawings:
        assert [follow(drawing.root, level) for level in range(16)] == truth


def test_dense_one_hot_scores_the_same_in_more_memory():
    sparse, dense = cardinality(levels=128, positive=0.5, runs=2, depth=5, methods="ohe,ohe-dense").cells
    assert sparse.scores == dense.scores == [69 / 128] * 2
    assert dense.matrix_bytes == 4 * 128 * 128 > 10 * sparse.matrix_bytes


def test_noise_is_memorised_in_training_and_paid_for_on_fresh_rows():
    def accuracy(**options):
        return cardinality(levels=512, positive=0.5, runs=6, methods="binary", noise=0.2, **options).cells[0].mean

    assert accuracy() == 1
    assert accuracy(held_out=True) == pytest.approx(0.8**2 + 0.2**2, abs=0.03)
    assert accuracy(held_out=True, rows_per_level=25) == pytest.approx(0.8, abs=0.01)


def test_scores_depend_on_the_seed_and_not_on_jobs_or_other_cases(study):
    def scores(**options):
        return cardinality(levels=[2048], positive=[0.5], runs=3, methods=["numeric"], **options).cells[0].scores

    assert scores(jobs=1) == study.scored(method="numeric", levels=2048, positive=0.5)[0].scores[:3] != scores(seed=1)


def test_other_methods_and_models():
    result = cardinality(levels=16, positive=0.5, runs=2, rows_per_level=20, methods="target,native", models="ridge")
    target, native = result.cells
    assert (target.mean, target.leaves, native.status, result.passed) == (1, None, "skipped", True)
    assert list(result.to_frame()["method"]) == ["target", "native"]


def test_lists_may_be_arrays_or_loosely_typed_text():
    assert make_design({"levels": np.array([16, 8, 8]), "positive": ".5, 0.25"}) == make_design({"levels": "8,16"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"levels": "1"}, "levels"),
        ({"levels": "many"}, "--levels 8,256"),
        ({"levels": ""}, "levels"),
        ({"positive": "25"}, "--positive 0.25"),
        ({"positive": 0.01}, "only one class"),
        ({"runs": 0}, "runs"),
        ({"noise": 0.7}, "noise"),
        ({"rows_per_level": 10**6}, "--rows-per-level"),
        ({"methods": "ohr"}, "Did you mean 'ohe'"),
        ({"models": "tre"}, "Did you mean 'tree'"),
        ({"level": 8}, "Did you mean 'levels'"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(CatbenchError, match=message):
        cardinality(**options)


def test_the_command_prints_saves_and_draws(cli, tmp_path):
    small = ("cardinality", "--levels=8,256", "--positive=0.25", "--runs=2", "--methods=ohe,binary", "-j1")
    done = cli(*small, "-o", "study.json", "--plots", "plots", "--plot-format", "svg")
    assert done.returncode == 0 and "ohe from 256 levels" in done.stdout
    saved = json.loads((tmp_path / "study.json").read_text())
    assert saved["format"] == 1
    assert all(cell["mean"] == fmean(cell["scores"]) and cell["fit_seconds"] > 0 for cell in saved["cells"])
    drawn = {path.stem for path in (tmp_path / "plots").glob("*.svg")}
    assert drawn >= {"accuracy-25", "boxes-ohe", "training-time", "memory", "tree-size", "tree-ohe", "tree-binary"}
    rows = list(csv.DictReader(cli(*small, "--format=csv").stdout.splitlines()))
    assert [float(row["mean"]) for row in rows] == [cell["mean"] for cell in saved["cells"]]


def test_an_unwritable_output_is_refused_before_the_study_runs(cli):
    done = cli("cardinality", "-o", "nowhere/study.json")
    assert (done.returncode, done.stdout) == (2, "") and "folder does not exist" in done.stderr
