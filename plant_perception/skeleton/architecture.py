"""What a breeder reads from a skeleton: forks, internodes, and where and how each leaf sits."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from plant_perception.geometry.polylines import points_along, unit
from plant_perception.model import STEM, Fork, Placement, PlantCloud, Skeleton
from plant_perception.skeleton.branching import UP, Axis, split_axes
from plant_perception.skeleton.tree import root_distances

NEAR_FORK = 1.3  # how far an angle is followed, in geometric means of the stem's radius and length
LEAF_BASE = 0.25  # the share of a blade that gives its direction at the stem
CROWDED = 8.0  # radii of stem within which the order of two leaves is told by their angles
STUNTED = 10.0  # radii of stem that an axis is moved up for being no longer than about as many
TIP = 7.0  # radii of stem within which a leaf only seems to grow from its neighbour's stalk
PARTED = 2.0  # radii between two centre lines at their crotch
SHARES = np.linspace(0, 1, 24)


@dataclass(frozen=True)
class Architecture:
    placements: tuple[Placement, ...]  # one for each leaf, by number
    forks: tuple[Fork, ...]
    stem_length_m: float | None


def describe(plant: PlantCloud, skeleton: Skeleton) -> Architecture:
    axes, distances = split_axes(skeleton), root_distances(skeleton)
    stem_radii = skeleton.radii[skeleton.organs == STEM]
    radius = float(np.median(stem_radii)) if len(stem_radii) else 0.0
    reach = max(NEAR_FORK * math.sqrt(radius * distances[skeleton.organs == STEM].max(initial=0)), 2 * radius)
    forks = []
    last_fork: dict[int, int] = {}
    for axis in axes[1:]:
        joint = int(skeleton.parents[axis.nodes[0]])
        start = max(skeleton.parents[axes[axis.parent].nodes[0]], 0)
        internode = float(distances[joint] - distances[last_fork.get(axis.parent, start)])
        last_fork[axis.parent] = joint
        crotch, angle = _parting(skeleton, distances, axis, axes[axis.parent], radius, reach)
        length = float(distances[axis.nodes[-1]] - distances[joint])
        forks.append(Fork(axis.nodes[0], crotch, angle, length, internode, tip=axis.nodes[-1]))
    placements = _placements(plant, skeleton, distances, axes, forks)
    return Architecture(placements, tuple(forks), float(distances[axes[0].nodes[-1]]) or None)


def _parting(
    skeleton: Skeleton, distances: np.ndarray, axis: Axis, parent: Axis, radius: float, reach: float
) -> tuple[np.ndarray, float | None]:
    """Return the crotch between an axis and its parent, and their angle."""
    joint = skeleton.parents[axis.nodes[0]]
    length, is_leaf = distances[axis.nodes[-1]] - distances[joint], skeleton.organs[axis.nodes[0]] != STEM
    curve, parent_curve = skeleton.nodes[[joint, *axis.nodes]], skeleton.nodes[parent.nodes]
    start, end = distances[[joint, parent.nodes[-1]]] - distances[parent.nodes[0]]
    branch = points_along(curve, SHARES * min(reach, length))
    apart = cdist(branch, beside := points_along(parent_curve, start + SHARES * reach))
    parted = (apart.min(axis=1) > PARTED * radius).argmax()
    crotch = ((branch[parted] + beside[apart[parted].argmin()]) / 2).astype(np.float32)

    if is_leaf:
        stalk = distances[axis.nodes[0]] - distances[joint]
        branch = points_along(curve, stalk + SHARES * LEAF_BASE * (length - stalk))
    if start + reach > end:  # the parent ends here or soon after, so its last stretch stands for its onward course
        beside = points_along(parent_curve, end - (1 - SHARES) * 2 * reach)
    outward, onward = _direction(branch), _direction(beside)
    if not outward.any():
        return crotch, None
    return crotch, math.degrees(math.acos(min(max(outward @ (onward if onward.any() else UP), -1), 1)))


def _direction(samples: np.ndarray) -> np.ndarray:
    """Return the direction of the line that fits points at the SHARES of a stretch."""
    return unit((SHARES - 0.5) @ (samples - samples[0]))


def _placements(
    plant: PlantCloud, skeleton: Skeleton, distances: np.ndarray, axes: list[Axis], forks: list[Fork]
) -> tuple[Placement, ...]:
    axis_of = np.zeros(len(distances), int)
    for index, axis in enumerate(axes):
        axis_of[axis.nodes] = index
    courses = [_course(plant, skeleton, distances, number) for number in range(1, plant.leaf_count + 1)]
    ways = [_turns(node, axes, axis_of) for node, _, _ in courses]
    girth, top = float(np.median(skeleton.radii[axes[0].nodes])), distances[axes[0].nodes[-1]]
    keys = [
        _seniority(skeleton, distances, [axes[index] for index in way], girth, top) or [distances[node]]
        for way, (node, _, _) in zip(ways, courses, strict=True)
    ]
    order = sorted(range(len(keys)), key=keys.__getitem__)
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
        along = float(distances[skeleton.parents[axes[way[0]].nodes[0]] if way else node])
        off = float(distances[node]) - along
        placements.append(Placement(base, rank + 1, petiole, inclination, angle, azimuth, along, off))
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


def _turns(node: int, axes: list[Axis], axis_of: np.ndarray) -> list[int]:
    """Return the side axes on the way from the main stem to a node."""
    turns = [int(axis_of[node])]
    while turns[-1]:
        turns.append(axes[turns[-1]].parent)
    return turns[-2::-1]


def _seniority(skeleton: Skeleton, distances: np.ndarray, way: list[Axis], girth: float, top: float) -> list[float]:
    """Return where each axis on the way to a leaf leaves its parent, and more if it is young: steep or short."""
    joints = [skeleton.parents[axis.nodes[0]] for axis in way]
    first = sum(distances[joint] - distances[joints[0]] < TIP * girth for joint in joints[1:])
    key = []
    for axis, joint in zip(way[first:], [*joints[:1], *joints[first + 1 :]], strict=True):
        steepness = unit(skeleton.nodes[axis.nodes[len(axis.nodes) // 2]] - skeleton.nodes[joint])[2]
        stunted = math.exp(-(distances[axis.nodes[-1]] - distances[joint]) / (STUNTED * girth + 1e-9))
        high = math.exp(min(distances[joint] - top, 0) / (STUNTED * girth + 1e-9))  # a short leaf low down is old
        key.append(float(distances[joint] + girth * (CROWDED * steepness + STUNTED * stunted * high)))
    return key
