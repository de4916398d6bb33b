"""Scenes that come turned, and scans that hold their points twice."""

import numpy as np
import pytest
from plyfile import PlyData, PlyElement
from scipy.spatial.transform import Rotation

from plant_perception import Settings, measure, read_cloud
from plant_perception.geometry.upright import stood_on_ground
from plant_perception.model import Cloud, Stretch
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.scans import viewed
from plant_perception.synthesis.season import ABOVE
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, spacing_for

Y_UP = Rotation.from_euler("x", -90, degrees=True)


@pytest.fixture(scope="module", params=["tobacco", "maize"])
def scene(request):
    row = Row(request.param, plants=3, gap=0.25, seed=7, width=0.7)
    return viewed(np.random.default_rng(0), row.scene(25), ABOVE, 0.006, 0.0008)


@pytest.mark.parametrize("angles", [(180, 0, 0), (-90, 0, 0), (0, 90, 0), (35, 0, 0), (130, 40, 10)])
def test_a_turned_scene_is_stood_on_its_ground(scene, angles):
    stood = stood_on_ground(Rotation.from_euler("xyz", angles, degrees=True).apply(scene.points))
    turn = Rotation.align_vectors(stood, scene.points)[0]
    assert turn.as_matrix()[2, 2] > np.cos(np.radians(1.5 if np.any(np.remainder(angles, 90)) else 0.001))


def test_a_y_up_file_is_read_as_with_the_option_unless_it_is_one_plant(scene, tmp_path):
    points, path = Y_UP.apply(scene.points), tmp_path / "a.ply"
    PlyData([PlyElement.describe(np.rec.fromarrays(points.T, names="x,y,z"), "vertex")]).write(path)
    for settings in (Settings(), Settings(up="y")):
        np.testing.assert_allclose(read_cloud(path, settings).points, scene.points, atol=1e-6)
    for settings in (Settings(single_plant=True), Settings(level=False)):
        np.testing.assert_array_equal(read_cloud(path, settings).points, points)


def test_slopes_walls_trays_and_plants_without_ground_turn_nothing(scene):
    low, high, random = scene.points.min(axis=0), scene.points.max(axis=0), np.random.default_rng(0)
    wall = random.uniform(low, [high[0], low[1], 2], (100_000, 3))
    sides = random.uniform([*low[:2], -0.2], [*high[:2], 0], (50_000, 3))
    sides[:, 1] = random.choice([low[1], high[1]], len(sides))
    soil, plants = scene.points[scene.organs < 0], scene.points[scene.organs >= 0]
    slope = Rotation.from_euler("x", 15, degrees=True).apply(scene.points)
    for points in (scene.points, slope, np.vstack([scene.points, wall]), np.vstack([soil, sides]), soil, plants):
        assert stood_on_ground(points) is points


@pytest.mark.parametrize("given", [True, False])
def test_repeated_points_change_no_size_and_keep_their_places(given):
    shoot = SPECIES["tobacco"](2, 12)
    scan = from_shoot(shoot, spacing_for(shoot, 3000))
    count = len(scan.points)
    rows = np.concatenate([np.arange(count), np.random.default_rng(0).integers(count, size=2 * count)])
    once, merged = (
        measure(Stretch(Cloud(scan.points[some], scan.organs[some] if given else None)), Settings(single_plant=True))
        for some in (rows[:count], rows)
    )
    areas = [[leaf.blade.area_m2 for leaf in each.plants[0].leaves] for each in (once, merged)]
    assert areas[0] and areas[0] == areas[1]
    np.testing.assert_array_equal(merged.points, scan.points[rows])
    np.testing.assert_array_equal(merged.organs, once.organs[rows])


def test_clouds_that_lie_far_apart_are_left_alone(scene):
    points = np.vstack([scene.points, scene.points + 1e4])
    assert stood_on_ground(points) is points
