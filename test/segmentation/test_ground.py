import numpy as np
import pytest

from plant_perception.segmentation.ground import find_ground
from plant_perception.segmentation.stem_base import stem_base
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.scans import noisy, viewed
from plant_perception.synthesis.season import ABOVE
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, spacing_for


def plant(species, seed, age):
    shoot = SPECIES[species](seed, age)
    surfels = from_shoot(shoot, spacing_for(shoot, 8000))
    return noisy(np.random.default_rng(seed), surfels, surfels.size / 600)


@pytest.mark.parametrize("scale", [0.1, 1, 10])
def test_ridged_soil_is_parted_from_the_crop_at_any_scale(scale):
    scene = Row("tobacco", 3, seed=3, detail=0.003, width=0.8, weeds=0).scene(28)
    scan = viewed(np.random.default_rng(0), scene, ABOVE, 0.004, 0.001)
    standing = find_ground(scale * scan.points).standing
    assert standing[scan.plants > 0].mean() > 0.97
    assert standing[scan.plants == 0].mean() < 0.03  # the tops of clods are left to the network


def test_sparse_soil_does_not_swallow_densely_scanned_seedlings():
    rng, seedling = np.random.default_rng(0), plant("tobacco", 1, 22).points[::4]
    crop = np.vstack([seedling + np.array([0.3 * x, 0.6 * y, 0]) for x, y in np.ndindex(10, 3)])
    soil = np.column_stack([rng.uniform(-0.5, 3.3, 45_000), rng.uniform(-0.7, 2, 45_000), rng.normal(0, 0.002, 45_000)])
    ground = find_ground(np.vstack([crop, soil]))
    assert ground.clearance < 0.015
    assert ground.standing[len(crop) :].mean() < 0.01


def test_strays_far_away_and_underground_change_nothing():
    scene = Row("tobacco", 3, seed=3, detail=0.003, width=0.8, weeds=0).scene(28)
    points = noisy(np.random.default_rng(0), scene, 0.001).points
    strays = np.array([[900, 900, 0], [0.3, 0.1, -2], [0.1, -0.2, -0.5]])
    with_strays = find_ground(np.vstack([points, strays])).standing[: len(points)]
    assert np.mean(with_strays == find_ground(points).standing) > 0.998


@pytest.mark.parametrize("species", SPECIES)
@pytest.mark.parametrize("age", [3, 15, 30, 60])
def test_a_plant_without_ground_loses_no_point(species, age):
    assert all(find_ground(plant(species, seed, age).points).standing.all() for seed in range(3))


@pytest.mark.parametrize("points", [np.zeros((1, 3)), np.zeros((500, 3)), np.linspace([0, 0, 0], [1, 0, 0], 900)])
def test_degenerate_clouds_have_no_ground(points):
    assert find_ground(points).clearance is None


@pytest.mark.parametrize("tip", [0, np.pi / 2])
@pytest.mark.parametrize("species", ["maize", "tomato"])
def test_the_stem_base_is_found_also_on_a_tipped_plant(species, tip):
    rotation = np.array([[1, 0, 0], [0, np.cos(tip), -np.sin(tip)], [0, np.sin(tip), np.cos(tip)]])
    scan = plant(species, 1, 8).placed(np.array([5e5, 5e6, 30]), rotation)
    assert np.linalg.norm(stem_base(scan.points, scan.organs) - [5e5, 5e6, 30]) < 0.04 * scan.size
