"""A camera's view bent onto others, where plants have moved between them.

The view is covered with nodes a few centimetres apart. Each is shifted by what the outlines and surfaces around it
ask for: first over the width of a plant, which sways as a whole, and then over that of a leaf, which flaps by itself.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import njit

from plant_perception.geometry.neighbours import Tree
from plant_perception.geometry.voxels import voxelise
from plant_perception.mapping.registration.alignment import (
    FEWEST_PAIRS,
    OUTLINE_REACH,
    pair_up,
    robust_weights,
    spread_of,
)
from plant_perception.mapping.registration.features import Features, View

NODE_SPACING = 20  # pixel footprints, as are the windows
WINDOWS = (60, 60, 40, 40, 25, 25, 15, 15)  # the standard deviation of the weights around a node, round by round
REACH_PER_WINDOW = 0.4  # the early rounds look further for an outline's partner
IN_WINDOW, BLENDED = 48, 4  # nodes whose pairs a node hears, and nodes that a point takes its shift from
SHARED_PATCHES, SHARED_OUTLINE = 3, 30  # neighbouring pairs that err together, and so count as one
SOURCE_OUTLINE = 1500  # points


@dataclass(frozen=True)
class Bend:
    """Shifts that are given at nodes, and vary smoothly between them."""

    nodes: np.ndarray  # (N, 3)
    shifts: np.ndarray  # (N, 3)
    spacing: float

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.nodes)

    def at(self, points: np.ndarray) -> np.ndarray:
        return self.blended(*self.blend(points))

    def blend(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and the numbers of the nodes around each point."""
        apart, near = self.tree.nearest(points, BLENDED)
        weights = (apart**2 + (self.spacing / 2) ** 2) ** -2
        return weights / weights.sum(axis=1, keepdims=True), near

    def blended(self, weights: np.ndarray, near: np.ndarray) -> np.ndarray:
        return np.einsum("nk,nkx->nx", weights, self.shifts.astype(np.float32)[near])


def bend_onto(view: View, others: Sequence[tuple[View, np.ndarray]], sway: float) -> Bend:
    """Bend a view by about `sway` metres onto others, each with the (4, 4) motion into its frame."""
    kinds, spacing = (view.patches, view.outline.thinned(SOURCE_OUTLINE)), NODE_SPACING * view.footprint
    nodes, members = voxelise(np.vstack([each.points for each in kinds]), spacing)
    bend, nodes_of = Bend(nodes, np.zeros((len(nodes), 3)), spacing), np.split(members, [len(view.patches)])
    blends, (apart, near) = (
        [bend.blend(each.points) for each in kinds],
        bend.tree.nearest(nodes, min(IN_WINDOW, len(nodes))),
    )
    for window in WINDOWS:
        patches, outline = (_shifted(own, bend.blended(*blend)) for own, blend in zip(kinds, blends, strict=True))
        sums, reach = np.zeros((len(nodes), 12)), (OUTLINE_REACH + REACH_PER_WINDOW * window) * view.footprint
        for other, motion in others:
            for pairs, owners, sharing in (
                (pair_up(patches, other.patches, motion, view.spacing), nodes_of[0], SHARED_PATCHES),
                (pair_up(outline, other.outline, motion, reach), nodes_of[1], SHARED_OUTLINE),
            ):
                if len(pairs.rows) >= FEWEST_PAIRS:
                    weights = robust_weights(pairs.residuals, spread_of(pairs.residuals)) / (sharing * len(others))
                    _gather(pairs.own, pairs.theirs, pairs.residuals, weights, owners[pairs.rows], sums)
        sums = np.einsum("nk,nkx->nx", np.exp(-0.5 * (apart / (window * view.footprint)) ** 2), sums[near])
        stiffness = sums[:, :9].reshape(-1, 3, 3) + np.eye(3) / sway**2
        bend.shifts[:] += np.linalg.solve(stiffness, (sums[:, 9:] - bend.shifts / sway**2)[:, :, None])[:, :, 0]
    return bend


def bent(view: View, shifts_at: Callable[[np.ndarray], np.ndarray]) -> View:
    patches, outline = (_shifted(each, shifts_at(each.points)) for each in (view.patches, view.outline))
    return replace(view, patches=patches, outline=outline)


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
