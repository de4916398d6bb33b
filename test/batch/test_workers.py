import os
import signal
import subprocess
import sys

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
summary = process(scans, out, Settings(single_plant=True, organs="organ"), workers=2)
print(*summary.failures, file=sys.stderr)
"""

# Each victim is a fork of one warm process. Its pipe closes only when its workers are gone too.
KILLER = """
import os, random, sys, time
from plant_perception import Settings, Study, process

scans, out = sys.argv[1:]
settings = Settings(single_plant=True, organs="organ")
process(scans, f"{out}/warm", settings, workers=1)
start = time.monotonic()
process(scans, f"{out}/warm", settings, workers=1, redo=True)
duration, reported = time.monotonic() - start, set()
random.seed(0)
for turn in range(20):
    reader, writer = os.pipe()
    if not (victim := os.fork()):
        tell = lambda result: os.write(writer, f"{result.visit.key} ".encode())
        process(scans, f"{out}/study", settings, redo=True, workers=1 + turn % 2, on_result=tell)
        os._exit(0)
    os.close(writer)
    time.sleep(random.uniform(0, 1.2 * duration))
    os.kill(victim, 9)
    os.waitpid(victim, 0)
    with open(reader) as pipe:
        reported |= set(pipe.read().split())
    if reported:
        with Study(f"{out}/study") as study:
            assert reported <= {visit.key for visit in study.visits}
            assert len(study.table("plants")) == len(study.visits)
assert reported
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


def test_a_second_run_in_one_process_stores_the_same_digits(scans, tmp_path):
    script = """if True:
        import sys, plant_perception as pp
        for out in sys.argv[2:]:
            pp.process(sys.argv[1], out, pp.Settings(single_plant=True, organs="organ"), workers=1)
            with pp.Study(out) as study:
                print([(leaf["length_sd_m"], leaf["area_m2"]) for leaf in study.table("leaves")])"""
    first, second = subprocess.check_output(
        [sys.executable, "-c", script, scans, tmp_path / "a", tmp_path / "b"]
    ).splitlines()
    assert first == second and len(first) > 100


def test_a_worker_that_dies_costs_only_a_retry(scans, expected, tmp_path):
    assert mortal(scans, tmp_path, "1_day_21", 1).communicate(timeout=300)[1].strip() == ""
    assert (tmp_path / "deaths").read_text() == "x"
    assert tables(tmp_path) == expected


def test_an_input_that_kills_every_worker_fails_alone(scans, tmp_path):
    (failure,) = mortal(scans, tmp_path, "1_day_21", 99).communicate(timeout=300)[1].splitlines()
    assert "tobacco_1_day_21.ply: its worker died" in failure
    with Study(tmp_path) as study:
        assert len(study.visits) == 5


def test_after_20_kills_at_random_moments_the_study_holds_what_was_reported_and_carries_on(
    scans, given, expected, tmp_path
):
    run = subprocess.run([sys.executable, "-c", KILLER, scans, tmp_path], capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    assert not process(scans, tmp_path / "study", given, workers=1).failures
    assert tables(tmp_path / "study") == expected
    assert not list(tmp_path.rglob("*.part"))


def test_a_disk_that_fills_up_is_named_and_the_run_can_be_taken_up_again(scans, given, expected, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)); "
    arguments = ["process", scans, "--out", tmp_path, "--single-plant", "--organs", "organ", "--workers", "1"]
    command = [sys.executable, "-c", f"from plant_perception.cli import main; {limit} main()", *arguments]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == 1
    assert "Check that the disk is not full" in run.stderr.splitlines()[-1]
    assert 0 < len(process(scans, tmp_path, given, workers=1).visits) < 6
    assert tables(tmp_path) == expected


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
