import sys
from datetime import datetime, timezone
from importlib.util import find_spec
from pathlib import Path

import pytest

from plant_perception.synthesis.drive import ROBOTS, record
from plant_perception.synthesis.field import Row

sys.path.append(str(Path(__file__).parent))  # for rig.py


@pytest.fixture(autouse=True, scope="session")
def ros():
    if not find_spec("rclpy"):
        pytest.skip("ROS is absent; see requirements-ros.txt")
    from rig import build

    build()


@pytest.fixture(scope="session")
def bags(tmp_path_factory):
    """Two visits to a row of four plants, under two depth cameras."""
    folder, row = tmp_path_factory.mktemp("bags"), Row("tobacco", plants=4, seed=1, width=0.7)
    for day in (22, 24):
        when = datetime(2026, 6, day, tzinfo=timezone.utc)
        record(folder / f"day_{day}", row.scene(day), ROBOTS["depth_camera"], when, seed=day, backwards=day == 24)
    return sorted(folder.iterdir())
