"""The robot's own parts in a view. They ride along with the sensor, and would hold the map to it."""

from collections import deque
from dataclasses import replace

import numpy as np

from plant_perception.geometry.twists import relative
from plant_perception.mapping.registration.alignment import pair_up
from plant_perception.mapping.registration.features import Features, View

STEP = 0.1  # radii that the sensor moves between the views that are kept for comparing
SAME_PLACE = 0.08, 0.2  # of the patches' spacing, within which an outline and a patch have stayed
FACING = 0.35  # cosine between a normal and the way; level soil keeps its place too, and noise tilts its normals


class BodyFilter:
    """For one sensor."""

    def __init__(self) -> None:
        self._earlier: deque[tuple[View, np.ndarray]] = deque(maxlen=2)

    def scene_of(self, view: View, pose: np.ndarray) -> View:
        """Leave out what has kept its place in the view, though tf's (4, 4) pose says that it should have moved."""
        earlier = self._earlier
        if not earlier or np.linalg.norm(pose[:3, 3] - earlier[-1][1][:3, 3]) > STEP * view.radius:
            earlier.append((view, pose))
        other, motion = earlier[0][0], relative(pose, earlier[0][1])
        outline = _moving(view.outline, other.outline, motion, SAME_PLACE[0] * view.spacing)
        patches = _moving(view.patches, other.patches, motion, SAME_PLACE[1] * view.spacing)
        return replace(view, patches=patches if len(patches) else view.patches, outline=outline)


def _moving(own: Features, earlier: Features, motion: np.ndarray, tolerance: float) -> Features:
    pairs = pair_up(own, earlier, np.eye(4), 2.5 * tolerance)
    shifts = own.points[pairs.rows] @ (motion[:3, :3] - np.eye(3)).T + motion[:3, 3]
    expected = np.abs(np.einsum("ij,ij->i", shifts, pairs.own[:, :3] + pairs.theirs[:, :3])) / 2
    faces_the_way = expected > np.maximum(FACING * np.linalg.norm(shifts, axis=1), 2 * tolerance)
    kept = np.ones(len(own), bool)
    kept[pairs.rows[faces_the_way & (np.abs(pairs.residuals) < tolerance)]] = False
    return Features(own.points[kept], own.normals[kept], own.lift)
