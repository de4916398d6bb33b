"""Sums and paths over a tree whose parents come before their children."""

import numpy as np

from plant_perception.model import Skeleton


def edge_lengths(nodes: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Return each node's distance from its parent; 0 for the root."""
    return np.linalg.norm(nodes - nodes[np.maximum(parents, 0)], axis=1)


def sum_from_root(values: np.ndarray, parents: np.ndarray) -> np.ndarray:
    sums = values.tolist()
    for node, parent in enumerate(parents.tolist()[1:], 1):
        sums[node] += sums[parent]
    return np.array(sums)


def sum_to_tips(values: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Return the sum over each node and all that it carries."""
    sums, above = values.tolist(), parents.tolist()
    for node in range(len(sums) - 1, 0, -1):
        sums[above[node]] += sums[node]
    return np.array(sums)


def root_distances(skeleton: Skeleton) -> np.ndarray:
    return sum_from_root(edge_lengths(skeleton.nodes, skeleton.parents), skeleton.parents)


def path_to(node: int, parents: list[int], start: int = 0) -> list[int]:
    """Return the nodes from an ancestor to the node."""
    path = [node]
    while path[-1] > max(start, 0):
        path.append(parents[path[-1]])
    return path[::-1]


def children_of(parents: np.ndarray) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in parents]
    for node, parent in enumerate(parents.tolist()[1:], 1):
        children[parent].append(node)
    return children


def longest_paths(nodes: np.ndarray, parents: np.ndarray) -> list[list[int]]:
    """Split the tree into paths, each following the longest way to a tip. A path comes after the one that it leaves."""
    lengths, above = edge_lengths(nodes, parents).tolist(), parents.tolist()
    onward, heir = [0.0] * len(above), [-1] * len(above)
    for node in range(len(above) - 1, 0, -1):
        if (length := onward[node] + lengths[node]) >= onward[above[node]]:
            onward[above[node]], heir[above[node]] = length, node
    starts = [node for node in range(1, len(above)) if heir[above[node]] != node]
    paths = [[node] for node in [0, *sorted(starts, key=lambda node: -onward[node] - lengths[node])]]
    for path in paths:
        while heir[path[-1]] >= 0:
            path.append(heir[path[-1]])
    return paths
