"""Radhoe's Graph OT: earth mover's distance on four kinds of node feature, then a hop filter and RANSAC."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import ot
from scipy.sparse.csgraph import dijkstra, laplacian
from scipy.spatial.distance import cdist

from plant_perception.tracking.graphs.graph import Graph, NodeMatches, with_agreement
from plant_perception.tracking.poses import best_rotations
from plant_perception.tracking.transport import UNMATCHED, assign

DIMENSIONS = 4  # of each embedding
WINDOW = 3  # steps of a walk within which two nodes are each other's context
HOPS, HOP_SIMILARITY = 3, 0.5
TRIALS = 200
INLIER, NEARBY = 0.2, 0.5  # distances in root-mean-square radii of the graph


@dataclass(frozen=True)
class Recipe:
    """The weights of the four costs, and the two refinements. A weight of 0 leaves its feature out."""

    descriptors: float = 1.0
    spectrum: float = 0.03
    walks: float = 0.03
    positions: float = 0.003
    hop_filter: bool = True
    ransac: bool = True


def match(earlier: Graph, later: Graph, recipe: Recipe = Recipe()) -> NodeMatches:
    kinds = {"descriptors": _descriptors, "spectrum": _spectrum, "walks": _walk_embedding, "positions": _positions}
    costs = np.zeros((len(earlier), len(later)))
    for name, features in kinds.items():
        if weight := getattr(recipe, name):
            apart = cdist(features(earlier), features(later), "sqeuclidean")
            costs += weight * apart / (apart.mean() + 1e-12)
    pairs = _greedy(ot.emd(ot.unif(len(earlier)), ot.unif(len(later)), costs, numItermax=10**7))
    if recipe.hop_filter:
        unlike = np.linalg.norm(_hop_counts(earlier)[pairs[:, 0]] - _hop_counts(later)[pairs[:, 1]], axis=1)
        pairs = pairs[1 - unlike / HOPS >= HOP_SIMILARITY]
    if recipe.ransac and len(pairs) >= earlier.positions.shape[1]:
        pairs = _completed(_positions(earlier), _positions(later), pairs)
    return with_agreement(earlier, later, pairs)


def _positions(graph: Graph) -> np.ndarray:
    centred = graph.positions - graph.positions.mean(axis=0)
    return centred / (np.sqrt((centred**2).sum(axis=1).mean()) + 1e-12)


def _descriptors(graph: Graph) -> np.ndarray:
    """Degree, clustering, eigenvector centrality, betweenness, eccentricity, closeness and distance from the root."""
    network, hops = nx.from_scipy_sparse_array(graph.adjacency), dijkstra(graph.lengths, unweighted=True)
    columns = np.column_stack(
        [
            graph.degrees,
            list(nx.clustering(network).values()),
            np.abs(np.linalg.eigh(graph.adjacency.toarray())[1][:, -1]),
            list(nx.betweenness_centrality(network).values()),
            hops.max(axis=1),
            1 / np.maximum(hops.mean(axis=1), 1e-9),
            graph.from_root()[0],
        ]
    )
    return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-9)


def _spectrum(graph: Graph) -> np.ndarray:
    return _signed(np.linalg.eigh(laplacian(graph.adjacency, normed=True).toarray())[1][:, 1 : DIMENSIONS + 1])


def _walk_embedding(graph: Graph) -> np.ndarray:
    """Embed unbiased walks as long as the graph. Word2Vec factorises their mutual information; this does it exactly."""
    rng, starts = np.random.default_rng(0), graph.lengths.indptr
    walks = [np.repeat(np.flatnonzero(graph.degrees), 200 // len(graph) + 1)]
    for _ in range(len(graph)):
        walks.append(graph.lengths.indices[starts[walks[-1]] + rng.integers(graph.degrees[walks[-1]])])
    steps, together = np.array(walks), np.full((len(graph), len(graph)), 1e-9)
    for lag in range(1, WINDOW + 1):
        np.add.at(together, (steps[:-lag], steps[lag:]), 1)
    together = together + together.T
    information = np.log(together * together.sum() / np.outer(together.sum(axis=0), together.sum(axis=0)))
    values, vectors = np.linalg.eigh(np.maximum(information, 0))
    return _signed((vectors * np.sqrt(np.abs(values)))[:, : -DIMENSIONS - 1 : -1])


def _signed(vectors: np.ndarray) -> np.ndarray:
    """Fix the eigenvectors' arbitrary signs by their skew, and pad those of a tiny graph."""
    signed = vectors * np.where((vectors**3).sum(axis=0) < 0, -1, 1) * np.sqrt(len(vectors))
    return np.pad(signed, ((0, 0), (0, DIMENSIONS - vectors.shape[1])))


def _greedy(plan: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(plan)
    partners: dict[int, int] = {}
    for entry in np.argsort(-plan[rows, columns], kind="stable"):
        if rows[entry] not in partners and columns[entry] not in partners.values():
            partners[rows[entry]] = columns[entry]
    return np.array(sorted(partners.items()))


def _hop_counts(graph: Graph) -> np.ndarray:
    hops = dijkstra(graph.lengths, unweighted=True, limit=HOPS)
    return np.column_stack([(hops <= reach).sum(axis=1) for reach in range(1, HOPS + 1)])


def _completed(old: np.ndarray, new: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Find the similarity transform that most pairs agree on, and match the nodes left over by nearness under it."""
    sources, targets = new[pairs[:, 1]], old[pairs[:, 0]]
    samples = np.argsort(np.random.default_rng(0).random((TRIALS, len(pairs))), axis=1)[:, : old.shape[1]]
    misses = np.linalg.norm(_carried(sources, sources[samples], targets[samples]) - targets, axis=2)
    inliers = misses[np.minimum(misses, INLIER).sum(axis=1).argmin()] < INLIER
    if inliers.sum() < 2:
        return pairs
    gains = NEARBY - cdist(old, _carried(new, sources[None, inliers], targets[None, inliers])[0])
    gains[pairs[:, 0]] = gains[:, pairs[:, 1]] = -1
    chosen = assign(gains)
    return np.concatenate([pairs, np.column_stack([chosen, np.arange(len(new))])[chosen != UNMATCHED]])


def _carried(points: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the points under each of the similarity transforms that take (H, K, D) sources onto their targets."""
    start, end = sources.mean(axis=1, keepdims=True), targets.mean(axis=1, keepdims=True)
    rotations = best_rotations((targets - end).transpose(0, 2, 1) @ (sources - start))
    spreads = [np.sqrt(group.var(axis=1).sum(axis=1)) + 1e-12 for group in (sources, targets)]
    return (spreads[1] / spreads[0])[:, None, None] * (points - start) @ rotations.transpose(0, 2, 1) + end
