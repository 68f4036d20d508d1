"""Write the small files of the current format that test_stored_files.py opens.

    python tests/make_stored_files.py [FOLDER]

Run it when the format number rises. The files of released formats stay as they are.
"""

import sys
from contextlib import chdir
from pathlib import Path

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


def write_files():
    make_table(rows=60).to_csv("train.csv", index=False)
    new = make_table(rows=12, seed=1).drop(columns="y")
    new.loc[0, "town"], new.loc[1, "size"], new.loc[2, "shop"] = "town 9", None, None
    new.to_csv("new.csv", index=False)
    write_model("regression", 0)
    write_model("classes", 3)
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
