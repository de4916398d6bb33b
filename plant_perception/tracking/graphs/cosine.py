"""Pandey, Colliaux and Chaudhury's matcher: the cosine of node features, under two constraints on branches."""

import numpy as np

from plant_perception.geometry.polylines import unit
from plant_perception.skeleton.tree import longest_paths
from plant_perception.tracking.graphs.graph import Graph, NodeMatches, with_agreement


def match(earlier: Graph, later: Graph) -> NodeMatches:
    """Take pairs from the most similar down, so long as one branch maps to one branch, and two never to the same."""
    features = [_features(graph) for graph in (earlier, later)]
    pooled = np.concatenate(features)  # counts and lengths need one scale before their cosine means anything
    first, second = (unit((one - pooled.mean(axis=0)) / (pooled.std(axis=0) + 1e-9)) for one in features)
    old_branches, new_branches = _branches(earlier), _branches(later)
    partners: dict[int, int] = {}
    onto: dict[int, int] = {}
    back: dict[int, int] = {}
    taken = set()
    for pair in np.argsort(-(first @ second.T), axis=None, kind="stable").tolist():
        old, new = divmod(pair, len(later))
        if old in partners or new in taken:
            continue
        source, target = old_branches[old], new_branches[new]
        if onto.get(source, target) == target and back.get(target, source) == source:
            partners[old], onto[source], back[target] = new, target, source
            taken.add(new)
    return with_agreement(earlier, later, np.array(sorted(partners.items())))


def _features(graph: Graph) -> np.ndarray:
    """Return each node's degree, its distance from the root, and the mean degree of its neighbours."""
    around = graph.adjacency @ graph.degrees / np.maximum(graph.degrees, 1)
    return np.column_stack([graph.degrees, graph.from_root()[0], around])


def _branches(graph: Graph) -> list[int]:
    distances, before = graph.from_root()
    order = np.argsort(distances, kind="stable")
    branches = np.empty(len(graph), int)
    for index, path in enumerate(longest_paths(graph.positions[order], np.argsort(order)[before[order]])):
        branches[order[path]] = index
    return branches.tolist()
