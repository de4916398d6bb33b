"""Where a plant's stem begins."""

import numpy as np

from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.voxels import sampled
from plant_perception.model import STEM

SAMPLE = 3000  # points; more would not move the answer
FOOT = 0.025  # the share of the plant's size that counts as the very end of its stem


def stem_base(points: np.ndarray, organs: np.ndarray) -> np.ndarray:
    """Return the centre of the stem's end that is low and far from the leaves, so a tipped plant's is found too."""
    centre = sampled(points).mean(axis=0)
    stem, leaves = (points[part] - centre for part in (organs == STEM, organs > STEM))
    stem, leaves = stem[:: len(stem) // SAMPLE + 1], leaves[:: 4 * len(leaves) // SAMPLE + 1]
    size = np.ptp(np.vstack([stem, leaves]), axis=0).max()
    if len(stem) < 3 and len(np.unique(organs[organs > STEM])) == 1:  # a detached blade begins at its lower end
        axis = np.linalg.svd(leaves, full_matrices=False)[2][0]
        stem, score = leaves, leaves @ (-axis if axis[2] > 0 else axis)
    elif len(stem) < 3:  # a rosette whose stem is hidden grows from low in its middle
        stem, score = leaves, -leaves[:, 2] - np.linalg.norm(leaves[:, :2], axis=1)
    else:
        score = -stem[:, 2] + (0.8 * nearest(leaves, stem, 1)[0][:, 0] if len(leaves) else 0)
    best = np.argsort(score)[-1 - len(stem) // 300]  # past a stray point or two
    foot = stem[(score >= score[best] - FOOT * size) & (np.linalg.norm(stem - stem[best], axis=1) <= 4 * FOOT * size)]
    base = foot.mean(axis=0)
    base[2] = np.quantile(foot[:, 2], 0.05)
    return centre + base


def grounded(base: np.ndarray, points: np.ndarray, heights: np.ndarray, clearance: float) -> np.ndarray:
    """Carry a stem base down through the ground's clearance, unless it stands higher, as in a pot."""
    closest = np.linalg.norm(points - base, axis=1).argmin()
    lift = heights[closest] + base[2] - points[closest, 2]
    return base - [0, 0, lift] if lift < max(3 * clearance, 0.08 * heights.max()) else base
