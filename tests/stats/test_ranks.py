import numpy as np
import pytest
from scipy.stats import friedmanchisquare

from catbench.stats.ranks import rank_losses


def ranking(rows):
    return rank_losses([dict(zip("abcdefgh", row, strict=False)) for row in rows])


@pytest.mark.parametrize("seed", range(3))
def test_friedman_agrees_with_scipy_when_there_are_ties(seed):
    losses = np.random.default_rng(seed).integers(0, 4, (9, 5))
    found, expected = ranking(losses), friedmanchisquare(*losses.T)
    assert (found.statistic, found.p_value) == pytest.approx((expected.statistic, expected.pvalue))


def test_the_critical_difference_of_four_contenders_on_fourteen_data_sets():
    # The studentized range for four groups at 5% is 3.633.
    assert ranking([[1, 2, 3, 4]] * 14).critical_difference == pytest.approx(3.633 * (20 / 168) ** 0.5, abs=1e-3)


def test_groups_are_the_longest_runs_within_the_critical_difference():
    found = ranking([[4, 3, 2, 1]] * 4)
    assert (found.names, found.means.tolist()) == (list("dcba"), [1, 2, 3, 4])
    assert found.groups() == [(0, 2), (1, 3)]
    assert ranking([[4, 3, 2, 1]] * 30).groups() == []


def test_nothing_is_told_apart_unless_friedman_rejects():
    tied = ranking([[1, 1, 1]] * 5)
    assert (tied.p_value, tied.groups()) == (1, [(0, 2)])


def test_two_contenders_give_the_sign_statistic():
    assert ranking([[1, 2]] * 8 + [[2, 1]] * 2).statistic == pytest.approx((8 - 2) ** 2 / 10)


def test_only_names_on_every_data_set_are_ranked():
    assert ranking([[3, 2, 1], [1, 2]]).names == ["a", "b"]
    assert ranking([[1, 2], [1]]) is None
