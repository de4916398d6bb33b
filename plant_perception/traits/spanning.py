"""Shortest walks over a few hundred nodes of a leaf, which may come in pieces and with stray points."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def span(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return all distances, and the minimum spanning tree as each node's parent and the order of joining (Prim)."""
    count = len(nodes)
    x, y, z = nodes[:, 0].astype(np.float32), nodes[:, 1].astype(np.float32), nodes[:, 2].astype(np.float32)
    distances = np.empty((count, count), np.float32)
    for i in range(count):
        for j in range(count):
            distances[i, j] = np.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2)
    parents, order, gaps = np.zeros(count, np.int64), np.arange(count), np.full(count, 1e30, np.float32)
    for joined in range(1, count):
        newest, best, least = order[joined - 1], joined, np.float32(1e30)
        for slot in range(joined, count):
            node = order[slot]
            if distances[newest, node] < gaps[node]:
                gaps[node], parents[node] = distances[newest, node], newest
            if gaps[node] < least:
                best, least = slot, gaps[node]
        order[joined], order[best] = order[best], order[joined]
    return distances, parents, order


@njit(cache=True, nogil=True)
def belonging(
    distances: np.ndarray, parents: np.ndarray, order: np.ndarray, shares: np.ndarray, reach: float
) -> np.ndarray:
    """Tell the leaf's nodes from strays. A piece may lie the farther off, the larger it is and the more in line.

    `distances` and `reach` are in leaf lengths. The tree's root must lie in the leaf.
    """
    beyond = shares.copy()
    for slot in range(len(order) - 1, 0, -1):
        beyond[parents[order[slot]]] += beyond[order[slot]]
    kept = np.ones(len(order), np.bool_)
    for slot in range(1, len(order)):
        node, shore = order[slot], parents[order[slot]]
        gap, kept[node] = distances[node, shore], kept[shore]
        if kept[node] and gap > reach and beyond[node] < 0.25:
            detour, near = 0.0, 1e-9  # by way of the shore, from the nodes behind it
            for other in order[:slot]:
                if kept[other] and distances[shore, other] < 0.3:
                    detour += distances[shore, other] + gap - distances[node, other]
                    near += min(distances[shore, other], gap)
            in_line = max(1 - detour / near / 0.6, 0.0)
            kept[node] = gap <= (0.3 + 1.2 * in_line) * min(20 * beyond[node], 2 * np.sqrt(beyond[node]))
    return kept


@njit(cache=True, nogil=True)
def links(distances: np.ndarray, parents: np.ndarray, kept: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each kept node's neighbours, as the starts and ends of a sparse row: those in reach or on the tree."""
    count = len(parents)
    starts, ends, filled = np.zeros(count + 1, np.int64), np.empty(count * count, np.int32), 0
    for i in range(count):
        for j in range(count if kept[i] else 0):
            ends[filled] = j
            filled += kept[j] & ((distances[i, j] < reach) | (parents[i] == j) | (parents[j] == i))
        starts[i + 1] = filled
    return starts, ends


@njit(cache=True, nogil=True)
def walk(distances: np.ndarray, starts: np.ndarray, ends: np.ndarray, source: int) -> np.ndarray:
    """Return the length of the shortest walk to each node, or -1 where there is none."""
    count = len(distances)
    lengths, queued, queue = np.full(count, -1.0), np.zeros(count, np.bool_), np.empty(count + 1, np.int64)
    lengths[source], queue[0], head, tail = 0.0, source, 0, 1
    while head != tail:  # on so small and even a graph, relaxing from a plain queue beats a heap
        node, head = queue[head], (head + 1) % (count + 1)
        queued[node] = False
        for link in range(starts[node], starts[node + 1]):
            other = ends[link]
            length = lengths[node] + distances[node, other]
            if lengths[other] < 0 or length < lengths[other]:
                lengths[other] = length
                if not queued[other]:
                    queued[other], queue[tail], tail = True, other, (tail + 1) % (count + 1)
    return lengths
