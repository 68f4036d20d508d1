"""Write the small files of the current format that test_stored_files.py opens.

    python tests/make_stored_files.py [FOLDER]

Run it when the format number rises. The files of released formats stay as they are.
"""

import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from conftest import make_table
from msgspec import structs

import catbench
from catbench.storage.archive import FORMAT

FEW_TREES = "(n_estimators=3)"
# Between them, these use every kind of stored predictor.
PIPELINES = [
    ("ohe", "ridge"),
    ("dbe", "mlp(units=4)"),
    ("ohe", "knn"),
    ("target", "svr"),
    ("count+words", "svr(landmarks=8)"),
    ("binary", f"rf{FEW_TREES}"),
    ("native", f"gbr{FEW_TREES}"),
    ("native", f"xgboost{FEW_TREES}"),
    ("native", f"lightgbm{FEW_TREES}"),
]
OPTIONS = {"repeats": 2, "cache": False, "jobs": 1}


def write_model(name, classes):
    table = make_table(rows=60, classes=classes)
    models = [catbench.train(table, "y", method=method, model=model, **OPTIONS) for method, model in PIPELINES]
    featureless = catbench.train(table[["town", "y"]], "y", method="drop", model="ridge", **OPTIONS)
    members = [model.saved.members[0] for model in (*models, featureless)]
    members = [structs.replace(member, weight=1 / len(members)) for member in members]
    model = catbench.Model(structs.replace(models[0].saved, members=members))
    model.save(f"{name}.catbench")
    catbench.predict(model, "new.csv", output=f"{name}.expected.csv", proba=bool(classes))


def varied_table(rows, seed):
    """With free text, codes written as numbers, a pair of columns that act together, and an exposure."""
    random = np.random.default_rng(seed)
    side, lane, depot, mood = random.integers(0, [2, 2, 6, 2], (rows, 4)).T
    words = random.choice(["the", "van", "came", "on", "a", "day", "with", "some", "rain", "and", "left"], (rows, 8))
    rate = np.exp(2.0 * (side ^ lane) + np.array([0, 1.5, -1, 1, -1.5, 0.5])[depot] + mood)
    years = random.uniform(0.5, 2, rows).round(2)
    return pd.DataFrame(
        {
            "side": np.array(["north", "south"])[side],
            "lane": np.array(["fast", "slow"])[lane],
            "depot": depot + 1,
            "note": [" ".join([*own, ["smooth", "rough"][bad]]) for own, bad in zip(words, mood, strict=True)],
            "years": years,
            "y": random.poisson(rate * years),
        }
    )


def write_varied_models():
    table = varied_table(300, 0)
    varied_table(12, 1).drop(columns="y").to_csv("varied.csv", index=False)
    counts = catbench.train(table, "y", method="ohe+cross", model="ridge", exposure="years", **OPTIONS)
    counts.save("varied-counts.catbench")
    catbench.predict(counts, "varied.csv", output="varied-counts.expected.csv", interval=0.8)
    labelled = table.assign(y=np.where(table.y > 6, "many", "few"))
    labels = catbench.ensemble(labelled, "y", methods="target+cross", models="ridge,tree", metric="f1")
    labels.save("varied-labels.catbench")
    catbench.predict(labels, "varied.csv", output="varied-labels.expected.csv", reasons=1)


def write_suite():
    tables = [{"name": f"table {seed}", "data": make_table(rows=60, seed=seed), "target": "y"} for seed in range(2)]
    result = catbench.suite({"methods": ["ohe", "numeric"], "models": ["ridge"], "repeats": 2, "data": tables})
    Path("suite.json").write_text(result.to_json())


def write_files():
    make_table(rows=60).to_csv("train.csv", index=False)
    new = make_table(rows=12, seed=1).drop(columns="y")
    new.loc[0, "town"], new.loc[1, "size"], new.loc[2, "shop"] = "town 9", None, None
    new.to_csv("new.csv", index=False)
    write_model("regression", 0)
    write_model("classes", 3)
    write_varied_models()
    write_suite()
    encoder = {"save": "encoder.catbench", "test": "new.csv", "test_output": "encoder.expected.csv"}
    catbench.encode("train.csv", "dbe+target", target="y", **encoder)
    grid = {"methods": "ohe,dbe", "models": "ridge"} | OPTIONS
    Path("result.json").write_text(catbench.compare("train.csv", "y", **grid).to_json())
    Path("params.json").write_text(catbench.tune("train.csv", "y", trials=3, **grid).to_json())


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "stored" / f"format-{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    with chdir(folder):
        write_files()
