"""Even resampling on a grid."""

from typing import Any

import numpy as np
from numba import njit


def voxelise(points: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the (V, 3) means of the occupied voxels, in the points' dtype, and each point's voxel."""
    return _voxelise(np.ascontiguousarray(points), float(size))


def sampled(points: np.ndarray) -> np.ndarray:
    """Return enough points for their mean and spread. Of millions, a float32 sum would be slow and also wrong."""
    return points[:: len(points) // 100_000 + 1]


def resample(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Voxelise to within a few percent of `count` voxels, or to about the points' own spacing if they are fewer.

    Returns the means, each point's voxel and the voxel size. The result does not depend on the cloud's scale.
    """
    count = max(min(count, int(0.8 * len(points))), 1)
    size = max(float(np.linalg.norm(sampled(points).std(axis=0))), 1e-9) * 1.5 / np.sqrt(count)
    means, voxel = voxelise(points, size)
    for _ in range(6):
        if abs(len(means) / count - 1) < 0.06:
            break
        size *= (len(means) / count) ** 0.55  # surfaces fill voxels as the inverse square of their size
        means, voxel = voxelise(points, size)
    return means, voxel, float(size)


@njit(cache=True, nogil=True, inline="always")
def cell_hash(x: Any, y: Any, z: Any) -> int:
    """Scatter a cell's whole coordinates over the slots of a hash table."""
    return ((x * 73856093 + y * 19349663 + z * 83492791) * 0x2545F4914F6CDD1D) >> 24


@njit(cache=True, nogil=True)
def _voxelise(points: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    mask = 15
    while mask < 2 * len(points):
        mask = 2 * mask + 1
    table = np.full(mask + 1, -1, np.int32)
    cells, sums = np.empty((len(points), 3), np.int64), np.empty((len(points), 4))
    voxel, count = np.empty(len(points), np.int32), 0
    for i in range(len(points)):
        x = np.int64(np.floor(points[i, 0] / size))
        y = np.int64(np.floor(points[i, 1] / size))
        z = np.int64(np.floor(points[i, 2] / size))
        slot = cell_hash(x, y, z) & mask
        v = table[slot]
        while v >= 0 and (cells[v, 0] != x or cells[v, 1] != y or cells[v, 2] != z):
            slot = (slot + 1) & mask
            v = table[slot]
        if v < 0:
            v = table[slot] = count
            cells[v, 0], cells[v, 1], cells[v, 2] = x, y, z
            sums[v] = 0.0
            count += 1
        for axis in range(3):
            sums[v, axis] += points[i, axis]
        sums[v, 3] += 1.0
        voxel[i] = v
    return (sums[:count, :3] / sums[:count, 3:]).astype(points.dtype), voxel
