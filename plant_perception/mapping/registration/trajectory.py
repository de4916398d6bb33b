"""The poses of the latest frames, with the errors of the robot that explain them, in one Kalman filter.

    sensor's pose = offset * stray * pose of its carrier in tf at (stamp - delay) * mount

The *stray* is the localisation's passing error. The *offset* takes up what lasts: drift, jumps, and the place at which
the map happened to begin. Each sensor has a *mount* and a *delay*. Frames stay in the state until they are settled, so
what a later overlap shows still corrects them. Errors are twists in the map's axes, but a mount's are in its carrier's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from plant_perception.geometry.twists import moved, recentring, turning
from plant_perception.mapping.registration.alignment import Alignment
from plant_perception.mapping.registration.course import Motion, Step
from plant_perception.mapping.registration.keyframe import Keyframe
from plant_perception.model import Calibration

# Standard deviations of an ordinary robot's errors, in m, radians and s.
STRAY = np.repeat([0.015, np.radians(0.6)], 3)  # RTK and an IMU
STRAY_TIMES = np.repeat([4.0, 2.0], 3)  # s in which it is forgotten
DRIFT = np.array([0.004, 0.004, 0.003, *np.radians([0.02, 0.02, 0.08])])  # over a metre
JITTER = np.repeat([0.0007, np.radians(0.03)], 3)  # of a single frame
UNCALIBRATED = np.array([*[0.015] * 3, *[np.radians(1.5)] * 3, 0.1])  # a mount from a tape measure, and a clock
KNOCKED = 0.3  # of that, by which a calibration may have changed since an earlier visit
ROUGHNESS = (0.6, 4.0)  # the least and most times STRAY that a drive is taken to have
LEARNING = 0.03  # the share that one frame has in that
TRUE_MOTION = 0.35  # of the changes in tf's velocity; the rest are its own noise, which says nothing of a delay
LEAP_DOUBT, LEAP_DOUBTED = np.repeat([0.3, 0.2], 3), 0.1  # m and radians for each metre of a leap, up to so many m
SURPRISE = 25.0  # squared standard deviations that the errors above don't explain

OFFSET, STRAYED, SENSORS = slice(0, 6), slice(6, 12), 12  # places in the state


@dataclass
class Sensor:
    carrier: str
    stated: np.ndarray  # (4, 4) in the carrier
    mount: np.ndarray
    delay: float
    place: slice


class Trajectory:
    def __init__(self, calibrations: Sequence[Calibration] = ()) -> None:
        self.frames: list[Keyframe] = []  # not yet settled, oldest first
        self.offset = np.eye(4)
        self._earlier = {each.sensor: each for each in calibrations}
        self._sensors: dict[str, Sensor] = {}
        self._stray, self._roughness = np.zeros(6), np.ones(6)
        self._covariance = np.diag(np.concatenate([np.zeros(6), STRAY**2]))
        self._time, self._travelled = -np.inf, 0.0  # at the latest frame
        self._centre = np.zeros(3)  # of the offset's twist
        self._expected = self._stray, STRAY**2  # the stray and its variances, before the latest frame's overlaps
        self._delay_information = np.empty((0, 0))  # likewise

    def enrol(self, sensor: str, carrier: str, stated: np.ndarray) -> Sensor:
        """Take in a sensor with its (4, 4) mount as tf states it. An earlier calibration holds if tf said the same."""
        if sensor in self._sensors:
            return self._sensors[sensor]
        mount, delay, deviations, earlier = stated, 0.0, UNCALIBRATED, self._earlier.get(sensor)
        if earlier and earlier.parent == carrier and np.allclose(_matrix(earlier.stated), stated, atol=1e-5):
            mount, delay = _matrix(earlier.found), earlier.delay_s
            deviations = np.minimum(np.hypot(earlier.deviations, KNOCKED * UNCALIBRATED), UNCALIBRATED)
        start, size = SENSORS + 7 * len(self._sensors), len(self._covariance)
        order = np.r_[:start, size : size + 7, start:size]
        self._covariance = block_diag(self._covariance, np.diag(deviations**2))[np.ix_(order, order)]
        self._sensors[sensor] = Sensor(carrier, stated, mount, delay, slice(start, start + 7))
        return self._sensors[sensor]

    def delay(self, sensor: str) -> float:
        return self._sensors[sensor].delay if sensor in self._sensors else 0.0

    def add(self, frame: Keyframe, motion: Motion, step: Step) -> None:
        """Give a frame the pose that tf and the errors so far let expect."""
        sensor, covariance = self._sensors[frame.sensor], self._covariance
        elapsed, way = motion.time - self._time, frame.travelled - self._travelled
        self._time, self._travelled = motion.time, frame.travelled
        covariance[:] = (covariance + covariance.T) / 2  # rounding would part its halves in time
        self._learn_roughness()
        self._discount_delays()
        fading = np.exp(-abs(elapsed) / STRAY_TIMES)
        self._stray = self._stray * fading
        self.offset[:3, 3] -= self.offset[:3, :3] @ step.leap
        carrier = self.offset @ moved(motion.pose, self._stray)
        frame.pose = carrier @ sensor.mount

        centre = frame.pose[:3, 3]
        transition = np.diag(np.concatenate([np.ones(6), fading]))
        transition[OFFSET, OFFSET] = recentring(self._centre, centre)
        covariance[:SENSORS] = transition @ covariance[:SENSORS]
        covariance[:, :SENSORS] = covariance[:, :SENSORS] @ transition.T
        odd, surge = min(float(np.linalg.norm(step.leap + step.surge)), LEAP_DOUBTED), np.append(step.surge, [0] * 3)
        covariance[OFFSET, OFFSET] += np.diag(DRIFT**2 * way + (LEAP_DOUBT * odd) ** 2) + np.outer(surge, surge) / 2
        covariance[STRAYED, STRAYED] += np.diag((self._roughness * STRAY) ** 2 * (1 - fading**2))
        self._centre, self._expected = centre, (self._stray, covariance.diagonal()[STRAYED].copy())

        effects, lever = np.zeros((6, len(covariance))), recentring(carrier[:3, 3], centre)
        effects[:, OFFSET], effects[:, STRAYED] = np.eye(6), lever
        effects[:, sensor.place] = np.column_stack([turning(carrier[:3, :3]), -lever @ step.velocity])
        shared = effects @ covariance
        self._covariance = np.block([[covariance, shared.T], [shared, shared @ effects.T + np.diag(JITTER**2)]])
        self.frames.append(frame)

    def doubt(self, other: Keyframe) -> np.ndarray:
        """Return the (6, 6) covariance of the newest frame's pose, as seen from another's."""
        between = self._between(other)
        return between @ self._covariance @ between.T

    def observe(self, other: Keyframe, alignment: Alignment, is_placed: bool) -> None:
        """Learn from the newest frame's overlap with another.

        An overlap that surprises is believed less if others have placed the frame. If it is the first, tf has slipped,
        which must not be blamed on a mount or a clock.
        """
        between, information, pull = self._between(other), alignment.information, alignment.pull
        surprise = alignment.twist @ np.linalg.solve(self.doubt(other), alignment.twist)
        if surprise > SURPRISE and is_placed:
            information, pull = information * SURPRISE / surprise, pull * SURPRISE / surprise
        elif surprise > SURPRISE:
            slip = np.zeros(len(self._covariance))
            slip[OFFSET] = slip[-6:] = alignment.twist
            self._covariance += np.outer(slip, slip)
        # Kalman's gain P H' (H P H' + R)^-1, written with R^-1, which is singular where the scene fixes nothing.
        shared = self._covariance @ between.T
        gain = shared @ np.linalg.inv(np.eye(6) + information @ between @ shared)
        self._covariance -= gain @ information @ shared.T
        change = gain @ pull
        self.offset, self._stray = moved(self.offset, change[OFFSET], self._centre), self._stray + change[STRAYED]
        for sensor in self._sensors.values():
            sensor.mount = moved(sensor.mount, change[sensor.place][:6])
            sensor.delay += change[sensor.place][6]
        twists, poses = change[-6 * len(self.frames) :].reshape(-1, 6), np.array([each.pose for each in self.frames])
        poses[:, :3, :3] = Rotation.from_rotvec(twists[:, 3:]).as_matrix() @ poses[:, :3, :3]
        poses[:, :3, 3] += twists[:, :3]
        for frame, pose in zip(self.frames, poses, strict=True):
            frame.pose = pose

    def steer(self, twist: np.ndarray, centre: np.ndarray) -> None:
        """Move all open frames together, and those to come. No overlap between them can tell."""
        motion = moved(np.eye(4), twist, centre)
        self.offset = motion @ self.offset
        for frame in self.frames:
            frame.pose = motion @ frame.pose

    def settle(self) -> Keyframe:
        """Let the oldest frame go. Its pose now defines the map.

        So its error is taken off those of the offset and the other frames: x becomes x - effects @ x[own].
        """
        frame, size = self.frames.pop(0), len(self._covariance)
        start = size - 6 * len(self.frames) - 6
        own, effects = slice(start, start + 6), np.zeros((size, 6))
        centres = [self._centre, *(each.pose[:3, 3] for each in self.frames)]
        effects[np.r_[OFFSET, start + 6 : size]] = np.vstack([recentring(frame.pose[:3, 3], each) for each in centres])
        covariance = self._covariance - effects @ self._covariance[own]
        covariance -= covariance[:, own] @ effects.T
        others = np.r_[:start, start + 6 : size]
        self._covariance = covariance[np.ix_(others, others)]
        return frame

    def calibrations(self, as_stated: bool) -> tuple[Calibration, ...]:
        """With `as_stated`, give what tf says, with the deviations to which the drive bore it out."""
        deviations = np.sqrt(self._covariance.diagonal())
        return tuple(
            Calibration(
                name,
                sensor.carrier,
                _origin(sensor.stated),
                _origin(sensor.stated if as_stated else sensor.mount),
                0.0 if as_stated else float(sensor.delay),
                tuple(deviations[sensor.place].tolist()),
            )
            for name, sensor in sorted(self._sensors.items())
        )

    def _between(self, other: Keyframe) -> np.ndarray:
        """Return how the state's errors move the newest frame against another."""
        between, start = np.zeros((6, len(self._covariance))), 6 * (self.frames.index(other) - len(self.frames))
        between[:, -6:] = np.eye(6)
        between[:, start : start + 6] = -recentring(other.pose[:3, 3], self.frames[-1].pose[:3, 3])
        return between

    def _discount_delays(self) -> None:
        """Take back the certainty about the delays that the last frame drew from noise, or they would stall early."""
        delays = [sensor.place.stop - 1 for sensor in self._sensors.values()]
        own = self._covariance[np.ix_(delays, delays)]
        before, information = self._delay_information, np.linalg.inv(own)
        if before.shape == information.shape:
            effects = self._covariance[:, delays] @ information
            information = before + TRUE_MOTION * (information - before)
            self._covariance += effects @ (np.linalg.inv(information) - own) @ effects.T
        self._delay_information = information

    def _learn_roughness(self) -> None:
        """Compare how far the last frame's overlaps moved the stray with how far they were expected to."""
        stray, variances = self._expected
        moves, expected = (
            each.reshape(2, 3).sum(axis=1)
            for each in ((self._stray - stray) ** 2, variances - self._covariance.diagonal()[STRAYED])
        )
        ratios = np.minimum((moves + 1e-14) / (np.abs(expected) + 1e-14), 9)
        self._roughness = np.clip(self._roughness * np.sqrt(1 + LEARNING * (ratios - 1)).repeat(3), *ROUGHNESS)


def _origin(pose: np.ndarray) -> tuple[float, ...]:
    """Spell a pose as a URDF does. A sensor that looks straight down has a pitch at which roll and yaw are one."""
    turn = pose[:3, :3]
    yaw = np.arctan2(turn[1, 0], turn[0, 0]) if np.hypot(turn[0, 0], turn[1, 0]) > 1e-9 else 0.0
    rest = Rotation.from_rotvec([0, 0, -yaw]).as_matrix() @ turn
    angles = np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw
    return tuple(map(float, (*pose[:3, 3], *angles)))


def _matrix(origin: Sequence[float]) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xyz", origin[3:]).as_matrix(), origin[:3]
    return pose
