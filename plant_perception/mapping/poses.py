"""The tf tree over time. A pose that is not known is an error, never the identity."""

import math
from typing import Any

import numpy as np

from plant_perception.io.messages import SECOND, frame_of, stamp_of
from plant_perception.mapping.links import LONGEST_GAP, Link, NoPoseYet
from plant_perception.mapping.links import NoPose as NoPose  # what a lookup raises

CLOCK_JUMP = 3 * SECOND  # a stamp further back than this is a new clock, not a late message
WORLD_FRAMES = ("map", "odom", "world", "earth", "utm", "camera_init")
BASE_FRAMES = ("base_link", "base_footprint")
SAME_MOUNT = 0.005  # m, and twice as many radians; a URDF and a driver's own calibration differ by less
LEVELLED = "_level"  # ends the name of a frame that the mapper has turned to +Z up, anew on each visit
LEVEL = math.cos(math.radians(1))


class PoseTree:
    def __init__(self) -> None:
        self._links: dict[str, Link] = {}  # by child
        self._now = 0  # the latest frame's stamp
        self.newest = 0  # the stamp of the moving transform that came last
        self.garbled = 0  # transforms that were ignored
        self.conflicts: dict[str, str] = {}  # for the user, by the child that has two publishers

    def add_tf(self, message: Any, static: bool) -> None:
        for link in message.transforms:
            pose, source = link.transform, "static" if static else "tf"
            self._add(link, link.child_frame_id, pose.translation, pose.rotation, source)

    def add_odometry(self, message: Any) -> None:
        """Odometry often tracks a part of the robot, such as its IMU. It then moves all that the part is fixed to."""
        whole = self.carrier(part := tracked_frame(message))
        self._add(message, whole, message.pose.pose.position, message.pose.pose.orientation, "odometry")
        if whole != part and whole in self._links and self._links[whole].source == "odometry":
            self._links[whole].offset = self.lookup(part, whole, [0])[0]

    def follow(self, stamp: int) -> None:
        """Learn the frames' time. When the clock jumps back, the old poses serve until the frames jump too."""
        self._now = stamp
        for link in self._links.values():
            if link.former and self._on_frames_clock(link) is link:
                link.former = None

    def _on_frames_clock(self, link: Link) -> Link:
        return link.former if link.former and abs(link.former.end - self._now) < abs(link.end - self._now) else link

    def _add(self, stamped: Any, child: str, position: Any, turn: Any, source: str) -> None:
        parent, child, stamp = frame_of(stamped), child.lstrip("/"), stamp_of(stamped.header.stamp)
        sample = np.array([position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w], float)
        norm = math.hypot(*sample[3:])
        if not (abs(norm - 1) < 0.1 and math.isfinite(sample.sum())) or child in self.ancestors(parent):
            self.garbled += 1
            return
        sample[3:] /= norm
        link, new = self._links.get(child), Link(parent, child, source)
        if link and ((link.parent, link.source) != (parent, source) or source == "static"):
            if not self._gives_way(link, new, stamp, sample):
                return
            link = None
        elif link and stamp < link.end - CLOCK_JUMP:
            link.former, new.former, link = None, link, None
        (link or new).add(stamp, sample)
        self._links[child] = link or new
        if source != "static":
            self.newest = stamp

    def _gives_way(self, link: Link, new: Link, stamp: int, sample: np.ndarray) -> bool:
        """Tell whether another publisher of a child takes over from the present one, and note a conflict."""
        if "odometry" in (link.source, new.source) and link.source != new.source:
            return link.source == "odometry"
        if link.source == new.source == "static":
            first = link.heard.samples[0]
            apart = min(math.dist(first, sample * [1, 1, 1, *[sign] * 4]) for sign in (1, -1))
            if link.parent != new.parent or (apart > SAME_MOUNT and new.child != new.parent + LEVELLED):
                both = " and ".join(sorted({str(link), str(new)}))
                self._conflict(new, f"the static {both} twice, and the two differ; the later one is taken")
            return True
        if "static" in (link.source, new.source):
            fixed, moving = (link, new) if link.source == "static" else (new, link)
            self._conflict(new, f"{fixed} as static and {moving} as moving; the moving one is followed")
            return moving is new
        if abs(stamp - link.end) > LONGEST_GAP * SECOND:  # the one has stopped, so the frame has a new parent
            return True
        best = max(link, new, key=lambda each: any(map(is_map, self.ancestors(each.parent))))
        parents = " and ".join(sorted(f"'{each.parent}'" for each in (link, new)))
        self._conflict(new, f"'{new.child}' two parents, {parents}; {best} is followed")
        return best is new

    def _conflict(self, link: Link, what: str) -> None:
        self.conflicts[link.child] = f"two publishers give {what}. Stop one of them"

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

    def base_of(self, frame: str) -> str:
        """Return the base_link of the robot that carries a frame, or nothing."""
        names = [*self.ancestors(frame), *(name for name in self._links if self.carrier(name) == self.carrier(frame))]
        return next((name for name in names if name.endswith(BASE_FRAMES)), "")

    def moves(self, frame: str) -> bool:
        return any(self._links[child].source != "static" for child in self.ancestors(frame)[:-1])

    def is_world(self, frame: str) -> bool:
        """Tell whether a frame is fixed to the ground, so that clouds in it are registered already."""
        if frame in self._links or frame.endswith(BASE_FRAMES):
            return _named_world(frame)
        return _named_world(frame) or any(
            self.ancestors(each)[-1] == frame and self.moves(each) for each in self._links
        )

    def world_of(self, frame: str) -> str:
        """Return the frame to fuse a sensor in: `map`, or else the highest level frame of its tree."""
        chain = self.ancestors(frame)
        if "map" in self and self.ancestors("map")[-1] == chain[-1]:
            return "map"
        own = next((name for name in chain[:-1] if is_map(name)), "")
        if own and not (self.carrier(own) == chain[-1] and self.lookup(chain[-1], own, [0])[0, 2, 2] > LEVEL):
            return own
        if chain[-1] == "earth" and len(chain) > 2 and self.carrier(frame) in chain[:-2]:
            return chain[-2]  # the earth's +Z is its axis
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
        link = self._on_frames_clock(self._links[child])
        try:
            return link.matrices(stamps)
        finally:
            if link.followed:
                self._conflict(link, f"{link}, and their poses differ; those of only one are followed")


def is_map(frame: str) -> bool:
    return frame.rpartition("/")[2] == "map"


def tracked_frame(odometry: Any) -> str:
    return odometry.child_frame_id.lstrip("/") or "base_link"


def _named_world(frame: str) -> bool:
    return frame.rpartition("/")[2] in WORLD_FRAMES
