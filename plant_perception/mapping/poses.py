"""The tf tree over time. A pose that is not known is an error, never the identity."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plant_perception.io.messages import SECOND, stamp_of

HISTORY = 40 * SECOND
CLOCK_JUMP = 3 * SECOND  # a stamp further back than this is a new clock, not a late message
LONGEST_GAP = 1.5  # s over which a moving link is interpolated
STILL = 0.02  # m, and about as many radians: a link that moved less may have gaps of any length
FASTEST = 15.0  # m/s; anything quicker is the localisation jumping
WORLD_FRAMES = ("map", "odom", "world", "earth", "utm", "camera_init")


class NoPose(Exception):
    """There is no pose for that stamp, and none will come."""


class NoPoseYet(NoPose):
    """The pose may still come."""


@dataclass
class _Link:
    parent: str
    source: str  # "static", "tf" or "odometry"
    stamps: list[int] = field(default_factory=list)
    samples: list[np.ndarray] = field(default_factory=list)  # x, y, z and a unit quaternion
    offset: np.ndarray | None = None  # the child's pose in the frame that the samples track, if that is another


class PoseTree:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}  # by child
        self.garbled = 0  # transforms that were ignored

    def add_tf(self, message: Any, static: bool) -> None:
        for link in message.transforms:
            pose, source = link.transform, "static" if static else "tf"
            self._add(link.header, link.child_frame_id, pose.translation, pose.rotation, source)

    def add_odometry(self, message: Any) -> None:
        """Odometry often tracks a part of the robot, such as its IMU. It then moves all that the part is fixed to."""
        whole = self.carrier(part := tracked_frame(message))
        self._add(message.header, whole, message.pose.pose.position, message.pose.pose.orientation, "odometry")
        if whole != part and whole in self._links and self._links[whole].source == "odometry":
            self._links[whole].offset = self.lookup(part, whole, [0])[0]

    def _add(self, header: Any, child: str, position: Any, turn: Any, source: str) -> None:
        parent, child, stamp = header.frame_id.lstrip("/"), child.lstrip("/"), stamp_of(header.stamp)
        sample = np.array([position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w], float)
        norm = math.hypot(*sample[3:])
        if not (abs(norm - 1) < 0.1 and math.isfinite(sample.sum())) or child in self.ancestors(parent):
            self.garbled += 1
            return
        sample[3:] /= norm
        link = self._links.get(child)
        if link and source == "odometry" and link.source != source:
            return
        if not link or source == "static" or (link.parent, link.source) != (parent, source):
            link = self._links[child] = _Link(parent, source)
        if link.stamps and stamp < link.stamps[-1] - CLOCK_JUMP:
            link.stamps, link.samples = [], []
        place = bisect_left(link.stamps, stamp)
        repeated = link.stamps[place : place + 1] == [stamp]
        link.stamps[place : place + repeated], link.samples[place : place + repeated] = [stamp], [sample]
        stale = max(bisect_left(link.stamps, stamp - HISTORY) - 1, 0)
        del link.stamps[:stale], link.samples[:stale]

    def __contains__(self, frame: str) -> bool:
        return frame in self._links or any(link.parent == frame for link in self._links.values())

    def ancestors(self, frame: str) -> list[str]:
        """Return the frame and those above it, up to its root."""
        chain = [frame]
        while chain[-1] in self._links:
            chain.append(self._links[chain[-1]].parent)
        return chain

    def carrier(self, frame: str) -> str:
        """Return the highest frame that this one is fixed to."""
        while frame in self._links and self._links[frame].source == "static":
            frame = self._links[frame].parent
        return frame

    def moves(self, frame: str) -> bool:
        return any(self._links[child].source != "static" for child in self.ancestors(frame)[:-1])

    def is_world(self, frame: str) -> bool:
        """Tell whether a frame is fixed to the ground, so that clouds in it are registered already."""
        if frame in self._links or frame.endswith(("base_link", "base_footprint")):
            return _named_world(frame)
        return _named_world(frame) or any(
            self.ancestors(each)[-1] == frame and self.moves(each) for each in self._links
        )

    def world_of(self, frame: str) -> str:
        """Return the frame to fuse a sensor in: `map`, or else the root of its tree."""
        chain = self.ancestors(frame)
        if "map" in self and self.ancestors("map")[-1] == chain[-1]:
            return "map"
        # A root that only turns its wheels is the robot itself.
        if _named_world(chain[-1]) or (self.is_world(chain[-1]) and (len(chain) == 1 or self.moves(frame))):
            return chain[-1]
        raise NoPoseYet(
            f"nothing gives the pose of '{chain[-1]}' in the world; provide /tf or an Odometry topic, "
            "or, for a scanner that stands still, set `frame` to a frame with +Z up"
        )

    def lookup(self, target: str, source: str, stamps: list[int]) -> np.ndarray:
        """Return the (K, 4, 4) poses of `source` in `target`."""
        up, down = self.ancestors(source), self.ancestors(target)
        if up[-1] != down[-1]:
            raise NoPoseYet(f"tf does not link '{source}' to '{target}'; check /tf_static, /tf and `frame`")
        poses = np.broadcast_to(np.eye(4), (len(stamps), 4, 4))
        for child in up:
            if child not in down:
                poses = self._matrices(child, stamps) @ poses
        for child in reversed(down):
            if child not in up:
                poses = np.linalg.inv(self._matrices(child, stamps)) @ poses
        return poses

    def _matrices(self, child: str, stamps: list[int]) -> np.ndarray:
        link = self._links[child]
        samples = link.samples if link.source == "static" else [_interpolate(link, child, at) for at in stamps]
        matrices = np.array([_matrix(*sample.tolist()) for sample in samples])
        return matrices if link.offset is None else matrices @ link.offset


def tracked_frame(odometry: Any) -> str:
    return odometry.child_frame_id.lstrip("/") or "base_link"


def _named_world(frame: str) -> bool:
    return frame.rpartition("/")[2] in WORLD_FRAMES


def _interpolate(link: _Link, child: str, stamp: int) -> np.ndarray:
    after, name = bisect_left(link.stamps, stamp), f"'{link.parent}' -> '{child}'"
    if after == len(link.stamps):
        raise NoPoseYet(f"poses {name} end before the frame; they stopped, come late, or follow another clock")
    if link.stamps[after] == stamp:
        return link.samples[after]
    if after == 0:
        raise NoPoseYet(f"poses {name} begin after the frame; they started late, or follow another clock")
    first, second = link.samples[after - 1], link.samples[after].copy()
    if first[3:] @ second[3:] < 0:
        second[3:] *= -1
    gap, step = link.stamps[after] - link.stamps[after - 1], math.dist(first, second)
    if gap > LONGEST_GAP * SECOND and step > STILL:
        raise NoPose(f"poses {name} have a gap of over {LONGEST_GAP} s")
    if math.dist(first[:3], second[:3]) > FASTEST * max(gap / SECOND, 0.02):
        raise NoPose(f"poses {name} jump")
    return first + (second - first) * ((stamp - link.stamps[after - 1]) / gap)


def _matrix(px: float, py: float, pz: float, x: float, y: float, z: float, w: float) -> list[list[float]]:
    """Spelt out because a line scanner asks a thousand times a second, and SciPy's Rotation takes 20 times as long."""
    s = 2 / (x * x + y * y + z * z + w * w)
    return [
        [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), px],
        [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), py],
        [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), pz],
        [0.0, 0.0, 0.0, 1.0],
    ]
