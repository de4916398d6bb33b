"""The robot's motion as tf tells it, at the times at which frames were really taken."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plant_perception.geometry.twists import twist_between
from plant_perception.io.messages import SECOND
from plant_perception.mapping.intake import LOOK_AHEAD, Intake, Posed
from plant_perception.mapping.poses import NoPose

AROUND = np.linspace(-0.09, 0.09, 7)  # s around a frame at which tf is asked for the velocity
DELAYS = float(AROUND[-1]) - LOOK_AHEAD / SECOND, 1.0  # s; the least for which poses are in, and the most
LEAPS = 0.02, 5.0  # m; a smaller leap is noise, and a larger one is into another frame altogether
ACCELERATION = 1.5  # m/s² that a field robot can have
SPEED_NOISE = 0.12  # m/s
LONGEST_RAMP = 0.7  # s over which a localisation spreads a correction
LONGEST_PAUSE = 2.0  # s between frames over which a leap can be told


class Motion(NamedTuple):
    """Of the frame of the robot that carries a sensor."""

    carrier: str
    time: float  # s
    pose: np.ndarray  # (4, 4)
    velocity: np.ndarray  # (6,) a twist a second


class Step(NamedTuple):
    """What is odd about tf's way from one frame to the next, as two shifts."""

    leap: np.ndarray  # that the robot has surely not made
    surge: np.ndarray  # that it may not have made
    velocity: np.ndarray  # (6,) the last that could be believed


class Course:
    def __init__(self, intake: Intake) -> None:
        self.travelled = 0.0  # m
        self._intake = intake
        self._latest: Motion | None = None
        self._believed: Motion | None = None

    def motion(self, frame: Posed, carrier: str, mount: np.ndarray, delay: float) -> Motion:
        lag, unmount = float(np.clip(delay, *DELAYS)), np.linalg.inv(mount)
        try:
            poses = self._intake.poses_near(frame, (AROUND - lag).tolist()) @ unmount
        except NoPose:  # at an end of tf's poses, or at a gap in them
            pose, velocity = frame.pose @ unmount, self._rough_velocity(frame, unmount)
            pose[:3, 3] -= lag * velocity[:3]
            return Motion(carrier, frame.stamp / SECOND - lag, pose, velocity)
        twists = np.array([twist_between(*pair) for pair in pairwise(poses)])
        usual = np.median(twists, axis=0)
        velocity = np.where(np.abs(twists - usual) < LEAPS[0] / 3, twists, usual).sum(axis=0) / np.ptp(AROUND)
        return Motion(carrier, frame.stamp / SECOND - lag, poses[len(AROUND) // 2], velocity)

    def _rough_velocity(self, frame: Posed, unmount: np.ndarray) -> np.ndarray:
        if self._latest:
            return self._latest.velocity
        try:
            return twist_between(*self._intake.poses_near(frame, [0, AROUND[-1]]) @ unmount) / AROUND[-1]
        except NoPose:
            return np.zeros(6)

    def follow(self, motion: Motion) -> Step:
        """Go on to a frame's motion. Where sensors have several carriers, one tells the way."""
        latest, believed, none = self._latest, self._believed, np.zeros(3)
        elapsed = motion.time - latest.time if latest else np.inf
        if not (latest and believed and abs(elapsed) < LONGEST_PAUSE):
            self.travelled += float(np.linalg.norm((motion.pose - latest.pose)[:3, 3])) if latest else 0.0
            self._latest = self._believed = motion
            return Step(none, none, motion.velocity)
        if latest.carrier != motion.carrier:
            return Step(none, none, motion.velocity)
        self._latest, step = motion, (motion.pose - latest.pose)[:3, 3]
        change = float(np.linalg.norm((motion.velocity - believed.velocity)[:3]))
        if change < SPEED_NOISE + ACCELERATION * abs(elapsed) or motion.time > believed.time + LONGEST_RAMP:
            self._believed = motion
        velocity = (self._believed or motion).velocity
        odd = step - elapsed * (velocity + believed.velocity)[:3] / 2
        size, is_steady = float(np.linalg.norm(odd)), believed is latest and self._believed is motion
        if not LEAPS[0] < size < LEAPS[1]:
            odd = none
        is_leap = is_steady and size > LEAPS[0] + ACCELERATION * elapsed**2 / 4
        self.travelled += float(np.linalg.norm(step - odd * is_leap))
        return Step(odd * is_leap, odd * (not is_leap), velocity)
