import numpy as np
import pytest
from scipy import stats

from catbench.base.metrics import METRICS
from catbench.base.results import Cell
from catbench.data.dataset import Dataset
from catbench.data.schema import Schema
from catbench.stats.blocks import block_pushes, block_shares, deal_blocks
from catbench.stats.pairs import Losses, Pairs
from catbench.stats.verdicts import judge

ROWS = 400
FOLDS = np.arange(ROWS).reshape(-1, 4).T


def blocks_of(rows=ROWS, **arrays):
    empty = np.empty((rows, 0))
    return deal_blocks(Dataset(schema=Schema(columns=[]), numbers=empty, codes=empty, levels=[], **arrays))


def losses(row_losses, held_out=FOLDS, blocks=None):
    """Under MAE with a truth of zero, a prediction is its own loss."""
    blocks = blocks_of() if blocks is None else blocks
    pushes = [
        block_pushes(METRICS["mae"], 0 * row_losses[rows], row_losses[rows], blocks[:, rows]) for rows in held_out
    ]
    shares = [block_shares(blocks[:, rows]) for rows in held_out]
    return Losses(np.array([row_losses[rows].mean() for rows in held_out]), np.array(pushes), np.array(shares))


def judged(all_losses, names=None, **fields):
    names = names or [(f"m{k}", "x") for k in range(len(all_losses))]
    cells = [Cell(method=method, model=model, status="ok") for method, model in names]
    for name, values in fields.items():
        for cell, value in zip(cells, values, strict=True):
            setattr(cell, name, value)
    return cells, judge(cells, dict(zip(names, all_losses, strict=True)), margin=0.02)


def test_two_pipelines_get_the_paired_t_test_with_an_allowance():
    first, second = 5 + np.random.default_rng(0).normal(size=(2, 200))
    everything, blocks = [np.arange(200)], blocks_of(200)
    pairs = Pairs([losses(own, everything, blocks) for own in (first, second)])
    estimate, expected = pairs.estimate(0, 1), stats.ttest_rel(first, second)
    assert estimate.mean / estimate.error * 1.4**0.5 == pytest.approx(expected.statistic, rel=1e-3)
    assert estimate.freedom == expected.df


def false_alarms(luck, count, held_out=FOLDS, blocks=None, trials=120):
    random = np.random.default_rng(0)
    runs = (judged([losses(3 + luck(random), held_out, blocks) for _ in range(count)])[0] for _ in range(trials))
    return np.mean([cells[0].verdict == "worse" for cells in runs])


@pytest.mark.parametrize("count", [2, 8])
def test_a_best_pipeline_is_seldom_called_worse(count):
    assert false_alarms(lambda random: random.normal(0, 0.9, ROWS).clip(-3), count) <= 0.06


@pytest.mark.parametrize("way", ["groups", "twins", "times"])
def test_rows_that_err_together_count_once(way):
    unit = np.arange(ROWS) // 25
    held_out = [np.flatnonzero(unit % 4 == fold) for fold in range(4)]
    blocks = blocks_of(**{way: unit})
    assert false_alarms(lambda random: random.normal(0, 0.5, 16)[unit], 3, held_out, blocks) <= 0.07


def test_repeating_four_groups_adds_no_evidence():
    group = np.arange(ROWS) // 100
    held_out = [np.flatnonzero(group == split % 4) for split in range(20)]
    assert (
        false_alarms(lambda random: random.normal(0, 0.5, 4)[group], 2, held_out, blocks_of(groups=group), 600) <= 0.06
    )


def test_each_verdict_has_its_meaning():
    random = np.random.default_rng(1)
    base, wobble = random.gamma(4, size=ROWS) / 4 + 1, random.normal(size=ROWS)
    wobble = (wobble - wobble.mean()) / 3
    cells, judgement = judged([losses(own) for own in (base, base + 0.005, base + 0.02 + wobble, base + 0.1 + wobble)])
    assert [cell.verdict for cell in cells] == ["best", "equivalent", "undecided", "worse"]
    assert judgement.possible_gain == pytest.approx(-cells[2].interval[0] / base.mean())


def test_one_models_weakness_is_not_held_against_an_encoding():
    base = np.random.default_rng(2).gamma(4, size=ROWS)
    names = [("ohe", "ridge"), ("ohe", "trees"), ("numeric", "ridge"), ("numeric", "trees")]
    cells, judgement = judged([losses(base * factor) for factor in (1.2, 1, 2, 1.001)], names)
    assert [cell.model_verdict for cell in cells] == ["best", "best", "worse", "equivalent"]
    assert [cell.verdict for cell in cells] == ["worse", "best", "worse", "equivalent"]
    (difference,) = judgement.differences
    assert (difference.models, difference.relative) == (["trees"], pytest.approx(0.001))


def test_a_sample_proves_nothing():
    base = np.random.default_rng(3).gamma(4, size=ROWS)
    names = [("ohe", "ridge"), ("ohe", "knn"), ("dbe", "knn"), ("dbe", "ridge")]
    cells, _ = judged([losses(base * k) for k in (1, 2, 3, 0.5)], names, sample_rows=[None, 100, 100, 100])
    assert [cell.verdict for cell in cells] == ["best", "undecided", "undecided", "undecided"]
    assert [cell.model_verdict for cell in cells] == ["best", "best", "undecided", "undecided"]


def test_a_models_best_encoding_is_not_just_the_one_that_got_all_rows():
    scores = {("ohe", "ridge"): 0.3, ("numeric", "tree"): 0.5, ("target", "tree"): 0.4}
    cells = [Cell(method=method, model=model, status="ok") for method, model in scores]
    cells[2].sample_rows = 4000
    pushes, shares = np.random.default_rng(0).normal(0, 1e-3, (1, 50)), np.full((1, 50), 0.02)
    judge(cells, {key: Losses(np.array([score]), score * pushes, shares) for key, score in scores.items()}, 0.02)
    assert [cell.model_verdict for cell in cells] == ["best", "undecided", "best"]


@pytest.mark.parametrize(("gap", "best"), [(0.002, "b"), (0.2, "a")])
def test_a_favourite_is_best_unless_shown_worse(gap, best):
    random = np.random.default_rng(0)
    first = random.uniform(1, 2, ROWS)
    noise = random.normal(0, 0.2, ROWS)
    found = {("a", "m"): losses(first), ("b", "m"): losses(first + noise - noise.mean() + gap)}
    cells = [Cell(method=method, model="m", status="ok") for method in "ab"]
    judge(cells, found, 0.0, favourite=("b", "m"))
    assert [cell.method for cell in cells if cell.verdict == "best"] == [best]
