from dataclasses import replace

import numpy as np
import pytest

from plant_perception.model import NEW

ORIGIN = np.array([500_000, 5_000_000, 80.0])


@pytest.fixture(scope="module")
def row(scan, measured):
    """Return a function that plants a row of seedlings as a visit sees it, with a centimetre of error in each base."""
    kinds = {age: [measured(scan("tobacco", seed, age)).plant for seed in range(23)] for age in (8, 10)}

    def planted(numbers, age, shift=(0, 0, 0), gap=0.2, jitter=0.02, turn=0.0):
        places = np.random.default_rng(0).normal(0, jitter, (400, 3)) + np.outer(np.arange(400), [gap, 0, 0])
        places += np.random.default_rng(age).normal(0, 0.007, places.shape)
        places[:, 1] += np.radians(turn) * places[:, 0]
        return [replace(kinds[age][number % 23], base=ORIGIN + places[number] + shift) for number in numbers]

    return planted


def plant_ids(sightings):
    return [sighting.identity.plant.id for sighting in sightings]


@pytest.mark.parametrize("shift", [(0.1, 0, 0), (-0.07, 0.07, 0.05), (0.2, 0, 0)])
@pytest.mark.parametrize(("gap", "jitter"), [(0.2, 0.02), (0.1, 0)])
def test_a_localisation_error_is_found_even_if_it_is_one_plant_long(site, row, shift, gap, jitter):
    place = site()
    place.visit(0, row(range(15), 8, gap=gap, jitter=jitter))
    sightings = place.visit(2, row(range(15), 10, shift, gap, jitter))
    assert plant_ids(sightings) == list(range(1, 16))
    assert np.mean([one.identity.pose[:3, 3] for one in sightings], axis=0) == pytest.approx(
        -np.array(shift), abs=0.012
    )


def test_late_dead_and_missed_plants_on_a_row_driven_backwards(site, row):
    place, first = site(), [0, 1, 3, 4, 5, 6, 7, 8, 9]
    ids = dict(zip(first, plant_ids(place.visit(0, row(first, 8))), strict=True)) | {2: 10}
    for day, numbers, shift in ((2, [9, 8, 7, 4, 3, 2, 1, 0], 0.1), (3, [0, 1, 2, 3, 4, 5, 7, 8, 9], -0.05)):
        assert plant_ids(place.visit(day, row(numbers, 10, (shift, 0, 0)))) == [ids[number] for number in numbers]


@pytest.mark.parametrize("part", [range(7, 8), range(12, 20), range(15, 30)])
def test_a_row_driven_in_part_or_farther(site, row, part):
    place = site()
    place.visit(0, row(range(20), 8))
    assert plant_ids(place.visit(2, row(part, 10, (0.05, 0.03, 0)))) == [number + 1 for number in part]


def test_an_error_that_drifts_along_a_long_row(site, row):
    place = site()
    place.visit(0, row(range(150), 8))
    assert plant_ids(place.visit(2, row(range(150), 10, (0.08, -0.2, 0), turn=0.8))) == list(range(1, 151))


def test_another_row_is_new_ground(site, row):
    place = site()
    place.visit(0, row(range(10), 8))
    _, tracking = place.track(1, row(range(10, 20), 8, (-2, 0.75, 0)))
    assert tracking.aligned
    assert {identity.plant.id for identity in tracking.identities} == {NEW}


@pytest.mark.parametrize("shift", [(1, 0, 0), (0, 2, 0), -ORIGIN])
def test_a_visit_that_lies_too_far_off_is_not_guessed_at(site, row, shift):
    place = site()
    place.visit(0, row(range(15), 8))
    _, tracking = place.track(2, row(range(15), 10, shift))
    assert not tracking.aligned
    assert {identity.plant.id for identity in tracking.identities} == {NEW}


@pytest.mark.parametrize("part", [range(12), range(6, 20), range(2, 18)])
@pytest.mark.parametrize("shift", [0.4, -0.6, 1.0])
def test_a_part_of_an_even_row_that_lands_on_other_plants_is_not_guessed_at(site, row, part, shift):
    place = site()
    place.visit(0, row(range(22), 8, jitter=0))
    assert not place.track(2, row(part, 10, (shift, 0, 0), jitter=0))[1].aligned


@pytest.mark.parametrize("count", [4, 6, 9])
@pytest.mark.parametrize("first", [14, 17])
def test_a_few_strange_plants_beside_an_even_row_are_new_ground(site, row, first, count):
    place, plants = site(), row(range(400), 8, jitter=0)
    kinds = np.random.default_rng(count).integers(14, size=400)
    place.visit(0, [replace(plants[kind], base=plant.base) for kind, plant in zip(kinds, plants, strict=True)])
    assert place.track(2, row(range(first, min(first + count, 23)), 10, (0, 0.75, 0), jitter=0))[1].aligned


def test_of_two_plants_in_one_place_only_one_gets_the_id(site, row):
    place = site()
    place.visit(0, row(range(5), 8))
    plants = row(range(5), 10)
    weed = replace(row([11], 8)[0], base=plants[2].base + np.array([0.05, 0.02, 0]))
    assert plant_ids(place.visit(2, [*plants, weed])) == [1, 2, 3, 4, 5, 6]
