import numpy as np

from plant_perception.model import Identity, Link
from plant_perception.tracking.events import correspondences


def events(leaves_by_visit, visits, kind, organ_id):
    identities = {
        visit: Identity(Link(9, 0.99), tuple(Link(leaf, 0.9) for leaf in leaves), (), np.eye(4))
        for visit, leaves in leaves_by_visit.items()
    }
    rows = correspondences(9, identities, visits)
    return [(row.from_visit, row.to_visit, row.event) for row in rows if (row.kind, row.organ_id) == (kind, organ_id)]


SEASON = {1: [1, 2, 3], 2: [2, 4], 4: [2, 3, 4], 5: [2, 3]}


def test_a_leaf_that_stays_away_is_lost_once():
    assert events(SEASON, range(1, 6), "leaf", 1) == [(None, 1, "new"), (1, 2, "lost")]


def test_a_leaf_that_returns_was_only_unseen():
    assert events(SEASON, range(1, 6), "leaf", 3) == [
        (None, 1, "new"),
        (1, 2, "unseen"),
        (1, 4, "matched"),
        (4, 5, "matched"),
    ]


def test_one_absence_does_not_lose_a_leaf_and_nor_does_that_of_its_plant():
    assert events(SEASON, range(1, 9), "leaf", 4) == [(None, 2, "new"), (2, 4, "matched"), (4, 5, "unseen")]


def test_a_plant_is_missed_and_in_the_end_lost():
    found = events(SEASON, range(1, 8), "plant", 9)
    assert [event for *_, event in found] == ["new", "matched", "unseen", "matched", "matched", "lost"]
