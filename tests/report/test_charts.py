import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import catbench
from catbench.base.text import short_names
from catbench.report import page
from catbench.report.labels import labels
from catbench.report.score_charts import heat_map

LONG = "Senior Information Technology Specialist, grade {} (acting)"


def drawn(chart, monkeypatch):
    """The chart's axes as they are laid out when it is saved."""
    figures, save = [], Figure.savefig
    with monkeypatch.context() as patch:
        patch.setattr(Figure, "savefig", lambda self, *a, **k: figures.append(self) or save(self, *a, **k))
        chart.image("png", titled=False)
    figures[0].set_dpi(200)  # As it was saved.
    return figures[0].axes[0]


def test_long_names_are_wrapped_and_lose_no_letter():
    names = [LONG.format(1), "Do_you_consider_Iowa_state_as_part_of_the_Midwest", "x" * 70, "((a", "ohe + ridge"]
    for name, label in zip(names, labels(names), strict=True):
        assert "".join(label.split()) == "".join(name.split())
        assert max(map(len, label.split("\n"))) <= 28


def test_names_that_are_cut_never_look_alike():
    names = [f"{method} + lightgbm(num_leaves={n},n_estimators=20)" for method in ("ohe", "dbe") for n in (7, 15)]
    assert len(set(short_names(names, 26).values())) == 4


def test_a_heat_maps_scores_keep_apart_under_long_names(table, monkeypatch):
    methods = [f"hash(buckets={count},min_count=2)+count" for count in (4, 8, 16, 32)]
    models = [f"tree(min_samples_leaf={count},max_depth=3)" for count in (2, 9)]
    axes = drawn(heat_map(catbench.compare(table, "y", methods=methods, models=models, repeats=2)), monkeypatch)
    boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) == 8 and not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert [text.get_text().replace("\n", "") for text in axes.get_yticklabels()] == models


def test_the_effects_on_a_page_share_one_scale(monkeypatch):
    random = np.random.default_rng(0)
    grade, side = random.integers(0, 2, (2, 400))
    table = pd.DataFrame({"job": [LONG.format(k) for k in grade], "side": np.array(["l", "r"])[side]})
    table["y"] = 10 * grade + 2 * side + random.normal(0, 0.1, 400)
    found = catbench.train(table, "y", method="ohe", model="ridge", metric="rmse", repeats=2).explain(table)
    charts = {}
    monkeypatch.setattr(page, "_inline_svg", lambda chart, salt: charts.update({chart.title: chart}) or "")
    found.to_html()
    job, side = (drawn(charts[name], monkeypatch) for name in ("job", "side"))
    lengths = [sum(bar.get_window_extent().width for bar in axes.patches) for axes in (job, side)]
    assert lengths[0] / lengths[1] == pytest.approx(10 / 2, rel=0.03)
    assert min(text.get_window_extent().x0 for text in job.get_yticklabels()) >= 0
    words = re.sub(r"\s+", " ", " ".join(ElementTree.fromstring(charts["job"].image("svg")).itertext()))
    assert LONG.format(0) in words
