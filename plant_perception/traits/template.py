"""A template leaf, deformed onto the points by coherent point drift (Myronenko and Song 2010) and then measured."""

import numpy as np
from scipy.spatial.distance import cdist

from plant_perception.geometry.sheets import midrib_of, size_of
from plant_perception.geometry.voxels import resample
from plant_perception.traits.leaf import Estimate, LeafCloud, Parameter, principal_axes

PARAMETERS = {
    "voxels": Parameter(400, 150, 600),
    "coherence": Parameter(2.0, 0.5, 5.0),  # the paper's beta: how far a point drags its neighbours along
    "stiffness": Parameter(2.0, 0.5, 60.0),  # its lambda
    "outliers": Parameter(0.0, 0.0, 0.4),  # its w
    "iterations": Parameter(30, 5, 50),
    "overhang": Parameter(0.0, 0.0, 0.2),  # of the measured outline past the template's, which settles inside
}
_ALONG, _ACROSS = np.meshgrid(np.linspace(-1, 1, 17), np.linspace(-1, 1, 7), indexing="ij")
TEMPLATE = np.dstack([_ALONG, _ACROSS * (1 - 0.97 * _ALONG**2) ** 0.7, 0 * _ALONG])


def estimate(
    leaf: LeafCloud,
    *,
    voxels: int,
    coherence: float,
    stiffness: float,
    outliers: float,
    iterations: int,
    overhang: float,
) -> Estimate:
    targets, template, matrix, centre = align(leaf, voxels)
    weights = _drift(template, targets, coherence, stiffness, outliers, iterations)
    outline = template * (1 + overhang)
    moved = outline + _kernel(outline, template, coherence) @ weights
    sheet = (centre + moved @ np.linalg.inv(matrix)).reshape(TEMPLATE.shape)
    return Estimate(midrib_of(sheet), size_of(sheet))


def align(leaf: LeafCloud, voxels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the leaf's voxels as `(voxels - centre) @ matrix`, the template over them, that matrix and centre."""
    points = resample(leaf.thinned(4 * voxels), voxels)[0]
    centre = points.mean(axis=0)
    matrix = principal_axes(points, leaf.attachment) / np.linalg.norm(points.std(axis=0))
    targets = (points - centre) @ matrix
    axes = [0, 1, 2]
    # The second axis of a slender, arching leaf is the arch's, which shows as a parabola along the first.
    bends = np.vander(targets[:, 0], 3)
    spreads = (targets - bends @ np.linalg.lstsq(bends, targets, rcond=None)[0]).std(axis=0)
    if spreads[2] > spreads[1]:
        axes = [0, 2, 1]
    targets, matrix = targets[:, axes], matrix[:, axes]
    return targets, TEMPLATE.reshape(-1, 3) * 2 * targets.std(axis=0), matrix, centre


def _drift(
    template: np.ndarray, targets: np.ndarray, coherence: float, stiffness: float, outliers: float, iterations: int
) -> np.ndarray:
    """Return the weights of the kernels that move the template, by expectation maximisation."""
    kernel, weights = _kernel(template, template, coherence), np.zeros_like(template)
    squared = cdist(template, targets, "sqeuclidean")
    variance = squared.mean() / 3
    for _ in range(iterations):
        shares = np.exp(-np.minimum(squared / (2 * variance), 60))
        uniform = (2 * np.pi * variance) ** 1.5 * outliers / (1 - outliers) * len(template) / len(targets)
        shares /= shares.sum(axis=0) + uniform
        pulls = shares.sum(axis=1, keepdims=True)
        system = pulls * kernel + stiffness * variance * np.eye(len(template))
        weights = np.linalg.solve(system, shares @ targets - pulls * template)
        squared = cdist(template + kernel @ weights, targets, "sqeuclidean")
        variance = max(np.vdot(shares, squared) / (3 * pulls.sum()), 1e-6)
    return weights


def _kernel(first: np.ndarray, second: np.ndarray, coherence: float) -> np.ndarray:
    return np.exp(-cdist(first, second, "sqeuclidean") / (2 * coherence**2))
