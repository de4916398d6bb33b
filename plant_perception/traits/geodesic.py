"""The shortest walks between a leaf's extremes along its principal axes (Huang et al. 2021)."""

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.voxels import resample
from plant_perception.traits import spanning
from plant_perception.traits.leaf import Estimate, LeafCloud, Parameter, principal_axes

PARAMETERS = {
    "voxels": Parameter(400, 150, 900),
    "reach": Parameter(3.0, 1.5, 8.0),  # of a step, in voxels
    "outliers": Parameter(4.0, 1.0, 10.0),  # deviations by which a point may be lonelier than the mean
    "slices": Parameter(12, 4, 30),  # in which the width is sought
}


def estimate(leaf: LeafCloud, *, voxels: int, reach: float, outliers: float, slices: int) -> Estimate:
    points, _, step = resample(leaf.thinned(4 * voxels), voxels)
    loneliness = nearest(points, points, 6)[0].mean(axis=1)
    points = points[loneliness <= loneliness.mean() + outliers * loneliness.std()]
    along, across, _ = ((points - points.mean(axis=0)) @ principal_axes(points, leaf.attachment)).T

    distances, parents, _ = spanning.span(points)
    starts, ends = spanning.links(distances, parents, np.ones(len(points), bool), reach * step)
    ends = ends[: starts[-1]]
    graph = csr_matrix((distances[np.repeat(np.arange(len(points)), np.diff(starts)), ends] + 1e-12, ends, starts))

    slice_of = np.minimum((along - along.min()) / np.ptp(along) * slices, slices - 1).astype(int)
    members = [np.flatnonzero(slice_of == index) for index in np.unique(slice_of)]
    sources = [along.argmin(), *(some[across[some].argmin()] for some in members)]
    targets = [along.argmax(), *(some[across[some].argmax()] for some in members)]
    walked, previous = dijkstra(graph, indices=sources, return_predecessors=True)
    length, *widths = walked[np.arange(len(sources)), targets]
    path = [targets[0]]
    while previous[0, path[-1]] >= 0:
        path.append(previous[0, path[-1]])
    return Estimate(points[path[::-1]], np.array([length, max(widths), length * np.mean(widths)]))
