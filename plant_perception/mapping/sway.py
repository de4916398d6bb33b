"""Holds plants still that move in the wind.

Each frame is bent onto the frames before it, which gives a plant the shape in which it was first seen. Once the robot
has passed it, the mean of all these bends is taken off again, which leaves the plant at rest.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numba import njit

from plant_perception.geometry.groups import group_means
from plant_perception.geometry.twists import relative
from plant_perception.geometry.voxels import voxelise
from plant_perception.io.messages import SECOND
from plant_perception.mapping.registration.alignment import FEWEST_PAIRS
from plant_perception.mapping.registration.bending import Bend, bend_onto, bent
from plant_perception.mapping.registration.features import STILL_OUTLINE
from plant_perception.mapping.registration.keyframe import Keyframe
from plant_perception.mapping.registration.registrar import Registered, partners_of

CALM = 0.85  # pixel footprints of misfit between outlines, up to which bending would add more error than it takes away
SWAY_PER_MISFIT = 14  # the misfit is a median, across the outline, of the pairs that were still within reach
LONGEST_WAIT, MOST_WAITING = 5 * SECOND // 2, 28  # for the later frames of the same plants
MEAN_CELL = 1.5  # spacings of the nodes
CELL = 6  # pixel footprints within which points share one shift


class Stiller:
    def __init__(self) -> None:
        self._recent: deque[tuple[Keyframe, Bend | None]] = deque(maxlen=2 * MOST_WAITING)  # with their views bent
        self._waiting: deque[tuple[Registered, Bend | None]] = deque()
        self._cell = 0.0  # m

    def add(self, frame: Registered) -> Iterator[Registered]:
        """Yield the frames in order. In wind they come later, with their points and views bent."""
        keyframe, bend = frame.keyframe, None
        if keyframe and keyframe.view.footprint:
            bend = self._bend(keyframe, frame.anchor)
            self._recent.append((replace(keyframe, view=bent(keyframe.view, bend.at)) if bend else keyframe, bend))
        self._waiting.append((frame, bend))
        while self._waiting and self._is_due(frame.posed.stamp):
            yield self._release()

    def finish(self) -> Iterator[Registered]:
        while self._waiting:
            yield self._release()
        self._recent.clear()

    def _bend(self, frame: Keyframe, anchor: Keyframe | None) -> Bend | None:
        view, earlier = frame.view, [each for each, _ in self._recent]
        misfits = [each.outline_misfit / each.view.footprint for each in (*earlier, frame) if each.outline_misfit]
        if not misfits or (misfit := float(np.median(misfits))) < CALM or len(view.outline) < FEWEST_PAIRS:
            return None
        partners = partners_of(frame, earlier) + ([anchor] if anchor else [])
        others = [(other.view, relative(frame.pose, other.pose)) for other in partners]
        return bend_onto(view, others, SWAY_PER_MISFIT * (misfit - STILL_OUTLINE) * view.footprint)

    def _is_due(self, now: int) -> bool:
        oldest, bend = self._waiting[0]
        return not bend or now > oldest.posed.stamp + LONGEST_WAIT or len(self._waiting) > MOST_WAITING

    def _release(self) -> Registered:
        frame, bend = self._waiting.popleft()
        keyframe, posed = frame.keyframe, frame.posed
        if not (keyframe and bend):
            return frame
        self._cell = self._cell or MEAN_CELL * bend.spacing
        mean = None if frame.anchor else self._mean_bend(keyframe.pose)  # an earlier pass is at rest already

        def shifts_at(points: np.ndarray) -> np.ndarray:
            shifts = bend.at(points)
            return shifts - mean.at(points + shifts) if mean else shifts

        rows = np.flatnonzero(posed.keep)
        cells, members = voxelise(posed.xyz.take(rows, axis=1).T, CELL * keyframe.view.footprint)
        _shift(posed.xyz, rows, members, shifts_at(cells))
        keyframe.view = bent(keyframe.view, shifts_at)
        return frame

    def _mean_bend(self, pose: np.ndarray) -> Bend:
        """Return the mean of the recent bends in a sensor's frame, by the places to which they led."""
        bends = [(bend, relative(frame.pose, pose)) for frame, bend in self._recent if bend]
        places = np.vstack([(bend.nodes + bend.shifts) @ motion[:3, :3].T + motion[:3, 3] for bend, motion in bends])
        shifts = np.vstack([bend.shifts @ motion[:3, :3].T for bend, motion in bends])
        cells = voxelise(places @ pose[:3, :3].T + pose[:3, 3], self._cell)[1]  # the map's, so that all frames agree
        return Bend(group_means(places, cells), group_means(shifts, cells), self._cell)


@njit(cache=True, nogil=True)
def _shift(xyz: np.ndarray, rows: np.ndarray, cells: np.ndarray, shifts: np.ndarray) -> None:
    for i in range(len(rows)):
        for axis in range(3):
            xyz[axis, rows[i]] += shifts[cells[i], axis]
