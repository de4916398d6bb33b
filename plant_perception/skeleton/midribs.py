"""Where each leaf joins its plant, and its centre line from there to the tip."""

import numpy as np

from plant_perception.geometry.groups import group_argmin, group_means, members_of
from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.voxels import resample
from plant_perception.geometry.walks import walk
from plant_perception.model import STEM, PlantCloud

VOXELS = 160  # of a leaf
SLICES = 10
STEM_SAMPLES = 600


def sample_leaves(plant: PlantCloud) -> list[tuple[np.ndarray, float]]:
    """Return each leaf's voxels and their size."""
    leaves = (plant.points.take(rows, axis=0) for rows in members_of(plant.organs, plant.leaf_count))
    samples = (resample(leaf, VOXELS) if len(leaf) > 2 * VOXELS else (leaf, None, 0.0) for leaf in leaves)
    return [(voxels, size) for voxels, _, size in samples]


def find_contacts(plant: PlantCloud, leaves: list[np.ndarray]) -> np.ndarray:
    """Return the (L, 3) points at which the leaves touch the stems; of several, the one towards the base."""
    if not leaves:
        return np.empty((0, 3), np.float32)
    stem = plant.points[plant.organs == STEM]
    stem = np.vstack([np.zeros((1, 3), np.float32), stem[:: len(stem) // STEM_SAMPLES + 1]])
    voxels = np.concatenate(leaves)
    numbers = np.repeat(np.arange(len(leaves)), [len(leaf) for leaf in leaves])
    gaps = nearest(stem, voxels, 1)[0][:, 0]
    return voxels[group_argmin(gaps + 0.25 * np.linalg.norm(voxels, axis=1), numbers)]


def trace_midrib(voxels: np.ndarray, size: float, contact: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres of a leaf's slices from its contact to its tip, and their half widths."""
    start = int(((voxels - contact) ** 2).sum(axis=1).argmin())
    distances = walk(voxels, start, 3 * size or np.inf).distances
    count = min(SLICES, len(voxels) // 8 + 1)
    slices = np.unique((distances * (count / (distances.max() * 1.001 + 1e-12))).astype(int), return_inverse=True)[1]
    centres = group_means(voxels, slices)
    curve = np.vstack([contact, centres, voxels[distances.argmax()]])
    tangents = curve[2:] - curve[:-2]
    offsets = voxels - centres[slices]
    along = (offsets * tangents[slices]).sum(axis=1) ** 2 / np.maximum((tangents**2).sum(axis=1), 1e-18)[slices]
    across = np.bincount(slices, np.maximum((offsets**2).sum(axis=1) - along, 0)) / np.bincount(slices)
    half_widths = np.sqrt(3 * across)  # as for an even strip
    # Slices of a broad blade wander from side to side; those of a long one are steady, and must keep its bends.
    easing = (0.6 * half_widths / (half_widths + np.linalg.norm(tangents, axis=1) / 2 + 1e-12))[:, None]
    for _ in range(3):
        curve[1:-1] += easing * ((curve[2:] + curve[:-2]) / 2 - curve[1:-1])
    return curve, np.concatenate([[0], half_widths, [0]])
