from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from plant_perception.model import NOT_PLANT, STEM
from plant_perception.tracking.nodes import link_nodes


def ids_of(place, observed):
    """Return the id that each true leaf is given on this visit."""
    (sighting,) = place.visit(observed.day, [observed.plant])
    return {true: link.id for true, link in zip(observed.ids.tolist(), sighting.identity.leaves, strict=True) if true}


def assert_one_id_a_leaf(visits):
    pairs = {pair for ids in visits for pair in ids.items()}
    assert len(pairs) == len({true for true, _ in pairs}) == len({given for _, given in pairs})


def without(scan, leaf):
    return np.where(scan.organs == leaf, NOT_PLANT, scan.organs)


@pytest.mark.parametrize("species", ["maize", "sorghum", "tomato", "tobacco", "sugar_beet"])
@pytest.mark.parametrize("single_plant", [True, False])
def test_leaves_keep_their_ids_as_new_ones_appear(site, scan, measured, species, single_plant):
    place = site(single_plant=single_plant)
    visits = [ids_of(place, measured(scan(species, 0, age))) for age in range(8, 21, 3)]
    assert len(visits[-1]) > len(visits[0])
    assert_one_id_a_leaf(visits)


@pytest.mark.parametrize("turn", [(0, 0, 100), (0, 0, 180), (80, 0, 0)])
def test_a_pot_may_be_turned_or_tipped(site, scan, measured, turn):
    place, rotation = site(single_plant=True), Rotation.from_euler("xyz", turn, degrees=True)
    first, second, third = (scan("tobacco", 1, age) for age in (18, 20, 22))
    second = replace(second, points=rotation.apply(second.points) + np.array([3, 1, 0]))
    assert_one_id_a_leaf([ids_of(place, measured(one)) for one in (first, second, third)])
    pose = place.history[1][1].identity.pose
    assert np.degrees((Rotation.from_matrix(pose[:3, :3]) * rotation).magnitude()) < 15


@pytest.mark.parametrize("hidden_for", [1, 3])
def test_a_hidden_leaf_gets_its_id_back(site, scan, measured, hidden_for):
    place, scans = site(), [scan("tobacco", 2, age) for age in range(20, 22 + hidden_for)]
    organs = [None, *(without(one, 4) for one in scans[1:-1]), None]
    visits = [ids_of(place, measured(*pair)) for pair in zip(scans, organs, strict=True)]
    assert 4 not in visits[1] and 4 in visits[-1]
    assert_one_id_a_leaf(visits)


def test_a_shed_leafs_id_is_not_given_to_a_new_leaf(site, scan, measured):
    place, later = site(), scan("maize", 3, 16)
    visits = [ids_of(place, measured(scan("maize", 3, 12))), ids_of(place, measured(later, without(later, 1)))]
    assert set(visits[1]) - set(visits[0])
    assert_one_id_a_leaf(visits)


@pytest.mark.parametrize("fault", ["split", "merge"])
def test_a_bad_segmentation_spoils_one_visit_only(site, scan, measured, fault):
    place, scans = site(), [scan("maize", 4, age) for age in (14, 16, 18, 20)]
    organs, points = scans[2].organs.copy(), scans[2].points
    if fault == "merge":
        organs[organs == 3] = 4
    else:
        reach = np.hypot(*points[:, :2].T)
        organs[(organs == 3) & (reach > np.median(reach[organs == 3]))] = 99
    visits = [ids_of(place, measured(one, organs if one is scans[2] else None)) for one in scans]
    assert_one_id_a_leaf([visits[0], visits[1], visits[3]])


def test_visits_may_come_in_any_order(site, scan, measured):
    place = site()
    assert_one_id_a_leaf([ids_of(place, measured(scan("tobacco", 5, age))) for age in (20, 17, 23, 14, 19)])


def test_branches_of_a_bare_plant_keep_their_ids_when_it_is_turned(site, scan, measured):
    place, first = site(single_plant=True), scan("leafless", 1, 50)
    rotation = Rotation.from_euler("z", 2)
    second = replace(first, points=1.1 * rotation.apply(first.points))
    old, new = (place.visit(day, [measured(one).plant])[0] for day, one in enumerate((first, second)))
    tips = [
        {
            link.id: one.plant.skeleton.nodes[fork.tip]
            for link, fork in zip(one.identity.branches, one.plant.forks, strict=True)
        }
        for one in (old, new)
    ]
    kept = [
        np.linalg.norm(1.1 * rotation.apply(tips[0][key]) - tips[1][key]) < 0.02 for key in tips[0] if key in tips[1]
    ]
    assert sum(kept) >= 0.8 * len(tips[0]) > 1


def test_a_branch_goes_with_its_leaf_and_so_do_the_nodes(site, scan, measured):
    place, visits = site(), [measured(scan("tobacco", 6, age)) for age in (24, 26)]
    old, new = (place.visit(visit.day, [visit.plant])[0] for visit in visits)
    organs = [np.append(STEM, visit.ids)[visit.plant.skeleton.organs] for visit in visits]
    branches = [
        {own[fork.tip]: link.id for fork, link in zip(one.plant.forks, one.identity.branches, strict=True)}
        for own, one in zip(organs, (old, new), strict=True)
    ]
    assert_one_id_a_leaf([{leaf: key for leaf, key in ids.items() if leaf} for ids in branches])
    matches = link_nodes(old, new, place.settings)
    assert len(matches.pairs) > 0.7 * len(organs[0])
    assert (organs[0][matches.pairs[:, 0]] == organs[1][matches.pairs[:, 1]]).all()
    assert 0.7 < matches.confidences.mean() <= matches.confidences.max() <= 1


@pytest.mark.parametrize("matcher", ["cosine", "graph_ot"])
def test_the_papers_matchers_recognise_a_plant_that_was_only_moved(site, scan, measured, matcher):
    place, first = site(single_plant=True, matcher=matcher), scan("maize", 7, 14)
    moved = replace(first, day=15, points=first.points + 2, organs=np.where(first.organs > 0, first.organs, 0))
    assert_one_id_a_leaf([ids_of(place, measured(one)) for one in (first, moved)])


@pytest.mark.parametrize("matcher", ["transport", "cosine", "graph_ot"])
def test_plants_of_next_to_nothing_are_tracked_too(site, scan, measured, matcher):
    place, whole = site(single_plant=True, matcher=matcher), scan("maize", 7, 14)
    rng = np.random.default_rng(0)
    for day, count in enumerate((10, 12, 10, 20, 10, 11, 60, 10, 10)):
        kept = rng.choice(len(whole.points), count)
        plant = measured(replace(whole, points=whole.points[kept], organs=whole.organs[kept] * (day != 4))).plant
        (sighting,) = place.visit(day // 2, [plant])
        links = sighting.identity.leaves
        assert len({link.id for link in links}) == len(plant.leaves)
        assert all(0 <= link.confidence <= 1 for link in links + sighting.identity.branches)
        assert np.allclose(sighting.identity.pose[:3, :3] @ sighting.identity.pose[:3, :3].T, np.eye(3))
        assert np.isfinite(link_nodes(place.history[1][max(day - 1, 0)], sighting, place.settings).confidences).all()
