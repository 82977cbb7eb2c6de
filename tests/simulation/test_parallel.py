"""The same results in this process, on local workers and on a Dask cluster."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info

import followup as fu
from followup.cli import main
from followup.simulation import parallel

FORMULA = "y ~ arm * visit + us(visit | subject)"
TRIAL = fu.Trial(
    means={"placebo": [0, 0, 0], "active": [0, 0.4, 0.8]}, sd=1, correlation=0.6, n=20, dropout=fu.Dropout(0.2, 1)
)
EXAMPLE = str(Path(__file__).parents[2] / "examples" / "power.toml")


def estimates(**options):
    return fu.study(TRIAL, FORMULA, **{"n": [20, 30], "replicates": 20, "seed": 1} | options).estimates()


def many(**options):
    data = fu.simulate(TRIAL, seed=0).assign(**{f"m{seed}": fu.simulate(TRIAL, seed=seed)["y"] for seed in range(12)})
    return fu.fit_many(FORMULA, data, "m*", contrasts="arm", by="visit", **options)


def whereabouts(**options):
    """The process and the number of BLAS threads of each replicate."""

    def report(data):
        threads = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return {"estimate": os.getpid(), "df": threads}

    return fu.study(TRIAL, analysis=report, replicates=12, **options).estimates()


def assert_identical(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its status pages, which cannot be turned off
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_local_workers_give_the_serial_results():
    assert_identical(estimates(workers=2), estimates(workers=1))
    assert_identical(many(workers=2), many(workers=1))
    posterior = {"analysis": "sample", "replicates": 3}
    assert_identical(estimates(workers=2, **posterior), estimates(workers=1, **posterior))


def test_by_default_a_short_job_stays_here_and_a_long_one_goes_to_workers_with_one_blas_thread(monkeypatch):
    monkeypatch.setattr(parallel, "_cores", lambda: 2)
    monkeypatch.setattr(parallel, "TRIAL_SECONDS", 0)
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", float("inf"))
    assert set(whereabouts()["estimate"]) == {os.getpid()}
    monkeypatch.setattr(parallel, "WORTH_WORKERS_SECONDS", 0)
    spread = whereabouts()
    assert (spread["estimate"][2:] != os.getpid()).all() and (spread["df"] == 1).all()


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import followup as fu\n"
        "def mean(data): return {'estimate': data['y'].mean()}\n"
        "trial = fu.Trial(means=[0], sd=1, n=5)\n"
        "print(fu.study(trial, analysis=mean, replicates=6, workers=2).summary()['replicates'].item())\n"
    )
    assert subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout == "6\n"


def test_a_function_that_cannot_travel_is_explained():
    lock = threading.Lock()
    with pytest.raises(fu.OptionError, match="workers=1"):
        fu.study(TRIAL, analysis=lambda data: lock.locked(), replicates=6, workers=2)


def test_progress_is_shown(monkeypatch, capsys):
    monkeypatch.setattr("followup.progress.QUIET_SECONDS", -1)
    estimates(workers=1, progress=True)
    shown = capsys.readouterr().err
    assert "Simulating" in shown and "100%" in shown


def test_a_cluster_gives_the_serial_results(client):
    assert_identical(estimates(client=client), estimates(workers=1))
    assert_identical(many(client=client), many(workers=1))
    assert set(whereabouts(client=client)["estimate"][2:]) <= set(client.run(os.getpid).values())


def test_a_worker_killed_midway_changes_nothing(client, tmp_path):
    replicates = 60

    def fit_or_wait(data):
        """Each worker does ten replicates, and then holds its task until it is killed or let go."""
        with (tmp_path / str(os.getpid())).open("a") as tally:
            tally.write("x")
            done = tally.tell()
        while done > 10 and not (tmp_path / "go").exists():
            time.sleep(0.01)
        return fu.fit(FORMULA, data).contrasts("arm", by="visit")

    victim = min(client.run(os.getpid).values())
    tally = tmp_path / str(victim)
    with ThreadPoolExecutor() as threads:
        running = threads.submit(estimates, analysis=fit_or_wait, replicates=replicates, client=client)
        try:
            deadline = time.monotonic() + 120
            while not (tally.exists() and tally.stat().st_size > 10):
                assert not running.done() and time.monotonic() < deadline
                time.sleep(0.01)
            psutil.Process(victim).kill()
        finally:
            (tmp_path / "go").touch()
        found = running.result()
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) > 2 * replicates  # lost work was done again
    assert_identical(found, estimates(replicates=replicates, workers=1))


def test_the_command_line_runs_on_a_schedulers_address(client, capsys):
    arguments = ["simulate", EXAMPLE, "--replicates", "10", "--json"]
    with_scheduler = [*arguments, "--scheduler", client.scheduler.address]
    tasks_before = client.cluster.scheduler.n_tasks
    command = [sys.executable, "-c", "import sys; from followup.cli import main; sys.exit(main())", *with_scheduler]
    remote = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert client.cluster.scheduler.n_tasks > tasks_before
    assert main([*arguments, "--workers", "1"]) == 0
    assert json.loads(remote) == json.loads(capsys.readouterr().out)


def test_an_address_without_a_scheduler_is_an_error(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # never listens
        with pytest.raises(fu.OptionError, match="No Dask scheduler answers"):
            estimates(client=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
