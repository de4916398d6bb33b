"""Shortest walks over a scanned surface, across its gaps."""

import heapq
from dataclasses import dataclass

import numpy as np
from numba import njit

from plant_perception.geometry.neighbours import nearest

NEIGHBOURS = 8


@dataclass(frozen=True)
class Walks:
    distances: np.ndarray  # (N,) from the start
    previous: np.ndarray  # (N,) the point before each on its walk; -1 for the start
    edges: np.ndarray  # (E, 2) points that lie side by side on the surface
    order: np.ndarray  # (N,) the points as they were reached, each after the one before it


def walk(points: np.ndarray, start: int, reach: float) -> Walks:
    """Walk from one point to all others. A step longer than `reach` is a jump, taken only if none else leads on."""
    points = np.ascontiguousarray(points, np.float32)
    lengths, near = nearest(points, points, NEIGHBOURS + 1)
    return Walks(*_walk(points, lengths, near, start, float(reach)))


@njit(cache=True, nogil=True)
def _walk(
    points: np.ndarray, lengths: np.ndarray, near: np.ndarray, start: int, reach: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count = len(points)
    ends, next_edge = np.empty(2 * near.size, np.int32), np.empty(2 * near.size, np.int32)
    first_edge, used = np.full(count, -1, np.int32), 0
    for i in range(count):
        for k in range(1, near.shape[1]):
            if lengths[i, k] <= reach:
                for tail, head in ((np.int32(i), near[i, k]), (near[i, k], np.int32(i))):
                    ends[used], next_edge[used], first_edge[tail] = head, first_edge[tail], used
                    used += 1

    distances, previous = np.full(count, np.inf), np.full(count, -1, np.int32)
    gaps, shores = np.full(count, np.inf), np.zeros(count, np.int32)  # squared, to the nearest point reached
    reached, waiting = np.empty(count, np.int32), np.arange(count)
    total, left, distances[start] = 0, count, 0.0
    while start >= 0:
        before, heap = total, [(distances[start], np.int64(start))]
        while heap:
            distance, here = heapq.heappop(heap)
            if distance > distances[here]:
                continue
            reached[total] = here
            total += 1
            edge = first_edge[here]
            while edge >= 0:
                j = ends[edge]
                onward = distance + np.sqrt(_squared(points, here, j))
                if onward < distances[j]:
                    distances[j], previous[j] = onward, here
                    heapq.heappush(heap, (onward, np.int64(j)))
                edge = next_edge[edge]
        start, kept = -1, 0
        for j in waiting[:left]:
            if distances[j] == np.inf:
                waiting[kept] = j
                kept += 1
                for i in reached[before:total]:
                    squared = _squared(points, i, j)
                    if squared < gaps[j]:
                        gaps[j], shores[j] = squared, i
                if start < 0 or gaps[j] < gaps[start]:
                    start = j
        left = kept
        if start >= 0:
            distances[start], previous[start] = distances[shores[start]] + np.sqrt(gaps[start]), shores[start]
    return distances, previous, ends[:used].reshape(-1, 2), reached


@njit(cache=True, nogil=True)
def _squared(points: np.ndarray, i: int | np.integer, j: int | np.integer) -> float:
    return (points[i, 0] - points[j, 0]) ** 2 + (points[i, 1] - points[j, 1]) ** 2 + (points[i, 2] - points[j, 2]) ** 2
