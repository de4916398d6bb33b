"""Where the map as a whole lies, which overlaps between neighbouring frames can't tell.

On ground that was mapped before, it lies on that earlier pass. On new ground it is steered towards where tf has it.
"""

import numpy as np

from plant_perception.geometry.twists import rotation_vector, twist_between
from plant_perception.io.messages import SECOND
from plant_perception.mapping.registration.alignment import align
from plant_perception.mapping.registration.firmness import firm_directions, firm_part
from plant_perception.mapping.registration.keyframe import Keyframe
from plant_perception.mapping.registration.passes import Passes
from plant_perception.mapping.registration.trajectory import Trajectory
from plant_perception.mapping.registration.trust import Trust

LOST = np.diag(np.repeat([0.03, np.radians(0.7)], 3) ** 2)  # how far a second pass may arrive beside the first
LANDED = np.diag(np.repeat([0.001, np.radians(0.06)], 3) ** 2)  # and how far it then strays in a frame
# Like a car, the map aims at a point ahead. It would weave if that lay nearer than four times HOMING.
HOMING, AIM = 0.8, 3.2  # m
STEEPEST_AIM = np.radians(1.5)
FASTEST_SLIDE, FASTEST_TURN = 0.003, np.radians(0.8)  # m and radians in a metre; more would blur the map
FARTHEST = 0.1  # m; a longer leap of tf is not steered after, but added to the stretches
AFTER_LEAP = 2 * SECOND  # in which its length is still being found


class Steering:
    def __init__(self, trajectory: Trajectory, trust: Trust) -> None:
        self.leapt = np.zeros(3)  # m from the map to where tf has it
        self.latest: Keyframe | None = None
        self._trajectory, self._trust, self._passes = trajectory, trust, Passes()
        self._landed, self._leap = False, -np.inf

    def settle(self) -> Keyframe | None:
        """Give the oldest open frame its final pose. Return an earlier pass's view of the same place, if any."""
        frame = self._trajectory.frames[0]
        if frame.is_unsteady:
            self._landed, self._leap = False, frame.stamp
        if self._trust.holds:
            self._trajectory.steer(twist_between(frame.pose, frame.stated), frame.pose[:3, 3])
        anchor = self._passes.anchor(frame)
        is_held = self._land(frame, anchor) if anchor else False
        self._landed = is_held and (self._trust.is_undoubted or not self._trust.holds)
        if self._trust.holds:
            frame.pose = frame.stated
        elif not is_held:
            self._home(frame)
        self._trajectory.settle()
        self._passes.keep(frame)
        self.latest = frame
        return anchor

    def _land(self, frame: Keyframe, anchor: Keyframe) -> bool:
        """Steer onto an earlier view, in the directions that it fixes. Tell whether those are all."""
        found = align(frame.view, frame.pose, anchor.view, anchor.pose, LANDED if self._landed else LOST)
        if not found:
            return False
        self._trust.weigh(frame, frame.stated, found)
        if not self._trust.holds:
            self._trajectory.steer(firm_part(frame, found, found.twist), frame.pose[:3, 3])
        return firm_directions(frame, found).shape[1] == 6

    def _home(self, frame: Keyframe) -> None:
        offset, middle = self._trajectory.offset, frame.middle
        aside = offset[:3, :3] @ middle + offset[:3, 3] - middle + self.leapt
        if frame.stamp < self._leap + AFTER_LEAP:
            whole = self.leapt - aside
            self.leapt = whole * (np.linalg.norm(whole) > FARTHEST)
            aside = self.leapt - whole
        way = min(frame.travelled - self.latest.travelled, HOMING) if self.latest else 0.0
        aim = _at_most(np.cross(aside, frame.heading) / AIM, STEEPEST_AIM)
        turn = _at_most((aim - rotation_vector(offset[:3, :3])) / HOMING, FASTEST_TURN)
        self._trajectory.steer(way * np.concatenate([_at_most(-aside / AIM, FASTEST_SLIDE), turn]), middle)


def _at_most(vector: np.ndarray, length: float) -> np.ndarray:
    return vector * min(1, length / (float(np.linalg.norm(vector)) + 1e-12))
