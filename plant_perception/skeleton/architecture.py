"""What a breeder reads from a skeleton: forks, internodes, and where and how each leaf sits."""

import math
from dataclasses import dataclass

import numpy as np

from plant_perception.geometry.polylines import points_along, unit
from plant_perception.model import STEM, Fork, Placement, PlantCloud, Skeleton
from plant_perception.skeleton.branching import Axis, split_axes
from plant_perception.skeleton.tree import root_distances

NEAR_FORK = (2.0, 12.0)  # the stretch of an axis that gives its direction at a fork, in radii of the stem
LEAF_BASE = 0.25  # the share of a leaf that gives its direction at the stem
CROTCH_RADII = 1.0
UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Architecture:
    placements: tuple[Placement, ...]  # one for each leaf, by number
    forks: tuple[Fork, ...]
    stem_length_m: float | None


def describe(plant: PlantCloud, skeleton: Skeleton) -> Architecture:
    axes, distances = split_axes(skeleton), root_distances(skeleton)
    stem_radii = skeleton.radii[skeleton.organs == STEM]
    radius = float(np.median(stem_radii)) if len(stem_radii) else 0.0
    forks, last_fork = [], {}
    for axis in axes[1:]:
        joint = int(skeleton.parents[axis.nodes[0]])
        start = max(skeleton.parents[axes[axis.parent].nodes[0]], 0)
        internode = float(distances[joint] - distances[last_fork.get(axis.parent, start)])
        last_fork[axis.parent] = joint
        crotch, angle = _parting(skeleton, distances, axis, axes[axis.parent], radius)
        length = float(distances[axis.nodes[-1]] - distances[joint])
        forks.append(Fork(axis.nodes[0], crotch, angle, length, internode, tip=axis.nodes[-1]))
    placements = _placements(plant, skeleton, distances, axes, forks)
    return Architecture(placements, tuple(forks), float(distances[axes[0].nodes[-1]]) or None)


def _parting(
    skeleton: Skeleton, distances: np.ndarray, axis: Axis, parent: Axis, radius: float
) -> tuple[np.ndarray, float | None]:
    """Return the crotch between an axis and its parent, and their angle."""
    joint = skeleton.parents[axis.nodes[0]]
    near = np.linspace(*NEAR_FORK, 6) * radius
    length = distances[axis.nodes[-1]] - distances[joint]
    if skeleton.organs[axis.nodes[0]] != STEM:
        start = distances[axis.nodes[0]] - distances[joint]
        along = start + np.linspace(0, LEAF_BASE * (length - start), 6)
    else:
        along = near * min(1.0, length / max(near[-1], 1e-9))
    outward = _direction(points_along(skeleton.nodes[[joint, *axis.nodes]], along))
    # Where the parent ends at the fork or soon after, its last stretch stands for its onward course.
    first, last = distances[parent.nodes[0]], distances[parent.nodes[-1]]
    along = distances[joint] - first + near - max(distances[joint] + near[-1] - last, 0)
    onward = _direction(points_along(skeleton.nodes[parent.nodes], along))
    onward = onward if onward.any() else UP
    if not outward.any():
        return skeleton.nodes[joint], None
    angle = math.acos(min(max(outward @ onward, -1), 1))
    rise = CROTCH_RADII * radius / math.sin(max(angle, 0.35) / 2)  # where two tubes that cross at the joint part
    return (skeleton.nodes[joint] + rise * unit(outward + onward)).astype(np.float32), math.degrees(angle)


def _direction(samples: np.ndarray) -> np.ndarray:
    """Return the direction of the line that fits evenly spaced points."""
    return unit((np.arange(len(samples)) - (len(samples) - 1) / 2) @ (samples - samples[0]))


def _placements(
    plant: PlantCloud, skeleton: Skeleton, distances: np.ndarray, axes: list[Axis], forks: list[Fork]
) -> tuple[Placement, ...]:
    axis_of = np.zeros(len(distances), int)
    for index, axis in enumerate(axes):
        axis_of[axis.nodes] = index
    courses = [_course(plant, skeleton, distances, number) for number in range(1, plant.leaf_count + 1)]
    ways = [_way_to(node, skeleton, distances, axes, axis_of) for node, _, _ in courses]
    order = sorted(range(len(ways)), key=ways.__getitem__)
    placements = []
    for rank, way, (node, base, tip) in zip(np.argsort(order).tolist(), ways, courses, strict=True):
        index = axis_of[node] if skeleton.organs[node] != STEM else 0
        petiole = angle = None
        if index:
            joint = skeleton.parents[axes[index].nodes[0]]
            petiole = max(float(distances[node] - distances[joint] - skeleton.radii[joint]), 0.0)
            angle = forks[index - 1].angle_deg
        x, y, z = (tip - base).tolist()
        inclination = math.degrees(math.atan2(z, math.hypot(x, y))) if x or y or z else None
        azimuth = math.degrees(math.atan2(y, x)) % 360 if x or y else None
        placements.append(Placement(base, rank + 1, petiole, inclination, angle, azimuth, way[0], way[-1] - way[0]))
    return tuple(placements)


def _course(
    plant: PlantCloud, skeleton: Skeleton, distances: np.ndarray, number: int
) -> tuple[int, np.ndarray, np.ndarray]:
    """Return a leaf's first node, its base and its tip. Where the skeleton misses the leaf, its points tell."""
    nodes = np.flatnonzero(skeleton.organs == number)
    if len(nodes) and not skeleton.radii[nodes[0]]:  # the skeleton reaches the blade's very base
        return nodes[0], skeleton.nodes[nodes[0]], skeleton.nodes[nodes[-1]]
    points = plant.points[plant.organs == number]
    if len(nodes):
        node = nodes[distances[nodes].argmin()]
        anchor = skeleton.nodes[max(skeleton.parents[node], 0)]
    else:
        node = np.linalg.norm(skeleton.nodes - points.mean(axis=0), axis=1).argmin()
        anchor = skeleton.nodes[node]
    base = points[np.linalg.norm(points - anchor, axis=1).argmin()]
    return node, base, points[np.linalg.norm(points - base, axis=1).argmax()]


def _way_to(node: int, skeleton: Skeleton, distances: np.ndarray, axes: list[Axis], axis_of: np.ndarray) -> list[float]:
    """Return the distances from the root at which the way to a node changes axis; they sort leaves by rank."""
    way, index = [float(distances[node])], axis_of[node]
    while index:
        way.append(float(distances[skeleton.parents[axes[index].nodes[0]]]))
        index = axes[index].parent
    return way[::-1]
