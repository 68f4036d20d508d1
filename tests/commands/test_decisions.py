import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import catbench
from catbench.base.metrics import metric_named
from catbench.models.decisions import fit_rule, score_as_used

QUICK = {"method": "ohe", "model": "ridge", "jobs": 1}


def customers(rows, seed):
    """One in twelve buys, and hardly anyone is likelier to than not."""
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    bought = random.random(rows) < 1 / (1 + np.exp(2.8 - x))
    return pd.DataFrame({"id": np.arange(rows), "x": x, "y": np.where(bought, "Yes", "No")})


def f1(truth, labels):
    return metrics.f1_score(truth, labels, pos_label="Yes")


@pytest.fixture(scope="module")
def model():
    return catbench.train(customers(4000, 0), "y", metric="f1", cache=False, **QUICK)


def test_the_saved_cutoff_is_near_the_best_and_is_what_is_scored(model, tmp_path):
    model.save(tmp_path / "m.catbench")
    loaded, new = catbench.load(tmp_path / "m.catbench"), customers(8000, 1)
    reached, chances = f1(new.y, loaded.predict(new).y), loaded.predict(new, proba=True).Yes
    precision, recall, _ = metrics.precision_recall_curve(new.y == "Yes", chances)
    assert reached > np.max(2 * precision * recall / (precision + recall + 1e-12)) - 0.02
    assert loaded.evaluate(new).best.mean == pytest.approx(reached)
    assert model.result.best.mean == pytest.approx(reached, abs=0.05)
    assert ((loaded.predict(new, cutoff=0.3).y == "Yes") == (chances >= 0.3)).all()


def test_compare_scores_cells_under_their_rule(model):
    result = catbench.compare(customers(4000, 0), "y", metric="f1", methods="ohe", models="ridge", jobs=1)
    assert result.best.scores[:4] == pytest.approx(model.result.best.scores)
    share = (customers(4000, 0).y == "Yes").mean()
    assert result.constant == pytest.approx(2 * share / (1 + share), abs=0.005)  # Yes for everyone.


def test_a_rule_gains_nothing_from_noise():
    random, scores = np.random.default_rng(0), []
    for _ in range(40):
        chances = random.random(100)
        scores.append(score_as_used(metric_named("mcc"), random.integers(2, size=100), np.c_[1 - chances, chances]))
    assert abs(np.mean(scores)) < 0.04


def test_a_rare_class_that_can_be_told_apart_is_found_whole():
    truth = np.arange(1000) < 12
    chances = np.where(truth, 0.021, np.linspace(0.001, 0.018, 1000))
    probabilities = np.c_[1 - chances, chances]
    assert (fit_rule(metric_named("f1", 1), truth.astype(int), probabilities).labels(probabilities) == truth).all()


def test_by_default_a_rare_class_is_named_and_accuracy_gets_a_warning():
    train, new = customers(3000, 0), customers(2000, 1)
    answer = catbench.predict(catbench.train(train, "y", **QUICK), new)
    assert list(answer.table) == ["id", "y"]
    assert f1(new.y, answer.table.y) > 0.22
    assert "labelled Yes from a probability of 0.1" in answer.notices[0]
    with pytest.warns(UserWarning, match="rows are labelled No, though about"):
        catbench.train(train, "y", metric="accuracy", **QUICK).predict(new)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_kappa_rounds_at_learned_thresholds(task):
    random = np.random.default_rng(0)
    x = random.normal(size=4000)
    grades = pd.DataFrame({"x": x, "y": np.clip(np.rint(3 + 0.5 * x + random.normal(size=4000)), 1, 5).astype(int)})
    train, new = grades[:2000], grades[2000:]
    model = catbench.ensemble(train, "y", task=task, metric="kappa", methods="ohe", models="ridge", jobs=1)
    reached = metrics.cohen_kappa_score(new.y, model.predict(new).y, weights="quadratic")
    assert reached > metrics.cohen_kappa_score(new.y, np.rint(3 + 0.5 * new.x).astype(int), weights="quadratic") + 0.05
    assert model.evaluate(new).best.mean == pytest.approx(reached)
    assert model.result.score == pytest.approx(reached, abs=0.06)


def test_rare_classes_are_weighted_up_for_balanced_accuracy():
    random = np.random.default_rng(0)
    y = random.choice(3, 4000, p=[0.85, 0.1, 0.05])
    table = pd.DataFrame({"x": y + random.normal(size=4000), "y": np.array(list("abc"))[y]})
    labels = catbench.train(table[:2000], "y", metric="balanced-accuracy", **QUICK).predict(table[2000:]).y
    ideal = np.array(list("abc"))[np.searchsorted([0.5, 1.5], table.x[2000:])]
    scores = [metrics.balanced_accuracy_score(table.y[2000:], own) for own in (labels, ideal)]
    assert scores[0] > scores[1] - 0.03


def test_a_submission_gets_the_labels_of_predict(model):
    new = customers(500, 2)
    sample, chances = new[["id"]].assign(y="No"), model.predict(new, proba=True)
    for options in ({}, {"cutoff": 0.2}):
        written = catbench.submit_format(chances, sample, model=model, **options).table
        assert written["y"].to_list() == model.predict(new, **options).y.tolist()
    assert catbench.submit_format(chances, sample, cutoff=0.2).table.equals(written)
    with pytest.raises(catbench.CatbenchError, match="--model FILE"):
        catbench.submit_format(chances, sample)


@pytest.mark.parametrize("options", [{"cutoff": 30}, {"cutoff": float("nan")}, {"cutoff": 0.3, "proba": True}])
def test_a_senseless_cutoff_is_refused(model, options):
    with pytest.raises(catbench.CatbenchError, match="--cutoff"):
        model.predict(customers(3, 0), **options)
