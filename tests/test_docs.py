"""The manual's commands run as written."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT

from catbench.data.sample import write_sample

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    return tmp_path


def test_readme_commands_end_in_a_submission(clone):
    lines = [line for block in code_blocks(ROOT / "README.md", "sh") for line in block.splitlines()]
    script = "\n".join(line for line in lines if line.startswith(("catbench ", "cd sample_data")))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script], cwd=clone, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    submission = pd.read_csv(clone / "sample_data/submission.csv")
    assert submission["id"].equals(pd.read_csv(clone / "sample_data/synthetic_sample_submission.csv")["id"])
    assert submission["price"].between(30_000, 3_000_000).all()


def test_python_page_runs(clone, monkeypatch):
    monkeypatch.chdir(clone)
    names = {}
    exec(code_blocks(ROOT / "docs/python.md", "python")[0], names)
    assert names["predictions"].shape == (500, 2)


def test_command_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]()
    assert (ROOT / "docs/commands.md").read_text() == reference, "run `make reference`"


def test_sample_files_come_from_the_generator(tmp_path):
    write_sample(tmp_path)
    for made in tmp_path.glob("*.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(made), pd.read_csv(ROOT / "sample_data" / made.name))
    assert pd.read_csv(tmp_path / "synthetic_train.csv")["street"].nunique() > 300


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
