"""What the graph matchers take and give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from plant_perception.model import Skeleton


@dataclass(frozen=True)
class Graph:
    """A connected graph in the plane or in space, with its nodes in any order."""

    positions: np.ndarray  # (N, 2) or (N, 3)
    edges: np.ndarray  # (E, 2)
    root: int = 0

    @classmethod
    def of(cls, skeleton: Skeleton) -> "Graph":
        children = np.arange(1, len(skeleton.nodes))
        return cls(skeleton.nodes.astype(float), np.column_stack([skeleton.parents[1:], children]))

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def lengths(self) -> csr_matrix:
        """The (N, N) symmetric lengths of the edges."""
        tails, heads = np.concatenate([self.edges, self.edges[:, ::-1]]).T
        lengths = np.linalg.norm(self.positions[tails] - self.positions[heads], axis=1) + 1e-12
        return csr_matrix((lengths, (tails, heads)), shape=(len(self), len(self)))

    @cached_property
    def adjacency(self) -> csr_matrix:
        return self.lengths.sign()

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.lengths.indptr)

    def from_root(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each node's distance from the root along the edges, and the node before it (the root's is itself)."""
        distances, before = dijkstra(self.lengths, indices=self.root, return_predecessors=True)
        return distances, np.where(before < 0, self.root, before)


@dataclass(frozen=True)
class NodeMatches:
    pairs: np.ndarray  # (K, 2) a node of the earlier graph and one of the later
    confidences: np.ndarray  # (K,)


def with_agreement(earlier: Graph, later: Graph, pairs: np.ndarray) -> NodeMatches:
    """For matchers without probabilities: a pair is as sure as its neighbours are matched to each other."""
    first, second = pairs.T
    shared = earlier.adjacency[first][:, first].multiply(later.adjacency[second][:, second])
    agreeing = np.asarray(shared.sum(axis=1)).ravel()
    return NodeMatches(pairs, (agreeing + 0.25) / (np.maximum(earlier.degrees[first], later.degrees[second]) + 0.5))
