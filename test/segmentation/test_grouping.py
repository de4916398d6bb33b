import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from plant_perception.segmentation.grouping import Edges, merge_by_mean
from plant_perception.segmentation.labels import renumbered


@pytest.mark.parametrize("seed", range(10))
def test_merging_a_complete_graph_is_average_linkage(seed):
    first, second = np.triu_indices(25, 1)
    affinity = np.random.default_rng(seed).random(len(first)) ** 1.5
    ours = merge_by_mean(np.zeros(25, int), Edges(first, second, affinity, np.ones(len(first))), 0.5)
    theirs = fcluster(linkage(1 - affinity, "average"), 0.5, "distance")
    assert (np.equal.outer(ours, ours) == np.equal.outer(theirs, theirs)).all()


def test_one_wrong_edge_does_not_join_two_leaves():
    first, second = np.array([[0, 1], [2, 3], [0, 2], [1, 3], [1, 2]]).T
    assert merge_by_mean(
        np.zeros(5, int), Edges(first, second, np.array([1, 1, 0.9, 0, 0]), np.ones(5)), 0.5
    ).tolist() == [
        0,
        0,
        1,
        1,
        2,
    ]


def test_renumbering_keeps_stem_and_scenery():
    assert renumbered(np.array([7, -1, 0, 3, 7])).tolist() == [2, -1, 0, 1, 2]


def test_two_stem_bases_are_parted_at_the_weakest_link():
    chain = Edges(np.arange(4), np.arange(1, 5), np.array([0.99, 0.9, 0.8, 0.95]), np.ones(4))
    assert merge_by_mean(np.array([1, 0, 0, 0, 2]), chain, 0.5).tolist() == [0, 0, 0, 1, 1]
