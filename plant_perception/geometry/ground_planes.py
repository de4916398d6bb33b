"""Planes that may be the ground, in a frame whose up is not known: broad, flat, and with next to nothing beyond."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

ROUGHNESS = 0.025  # m off its plane that soil may lie
BEYOND = 0.1  # m behind a plane from which a point speaks against it
LEAST_SHARE = 0.1  # of the points that lie on the ground; no more than this may lie beyond it
LEAST_BREADTH = 0.06  # m, as a standard deviation across the plane's shorter side; most leaves have less
DENSER = 2  # times as many points lie on the ground as in the layer above it, unlike at the edge of a bush
TRIALS, REFINED, NEIGHBOURS = 200, 12, 80
SAME_PLANE = np.cos(np.radians(15))


class Plane(NamedTuple):
    normal: np.ndarray  # towards the side that it was seen from
    middle: np.ndarray
    share: float  # of the points
    length: float  # m, as a standard deviation along its longer side


def ground_planes(points: np.ndarray, viewpoint: np.ndarray | None) -> list[Plane]:
    """Search a few thousand (N, 3) points by RANSAC, and return the planes with the largest first.

    Without a viewpoint, a plane faces the side on which more stands, and a bare one faces up.
    """
    if len(points) < NEIGHBOURS:
        return []
    centre, random = points.mean(axis=0), np.random.default_rng(0)
    points = points - centre
    seeds = points[random.integers(len(points), size=TRIALS)]
    near = points[KDTree(points).query(seeds, NEIGHBOURS)[1]]
    middles = near.mean(axis=1)
    normals = np.linalg.svd(near - middles[:, None], full_matrices=False)[2][:, 2]
    heights = normals @ points.T - (normals * middles).sum(axis=1)[:, None]
    support, planes = (np.abs(heights) < ROUGHNESS).mean(axis=1), list[Plane]()
    for _ in range(REFINED):
        if support[best := support.argmax()] < LEAST_SHARE / 2:
            break
        plane = _refined(points, np.abs(heights[best]) < ROUGHNESS, None if viewpoint is None else viewpoint - centre)
        alike = np.abs(normals @ normals[best]) > SAME_PLANE
        support[alike & (np.abs((middles - middles[best]) @ normals[best]) < BEYOND)] = 0
        if plane and all(plane.normal @ other.normal < SAME_PLANE for other in planes):
            planes.append(plane._replace(middle=plane.middle + centre))
    return sorted(planes, key=lambda plane: -plane.share)


def _refined(points: np.ndarray, on: np.ndarray, viewpoint: np.ndarray | None) -> Plane | None:
    for _ in range(4):
        if on.sum() < NEIGHBOURS // 4:
            return None
        middle = points[on].mean(axis=0)
        _, spreads, axes = np.linalg.svd((points[on] - middle) / np.sqrt(on.sum()), full_matrices=False)
        heights = (points - middle) @ axes[2]
        on = np.abs(heights) < ROUGHNESS
    if viewpoint is None:
        side = np.sign(heights[np.abs(heights) > 2 * ROUGHNESS].sum()) or np.sign(axes[2, 2]) or 1
    else:
        side = np.sign((viewpoint - middle) @ axes[2])
    just_above = np.abs(side * heights - 2 * ROUGHNESS) < ROUGHNESS
    if on.sum() < DENSER * just_above.sum():
        return None
    if on.mean() < LEAST_SHARE or spreads[1] < LEAST_BREADTH or (side * heights < -BEYOND).mean() > LEAST_SHARE:
        return None
    return Plane(side * axes[2], middle, float(on.mean()), spreads[0]) if side else None
