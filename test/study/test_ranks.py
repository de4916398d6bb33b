from types import SimpleNamespace

from plant_perception.analysis.ranks import season_ranks


def track(*visits):
    """Each visit lists its leaf ids from the lowest up."""
    return {
        number: SimpleNamespace(leaves=[SimpleNamespace(leaf_id=leaf, rank=rank) for rank, leaf in enumerate(ids, 1)])
        for number, ids in enumerate(visits, 1)
    }


def test_ranks_outlast_a_shed_leaf_a_muddled_visit_and_a_false_leaf():
    ranks = season_ranks(track([1, 2], [1, 3, 2], [1, 2, 9, 3], [2, 3, 4]))
    assert ranks == {1: 1, 2: 2, 3: 3, 4: 4}


def test_a_low_leaf_that_was_found_late_is_still_the_lowest():
    assert season_ranks(track([1, 2], [3, 1, 2], [3, 1, 2])) == {3: 1, 1: 2, 2: 3}


def test_a_bare_plant_has_no_ranks():
    assert season_ranks(track([], [])) == {}
