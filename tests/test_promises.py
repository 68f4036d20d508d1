"""What holds for every table, method and model. tests/storage has the promise about saved models."""

import csv
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from conftest import make_table
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import catbench
from catbench.cli.app import build_app
from catbench.encoders.registry import METHODS

QUICK = {"repeats": 2, "jobs": 1, "cache": False}
methods = st.sampled_from([name for name in METHODS if name not in ("native", "drop")])
models = st.sampled_from(["ridge", "knn", "tree", "lightgbm"])
seeds = st.integers(0, 1000)


def examples(count):
    """Without shrinking, since each example fits models."""
    quiet = list(HealthCheck)
    return settings(
        max_examples=count, derandomize=True, deadline=None, phases=[Phase.generate], suppress_health_check=quiet
    )


@st.composite
def tables(draw, rows=120):
    """Categories, numbers, a date, a yes/no column and gaps, for regression or for two or three classes."""
    seed = draw(seeds)
    table, random = make_table(rows, seed, draw(st.sampled_from([0, 2, 3]))), np.random.default_rng(seed)
    table.insert(0, "member", random.choice(["yes", "no"], rows))
    table.insert(0, "day", pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"))
    table["town"] = table.town.replace("town 1", draw(st.sampled_from(["Zürich", 'the "old", town', "a;b", "x\ny"])))
    for name in draw(st.sets(st.sampled_from(["town", "size", "day"]))):
        table.loc[random.random(rows) < 0.1, name] = None
    return table


@contextmanager
def empty_folder():
    with TemporaryDirectory() as folder, chdir(folder):
        yield


def saved(table, name, **options):
    table.to_csv(name, index=False, **options)
    return name


# One row in, one row out. A row's answer depends on no other row of its file.

ODD_ROWS = [
    ",,,,,",
    "01/02/2021,maybe,Atlantis,shop 99,n/a,1e6",
    '12/31/2021,yes,town 2,shop 01,"1.234,5","2,5"',
    "2021-12-31T10:00:00+02:00,1,TOWN 2,7,12 kg,50%",
]


@examples(10)
@given(tables(), methods, models, st.permutations(ODD_ROWS), st.randoms(use_true_random=False))
def test_a_row_gets_one_answer_whatever_its_neighbours(table, method, model, odd, random):
    with empty_folder():
        saved(table, "train.csv", date_format="%d/%m/%Y")
        trained = catbench.train("train.csv", "y", method=method, model=model, **QUICK)
        catbench.encode("train.csv", method, target="y", features=True, save="encoder.catbench")

        def answers(rows):
            Path("new.csv").write_text("\n".join(["day,member,town,shop,size,age", *rows, ""]))
            predictions = catbench.predict(trained, "new.csv", proba=table.y.dtype != float).table
            codes = catbench.encode("new.csv", using="encoder.catbench", features=True).table
            assert len(predictions) == len(codes) == len(rows)
            return np.hstack([predictions.to_numpy(), codes.to_numpy()])

        # By themselves, these rows would leave the order of day and month, and the decimal mark, open.
        plain = [f"0{k}/0{k + 1}/2021,no,town {k},shop 0{k},1.{k}25,0.{k}75" for k in range(2, 8)]
        rows = random.sample(plain + odd, len(plain + odd))
        together = answers(rows)
        for part in (plain, plain[:1], plain + odd[:1]):
            np.testing.assert_allclose(answers(part), together[[rows.index(row) for row in part]], rtol=1e-6, atol=1e-7)


# Saving the file another way changes nothing. Its order and its names matter no more than the seed does.


def scores(data, method, model, **options):
    return catbench.compare(data, "y", methods=method, models=model, **QUICK | options).cells[0].scores


WAYS_TO_SAVE = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["other.csv", "other.txt", "other.csv.gz"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
        "date_format": st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y"]),
        "sep": st.sampled_from(",;\t|"),
    }
)


@examples(8)
@given(tables(), methods, models, WAYS_TO_SAVE, st.sampled_from(["", "# Exported today\n"]))
def test_saving_a_table_another_way_changes_no_score(table, method, model, way, comment):
    with empty_folder():
        expected = scores(saved(table, "plain.csv"), method, model)
        assert scores(saved(table, **way, decimal="," if way["sep"] == ";" else "."), method, model) == expected
        lines = table.to_csv(index=False, lineterminator="\r\n").split("\r\n")
        Path("notes.csv").write_text("\n".join([*lines[:50], comment + lines[50], *lines[51:]]))
        table.to_parquet("table.parquet")
        for data in ("notes.csv", "table.parquet", table):
            assert scores(data, method, model) == expected


@examples(6)
@given(tables(300), methods, models, st.sampled_from(["y", "town", "size", "day"]), st.data())
def test_order_and_names_matter_no_more_than_the_seed(table, method, model, sorted_by, data):
    names = {"size": data.draw(st.sampled_from(["size_type", "größe", "2"])), "shop": "shop name"}
    other = table.sort_values(sorted_by)[data.draw(st.permutations(list(table)))].rename(columns=names)
    before, after = (scores(rows.reset_index(drop=True), method, model, repeats=6) for rows in (table, other))
    assert abs(np.mean(after) - np.mean(before)) < 2 * np.hypot(np.std(before), np.std(after))


# A row is the same row whatever its id, line end or neighbours.


@examples(8)
@given(tables(), methods, models, seeds, st.sampled_from(["\n", "\r\n"]))
def test_a_row_is_known_again_under_another_id(table, method, model, seed, line_end):
    with empty_folder():
        rows = pd.concat([table, table.head(30)]).sample(frac=1, random_state=seed)
        saved(rows.assign(id=range(len(rows))), "train.csv")
        trained = catbench.train("train.csv", "y", method=method, model=model, oof="oof.csv", **QUICK)
        assert (pd.read_csv("oof.csv").groupby(rows.index).fold.nunique() == 1).all()

        codes = catbench.encode("train.csv", method, target="y", features=True, save="encoder.catbench").table
        places = np.random.default_rng(seed).permutation(len(rows))[:40]
        saved(rows.iloc[places].assign(id=range(900, 940)).iloc[:, ::-1], "again.csv", lineterminator=line_end)
        assert catbench.encode("again.csv", using="encoder.catbench", features=True).table.equals(codes[places])
        assert trained.evaluate("again.csv").cells[0].optimistic


# A command that fails changes no file. One that succeeds has done what its name says.

# The fixture makes an earlier file of each kind. This is how every file of that kind starts.
KINDS = {"table": (b"id,", b"column,"), "model": b"PK", "encoder": b"PK", "result": b"{", "params": b"{", "page": b"<!"}
FIT = "-t y --jobs 1 --repeats 2"
COMMANDS = [
    (
        "encode train.csv -m target -t y --test {data}",
        {"-o": "table", "--test-output": "table", "--save": "encoder", "--map": "table"},
    ),
    ("encode {data} --using encoder", {"-o": "table", "--map": "table"}),
    (f"train {{data}} --model ridge {FIT}", {"-o": "model", "--oof": "table"}),
    ("ensemble {data} -t y --jobs 1 --methods ohe --models ridge,tree", {"-o": "model", "--oof": "table"}),
    (f"compare {{data}} --methods ohe --models ridge {FIT}", {"-o": "result"}),
    ("tune {data} -t y --jobs 1 --methods ohe --models ridge --trials 2", {"-o": "params"}),
    ("predict model {data}", {"-o": "table"}),
    ("evaluate model {data} --threshold 9", {"-o": "result"}),
    ("submit-format table --ids {data}", {"-o": "table"}),
    ("report result", {"-o": "page"}),
]


def run(command):
    assert not build_app()(command.split(), standalone_mode=False)


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture(scope="module")
def earlier_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    with chdir(folder):
        for name, seed in (("train.csv", 0), ("new.csv", 1)):
            make_table(80, seed).to_csv(name, index_label="id")
        Path("broken.csv").write_text(Path("new.csv").read_text() + "80,a,b,1,2,3,4,5\n")
        run(f"train train.csv --model ridge {FIT} --no-cache -o model")
        run("encode train.csv -m ohe -t y --save encoder -o table")
        run("predict model new.csv -o table")
        run(f"compare train.csv --methods ohe --models tree {FIT} --no-cache -o result")
        run("tune train.csv -t y --jobs 1 --methods ohe --models tree --trials 2 --no-cache -o params")
        run("report result -o page")
    return folder


@pytest.mark.parametrize(("template", "kinds"), COMMANDS, ids=[template.split()[0] for template, _ in COMMANDS])
@examples(8)
@given(data=st.data())
def test_a_command_writes_all_that_it_should_or_changes_nothing(earlier_files, template, kinds, data):
    source = data.draw(st.sampled_from(["new.csv", "new.csv", "broken.csv"]))
    command, outputs = template.format(data=source), {flag: f"out{flag}" for flag in kinds}
    flag = data.draw(st.sampled_from(list(kinds)))
    outputs[flag] = data.draw(st.sampled_from([outputs[flag], kinds[flag], "link", "no/folder", *KINDS]))
    inputs = {*command.split(), *(["link"] if source in command else [])}
    may_succeed = outputs[flag] in {f"out{flag}", kinds[flag], "link"} - inputs and "broken" not in command
    with empty_folder():
        shutil.copytree(earlier_files, ".", dirs_exist_ok=True)
        Path("link").symlink_to(source if source in command else "out")
        Path("out").touch()
        before = contents()
        try:
            run(" ".join([command, *(f"{flag} {name}" for flag, name in outputs.items())]))
        except catbench.CatbenchError:
            assert not may_succeed
            assert contents() == before
            return
        assert may_succeed
        after = contents()
        assert all(after[name].startswith(KINDS[kinds[flag]]) for flag, name in outputs.items())
        assert {name for name in after if after[name] != before.get(name)} <= {*outputs.values(), "out"}
