import numpy as np
import pytest
from encoding_cases import dataset_of, fitted, loss
from text_cases import reviews

import catbench
from catbench.encoders import text


@pytest.mark.parametrize("model", ["ridge", "lightgbm"])
def test_models_learn_from_the_words(model):
    assert loss(reviews(400), "ohe", model) < 0.35  # A constant scores 1, and the noise alone 0.1.


def test_a_training_rows_score_does_not_hold_its_own_target():
    table = reviews(400).assign(y=np.random.default_rng(1).normal(size=400))
    rows = dataset_of(table)
    found = fitted(rows, "ohe")
    place = found.features.number_roles.index("effect")
    assert abs(np.corrcoef(found.numbers[:, place], rows.y)[0, 1]) < 0.15
    assert np.corrcoef(found.features.transform(rows).values[:, place], rows.y)[0, 1] > 0.5


def test_a_split_is_fitted_once_for_all_methods(monkeypatch):
    rows, calls, fit = dataset_of(reviews(100)), [], text._fit
    monkeypatch.setattr(text, "_fit", lambda *arguments: calls.append(1) or fit(*arguments))
    for method in ("ohe", "dbe", "target"):
        fitted(rows.take(np.arange(70)), method)
    fitted(rows.take(np.arange(30, 100)), "ohe")
    assert len(calls) == 2


def test_text_that_shares_no_word_gives_no_columns():
    rows = dataset_of(reviews(30).assign(review=[f"w{n}" for n in range(30)]), text=["review"])
    assert fitted(rows, "ohe").features.transform(rows).width == 2


def test_a_saved_model_reads_each_new_row_alone(tmp_path):
    table = reviews(300).assign(floor=np.arange(300) % 12)
    table["y"] += np.random.default_rng(2).normal(size=12)[table["floor"]]
    table["floor"] = table["floor"].where(table["floor"] < 11)
    catbench.train(table, "y", method="ohe", model="ridge", repeats=2, jobs=1).save(tmp_path / "m.catbench")
    model, new = catbench.load(tmp_path / "m.catbench"), table.head(6).drop(columns="y")
    together = np.ravel(model.predict(new))
    assert together == pytest.approx(table["y"][:6], abs=0.7)
    assert [np.ravel(model.predict(new[row : row + 1]))[0] for row in range(6)] == pytest.approx(together, abs=1e-5)
    odd = new.head(3).assign(review=[None, "never seen", "12"], floor=[99, None, 2.5])
    assert np.isfinite(np.ravel(model.predict(odd))).all()
