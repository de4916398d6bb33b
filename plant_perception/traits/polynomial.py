"""A polynomial through the centres of a leaf's slices, integrated for its length (Das Choudhury et al. 2020)."""

import numpy as np
from numpy.polynomial import polynomial

from plant_perception.geometry.groups import group_means
from plant_perception.geometry.polylines import arc_lengths, unit
from plant_perception.geometry.voxels import resample
from plant_perception.geometry.walks import walk
from plant_perception.traits.leaf import Estimate, LeafCloud, Parameter

PARAMETERS = {
    "voxels": Parameter(400, 150, 1200),
    "slices": Parameter(12, 5, 30),
    "degree": Parameter(4, 2, 7),  # of the midrib
    "degree_across": Parameter(2, 1, 3),
    "overhang": Parameter(0.5, 0.0, 1.5),  # of the midrib past the outermost centres, in slices
    "trim": Parameter(0.0, 0.0, 0.08),  # the share of a slice at each margin that counts as outliers
}


def estimate(
    leaf: LeafCloud, *, voxels: int, slices: int, degree: int, degree_across: int, overhang: float, trim: float
) -> Estimate:
    points, _, step = resample(leaf.thinned(4 * voxels), voxels)
    walked = walk(points, int(np.square(points - leaf.attachment).sum(axis=1).argmin()), 3 * step).distances
    slices = max(min(slices, len(points) // 5), 2)
    filled, slice_of = np.unique(
        np.minimum(walked / walked.max() * slices, slices - 1).astype(int), return_inverse=True
    )
    places = (filled + 0.5) / slices
    curve = polynomial.polyfit(places, group_means(points, slice_of), min(degree, len(places) - 1))
    midrib = polynomial.polyval(np.linspace(places[0] - overhang / slices, places[-1] + overhang / slices, 65), curve).T
    tangents = unit(polynomial.polyval(places, polynomial.polyder(curve)).T)
    arcs = [_arc_across(points[slice_of == i], tangent, degree_across, trim) for i, tangent in enumerate(tangents)]
    length = arc_lengths(midrib)[-1]
    return Estimate(midrib, np.array([length, max(arcs), length * np.mean(arcs)]))


def _arc_across(points: np.ndarray, tangent: np.ndarray, degree: int, trim: float) -> float:
    offsets = points - points.mean(axis=0)
    offsets -= np.outer(offsets @ tangent, tangent)
    _, heights, across = (offsets @ np.linalg.eigh(offsets.T @ offsets)[1]).T
    left, right = np.quantile(across, [trim, 1 - trim])
    places = np.linspace(left, right, 17)
    if len(points) < 3 * (degree + 1):
        return float(right - left)
    profile = np.vander(places, degree + 1) @ np.linalg.lstsq(np.vander(across, degree + 1), heights, rcond=None)[0]
    return float(arc_lengths(np.column_stack([places, profile]))[-1])
