import pytest

from plant_perception import Settings
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.season import scan_plants


@pytest.fixture(scope="session")
def scans(tmp_path_factory):
    """The scan list of two single plants on three days."""
    folder = tmp_path_factory.mktemp("scans")
    return scan_plants(folder, Row("tobacco", 2), (20, 21, 22), "lidar", potted=False, on_progress=lambda *_: None)


@pytest.fixture
def given():
    return Settings(single_plant=True, organs="organ")
