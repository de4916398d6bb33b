"""Correspondences between the skeleton nodes of two sightings of a plant."""

import numpy as np

from plant_perception.config import Settings
from plant_perception.model import STEM, Sighting
from plant_perception.skeleton.tree import root_distances
from plant_perception.tracking.graphs import Graph, NodeMatches, fused, match_graphs
from plant_perception.tracking.transport import UNMATCHED, decide, tempered

SLIP = 0.08  # how far a spot may seem to move along its leaf, as a share of the leaf's length
OTHER_ORGAN = -15.0  # log odds of two nodes on different organs


def link_nodes(earlier: Sighting, later: Sighting, settings: Settings) -> NodeMatches:
    """Match two sightings' skeleton nodes. The default matcher keeps to the leaves' ids.

    Its confidence is the probability that a node's true counterpart is the one given, or next to it.
    """
    graphs = [Graph.of(sighting.plant.skeleton) for sighting in (earlier, later)]
    if settings.matcher != "transport":
        return match_graphs(graphs[0], graphs[1], settings.matcher)
    old, new = (
        Graph(graph.positions @ sighting.identity.pose[:3, :3].T, graph.edges)
        for graph, sighting in zip(graphs, (earlier, later), strict=True)
    )
    (old_ids, old_shares, _), (new_ids, new_shares, sureness) = _spots(earlier), _spots(later)
    along = np.where(new_ids != STEM, 5 - np.minimum(((old_shares[:, None] - new_shares) / SLIP) ** 2 / 2, 12), 0)
    plan = fused.transport(old, new, known=np.where(old_ids[:, None] == new_ids, along, OTHER_ORGAN))
    chosen = decide(plan)[0]
    nodes = np.flatnonzero(chosen != UNMATCHED)
    thereabouts = (plan + old.adjacency @ plan)[chosen[nodes], nodes]
    confidences = tempered(thereabouts * sureness[nodes], 0.5, 0.55 if settings.organs else -0.2)
    return NodeMatches(np.column_stack([chosen[nodes], nodes]), confidences)


def _spots(sighting: Sighting) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each node's leaf id or STEM, its share of the way along that leaf, and the confidence of the id."""
    skeleton, links = sighting.plant.skeleton, sighting.identity.leaves
    distances, organs = root_distances(skeleton), skeleton.organs
    starts, ends = np.full(len(links) + 1, np.inf), np.zeros(len(links) + 1)
    np.minimum.at(starts, organs, distances)
    np.maximum.at(ends, organs, distances)
    shares = (distances - starts[organs]) / np.maximum((ends - starts)[organs], 1e-9)
    ids = np.array([STEM, *(link.id for link in links)])
    confidences = np.array([sighting.identity.plant.confidence, *(link.confidence for link in links)])
    return ids[organs], shares, confidences[organs]
