"""A small camera that drives over flat ground, as the messages of a bag."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from plant_perception.config import MappingSettings
from plant_perception.io.bag_writer import BagWriter, transform_message
from plant_perception.io.messages import SECOND, TF, header, message
from plant_perception.io.pointcloud2 import cloud_message
from plant_perception.mapping.replay import stretches_of_bag

START = 1_800_000_000 * SECOND
COLUMNS, ROWS = np.meshgrid(np.arange(-24, 24) / 80, np.arange(-16, 16) / 80)
RAYS = np.stack([COLUMNS, ROWS, np.ones_like(ROWS)], axis=-1)  # 1 cm apart on the ground


def pose(position, angles=(0, 0, 0)):
    return np.block([[Rotation.from_euler("xyz", angles).as_matrix(), np.reshape(position, (3, 1))], [np.eye(4)[3]]])


@dataclass
class Drive:
    """The ground is the plane z = 0, and the robot's frame rides on it."""

    seconds: float = 3.0
    path: object = lambda t: pose([0.5 * t, 0, 0], [0, 0.02 * np.sin(3 * t), 0])
    parent: str = "map"
    noise: float = 0.0
    mount: np.ndarray = field(default_factory=lambda: pose([0.1, 0, 0.8], [np.pi - 0.1, 0, 0]))

    def tf(self, t, parent, child, matrix):
        return message(TF, transforms=[transform_message(START + round(t * SECOND), parent, child, matrix)])

    def messages(self):
        """Return (topic, stamp, message) in order."""
        rng, events = np.random.default_rng(0), [("/tf_static", 0, self.tf(0, "base_link", "camera", self.mount))]
        for t in np.arange(0, self.seconds + 0.11, 0.05):
            events.append(("/tf", t, self.tf(t, self.parent, "base_link", self.path(t))))
        for t in np.arange(0.013, self.seconds, 0.1):
            camera = self.path(t) @ self.mount
            depth = -camera[2, 3] / (RAYS @ camera[2, :3]) + rng.normal(0, self.noise, ROWS.shape)
            points = (RAYS * depth[..., None]).astype(np.float32)
            events.append(("/points", t, cloud_message(header(START + round(t * SECOND), "camera"), points)))
        return [(topic, START + round(t * SECOND), content) for topic, t, content in sorted(events, key=lambda e: e[1])]


@pytest.fixture(name="pose")
def pose_maker():
    return pose


@pytest.fixture(name="Drive")
def drive_maker():
    return Drive


@pytest.fixture
def record(tmp_path):
    def write(messages):
        path = tmp_path / f"bag {len(list(tmp_path.iterdir()))} #?%"
        with BagWriter(path) as bag:
            for each in sorted(messages, key=lambda each: each[1]):
                bag.write(*each)
        return path

    return write


@dataclass
class Mapped:
    stretches: list
    notes: list

    @property
    def points(self):
        """The points in the stretches' cores."""
        inside = [(s.cloud.points[:, :2] >= s.core[:2]) & (s.cloud.points[:, :2] < s.core[2:]) for s in self.stretches]
        return np.vstack([s.cloud.points[mask.all(axis=1)] for s, mask in zip(self.stretches, inside, strict=True)])


@pytest.fixture
def fuse():
    def replay(path, **settings):
        notes = []
        return Mapped(list(stretches_of_bag(path, MappingSettings(**settings), None, notes.append)), notes)

    return replay


@pytest.fixture
def clean(record, fuse):
    return fuse(record(Drive().messages())).points
