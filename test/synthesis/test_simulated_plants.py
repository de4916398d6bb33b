from itertools import pairwise

import numpy as np
import pytest

from plant_perception.synthesis.scans import thickened
from plant_perception.synthesis.sensors import DEPTH_CAMERA, LIDAR, LINE_SCANNER, looking
from plant_perception.synthesis.shoot import ACROSS, ALONG, S, Shoot, arc
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_grid, from_shoot, joined, spacing_for


def square(side, height, organ):
    corners = np.array([[[-1, -1], [-1, 1]], [[1, -1], [1, 1]]]) * side / 2
    return from_grid(np.insert(corners, 2, height, axis=2), 0.004, organ)


def test_a_bent_cupped_strip_keeps_its_size():
    shoot = Shoot()
    shoot.add_tube(arc(np.zeros(3), 0.1, 0, np.pi / 2), np.full(ALONG, 0.002))
    slopes = np.tile(np.linspace(-0.5, 0.5, ACROSS - 1), (ALONG, 1))
    shoot.add_blade(arc(np.array([0, 0, 0.1]), 0.3, 1.0, 0.8 - S), np.full(ALONG, 0.01), slopes, 0, leaf=4)
    leaf = shoot.leaves()[4]
    assert (leaf.length_m, leaf.width_m, leaf.area_m2) == pytest.approx((0.3, 0.02, 0.006), rel=0.01)
    assert (leaf.azimuth_deg, leaf.inclination_deg) == pytest.approx(np.degrees([1.0, 0.3]), abs=0.1)


@pytest.mark.parametrize("species", [name for name in SPECIES if name != "leafless"])
@pytest.mark.parametrize("seed", range(3))
def test_leaves_keep_their_ids_and_never_shrink(species, seed):
    season = [SPECIES[species](seed, age).leaves() for age in range(0, 66, 5)]
    assert 1 <= len(season[0]) < len(season[-1])
    for old, new in pairwise(season):
        assert all(new[leaf].length_m >= old[leaf].length_m - 1e-9 for leaf in old.keys() & new.keys())
        assert old.keys() <= new.keys()


@pytest.mark.parametrize("species", SPECIES)
def test_the_skeleton_is_a_tree_with_the_labels_of_the_points(species):
    shoot = SPECIES[species](5, 30)
    skeleton, surfels = shoot.skeleton(), from_shoot(shoot, spacing_for(shoot, 5000))
    assert (skeleton.parents < np.arange(len(skeleton.parents))).all()
    assert (skeleton.parents == -1).sum() == 1
    assert set(skeleton.organs) == set(surfels.organs) == {0, *shoot.leaves()}


@pytest.mark.parametrize("sensor", [DEPTH_CAMERA, LIDAR, LINE_SCANNER])
def test_a_sensor_sees_the_nearer_surface_with_its_stated_noise(sensor):
    scene, pose = joined([square(0.6, 0, 1), square(0.2, 0.2, 2)]), looking(np.array([0, 0, 1.2]), np.zeros(3))
    points, seen = sensor.scan(np.random.default_rng(0), scene, pose)
    hit = np.isfinite(points[..., 0])
    points, organs = points[hit] @ pose[:3, :3].T + pose[:3, 3], scene.organs[seen[hit]]
    assert np.abs(scene.points[seen[hit]][organs == 1, :2]).max(axis=1).min() > 0.11  # the upper square's shadow
    assert np.median(np.abs(points[organs == 2, 2] - 0.2)) == pytest.approx(0.675 * sensor.noise, rel=0.25)


def test_a_shell_is_hollow_and_as_thick_as_asked():
    heights = thickened(np.random.default_rng(0), square(0.4, 0, 1), 0.02).points[:, 2]
    assert np.median(np.abs(heights)) == pytest.approx(0.01, rel=0.2)
    assert np.mean(np.abs(heights) < 0.004) < 0.05
