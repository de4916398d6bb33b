from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from plant_perception import Settings, Study, process
from plant_perception.synthesis import drive
from plant_perception.synthesis.field import Row

ROW = Row("tobacco", plants=5, gap=0.4, seed=1, width=0.7, weeds=0, detail=0.003)


@pytest.mark.parametrize("drift", [0.0, 0.02])
def test_a_plant_passed_twice_is_one_plant(tmp_path, drift):
    """The way out and the way back, with the localisation drifting between them, are the two files of one bag."""
    (bag := tmp_path / "bag").mkdir()
    robot, start = replace(drive.ROBOTS["depth_camera"], speed=1.0), datetime(2026, 6, 1, tzinfo=timezone.utc)
    for way in (0, 1):
        scene = ROW.scene(24).placed(np.array([drift * way, 0, 0]))
        drive.record(tmp_path / f"way_{way}", scene, robot, start + timedelta(seconds=4 * way), backwards=bool(way))
        (tmp_path / f"way_{way}" / f"way_{way}.mcap").rename(bag / f"way_{way}.mcap")
    process([bag], tmp_path / "study", Settings(stretch_length=0.5), workers=1)
    with Study(tmp_path / "study") as study:
        assert sorted(plant["x_m"] for plant in study.table("plants")) == pytest.approx(np.arange(5) * 0.4, abs=0.08)
