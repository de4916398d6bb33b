"""From the network's affinities to instances, by cutting the graph of neighbours."""

import heapq
from dataclasses import dataclass, replace

import numpy as np
import torch
from numba import njit
from scipy.special import expit, logit

from plant_perception.geometry.groups import components, group_means
from plant_perception.geometry.neighbours import nearest
from plant_perception.networks.pyramid import Pyramid
from plant_perception.segmentation.network import NEAR, Opinion

SURE = 0.9  # affinity above which neighbours in one coarse voxel are joined unasked
NEAR_WEIGHT = 1.0  # of the logit along a common border, beside the far one
CONTINUOUS = 0.95  # mean affinity above which touching pieces are merged first
PARTNERS = 48  # pieces with the nearest votes that each is then compared with


@dataclass(frozen=True)
class Edges:
    """Affinities from 0 to 1 between pairs of nodes."""

    first: np.ndarray
    second: np.ndarray
    affinity: np.ndarray
    weights: np.ndarray

    def between(self, labels: np.ndarray) -> "Edges":
        """Return one edge, with the mean affinity and the total weight, for each two labels that are linked."""
        first, second, count = labels[self.first], labels[self.second], int(labels.max()) + 1
        apart = first != second
        keys = np.minimum(first, second)[apart].astype(np.int64) * count + np.maximum(first, second)[apart]
        keys, edge = np.unique(keys, return_inverse=True)
        totals, weights = (
            np.bincount(edge, one[apart]).astype(float) for one in (self.affinity * self.weights, self.weights)
        )
        return Edges(keys // count, keys % count, totals / weights, weights)


def group(
    pyramid: Pyramid, opinion: Opinion, chosen: np.ndarray, least: float, anchors: np.ndarray | None = None
) -> np.ndarray:
    """Return the instance of each chosen point, from 1, and 0 for the other points.

    Sure neighbours make small pieces, which are merged in rounds: first those that clearly continue each other,
    then, on the steadier evidence of larger pieces, all others, such as the parts of a half-hidden leaf.
    Pieces whose mean affinity is below `least` stay apart, and so do points with different positive `anchors`.
    """
    labels = np.zeros(len(chosen), np.int32)
    if not chosen.any():
        return labels
    others = pyramid[0].neighbours[:, 1:NEAR]
    first, column = np.nonzero(chosen[:, None] & chosen[others.numpy()])
    second, affinity = others.numpy()[first, column], opinion.near_affinity(others).sigmoid().numpy()[first, column]

    coarse = pyramid[1].parents.numpy()[pyramid[0].parents.numpy()]
    sure = (affinity > SURE) & (coarse[first] == coarse[second])
    joined = components(len(chosen), first[sure], second[sure])
    labels[chosen] = pieces = np.unique(joined[chosen], return_inverse=True)[1]
    borders = Edges(first, second, affinity, np.ones(len(first))).between(labels)
    said = torch.cat(opinion, dim=1).numpy()[chosen]
    for threshold, partners in ((CONTINUOUS, 1), (least, PARTNERS)):
        means = torch.from_numpy(group_means(said, pieces)).float().split([part.shape[1] for part in opinion], dim=1)
        sizes = np.bincount(pieces)
        held = np.zeros(len(sizes), np.int64)
        if anchors is not None:
            held[pieces[anchors[chosen] > 0]] = anchors[chosen & (anchors > 0)]
        merged = merge_by_mean(held, _evidence(Opinion(*means), sizes, borders, partners), threshold)
        pieces, borders = merged[pieces], borders.between(merged)
    labels[chosen] = pieces + 1
    return labels


def _evidence(means: Opinion, sizes: np.ndarray, borders: Edges, partners: int) -> Edges:
    """Weigh the pieces that touch, and those whose votes are nearest to each other."""
    similar = nearest(means.votes.numpy(), means.votes.numpy(), min(partners, len(sizes)))[1]
    own = np.arange(len(sizes))
    pairs = Edges(
        np.append(borders.first, own.repeat(similar.shape[1])),
        np.append(borders.second, similar),
        np.append(borders.affinity, np.full(similar.size, 0.5)),
        np.append(borders.weights, np.ones(similar.size)),
    ).between(own)
    far = means.far_affinity(torch.from_numpy(pairs.second)[:, None], torch.from_numpy(pairs.first))[:, 0].numpy()
    affinity = expit(far + NEAR_WEIGHT * logit(np.clip(pairs.affinity, 0.01, 0.99)))
    return replace(pairs, affinity=affinity, weights=np.sqrt(sizes[pairs.first] * sizes[pairs.second]))


def merge_by_mean(anchors: np.ndarray, edges: Edges, least: float) -> np.ndarray:
    """Average linkage on a sparse graph, down to a mean affinity of `least`.

    Nodes with different positive anchors stay apart. Returns each node's cluster, from 0.
    """
    ends = edges.first.astype(np.int64), edges.second.astype(np.int64)
    leaders = _merge(anchors.copy(), *ends, edges.affinity * edges.weights, edges.weights.copy(), least)
    return np.unique(leaders, return_inverse=True)[1]


@njit(cache=True, nogil=True)
def _merge(
    anchors: np.ndarray, first: np.ndarray, second: np.ndarray, totals: np.ndarray, weights: np.ndarray, least: float
) -> np.ndarray:
    # From a cluster to its neighbours' edges. Its own entry tells Numba the dict's type.
    edges = [{node: -1} for node in range(len(anchors))]
    for edge in range(len(first)):
        edges[first[edge]][second[edge]] = edges[second[edge]][first[edge]] = edge
    queue = [(-totals[edge] / weights[edge], edge) for edge in range(len(first))]
    heapq.heapify(queue)
    leaders = np.arange(len(anchors))
    while queue and -queue[0][0] > least:
        priority, edge = heapq.heappop(queue)
        if not weights[edge] or priority != -totals[edge] / weights[edge]:
            continue  # the edge has since been absorbed, or queued again
        kept, gone = first[edge], second[edge]
        if anchors[kept] and anchors[gone] and anchors[kept] != anchors[gone]:
            continue
        anchors[kept] = anchors[gone] = max(anchors[kept], anchors[gone])
        if len(edges[kept]) < len(edges[gone]):
            kept, gone = gone, kept
        leaders[gone], weights[edge] = kept, 0
        del edges[kept][gone]
        for other, old in edges[gone].items():
            if other in (kept, gone):
                continue
            del edges[other][gone]
            if other in edges[kept]:
                new = edges[kept][other]
                totals[new], weights[new], weights[old] = totals[new] + totals[old], weights[new] + weights[old], 0
                heapq.heappush(queue, (-totals[new] / weights[new], new))
            else:
                edges[kept][other] = edges[other][kept] = old
                first[old], second[old] = kept, other
    for node in range(len(anchors)):
        while leaders[node] != leaders[leaders[node]]:
            leaders[node] = leaders[leaders[node]]
    return leaders
