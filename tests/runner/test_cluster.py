import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import MagicMock

import numpy as np
import psutil
import pytest
from processes import fits_in, is_alive, running, wait_until

import catbench
from catbench.base.config import make_settings
from catbench.data.dataset import Dataset
from catbench.data.splits import Split
from catbench.runner import cluster
from catbench.runner.experiment import open_experiment

distributed = pytest.importorskip("distributed")

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture
def dask_cluster(tmp_path):
    """The address of a scheduler with two workers, and the three processes."""
    with ExitStack() as stack:
        about = tmp_path / "scheduler.json"
        scheduler = stack.enter_context(
            running("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", about, **QUIET)
        )
        wait_until(lambda: about.exists() and about.read_text().rstrip().endswith("}"))
        address = json.loads(about.read_text())["address"]
        worker = ("dask", "worker", address, *LOOPBACK, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
        workers = [stack.enter_context(running(*worker, **QUIET)) for _ in range(2)]
        with distributed.Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=180)
        yield address, scheduler, workers


def scores(result):
    return [cell.scores for cell in result.cells]


def test_a_cluster_gives_the_same_results_and_gets_the_data_once(dask_cluster, table, monkeypatch):
    options = {"methods": "ohe,target", "models": "ridge,tree", "cache": False}
    sent, counts = [], []
    with monkeypatch.context() as patch:
        patch.setattr(Dataset, "__getstate__", lambda self: sent.append(1) or self.__dict__, raising=False)
        for repeats in (1, 8):
            remote = catbench.compare(table, "y", scheduler=dask_cluster[0], repeats=repeats, **options)
            counts.append(len(sent))
    assert 0 < counts[0] == counts[1] - counts[0]
    assert scores(remote) == scores(catbench.compare(table, "y", repeats=8, **options))

    models = [
        catbench.train(table, "y", model="ridge", repeats=2, scheduler=where) for where in (dask_cluster[0], None)
    ]
    assert models[0].predict(table).equals(models[1].predict(table))


def test_other_commands_on_a_cluster_and_losing_its_scheduler(dask_cluster, table, tmp_path, monkeypatch):
    address, scheduler, _ = dask_cluster
    options = {"methods": "ohe,dbe", "models": "ridge,tree", "cache": False}
    for run in (
        lambda where: catbench.tune(table, "y", trials=3, scheduler=where, **options),
        lambda where: catbench.ensemble(table, "y", scheduler=where, **options).result,
        lambda where: catbench.cardinality(levels=[8], runs=4, scheduler=where),
    ):
        assert scores(run(address)) == scores(run(None))

    monkeypatch.setattr(cluster, "STALL_SECONDS", 2)
    options["models"] = f"troublemakers:Hang(log={str(tmp_path / 'fits')!r})"
    with ThreadPoolExecutor() as thread, pytest.raises(catbench.CatbenchError, match="Lost the cluster"):
        run = thread.submit(catbench.compare, table, "y", scheduler=address, **options)
        wait_until(lambda: run.done() or fits_in(tmp_path / "fits"))
        scheduler.kill()
        run.result(timeout=180)


def test_losing_workers(dask_cluster, table, tmp_path, monkeypatch):
    address, _, workers = dask_cluster
    log = tmp_path / "fits"
    options = {"methods": "dbe", "repeats": 12, "cache": False}

    def compare_and_kill(worker, model):
        log.unlink(missing_ok=True)
        with ThreadPoolExecutor() as thread:
            run = thread.submit(catbench.compare, table, "y", scheduler=address, models=model, **options)
            children = psutil.Process(worker.pid).children
            wait_until(lambda: run.done() or any(child.pid in fits_in(log)[2:] for child in children()))
            worker.kill()
            return run.result(timeout=180)

    survived = compare_and_kill(workers[0], f"troublemakers:Steady(seconds=0.3,log={str(log)!r})")
    assert scores(survived) == scores(catbench.compare(table, "y", models="troublemakers:Steady", **options))

    monkeypatch.setattr(cluster, "STALL_SECONDS", 2)
    with pytest.raises(catbench.CatbenchError, match="Lost the cluster"):
        compare_and_kill(workers[1], f"troublemakers:Hang(after=2,log={str(log)!r})")
    wait_until(lambda: not any(map(is_alive, fits_in(log))))

    with pytest.raises(catbench.CatbenchError, match="has no workers"):
        catbench.compare(table, "y", scheduler=address, **options)


def test_a_deadline_holds_on_a_machine_whose_clock_is_ahead(table, monkeypatch):
    def submit(function, *arguments):
        monkeypatch.setattr(time, "time", lambda: now + 3600)
        return function(*arguments)

    experiment, now, client = open_experiment(table, make_settings({"target": "y"}, None)), time.time(), MagicMock()
    client.scatter, client.get_executor().submit = lambda data, **options: data, submit
    split = Split(0, np.arange(200), np.arange(200, 240))
    job = experiment.job("ohe", split, experiment.models(["ridge"]), deadline=now + 600)
    assert [record.status for record in cluster.Cluster(client, experiment.dataset, 600).submit(job)] == ["ok"]


def test_an_unreachable_scheduler(cli, table_file):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = cli("compare", table_file, "-t", "y", "--scheduler", address, fresh=True)  # Dask's log would show.
    assert done.returncode == 2
    assert done.stderr.startswith("Error: Cannot reach a Dask scheduler") and done.stderr.count("\n") == 1
