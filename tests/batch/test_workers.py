"""Real worker processes, and a real Dask scheduler with two workers on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack

import pytest
from batch.jobs import Deadly, hold

from gprf.batch import Processes, analyze_sites, cluster


def statuses(outcomes):
    return {outcome.name: outcome.status for outcome in outcomes}


def assert_same_results(folder, serial):
    expected = sorted(serial.glob("*/*"))
    assert len(expected) >= 14
    for file in expected:
        assert (folder / file.relative_to(serial)).read_bytes() == file.read_bytes(), file


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_processes_equal_the_serial_run_despite_a_bad_file_and_killed_workers(days, serial, tmp_path):
    for name in ("bad", "poison"):
        (tmp_path / f"{name}.csv").write_text("track_id,t,x,y\n1,0,north,3\n")
    with Processes(2) as executor:
        paths = [tmp_path / "poison.csv", tmp_path / "bad.csv", days]
        outcomes = analyze_sites(paths, tmp_path / "out", Deadly(north=0), executor=executor)
    assert statuses(outcomes) == {"poison": "crashed", "bad": "failed", "monday": "done", "unlucky": "done"}
    assert "lost twice" in outcomes[0].message and "line 2" in outcomes[1].message
    assert (tmp_path / "out" / "unlucky.tried").exists()
    assert_same_results(tmp_path / "out", serial[0])


def test_an_interruption_stops_the_workers_and_lets_them_tidy_up(tmp_path):
    with pytest.raises(KeyboardInterrupt), Processes(1) as executor:
        running, waiting = (executor.submit(hold, tmp_path / name) for name in ("first", "second"))
        wait_for((tmp_path / "first").exists)
        raise KeyboardInterrupt
    assert isinstance(running.exception(), BrokenExecutor) and waiting.cancelled()
    assert not list(tmp_path.iterdir())


@pytest.fixture
def scheduler(tmp_path):
    """The address of a scheduler, and its two workers' processes."""
    pytest.importorskip("distributed")
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    file = tmp_path / "scheduler.json"
    with ExitStack() as running:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *loopback]
            process = running.enter_context(
                subprocess.Popen(command, env=os.environ | settings, cwd=tmp_path)
            )
            running.callback(process.kill)
            return process

        start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("\n}"))
        address = json.loads(file.read_text())["address"]
        yield address, [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]


def test_dask_equals_the_serial_run_despite_a_killed_worker(gprf_command, scheduler, days, serial, tmp_path):
    address, workers = scheduler
    with cluster(address) as executor:
        outcomes = analyze_sites(days, tmp_path / "out", Deadly(north=0), executor=executor)
    assert statuses(outcomes) == {"monday": "done", "unlucky": "done"}
    assert {worker.poll() for worker in workers} == {9, None}

    (tmp_path / "out" / "monday" / "trips.csv").unlink()
    code, out, _ = gprf_command("batch", days, "-o", tmp_path / "out", "--north", 0, "--scheduler", address)
    assert code == 0 and "Sites: 1 done, 1 unchanged" in out
    assert_same_results(tmp_path / "out", serial[0])


def test_a_scheduler_that_is_not_running_is_named(gprf_command, days, tmp_path):
    dask = pytest.importorskip("dask")
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        code, _, error = gprf_command("batch", days, "-o", tmp_path, "--scheduler", address)
    assert code == 2 and f"cannot reach a Dask scheduler at {address}" in error
