import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from in_process import run_here

ROOT = Path(__file__).parent.parent
# Tests that fit in their own process get one thread, as workers do. More would only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# One worker, unless a test asks for more. Starting a second takes longer than most of these fits.
os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CATBENCH_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def cli(tmp_path):
    """Run the command in the test's own folder.

    It runs in this process, whose libraries and workers are ready, unless given `fresh` or options for a new one.
    """

    def run(*arguments, fresh=False, **options):
        words = [*map(str, arguments)]
        if fresh or options:
            options = {"capture_output": True, "text": True, "cwd": tmp_path, "timeout": 240} | options
            done = subprocess.run([sys.executable, "-m", "catbench", *words], **options)
        else:
            done = run_here(words, tmp_path)
        assert "Traceback" not in str(done.stderr), done.stderr
        return done

    return run


def _folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


@pytest.fixture
def shared_data():
    return _folder("CATBENCH_SHARED_DATA")


@pytest.fixture
def shared_inputs():
    return _folder("CATBENCH_SHARED_INPUTS")


def make_table(rows=240, seed=0, classes=0):
    """Two categories and two numbers that all bear on the target `y`."""
    random = np.random.default_rng(seed)
    town, shop = random.integers(0, 6, rows), random.integers(0, 20, rows)
    size, age = random.normal(size=rows).round(3), random.normal(size=rows).round(3)
    effects = np.random.default_rng(99).normal(size=26)
    signal = 0.5 * effects[town] + 0.3 * effects[6 + shop] + 0.4 * size - 0.2 * age + random.normal(0, 0.15, rows)
    if classes:
        y = [f"class {k}" for k in np.searchsorted(np.quantile(signal, np.arange(1, classes) / classes), signal)]
    else:
        y = np.exp(5 + signal).round(2)
    towns, shops = [f"town {k}" for k in town], [f"shop {k:02}" for k in shop]
    return pd.DataFrame({"town": towns, "shop": shops, "size": size, "age": age, "y": y})


@pytest.fixture
def table():
    return make_table()


@pytest.fixture
def table_file(tmp_path, table):
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"
