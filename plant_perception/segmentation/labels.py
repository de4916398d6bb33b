"""Passing labels on between points and voxels."""

import numpy as np
from numba import njit

from plant_perception.geometry.neighbours import nearest
from plant_perception.segmentation.network import NEAR


def absorb(points: np.ndarray, labels: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Give the lost points the label of the nearest other point."""
    labels = labels.copy()
    if lost.any() and not lost.all():
        labels[lost] = labels[~lost][nearest(points[~lost], points[lost], 1)[1][:, 0]]
    return labels


def renumbered(labels: np.ndarray) -> np.ndarray:
    """Close the gaps between the positive labels."""
    used = np.bincount(np.maximum(labels, 0), minlength=1) > 0
    used[0] = False
    return np.where(labels > 0, np.cumsum(used)[np.maximum(labels, 0)], labels).astype(np.int32)


def compacted(labels: np.ndarray) -> np.ndarray:
    """Like `renumbered`, for labels from 0 up that may be as large as the user likes."""
    return np.unique(np.append(labels, 0), return_inverse=True)[1][:-1]


@njit(cache=True, nogil=True)
def spread(
    points: np.ndarray,
    voxels: np.ndarray,
    centres: np.ndarray,
    neighbours: np.ndarray,
    labels: np.ndarray,
    trust: np.ndarray,
) -> np.ndarray:
    """Carry the voxels' labels to their points by a vote of the voxels around, so that borders are smooth."""
    result = np.empty(len(points), labels.dtype)
    around, weights = np.empty(NEAR, labels.dtype), np.empty(NEAR)
    for i in range(len(points)):
        result[i], disputed = labels[voxels[i]], False
        for j in range(NEAR):
            around[j] = labels[neighbours[voxels[i], j]]
            disputed |= around[j] != result[i]
        if disputed:
            for j in range(NEAR):
                voxel = neighbours[voxels[i], j]
                squared = 0.0
                for axis in range(3):
                    squared += (points[i, axis] - centres[voxel, axis]) ** 2
                weights[j] = trust[voxel] * np.exp(-1.5 * squared)
            best = 0.0
            for j in range(NEAR):
                support = 0.0
                for k in range(NEAR):
                    support += weights[k] * (around[k] == around[j])
                if support > best:
                    best, result[i] = support, around[j]
    return result
