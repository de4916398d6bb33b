"""From the network's chances for each point to classes that agree with the points around."""

import numpy as np

from plant_perception.geometry.groups import components
from plant_perception.networks.pyramid import Level
from plant_perception.segmentation.network import NEAR, OTHER

SURE = 0.88  # mean chance above which a patch keeps its side, whatever it touches
TOUCHING = 2.5  # voxels
SMALLEST_PATCH = 12  # voxels; a smaller one is never sure


def classify(chances: np.ndarray, level: Level) -> np.ndarray:
    """Return each point's class. An unsure patch of pot on a leaf, or of stem on a pot, goes with the larger side."""
    other, organs = chances[:, OTHER] > 0.5, 1 + chances[:, 1:].argmax(axis=1)
    if other.any():
        points, near = level.points.numpy(), level.neighbours.numpy()[:, 1:NEAR]
        first, column = np.nonzero(np.square(points[near] - points[:, None]).sum(axis=2) < TOUCHING**2)
        second = near[first, column]
        alike = other[first] == other[second]
        patches = components(len(other), first[alike], second[alike])
        sizes, beside = np.bincount(patches), np.zeros(patches.max() + 1, int)
        np.maximum.at(beside, patches[first[~alike]], sizes[patches[second[~alike]]])
        certainty = np.bincount(patches, np.abs(chances[:, OTHER] - 0.5) + 0.5) / sizes
        other ^= ((beside > sizes) & ((certainty < SURE) | (sizes < SMALLEST_PATCH)))[patches]
    return np.where(other, OTHER, organs)
