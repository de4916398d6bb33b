import numpy as np
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial.distance import cdist

from plant_perception.geometry.neighbours import neighbour_graph
from plant_perception.geometry.walks import NEIGHBOURS, walk

POINTS = np.random.default_rng(0).random((300, 3))


def test_walks_are_the_shortest_over_the_neighbours():
    expected = dijkstra(neighbour_graph(POINTS, NEIGHBOURS), directed=False, indices=5)
    assert np.allclose(walk(POINTS, 5, np.inf).distances, expected, atol=1e-5)


def test_with_only_jumps_the_walks_form_the_minimum_spanning_tree():
    walks = walk(POINTS, 0, reach=0)
    assert np.isclose(
        np.linalg.norm(POINTS - POINTS[walks.previous], axis=1)[1:].sum(),
        minimum_spanning_tree(cdist(POINTS, POINTS)).sum(),
    )
    places = np.argsort(walks.order)
    assert (places[walks.previous[1:]] < places[1:]).all()
