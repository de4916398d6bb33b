"""Points that belong to no surface: dust, insects, reflections."""

import numpy as np

from plant_perception.geometry.groups import components
from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.voxels import voxelise

CELLS = 30  # across the cloud
SPECK = 20  # points, at most; a plant needs more
GAP = 2.0  # cells of empty space around a speck, and more in a sparse cloud
REMOTE = 0.6  # sizes of the cloud


def find_strays(points: np.ndarray, largest_share: float = 0.0) -> np.ndarray:
    """Mark the specks that float apart from the rest, and remote clumps of up to `largest_share` of the points."""
    low, high = np.quantile(points[:: len(points) // 2000 + 1], [0.02, 0.98], axis=0)
    size = float((high - low).max())
    if size == 0:
        return np.zeros(len(points), bool)
    means, voxels = voxelise(points, size / CELLS)
    distances, near = nearest(means, means, 8)
    first, column = np.nonzero(distances < max(GAP * size / CELLS, 2 * np.median(distances[:, -1])))
    clumps = components(len(means), first, near[first, column])
    counts = np.bincount(clumps, np.bincount(voxels))[clumps]
    stray = counts <= min(SPECK, 0.002 * len(points) + 1)
    minor = counts <= largest_share * len(points)
    if minor.any() and not minor.all():
        stray[minor] |= nearest(means[~minor], means[minor], 1)[0][:, 0] > REMOTE * size
    return stray[voxels] & ~stray.all()
