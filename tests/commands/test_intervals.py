from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import make_table

import catbench

STORED = Path(__file__).parent.parent / "stored" / "format-1"


def noisy(rows, seed):
    """The noise is four times as large in one shop, whose mean is like the others'."""
    random = np.random.default_rng(seed)
    x, shop = random.normal(size=rows), random.choice(["calm", "still", "wild"], rows)
    return pd.DataFrame({"x": x, "shop": shop, "y": 3 * x + random.normal(size=rows) * np.where(shop == "wild", 4, 1)})


def covered(truth, answer):
    return (answer.y_low <= truth) & (truth <= answer.y_high)


@pytest.fixture(scope="module")
def model():
    return catbench.train(noisy(4000, 0), "y", method="ohe", model="ridge", jobs=1, cache=False)


def test_intervals_follow_the_noise(model):
    new = noisy(6000, 1)
    answer = model.predict(new, interval=0.9)
    assert list(answer) == ["y", "y_low", "y_high"]
    widths = (answer.y_high - answer.y_low).groupby(new.shop).mean()
    assert widths.tolist() == pytest.approx(2 * 1.645 * np.array([1, 1, 4]), rel=0.1)
    assert covered(new.y, answer).groupby(new.shop).mean().tolist() == pytest.approx([0.9] * 3, abs=0.03)
    half = model.predict(new, interval=0.5)
    assert covered(new.y, half).mean() == pytest.approx(0.5, abs=0.03)
    assert ((answer.y_low < half.y_low) & (half.y_high < answer.y_high)).all()


def test_a_saved_model_gives_the_same_intervals_for_a_row_alone(model, tmp_path):
    model.save(tmp_path / "m.catbench")
    new = noisy(20, 2).assign(shop=["new", None] * 10)
    alone = catbench.predict(tmp_path / "m.catbench", new[3:4], interval=0.8).table
    assert alone.equals(catbench.predict(model, new, interval=0.8).table[3:4])


def test_counts_are_covered_and_never_negative():
    random = np.random.default_rng(0)
    x = random.normal(size=6000)
    counts = pd.DataFrame({"x": x, "y": random.poisson(np.exp(0.6 * x - 1))})
    options = {"task": "regression", "metric": "rmse", "repeats": 3, "jobs": 1}
    answer = catbench.ensemble(counts[:3000], "y", methods="ohe", models="ridge", **options).predict(
        counts[3000:], interval=0.9
    )
    assert 0.88 < covered(counts.y[3000:], answer).mean() < 0.93
    assert (answer.y_low >= np.minimum(answer.y, 0)).all()


def test_what_cannot_have_an_interval_is_refused(model):
    with pytest.raises(catbench.CatbenchError, match="between 0 and 1"):
        model.predict(noisy(3, 0), interval=90)
    with pytest.raises(catbench.CatbenchError, match="Make it again"):
        catbench.predict(STORED / "regression.catbench", STORED / "new.csv", interval=0.9)
    with pytest.raises(catbench.CatbenchError, match="holds classes"):
        catbench.predict(STORED / "classes.catbench", STORED / "new.csv", interval=0.9)
    small = catbench.train(table := make_table(39), "y", method="ohe", model="ridge", jobs=1)
    with pytest.raises(catbench.CatbenchError, match=r"at most 0\.95\."):
        small.predict(table, interval=0.99)
