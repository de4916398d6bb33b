"""A cloud as the networks see it: evenly resampled, at a scale taken from the cloud itself."""

from dataclasses import dataclass

import numpy as np

from plant_perception.geometry.neighbours import spacing
from plant_perception.geometry.voxels import resample, sampled, voxelise
from plant_perception.segmentation.ground import Ground

PLANT_POINTS = 2500
SPARSEST = 2.0  # voxels between points; coarser voxels would shrink a sparsely seen seedling to the size of a weed
CANOPY_VOXELS = 60  # from the ground to the top of the crop


@dataclass(frozen=True)
class View:
    points: np.ndarray  # (V, 3) float32 around the origin, in voxels
    context: np.ndarray  # (V, 2) float32; what a point can't tell from its neighbours
    voxels: np.ndarray  # (N,) each input point's voxel
    origin: np.ndarray
    size: float  # of a voxel

    def local(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.origin) / self.size).astype(np.float32)


def plant_view(points: np.ndarray, count: int = PLANT_POINTS) -> View:
    """View one plant in about `count` voxels; the context is relative height and the plant's size in voxels."""
    centre = sampled(points).mean(axis=0)
    means, voxels, size = resample((points - centre).astype(np.float32, copy=False), count)
    middle = means.mean(axis=0)
    means = (means - middle) / np.float32(size)
    low, high = np.quantile(means[:, 2], [0.002, 0.998])
    reach = np.log((1 + np.linalg.norm(means.std(axis=0))) / 25)
    context = np.column_stack([2 * (means[:, 2] - low) / (high - low + 1) - 1, np.full(len(means), reach)])
    return View(means, context.astype(np.float32), voxels, centre + middle, size)


def scene_view(
    points: np.ndarray, ground: Ground, canopy_voxels: float = CANOPY_VOXELS, sparsest: float = SPARSEST
) -> View:
    """View the points that stand on the ground; the context is their height and the ground's clearance."""
    standing = ground.standing
    points, heights = points[standing], ground.heights[standing]
    tall = heights[heights > 2 * (ground.clearance or 0)]
    size = max(float(np.quantile(tall if len(tall) else heights, 0.95)) / canopy_voxels, 1e-6)
    centre = sampled(points).mean(axis=0)
    local = (points - centre).astype(np.float32, copy=False)
    means, voxels = voxelise(local, size)
    if (gap := spacing(means)) > 1.15 * sparsest * size:
        size = gap / sparsest
        means, voxels = voxelise(local, size)
    levels = np.bincount(voxels, heights) / np.bincount(voxels) / size
    clearance = -1 if ground.clearance is None else min(ground.clearance / size, 6) / 3
    context = np.column_stack([np.log1p(np.maximum(levels, 0)) - 2.5, np.full(len(means), clearance)])
    return View(means / np.float32(size), context.astype(np.float32), voxels, centre, size)
