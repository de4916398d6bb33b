import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from plant_perception import Settings, Study, process
from plant_perception.synthesis.drive import ROBOTS
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.season import drive_row

# `process` on two workers, in a fresh interpreter. Workers die on reading the victim, until it has no lives left.
MORTAL = """
import os, sys
from pathlib import Path
from plant_perception import Settings, process
from plant_perception.batch import work

scans, out, victim, lives = sys.argv[1:]
read_cloud = work.read_cloud

def read_or_die(path, settings):
    deaths = Path(out, "deaths")
    if victim in path.name and len(deaths.read_text() if deaths.exists() else "") < int(lives):
        with deaths.open("a") as stream:
            stream.write("x")
        os.kill(os.getpid(), 9)
    return read_cloud(path, settings)

work.read_cloud = read_or_die
settings = Settings(single_plant=True, organs="organ")
summary = process(scans, out, settings, workers=2, on_result=lambda result: print(result.visit.key, flush=True))
print(*summary.failures, file=sys.stderr)
"""


def tables(folder):
    return {path.name: path.read_text() for path in folder.glob("*.csv")}


@pytest.fixture(scope="module")
def expected(scans, tmp_path_factory):
    out = tmp_path_factory.mktemp("one_process")
    process(scans, out, Settings(single_plant=True, organs="organ"), workers=1)
    return tables(out)


def mortal(scans, out, victim="none", lives=0):
    command = [sys.executable, "-c", MORTAL, scans, out, victim, str(lives)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_worker_that_dies_costs_only_a_retry(scans, expected, tmp_path):
    assert mortal(scans, tmp_path, "1_day_21", 1).communicate(timeout=300)[1].strip() == ""
    assert (tmp_path / "deaths").read_text() == "x"
    assert tables(tmp_path) == expected


def test_an_input_that_kills_every_worker_fails_alone(scans, tmp_path):
    (failure,) = mortal(scans, tmp_path, "1_day_21", 99).communicate(timeout=300)[1].splitlines()
    assert "tobacco_1_day_21.ply: its worker died" in failure
    with Study(tmp_path) as study:
        assert len(study.visits) == 5


def test_after_kill_9_the_study_holds_what_was_reported_and_carries_on(scans, given, expected, tmp_path):
    for delay in np.random.default_rng(0).uniform(0, 0.03, 2):
        with mortal(scans, tmp_path) as command:
            reported = command.stdout.readline().split()
            time.sleep(delay)
            command.kill()
            reported += command.communicate(timeout=60)[0].split()  # ends only when the workers have gone too
        with Study(tmp_path) as study:
            assert set(reported) <= {visit.key for visit in study.visits}
    assert not process(scans, tmp_path, given, workers=1).failures
    assert tables(tmp_path) == expected
    assert not list(tmp_path.rglob("*.part"))


def test_one_process_two_and_a_cluster_that_loses_a_worker_give_identical_tables(tmp_path):
    distributed = pytest.importorskip("distributed")
    row = Row("tobacco", 2, width=0.6, detail=0.003)
    bags = drive_row(tmp_path / "bags", row, (24, 25, 26), ROBOTS["depth_camera"], on_progress=lambda *_: None)
    for workers in (1, 2):
        assert not process(bags, tmp_path / str(workers), workers=workers).failures
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        processes, killed = client.run(os.getpid), []

        def kill_a_busy_worker(done, total):
            busy = [address for address, tasks in client.processing().items() if tasks]
            if busy and not killed:
                killed.append(busy[0])
                os.kill(processes[busy[0]], signal.SIGKILL)

        summary = process(bags, tmp_path / "dask", scheduler=cluster.scheduler_address, on_progress=kill_a_busy_worker)
    assert killed
    assert not summary.failures
    assert len(tables(tmp_path / "1")["leaves.csv"].splitlines()) > 20
    assert tables(tmp_path / "1") == tables(tmp_path / "2") == tables(tmp_path / "dask")


def test_help_and_the_package_import_nothing_heavy():
    code = "import sys, plant_perception.cli; print(*{'numpy', 'pydantic', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
