import os
import signal
import subprocess
import sys

import joblib
import pytest
from conftest import make_table
from processes import fits_in, is_alive, running, wait_until

import catbench
from catbench.runner import runner, supervisor


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("Hang", "longer than the time limit of 4 s"),
        ("Crash", "crashed its process"),
        ("Killed", "out of memory"),
        ("Greedy", "out of memory"),
        ("Raises", "RuntimeError: not today"),
    ],
)
def test_a_misbehaving_model_fails_alone(table, name, reason):
    models = ["troublemakers:Steady", f"troublemakers:{name}", "troublemakers:Steady(seconds=0)"]
    limit = 4 if name == "Hang" else 600
    result = catbench.compare(table, "y", methods="dbe", models=models, repeats=4, time_limit=limit, jobs=2)
    before, broken, after = result.cells
    assert (broken.status, result.passed) == ("failed", False)
    assert reason in broken.reason
    assert len(before.scores) == 4
    assert before.scores == after.scores


@pytest.mark.parametrize(
    ("command", "jobs"), [("compare", 1), ("compare", 2), ("train", 2), ("tune", 2), ("ensemble", 2)]
)
def test_ctrl_c_leaves_no_workers_and_no_files(table_file, tmp_path, command, jobs):
    log, output = tmp_path / "fits", tmp_path / "output"
    many = "s" * (command != "train")
    model = f"troublemakers:Hang(after=4,log={str(log)!r})" + ",ridge" * (command == "tune")
    arguments = (table_file, "-t", "y", f"--method{many}", "dbe", f"--model{many}", model, "-j", jobs, "-o", output)
    with running("catbench", command, *arguments, "--repeats", 20) as process:
        wait_until(lambda: len(fits_in(log)) > 4 or process.poll() is not None)
        os.killpg(process.pid, signal.SIGINT)
        stdout, stderr = process.communicate(timeout=60)
    assert process.returncode == 130, stderr
    assert "Traceback" not in stderr and "Warning" not in stderr
    assert not any(map(is_alive, fits_in(log))) and not output.exists()
    if command == "compare":
        assert "Interrupted: this covers " + "4 splits" * (jobs == 1) in stdout


def test_workers_end_with_a_killed_command(table_file, tmp_path):
    log = tmp_path / "fits"
    with running("catbench", "compare", table_file, "-t", "y", "--models", f"troublemakers:Hang(log={str(log)!r})"):
        wait_until(lambda: fits_in(log))
    wait_until(lambda: not any(map(is_alive, fits_in(log))))


def test_an_interrupted_worker_never_answers_the_next_run(table, monkeypatch):
    options = {"methods": "dbe", "models": "troublemakers:Steady", "repeats": 2, "jobs": 1, "cache": False}
    expected = catbench.compare(table, "y", **options).best.scores

    def interrupt(self):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(supervisor._Worker, "receive", interrupt)
        catbench.compare(make_table(seed=5), "y", **options)
    assert catbench.compare(table, "y", **options).best.scores == expected


def test_workers_started_ahead_do_the_fits_and_one_that_has_gone_is_replaced(table, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "_idle", [])
    supervisor.start_workers(2, ["troublemakers", "no_such_module"])
    kept, gone = supervisor._idle
    gone.kill()
    model = f"troublemakers:Steady(log={str(tmp_path / 'fits')!r})"
    assert catbench.compare(table, "y", methods="dbe", models=model, repeats=2, jobs=1).passed
    assert fits_in(tmp_path / "fits") == [kept.process.pid] * 2
    kept.close()


@pytest.mark.parametrize(("cores", "memory", "workers"), [(64, "1100000000", 2), (64, "1000", 1), (1, "max", 1)])
def test_worker_count_respects_the_container(tmp_path, monkeypatch, cores, memory, workers):
    (tmp_path / "memory.max").write_text(memory)
    monkeypatch.setattr(runner, "_CONTAINER_LIMITS", [tmp_path / "memory.max"])
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 10**12}))
    monkeypatch.setattr(joblib, "cpu_count", lambda: cores)
    assert runner.usable_workers(None) == workers


def test_a_worker_starts_without_the_reader():
    code = "import sys, catbench.runner.jobs; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
