"""What frames are compared by: flat patches of surface, and the outlines of leaves and stems.

Soil fixes height and tilt, and little else. An outline fixes the rest, and ripples in depth leave it where it is.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numba import njit

from plant_perception.geometry.neighbours import Tree, nearest
from plant_perception.geometry.planes import fit_planes
from plant_perception.geometry.polylines import unit
from plant_perception.geometry.voxels import resample

PATCHES = 800  # of a frame; smaller ones would take their slope from the ripples
FEWEST_PATCHES = 30
FEWEST_RETURNS = 500
FLAT = 0.5  # a patch's thickness over its breadth
GRAZING = 0.3  # cosine between ray and normal, below which a patch is rather a step in depth
WIDEST_VIEW = np.radians(70)  # from a camera's axis; a grid that reaches further is a lidar's
STEP = 10  # pixel footprints by which the background must lie behind an outline
SHADOW = 6  # pixels without depth that may lie between the two
UNSEEN = np.float32(np.inf)  # the range of a pixel without depth
AROUND = np.exp(-0.25 * np.arange(-2, 3) ** 2)  # the weights of the pixels that show which way an outline faces
STILL_OUTLINE = 0.65  # pixel footprints by which two outlines of a still plant misfit, just for being made of pixels
MOST_OUTLINE = 3000  # points
LIFT = 5  # pixel footprints along its normal at which an outline is looked up, which parts the two sides of a stem


@dataclass(frozen=True)
class Features:
    """Points that may slide along a surface or an outline, but not along their normals."""

    points: np.ndarray  # (N, 3) float32 in the sensor's frame
    normals: np.ndarray  # (N, 3) float32 towards the sensor, or out of the outline and square to the ray
    lift: float = 0.0

    def __len__(self) -> int:
        return len(self.points)

    def thinned(self, most: int) -> "Features":
        stride = -(-len(self) // most) or 1
        return Features(self.points[::stride].copy(), self.normals[::stride].copy(), self.lift)

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.points + np.float32(self.lift) * self.normals)


@dataclass(frozen=True)
class View:
    patches: Features
    outline: Features  # empty unless the frame is a camera's
    spacing: float  # m between patches
    footprint: float  # m between a camera's pixels on the scene; 0 for another sensor

    @cached_property
    def middle(self) -> np.ndarray:
        return np.median(self.patches.points, axis=0).astype(float)

    @cached_property
    def radius(self) -> float:
        """The root mean square distance of the patches from their middle."""
        return float(np.sqrt(np.square(self.patches.points - self.middle).sum(axis=1).mean()))


def view_of(xyz: np.ndarray, keep: np.ndarray, width: int) -> View | None:
    """Return None for a frame that can't be registered, such as a single scan line."""
    rays, stride = _some_rays(xyz, keep)
    if len(rays) * stride < FEWEST_RETURNS or _lie_in_a_plane(rays):
        return None
    ahead = rays @ np.linalg.eigh(rays.T @ rays)[1][:, 2]
    is_camera = 8 <= width <= len(keep) // 8 and max(ahead.min(), -ahead.max()) > np.cos(WIDEST_VIEW)
    if is_camera:
        groups = _blocks(len(keep) // width, width)
        planes, footprint = fit_planes(xyz, keep, groups, ranged=True), _footprint(xyz, keep, stride)
    else:
        points = xyz[:, keep].T
        points = resample(points[:: len(points) // 40_000 + 1], 6 * PATCHES)[0]
        groups = nearest(points, points[::6], 14)[1].astype(np.int64)
        planes, footprint = fit_planes(points.T.copy(), np.ones(len(points), bool), groups, ranged=True), 0.0
    facing = np.einsum("ij,ij->i", planes.middles, planes.normals)
    sound = (planes.weights > 0.7 * groups.shape[1]) & (planes.thickness < FLAT * planes.breadth)
    sound &= np.abs(facing) > GRAZING * np.linalg.norm(planes.middles, axis=1)
    if sound.sum() < FEWEST_PATCHES:
        return None
    patches = Features(planes.middles[sound], -np.sign(facing[sound, None]) * planes.normals[sound])
    found = _outline(xyz, keep, width, STEP * footprint) if footprint else np.empty((0, 6), np.float32)
    outline = Features(found[:, :3], found[:, 3:], LIFT * footprint).thinned(MOST_OUTLINE)
    return View(patches, outline, 4.5 * float(np.median(planes.breadth[sound])), footprint)


def is_scan_line(xyz: np.ndarray, keep: np.ndarray) -> bool:
    return _lie_in_a_plane(_some_rays(xyz, keep)[0])


def _some_rays(xyz: np.ndarray, keep: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the (N, 3) directions of the returns at every so many points, and that stride."""
    stride = len(keep) // 2000 | 1
    return unit(xyz[:, ::stride][:, keep[::stride]].T), stride


def _lie_in_a_plane(rays: np.ndarray) -> bool:
    least, _, most = np.linalg.eigvalsh(rays.T @ rays)
    return bool(least <= 1e-5 * most)


@lru_cache(maxsize=8)
def _blocks(height: int, width: int) -> np.ndarray:
    """Return some pixels of each of about PATCHES square blocks."""
    side = max(round((height * width / PATCHES) ** 0.5), 3)
    within = np.arange(0, side, side // 8 + 1)
    corners = np.arange(0, height - side + 1, side)[:, None] * width + np.arange(0, width - side + 1, side)
    return corners.reshape(-1, 1) + (within[:, None] * width + within).ravel()


def _footprint(xyz: np.ndarray, keep: np.ndarray, stride: int) -> float:
    both = stride * np.flatnonzero(keep[:-1:stride] & keep[1::stride])
    if not len(both):
        return 0.0
    here, beside = xyz[:, both], xyz[:, both + 1]
    ranges = np.linalg.norm(here, axis=0)
    return float(np.median(np.linalg.norm(here - beside * (ranges / np.linalg.norm(beside, axis=0)), axis=0)))


@njit(cache=True, nogil=True, error_model="numpy")
def _outline(xyz: np.ndarray, keep: np.ndarray, width: int, step: float) -> np.ndarray:
    """Return the points, of every other pixel, that have the background beside them, and their normals."""
    x, y, z, ranges = xyz[0], xyz[1], xyz[2], np.empty(len(keep), np.float32)
    for i in range(len(keep)):
        length = np.sqrt(x[i] * x[i] + y[i] * y[i] + z[i] * z[i])
        ranges[i] = length if keep[i] else UNSEEN
    found, count = np.empty((len(keep) // 2, 6), np.float32), 0
    for row in range(SHADOW, len(keep) // width - SHADOW):
        for i in range(row * width + SHADOW + row % 2, (row + 1) * width - SHADOW, 2):
            behind, on_outline, at = ranges[np.uint32(i)] + np.float32(step), False, np.uint32(i)
            one, line = np.uint32(1), np.uint32(width)  # unsigned, which spares a test for indices below zero
            if max(ranges[at + one], ranges[at - one], ranges[at + line], ranges[at - line]) <= behind:
                continue
            for way in (1, -1, width, -width):
                j = i + way
                while ranges[j] == UNSEEN and j != i + SHADOW * way:
                    j += way
                on_outline |= behind < ranges[j] < UNSEEN
            if not on_outline:
                continue
            u = v = w = 0.0  # away from the rays around it that meet the same surface
            for down in range(-2, 3):
                for j in range(i + down * width - 2, i + down * width + 3):
                    if ranges[j] <= behind:
                        weight = AROUND[down + 2] * AROUND[j - i - down * width + 2]
                        u += weight * (x[i] / ranges[i] - x[j] / ranges[j])
                        v += weight * (y[i] / ranges[i] - y[j] / ranges[j])
                        w += weight * (z[i] / ranges[i] - z[j] / ranges[j])
            norm = np.sqrt(u * u + v * v + w * w)
            if norm * ranges[i] > step / STEP:  # a thread has no outward side
                found[count, 0], found[count, 1], found[count, 2] = x[i], y[i], z[i]
                found[count, 3], found[count, 4], found[count, 5] = u / norm, v / norm, w / norm
                count += 1
    return found[:count]
