import numpy as np
import pytest

from catbench.stats.estimates import corrected, holm


def test_corrected_test_gives_the_known_answer():
    estimate = corrected(np.array([4.0, 2, 6]) - [5, 7, 3], overlap=0.5)
    assert abs(estimate.mean / estimate.error) == pytest.approx(0.273861, abs=1e-6)
    assert estimate.p_value == pytest.approx(0.809883, abs=1e-6)


def test_holm_gives_the_known_answer():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
