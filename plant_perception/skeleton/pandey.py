"""Pandey, Colliaux and Chaudhury's skeleton: Ward clusters, joined by their Hausdorff distances."""

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering

from plant_perception.geometry.groups import group_argmin, group_means
from plant_perception.geometry.neighbours import neighbour_graph
from plant_perception.geometry.voxels import resample
from plant_perception.model import PlantCloud, Skeleton

POINTS = 1000
CLUSTERS = 35
CANOPY = 1 / 3  # of the height, from the top, where each cluster is split again
CANOPY_PARTS = 2


def extract(plant: PlantCloud) -> Skeleton:
    points, voxel, _ = resample(plant.points, POINTS)
    clusters = _two_level_clusters(points)
    centres = group_means(points, clusters)
    order, parents = _breadth_first_tree(_hausdorff(points, clusters), root=int(centres[:, 2].argmin()))
    votes = np.zeros((len(centres), plant.leaf_count + 1))
    np.add.at(votes, (clusters[voxel], plant.organs), 1)
    organs = votes.argmax(axis=1)[order]
    return Skeleton(centres[order].astype(np.float32), parents, _radii(points, clusters, centres)[order], organs)


def _two_level_clusters(points: np.ndarray) -> np.ndarray:
    clusters = _ward(points, CLUSTERS)
    canopy = points[:, 2].max() - CANOPY * np.ptp(points[:, 2])
    for cluster in np.flatnonzero(group_means(points, clusters)[:, 2] > canopy):
        members = clusters == cluster
        parts = _ward(points[members], CANOPY_PARTS)
        clusters[members] = np.where(parts > 0, clusters.max() + parts, cluster)
    return clusters


def _ward(points: np.ndarray, count: int) -> np.ndarray:
    """Cluster within a neighbour graph, which keeps touching branches apart and avoids the paper's cubic cost."""
    if len(points) <= count:
        return np.arange(len(points))
    bridges = minimum_spanning_tree(cdist(points, points))
    return AgglomerativeClustering(count, connectivity=neighbour_graph(points, 8) + bridges).fit_predict(points)


def _hausdorff(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return the symmetric Hausdorff distance between each two clusters."""
    order = np.argsort(clusters, kind="stable")
    starts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
    to_cluster = np.minimum.reduceat(cdist(points[order], points[order]), starts, axis=1)
    directed = np.maximum.reduceat(to_cluster, starts, axis=0)
    return np.maximum(directed, directed.T)


def _breadth_first_tree(distances: np.ndarray, root: int) -> tuple[np.ndarray, np.ndarray]:
    """Join each cluster to its Hausdorff pair, then each component to its nearest, until one is left.

    Returns the clusters in breadth-first order from the root, and their parents in that order.
    """
    joined = np.zeros(distances.shape, bool)
    component = np.arange(len(distances))
    while component.max() > 0:
        apart = np.where(component[:, None] == component, np.inf, distances)
        for cluster in group_argmin(apart.min(axis=1), component):
            pair = apart[cluster].argmin()
            joined[cluster, pair] = True
            component = np.where(component == component[cluster], component[pair], component)
        component = np.unique(component, return_inverse=True)[1]
    order, parents = breadth_first_order(joined.astype(float), root, directed=False)
    return order, np.append(-1, np.argsort(order)[parents[order[1:]]])


def _radii(points: np.ndarray, clusters: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return each cluster's spread about its own longest axis."""
    offsets = points - centres[clusters]
    covariances = group_means((offsets[:, :, None] * offsets[:, None]).reshape(-1, 9), clusters).reshape(-1, 3, 3)
    return np.sqrt(np.maximum(np.linalg.eigvalsh(covariances)[:, :2].sum(axis=1), 0)).astype(np.float32)
