import numpy as np
import pytest

from plant_perception.geometry.bounds import inside
from plant_perception.geometry.groups import members_of
from plant_perception.geometry.pairs import cheapest_pairs, mutual_nearest
from plant_perception.geometry.tiles import cut_tiles


@pytest.mark.parametrize("seed", range(8))
def test_cores_share_out_the_points_and_tiles_hold_their_halos(seed):
    rng = np.random.default_rng(seed)
    points = rng.random((3000, 3)) ** rng.uniform(1, 4) * rng.uniform(20, 100, 3)
    tiles = cut_tiles(points, 400, 1.0)
    assert len(tiles) > 4
    assert (sum(inside(points, tile.core).astype(int) for tile in tiles) == 1).all()
    for tile in tiles:
        assert tile.members.tolist() == np.flatnonzero(inside(points, tile.core, 1.0)).tolist()


def test_a_dense_clump_is_one_tile():
    assert len(cut_tiles(np.random.default_rng(0).random((3000, 3)), 10, 1.0)) == 1


def test_members_come_by_group_with_empty_groups_kept():
    groups = np.array([3, 0, 1, -1, 3])
    assert [rows.tolist() for rows in members_of(groups, 4)] == [[2], [], [0, 4], []]
    assert members_of(np.zeros(3, int), 0) == []


def test_only_mutual_neighbours_are_paired():
    places, others = np.array([[0.0, 0], [1, 0], [9, 0]]), np.array([[9.0, 2], [0.75, 0]])
    assert mutual_nearest(places, others) == {1: (1, 0.25), 2: (0, 2.0)}


def test_dear_pairs_are_left_out():
    assert cheapest_pairs(np.array([[0.1, 0.2, 5], [0.15, 9, 5], [7, 7, 1]])) == {0: 1, 1: 0}
