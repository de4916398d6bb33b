from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from plant_perception.model import NEW, NOT_PLANT


@pytest.fixture
def plant(scan, measured):
    return lambda species, age, seed=0: measured(scan(species, seed, age)).plant


def ids(place, series, dated=True):
    return [place.visit(day, [plant], dated)[0].identity.plant.id for day, plant in series]


@pytest.mark.parametrize("dated", [True, False])
def test_a_maize_is_not_the_tomato_of_the_visit_before(site, plant, dated):
    series = [(0, plant("tomato", 12)), (2, plant("maize", 9)), (3, plant("tomato", 15)), (4, plant("maize", 11))]
    assert ids(site(single_plant=True), series, dated) == [1, 2, 1, 2]


@pytest.mark.parametrize("species", ["maize", "tobacco", "tomato", "sugar_beet"])
def test_a_plant_keeps_its_id_over_a_long_gap_in_either_order(site, plant, species):
    young, old = plant(species, 3), plant(species, 28)
    assert ids(site(single_plant=True), [(3, young), (28, old)]) == [1, 1]
    assert ids(site(single_plant=True), [(28, old), (3, young)]) == [1, 1]
    assert ids(site(single_plant=True), [(0, young), (1, old)], dated=False) == [1, 1]
    assert ids(site(single_plant=True), [(0, young), (1, old)]) == [1, 2]  # no plant grows so in a day


def test_a_plant_that_is_tipped_over_and_sheds_half_its_leaves_keeps_its_id(site, scan, measured, plant):
    later = scan("tobacco", 0, 21)
    tipped = replace(later, points=Rotation.from_rotvec([1.3, 0.4, 0]).apply(later.points))
    shed = measured(tipped, np.where(np.isin(later.organs, [1, 2, 3, 4]), NOT_PLANT, later.organs)).plant
    place = site(single_plant=True)
    place.visit(0, [plant("tobacco", 20)])
    link = place.visit(1, [shed])[0].identity.plant
    assert (link.id, link.confidence) == (1, 1)


def test_a_row_of_another_crop_in_the_same_places_is_not_linked(site, plant):
    def row(*kinds):
        return [replace(plant(*kind, seed), base=np.array([0.3 * seed, 0, 0])) for seed, kind in enumerate(kinds)]

    place = site()
    place.visit(0, row(*[("maize", 5)] * 3))
    tracking = place.track(2, row(*[("tobacco", 20)] * 3))[1]
    assert not tracking.aligned
    assert {identity.plant.id for identity in tracking.identities} == {NEW}
    assert place.track(2, row(("maize", 7), ("tobacco", 20), ("maize", 7)))[1].aligned
