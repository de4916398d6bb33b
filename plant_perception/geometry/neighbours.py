"""Nearest neighbours in a compiled k-d tree, several times faster than SciPy's on clouds the size of a plant."""

import numpy as np
from numba import njit
from scipy.sparse import csr_matrix

BUCKET = 16  # points in a leaf of the tree


def nearest(points: np.ndarray, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (Q, k) distances to each query's nearest points, nearest first, and their indices.

    Works in float32, so coordinates must be local. With fewer than k points, the farthest repeats.
    """
    return Tree(points).nearest(queries, k)


class Tree:
    """For points that are searched more than once."""

    def __init__(self, points: np.ndarray) -> None:
        if not len(points):
            raise ValueError("there are no points to search")
        points = np.ascontiguousarray(points, np.float32)
        self._order, self._spans, self._axes, self._cuts = _build(points)
        self._packed = points.take(self._order, axis=0)

    def nearest(self, queries: np.ndarray, k: int, reach: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """As `nearest`. A query with no point within `reach` gets that distance, and is answered quickly."""
        queries, farthest = np.ascontiguousarray(queries, np.float32), np.float32(reach * reach)
        return _search(self._packed, self._order, self._spans, self._axes, self._cuts, queries, k, farthest)


def spacing(points: np.ndarray) -> float:
    """Return the side of the square of surface that one point stands for."""
    distances, _ = nearest(points, points[:: len(points) // 256 + 1], 9)
    return float(np.median(distances[:, -1]) * np.sqrt(np.pi / 8))


def neighbour_graph(points: np.ndarray, k: int) -> csr_matrix:
    """Return the (N, N) distances from each point to its k nearest, for scipy.sparse.csgraph."""
    distances, near = nearest(points, points, min(k + 1, len(points)))
    starts = np.arange(0, near.size + 1, near.shape[1])
    return csr_matrix((distances.ravel() + 1e-12, near.ravel(), starts), shape=(len(points), len(points)))


@njit(cache=True, nogil=True)
def _build(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Halve the points at the median of their longest side until buckets are left; node i has 2i+1 and 2i+2."""
    inner = 0
    while (inner + 1) * BUCKET < len(points):
        inner = 2 * inner + 1
    order = np.arange(len(points)).astype(np.int32)
    spans = np.zeros((2 * inner + 1, 2), np.int32)
    axes, cuts = np.zeros(inner, np.int32), np.zeros(inner, np.float32)
    spans[0, 1] = len(points)
    for node in range(inner):
        start, end = spans[node, 0], spans[node, 1]
        longest = -1.0
        for axis in range(3):
            least, most = np.inf, -np.inf
            for i in range(start, end, (end - start) // 64 + 1):
                least, most = min(least, points[order[i], axis]), max(most, points[order[i], axis])
            if most - least > longest:
                longest, axes[node] = most - least, axis
        middle = (start + end) // 2
        _select(points[:, axes[node]], order, start, end - 1, middle)
        cuts[node] = points[order[middle], axes[node]]
        spans[2 * node + 1, 0], spans[2 * node + 1, 1] = start, middle
        spans[2 * node + 2, 0], spans[2 * node + 2, 1] = middle, end
    return order, spans, axes, cuts


@njit(cache=True, nogil=True)
def _select(values: np.ndarray, order: np.ndarray, low: int, high: int, rank: int) -> None:
    """Partition `order[low:high + 1]` around the value of that rank (Hoare's quickselect)."""
    while low < high:
        pivot, i, j = values[order[(low + high) // 2]], low, high
        while i <= j:
            while values[order[i]] < pivot:
                i += 1
            while values[order[j]] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        if j < rank:
            low = i
        if rank < i:
            high = j


@njit(cache=True, nogil=True)
def _search(
    packed: np.ndarray,
    order: np.ndarray,
    spans: np.ndarray,
    axes: np.ndarray,
    cuts: np.ndarray,
    queries: np.ndarray,
    k: int,
    farthest: np.float32,
) -> tuple[np.ndarray, np.ndarray]:
    distances, indices = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int32)
    best, found = np.empty(k, np.float32), np.zeros(k, np.int32)
    pending, gaps = np.empty(64, np.int32), np.empty(64, np.float32)
    for q in range(len(queries)):
        x, y, z = queries[q, 0], queries[q, 1], queries[q, 2]
        worst, count = farthest, 0
        best[0] = worst
        pending[0], gaps[0], depth = 0, 0.0, 1
        while depth:
            depth -= 1
            if gaps[depth] >= worst:
                continue
            node = pending[depth]
            while node < len(axes):
                offset = queries[q, axes[node]] - cuts[node]
                side = 1 if offset >= 0 else 0
                pending[depth], gaps[depth] = 2 * node + 2 - side, offset * offset
                depth += 1
                node = 2 * node + 1 + side
            for i in range(spans[node, 0], spans[node, 1]):
                dx, dy, dz = packed[i, 0] - x, packed[i, 1] - y, packed[i, 2] - z
                squared = dx * dx + dy * dy + dz * dz
                if squared < worst:
                    slot = min(count, k - 1)
                    while slot and best[slot - 1] > squared:
                        best[slot], found[slot] = best[slot - 1], found[slot - 1]
                        slot -= 1
                    best[slot], found[slot] = squared, i
                    count += 1
                    if count >= k:
                        worst = best[k - 1]
        for slot in range(k):
            source = max(min(slot, count - 1), 0)
            distances[q, slot], indices[q, slot] = np.sqrt(best[source]), order[found[source]]
    return distances, indices
