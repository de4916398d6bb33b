"""Holds plants still that move in the wind, by bending each frame onto the frames before it.

The frame is covered with nodes a few centimetres apart. Each is shifted by what the outlines and surfaces around it
ask for: first over the width of a plant, which sways as a whole, and then over that of a leaf, which flaps by itself.
"""

from collections import deque
from dataclasses import replace

import numpy as np
from numba import njit

from plant_perception.geometry.neighbours import Tree
from plant_perception.geometry.twists import relative
from plant_perception.geometry.voxels import voxelise
from plant_perception.mapping.registration.alignment import (
    FEWEST_PAIRS,
    OUTLINE_REACH,
    pair_up,
    robust_weights,
    spread_of,
)
from plant_perception.mapping.registration.features import Features, View
from plant_perception.mapping.registration.keyframe import Keyframe
from plant_perception.mapping.registration.registrar import Registered, partners_of

CALM = 0.85  # pixel footprints of misfit between the outlines of successive frames
REMEMBERED = 24  # frames
NODE_SPACING = 20  # pixel footprints, as are the next two
WINDOWS = (60, 60, 40, 40, 25, 25, 15, 15)  # the standard deviation of the weights around a node, round by round
CELL = 6  # within which pixels share one shift
BLENDED = 4  # nodes that a point takes its shift from
SHARED_ERROR = 10  # neighbouring pairs that err together, and so count as one
SOURCE_OUTLINE = 1500  # points


class Stiller:
    def __init__(self) -> None:
        self._recent: deque[Keyframe] = deque(maxlen=REMEMBERED)

    def still(self, frame: Registered) -> None:
        """Bend a frame's points in place, and its view with them, if the wind blows."""
        keyframe = frame.keyframe
        if not keyframe or not keyframe.view.footprint:
            return
        partners = partners_of(keyframe, list(self._recent)) + ([frame.anchor] if frame.anchor else [])
        self._recent.append(keyframe)
        misfits = [each.outline_misfit / each.view.footprint for each in self._recent if each.outline_misfit]
        if not (partners and misfits and len(keyframe.view.outline) >= FEWEST_PAIRS and np.median(misfits) > CALM):
            return
        view, posed = keyframe.view, frame.posed
        field = _Field(view, 3 * float(np.median(misfits)) * view.footprint)
        for window in WINDOWS:
            field.refine([(other.view, relative(keyframe.pose, other.pose)) for other in partners], window)
        rows = np.flatnonzero(posed.keep)
        cells, members = voxelise(posed.xyz.take(rows, axis=1).T, CELL * view.footprint)
        _shift(posed.xyz, rows, members, field.at(cells))
        patches, outline = (_shifted(each, field.at(each.points)) for each in (view.patches, view.outline))
        keyframe.view = replace(view, patches=patches, outline=outline)


class _Field:
    """Shifts, in the sensor's frame, that are expected to be about `sway` long."""

    def __init__(self, view: View, sway: float) -> None:
        self._view, self._sway = view, sway
        self._kinds = view.patches, view.outline.thinned(SOURCE_OUTLINE)
        points = np.vstack([each.points for each in self._kinds])
        self._nodes, members = voxelise(points, NODE_SPACING * view.footprint)
        self._members = np.split(members, [len(view.patches)])
        self._tree, self._shifts = Tree(self._nodes), np.zeros((len(self._nodes), 3))
        self._blends = [self._blend(each.points) for each in self._kinds]
        self._apart, self._near = self._tree.nearest(self._nodes, min(48, len(self._nodes)))

    def at(self, points: np.ndarray) -> np.ndarray:
        return self._blended(*self._blend(points))

    def refine(self, others: list[tuple[View, np.ndarray]], window: float) -> None:
        """Take one step towards other views, each with the (4, 4) motion into its frame."""
        sums, footprint = np.zeros((len(self._nodes), 12)), self._view.footprint
        reaches = self._view.spacing, (OUTLINE_REACH + window / 8) * footprint
        for kind, (own, members, blend) in enumerate(zip(self._kinds, self._members, self._blends, strict=True)):
            shifts = self._blended(*blend)
            for other, motion in others:
                pairs = pair_up(_shifted(own, shifts), (other.patches, other.outline)[kind], motion, reaches[kind])
                if len(pairs.rows) >= FEWEST_PAIRS:
                    weights = robust_weights(pairs.residuals, spread_of(pairs.residuals))
                    weights /= len(others) * (SHARED_ERROR if kind else 1)
                    _gather(pairs.own, pairs.theirs, pairs.residuals, weights, members[pairs.rows], sums)
        around = np.exp(-0.5 * (self._apart / (window * footprint)) ** 2)
        sums = np.einsum("nk,nkx->nx", around, sums[self._near])
        stiffness = sums[:, :9].reshape(-1, 3, 3) + np.eye(3) / self._sway**2
        self._shifts += np.linalg.solve(stiffness, sums[:, 9:, None])[:, :, 0]

    def _blend(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        apart, near = self._tree.nearest(points, BLENDED)
        weights = (apart**2 + (NODE_SPACING * self._view.footprint / 2) ** 2) ** -2
        return weights / weights.sum(axis=1, keepdims=True), near

    def _blended(self, weights: np.ndarray, near: np.ndarray) -> np.ndarray:
        return np.einsum("nk,nkx->nx", weights, self._shifts.astype(np.float32)[near])


def _shifted(features: Features, shifts: np.ndarray) -> Features:
    return Features(features.points + shifts, features.normals, features.lift)


@njit(cache=True, nogil=True)
def _gather(
    own: np.ndarray, theirs: np.ndarray, residuals: np.ndarray, weights: np.ndarray, nodes: np.ndarray, sums: np.ndarray
) -> None:
    """Add each pair to its node's normal equations: nine numbers of the matrix, and three of the right side."""
    for i in range(len(nodes)):
        for a in range(3):
            along = weights[i] * (own[i, a] + theirs[i, a]) / 2
            sums[nodes[i], 9 + a] += along * residuals[i]
            for b in range(3):
                sums[nodes[i], 3 * a + b] += along * (own[i, b] + theirs[i, b]) / 2


@njit(cache=True, nogil=True)
def _shift(xyz: np.ndarray, rows: np.ndarray, cells: np.ndarray, shifts: np.ndarray) -> None:
    for i in range(len(rows)):
        for axis in range(3):
            xyz[axis, rows[i]] += shifts[cells[i], axis]
