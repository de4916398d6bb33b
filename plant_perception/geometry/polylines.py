"""Curves given as (K, D) points in order."""

import numpy as np
from numba import njit


def arc_lengths(curve: np.ndarray) -> np.ndarray:
    """Return the (K,) distances along the curve from its first point."""
    steps = curve - np.concatenate([curve[:1], curve[:-1]])
    return np.cumsum(np.sqrt((steps * steps).sum(axis=1)))


def points_along(curve: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return the points at these distances along the curve, which stop at its ends."""
    return _points_along(np.ascontiguousarray(curve, np.float64), np.ascontiguousarray(distances, np.float64), False)


def evenly(curve: np.ndarray, count: int) -> np.ndarray:
    """Return `count` points at equal steps from end to end."""
    return _points_along(np.ascontiguousarray(curve, np.float64), np.arange(count) / max(count - 1, 1), True)


def norm(vectors: np.ndarray) -> np.ndarray:
    """Return the lengths along the last axis; on a plant's few vectors, sooner than NumPy's own."""
    return np.sqrt(np.einsum("...d,...d->...", vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors along the last axis to length 1; zero stays zero."""
    return vectors / np.maximum(np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)), 1e-12)


@njit(cache=True, nogil=True)
def _points_along(curve: np.ndarray, distances: np.ndarray, as_shares: bool) -> np.ndarray:
    arcs = np.zeros(len(curve))
    for i in range(1, len(curve)):
        squared = 0.0
        for axis in range(curve.shape[1]):
            squared += (curve[i, axis] - curve[i - 1, axis]) ** 2
        arcs[i] = arcs[i - 1] + np.sqrt(squared)
    points, i = np.empty((len(distances), curve.shape[1])), 0
    for k in range(len(distances)):
        wanted = distances[k] * arcs[-1] if as_shares else distances[k]
        if wanted < arcs[i]:
            i = 0
        while i + 2 < len(curve) and arcs[i + 1] < wanted:
            i += 1
        j = min(i + 1, len(curve) - 1)
        share = min(max((wanted - arcs[i]) / max(arcs[j] - arcs[i], 1e-12), 0.0), 1.0)
        for axis in range(curve.shape[1]):
            points[k, axis] = curve[i, axis] + share * (curve[j, axis] - curve[i, axis])
    return points
