"""What each bag's mapping starts from. A stand-in for the mapper adds 100 ms to the delay that it was given."""

import numpy as np
import pytest

from plant_perception import Study, process
from plant_perception.cli import main
from plant_perception.io.bag_writer import BagWriter
from plant_perception.io.messages import header
from plant_perception.io.pointcloud2 import cloud_message
from plant_perception.model import Calibration, Cloud, Stretch
from plant_perception.publishing.visits import stamp_at
from plant_perception.synthesis.truth import time_at


@pytest.fixture
def bags(tmp_path, monkeypatch):
    def stretches(path, settings, on_progress, on_note, calibrations, on_damage):
        on_note("fusing /points")
        delay = 0.1 + sum(one.delay_s for one in calibrations)
        found = Calibration("lidar", "base_link", (0.0,) * 6, (0.0,) * 6, delay, (0.001,) * 7)
        yield Stretch(Cloud(np.ones((1, 3))), calibrations=(found,))

    monkeypatch.setattr("plant_perception.mapping.replay.stretches_of_bag", stretches)
    for day in range(1, 5):
        with BagWriter(tmp_path / f"day_{day}") as bag:
            stamp = stamp_at(time_at(day))
            bag.write("/points", stamp, cloud_message(header(stamp, "lidar"), np.ones((1, 3))))
    return sorted(tmp_path.iterdir())


def delays(folder):
    with Study(folder) as study:
        return [round(1000 * row["delay_s"]) for row in study.table("calibrations")]


def test_a_run_starts_from_the_study_before_it_and_redo_as_the_first_time(bags, tmp_path):
    out = tmp_path / "out"
    process(bags[:2], out, workers=1)
    assert delays(out) == [100, 100]
    process(bags, out, workers=1)
    assert delays(out) == [100, 100, 200, 200]
    for _ in range(2):
        assert len(process(bags, out, redo=True, workers=1).visits) == 4
        assert delays(out) == [100, 100, 200, 200]


def test_the_command_prints_the_latest_calibration_and_where_the_table_is(bags, tmp_path, capsys):
    (out := tmp_path / "out").mkdir()
    (out / "calibrations.csv").write_text("mine")
    with pytest.raises(SystemExit):
        main(["process", *map(str, bags), "--out", str(out), "--workers", "1"])
    lines = capsys.readouterr().err.splitlines()
    assert [line for line in lines if "lidar" in line] == [
        "site field, 2026-05-05, lidar: its stamps are 100 ± 1 ms late"
    ]
    assert sum("sensor_calibrations.csv" in line for line in lines) == 1
    assert (out / "calibrations.csv").read_text() == "mine"
