"""The robot's motion as tf tells it, at the times at which frames were really taken."""

from typing import NamedTuple

import numpy as np

from plant_perception.geometry.twists import twist_between
from plant_perception.io.messages import SECOND
from plant_perception.mapping.intake import LONGEST_DELAY, Intake, Posed
from plant_perception.mapping.poses import NoPose

AROUND = np.linspace(-0.09, 0.09, 7)  # s around a frame at which tf is asked for the velocity
LATEST_STAMPS = 1.0  # s
JUMPS = 0.02, 1.0  # m; a smaller leap is noise, and a larger one is the localisation finding itself
ACCELERATION = 0.5  # m/s² that may explain a leap between frames
LONGEST_GAP = 1.0  # s between frames over which a leap can be told


class Motion(NamedTuple):
    """Of the frame of the robot that carries a sensor."""

    carrier: str
    time: float  # s
    pose: np.ndarray  # (4, 4)
    velocity: np.ndarray  # (6,) a twist a second


class Course:
    def __init__(self, intake: Intake) -> None:
        self.travelled = 0.0  # m
        self._intake = intake
        self._latest: Motion | None = None

    def motion(self, frame: Posed, carrier: str, mount: np.ndarray, delay: float) -> Motion:
        lag, unmount = np.clip(delay, AROUND[-1] - LONGEST_DELAY / SECOND, LATEST_STAMPS), np.linalg.inv(mount)
        try:
            poses = self._intake.poses_near(frame, (AROUND - lag).tolist()) @ unmount
        except NoPose:  # at an end of tf's poses, or at a gap in them
            velocity = self._latest.velocity if self._latest else np.zeros(6)
            pose = frame.pose @ unmount
            pose[:3, 3] -= lag * velocity[:3]
            return Motion(carrier, frame.stamp / SECOND - lag, pose, velocity)
        velocity, steps = twist_between(poses[0], poses[-1]), np.diff(poses[:, :3, 3], axis=0)
        usual = np.median(steps, axis=0)
        velocity[:3] = np.where(np.abs(steps - usual) < JUMPS[0] / 3, steps, usual).sum(axis=0)
        return Motion(carrier, frame.stamp / SECOND - lag, poses[len(AROUND) // 2], velocity / np.ptp(AROUND))

    def follow(self, motion: Motion) -> np.ndarray | None:
        """Go on to a frame's motion. Return by how much tf's position has leapt from its course, if it has."""
        latest = self._latest
        elapsed = motion.time - latest.time if latest else np.inf
        if latest and latest.carrier != motion.carrier and abs(elapsed) < LONGEST_GAP:
            return None  # one carrier tells the way
        self._latest = motion
        if not latest or latest.carrier != motion.carrier:
            return None
        step = motion.pose[:3, 3] - latest.pose[:3, 3]
        leap = step - elapsed * (motion.velocity + latest.velocity)[:3] / 2
        has_leapt = (
            abs(elapsed) < LONGEST_GAP and JUMPS[0] + ACCELERATION * elapsed**2 / 4 < np.linalg.norm(leap) < JUMPS[1]
        )
        self.travelled += float(np.linalg.norm(step - leap * has_leapt))
        return leap if has_leapt else None
