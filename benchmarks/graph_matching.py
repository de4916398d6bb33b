"""Radhoe's experiment: the share of nodes matched rightly on 50 planar plant graphs, and his ablation.

python benchmarks/graph_matching.py [--seed 1]
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from plant_perception.tracking.graphs import Graph, NodeMatches, graph_ot, match_graphs
from plant_perception.tracking.poses import best_rotations

Case = tuple[Graph, Graph, np.ndarray]  # and for each node of the second graph, its node in the first


def plant_graph(rng: np.random.Generator) -> Graph:
    """Grow a tree of 10 to 25 nodes: a shoot goes on, forks, or bears a pair of side shoots."""
    count, positions, edges = rng.integers(10, 26), [np.zeros(2)], []
    buds = [(0, np.pi / 2, 1.0)]
    while len(positions) < count:
        parent, heading, length = buds.pop(rng.integers(min(len(buds), 3)))
        heading += rng.normal(0, 0.15)
        positions.append(
            positions[parent] + length * rng.uniform(0.6, 1.3) * np.array([np.cos(heading), np.sin(heading)])
        )
        edges.append((parent, len(positions) - 1))
        buds.append((len(positions) - 1, heading, 0.9 * length))
        for side in rng.permutation([-1, 1])[: rng.choice(3, p=[0.25, 0.5, 0.25])]:
            buds.append((len(positions) - 1, heading + side * rng.uniform(0.5, 1.1), 0.7 * length))
    return Graph(np.array(positions), np.array(edges))


def variant(rng: np.random.Generator, graph: Graph, change: str) -> Case:
    """Change a graph, turn it by a multiple of 10 degrees, and shuffle its nodes."""
    positions, network = graph.positions - graph.positions.mean(axis=0), nx.Graph(graph.edges.tolist())
    size = np.sqrt(positions.var(axis=0).sum())
    if change == "deformed":
        waves = np.sin(positions @ rng.normal(0, 1.2 / size, (2, 2)) + rng.uniform(0, 2 * np.pi, 2))
        positions = positions + size * (0.2 * waves + rng.normal(0, 0.04, positions.shape))
    elif change == "cut":  # a straight cut takes off a quarter; the largest piece stays
        along = positions @ rng.normal(size=2)
        network.remove_nodes_from(np.flatnonzero(along > np.quantile(along, 0.75)))
        network = network.subgraph(max(nx.connected_components(network), key=len))
    elif change == "skipped":
        for node in rng.choice(np.arange(1, len(graph)), len(graph) // 5, replace=False).tolist():
            parent, *children = sorted(network[node])
            network.add_edges_from((parent, child) for child in children)
            network.remove_node(node)
    angle = np.radians(10 * rng.integers(1, 36))
    positions = positions @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    kept = rng.permutation(list(network))
    index = dict(zip(kept.tolist(), range(len(kept)), strict=True))
    edges = np.array([(index[tail], index[head]) for tail, head in network.edges])
    return graph, Graph(positions[kept], edges, root=index[min(index)]), kept


def icp(earlier: Graph, later: Graph) -> NodeMatches:
    old, new = (graph.positions - graph.positions.mean(axis=0) for graph in (earlier, later))
    for _ in range(50):
        partners = KDTree(old).query(new)[1]
        centre, new = old[partners].mean(axis=0), new - new.mean(axis=0)
        new = new @ best_rotations((old[partners] - centre).T @ new[None])[0].T + centre
    return NodeMatches(np.column_stack([partners, np.arange(len(new))]), np.ones(len(new)))


def accuracies(matcher: Callable[[Graph, Graph], NodeMatches], cases: list[Case]) -> np.ndarray:
    found = (matcher(earlier, later).pairs for earlier, later, _ in cases)
    return np.array(
        [
            (truth[pairs[:, 1]] == pairs[:, 0]).sum() / len(truth)
            for pairs, (*_, truth) in zip(found, cases, strict=True)
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the matchers were tuned on seed 0")
    rng = np.random.default_rng(parser.parse_args().seed)
    graphs = [plant_graph(rng) for _ in range(50)]
    changes = ("rotated", "deformed", "cut", "skipped")
    cases = {change: [variant(rng, graph, change) for graph in graphs for _ in range(2)] for change in changes}
    matchers = {
        "plain OT": partial(graph_ot.match, recipe=graph_ot.Recipe(0, 0, 0, 1, hop_filter=False, ransac=False)),
        "ICP": icp,
        **{name: partial(match_graphs, matcher=name) for name in ("cosine", "graph_ot", "transport")},
    }
    print(f"{'':10}", *(f"{change:>13}" for change in changes))
    for name, matcher in matchers.items():
        scores = [accuracies(matcher, cases[change]) for change in changes]
        print(f"{name:10}", *(f"{score.mean():6.3f} ± {score.std():.2f}" for score in scores), flush=True)

    every = [case for change in changes for case in cases[change]]
    links = [
        (matches.confidences, truth[matches.pairs[:, 1]] == matches.pairs[:, 0])
        for *pair, truth in every
        for matches in [match_graphs(*pair)]
    ]
    confidences, right = np.concatenate(links, axis=1)
    for low, high in ((0, 0.8), (0.8, 0.97), (0.97, 1)):
        band = (confidences > low) & (confidences <= high)
        said, found = confidences[band].mean(), right[band].mean()
        print(f"transport, {band.sum()} links of mean confidence {said:.3f}: {found:.3f} right")

    print("\ndescriptors walks hop_filter positions  accuracy of Graph OT")
    full = graph_ot.Recipe()
    for descriptors, walks, hops, positions in product((True, False), repeat=4):
        recipe = graph_ot.Recipe(
            descriptors * full.descriptors, full.spectrum, walks * full.walks, positions * full.positions, hops
        )
        score = accuracies(partial(graph_ot.match, recipe=recipe), every[::2])
        print(f"{descriptors:11} {walks:5} {hops:10} {positions:9}  {score.mean():.3f} ± {score.std():.2f}", flush=True)


if __name__ == "__main__":
    main()
