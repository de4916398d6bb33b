import os
from pathlib import Path

import pytest

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # the other core runs other tests


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share their fixtures, so they stay on one worker. The nodes' share a build, and take longest."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("nodes" if item.path.parent.name == "nodes" else item.path.name))
    items.sort(key=lambda item: item.path.parent.name != "nodes")


@pytest.fixture(scope="session")
def shared():
    """The folder of real scans beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder
