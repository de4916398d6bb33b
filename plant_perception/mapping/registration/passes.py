"""The views of a visit so far, on which a second pass lands."""

import numpy as np

from plant_perception.io.messages import SECOND
from plant_perception.mapping.registration.keyframe import Keyframe

KEPT_APART = 0.3  # radii between a sensor's views that are kept
MOST_KEPT = 4000  # views of about 0.2 MB; 270 m of row under two cameras
OVERLAPPING = 1.5  # radii between two views
HALTED = 0.15  # radii within which a sensor has stood still
HALT = 3 * SECOND
VIEWPOINT = 0.3  # the weight of the distance between two sensors, beside that between their views


class Passes:
    def __init__(self) -> None:
        self._frames: list[Keyframe] = []
        self._table = np.empty((0, 7))  # each one's middle, its sensor's position, and the way travelled
        self._latest: dict[str, Keyframe] = {}

    def keep(self, frame: Keyframe) -> None:
        latest = self._latest.get(frame.sensor)
        if not latest or frame.apart(latest) > KEPT_APART:
            self._latest[frame.sensor] = frame
            self._frames = [*self._frames[1 - MOST_KEPT :], frame]
            row = np.concatenate([frame.middle, frame.pose[:3, 3], [frame.travelled]])
            self._table = np.vstack([self._table[1 - MOST_KEPT :], row])

    def anchor(self, frame: Keyframe) -> Keyframe | None:
        """Return the earlier view of the same place, if the robot has come back to it or has stayed there."""
        radius = frame.view.radius
        apart = np.linalg.norm(self._table[:, :3] - frame.middle, axis=1)
        away = np.linalg.norm(self._table[:, 3:6] - frame.pose[:3, 3], axis=1)
        # A view that was merely left behind is about as far along the way as it is in a straight line.
        returned = (apart < OVERLAPPING * radius) & (frame.travelled - self._table[:, 6] > 2 * (apart + radius))
        if returned.any():
            return self._frames[int(np.where(returned, apart + VIEWPOINT * away, np.inf).argmin())]
        latest = self._latest.get(frame.sensor)
        return latest if latest and frame.apart(latest) < HALTED and frame.stamp > latest.stamp + HALT else None
