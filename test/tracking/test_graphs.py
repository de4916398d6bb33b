import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from plant_perception.tracking.graphs import Graph, cosine, match_graphs


def tree(rng, count, dimensions):
    positions, ways, edges = np.zeros((count, dimensions)), np.ones((count, dimensions)), []
    for node in range(1, count):
        parent = rng.integers(max(node - 4, 0), node)
        ways[node] = ways[parent] + rng.normal(0, 0.5, dimensions)
        ways[node] /= np.linalg.norm(ways[node])
        positions[node] = positions[parent] + ways[node] * rng.uniform(0.6, 1.4)
        edges.append((parent, node))
    return Graph(positions, np.array(edges, int).reshape(-1, 2))


def disguised(rng, graph, count=None):
    """Return the first nodes of a graph, turned, moved and shuffled, and each one's number in the original."""
    order, dimensions = rng.permutation(count or len(graph)), graph.positions.shape[1]
    turn = Rotation.from_rotvec(rng.normal(0, 2, 3) * ([0, 0, 1] if dimensions == 2 else 1)).as_matrix()
    places = np.argsort(order)
    positions = graph.positions[order] @ turn[:dimensions, :dimensions] + 40
    return Graph(positions, places[graph.edges[: len(order) - 1]], int(places[0])), order


def share_right(matches, order):
    assert all(len(set(side)) == len(side) for side in matches.pairs.T)
    assert ((matches.confidences >= 0) & (matches.confidences <= 1)).all()
    return (order[matches.pairs[:, 1]] == matches.pairs[:, 0]).sum() / len(order)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize(("matcher", "least"), [("transport", 1), ("cosine", 1), ("graph_ot", 0.75)])
def test_a_turned_and_shuffled_tree_is_recognised(matcher, least, dimensions):
    rng = np.random.default_rng(0)
    graphs = [tree(rng, 20, dimensions) for _ in range(6)]
    cases = [(graph, *disguised(rng, graph)) for graph in graphs]
    assert np.mean([share_right(match_graphs(old, new, matcher), order) for old, new, order in cases]) >= least


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("count", [20, 250])
def test_the_default_leaves_cut_off_nodes_unmatched_in_a_bent_tree(dimensions, count):
    rng = np.random.default_rng(1)
    graph = tree(rng, count, dimensions)
    bent = Graph(graph.positions + 0.3 * np.sin(graph.positions[:, ::-1] / 4), graph.edges)
    part, order = disguised(rng, bent, int(0.8 * count))
    assert share_right(match_graphs(graph, part), order) >= 0.9


def test_the_cosine_matcher_maps_branches_one_to_one():
    rng = np.random.default_rng(2)
    old, new = tree(rng, 25, 3), tree(rng, 30, 3)
    old_branches, new_branches = cosine._branches(old), cosine._branches(new)
    mapped = {(old_branches[i], new_branches[j]) for i, j in match_graphs(old, new, "cosine").pairs}
    assert 1 < len(mapped) == len({i for i, _ in mapped}) == len({j for _, j in mapped})


@pytest.mark.parametrize("matcher", ["transport", "cosine", "graph_ot"])
@pytest.mark.parametrize("counts", [(1, 1), (1, 5), (2, 2), (6, 1)])
def test_tiny_graphs(matcher, counts):
    rng = np.random.default_rng(3)
    matches = match_graphs(*(tree(rng, count, 3) for count in counts), matcher)
    assert matches.pairs.shape == (len(matches.confidences), 2)
    assert len(matches.pairs) <= min(counts) and np.isfinite(matches.confidences).all()
