"""Points that a cloud holds more than once, as where scans were merged."""

import numpy as np
from numba import njit

from plant_perception.geometry.voxels import cell_hash

SAME_PLACE = 1e-6  # m; finer than any scanner, and coarser than most rounding on the way from one file to another


def first_occurrences(points: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray | None:
    """Return for each of (N, 3) points the index of the first with its place and label, or None if none repeats."""
    labels = np.empty(0, np.int64) if labels is None else np.ascontiguousarray(labels, np.int64)
    firsts, repeats = _first_occurrences(np.ascontiguousarray(points, float), labels)
    return firsts if repeats else None


@njit(cache=True, nogil=True)
def _place(points: np.ndarray, i: int) -> tuple[int, int, int]:
    x, y, z = points[i, 0] / SAME_PLACE, points[i, 1] / SAME_PLACE, points[i, 2] / SAME_PLACE
    return int(np.rint(x)), int(np.rint(y)), int(np.rint(z))


@njit(cache=True, nogil=True)
def _first_occurrences(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, int]:
    """Unlike `voxelise`, this keeps no cells or sums, and so takes a quarter of its memory."""
    table = np.full(2 ** int(np.log2(len(points) + 1) + 2), -1, np.int32)
    firsts, repeats, mask = np.empty(len(points), np.int32), 0, len(table) - 1
    for i in range(len(points)):
        place = _place(points, i)
        slot = cell_hash(place[0], place[1], place[2]) & mask
        while table[slot] >= 0:
            if _place(points, table[slot]) == place and (not len(labels) or labels[table[slot]] == labels[i]):
                break
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot] = i
        firsts[i] = table[slot]
        repeats += firsts[i] != i
    return firsts, repeats
