from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from plant_perception.config import MappingSettings
from plant_perception.geometry.neighbours import nearest
from plant_perception.io.bag import Bag
from plant_perception.io.messages import SECOND
from plant_perception.mapping.mapper import Mapper
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.replay import stretches_of_bag
from plant_perception.synthesis.drive import ROBOTS, Drive, Fix, Shot, record
from plant_perception.synthesis.faults import DEGREE, PERFECT, Faults, random_faults
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.route import Route
from plant_perception.synthesis.sensors import Sensor, looking
from plant_perception.synthesis.surfels import from_grid, joined
from plant_perception.synthesis.truth import time_at
from plant_perception.synthesis.wind import Wind

CAMERA = Sensor(160, 120, (0.005, 0.005), noise=0, noise_growth=0, holes=0, flying=0)
ROBOT = replace(ROBOTS["depth_camera"], sensor=CAMERA, speed=1.0)
SCENE = Row("tobacco", plants=2, detail=0.004, width=0.6, weeds=0).scene(24)
FROM_ABOVE = looking(np.array([0, 0, 1.0]), np.zeros(3), (0.6, 0.8, 0))


def level_square(half, height, spacing=0.004):
    return from_grid(np.array([[[x, y, height] for y in (-half, half)] for x in (-half, half)]), spacing)


def route(faults, length=100):
    return Route(np.random.default_rng(0), (0, length), 0.5, 0, faults)


def test_the_localisation_strays_as_far_as_asked_and_smoothly():
    way, times = route(Faults(position_noise=0.02, attitude_noise=0.5 * DEGREE, noise_time=1)), np.arange(0, 200, 0.02)
    errors = np.linalg.inv(way.true(times)) @ way.reported(times)
    assert errors[:, :3, 3].std() == pytest.approx(0.02, rel=0.15)
    assert Rotation.from_matrix(errors[:, :3, :3]).as_rotvec().std() == pytest.approx(0.5 * DEGREE, rel=0.15)
    assert np.diff(errors[:, :3, 3], axis=0).std() < 0.002


def test_drift_adds_up_and_a_jump_comes_at_its_moment():
    way, times = route(Faults(drift=0.01, jump=(0, 0.1, 0, 0), jump_time=100)), np.array([99.0, 101, 200])
    errors = (way.reported(times) - way.true(times))[:, :2, 3]
    assert errors == pytest.approx(np.array([[0.495, 0], [0.505, 0.1], [1, 0.1]]), abs=1e-3)


def test_the_robot_stops_and_comes_back_facing_the_other_way():
    way = route(Faults(stops=((1, 3),), second_pass=True, speed_variation=0.2), length=2)
    halted, still_halted, back = way.true(np.array([2, 3, way.duration]))
    assert halted == pytest.approx(still_halted)
    assert (back[0, 0], back[0, 3]) == pytest.approx((-1, 0), abs=1e-3)


def test_shots_are_taken_from_the_true_mount_and_stamped_late():
    faults = Faults(mount_errors=((0.01, 0, 0, 0, 2 * DEGREE, 0),), delays=(0.15,), second_publisher=0.05)
    drive = Drive(SCENE, ROBOT, time_at(24), faults=faults)
    events = list(drive.events())
    shot = [event for event in events if isinstance(event, Shot) and event.name == "left"][3]
    assert (shot.stamp - drive.start) / SECOND == pytest.approx(shot.time + 0.15)
    stated = drive.route.true(np.array([shot.time]))[0] @ ROBOT.mounts["left"]
    assert Rotation.from_matrix(shot.true_pose[:3, :3] @ stated[:3, :3].T).magnitude() == pytest.approx(2 * DEGREE)
    placed = shot.points[shot.discs >= 0] @ shot.true_pose[:3, :3].T + shot.true_pose[:3, 3]
    assert np.median(np.linalg.norm(placed - drive.scene.points[shot.discs[shot.discs >= 0]], axis=1)) < 0.005
    sideways = np.diff([event.pose[1, 3] for event in events if isinstance(event, Fix)])
    assert np.abs(sideways).max() == pytest.approx(0.05 / 2**0.5, rel=0.05)


def test_ripples_have_their_height_and_their_fixed_share():
    faults, rng = Faults(ripple=0.005, fixed_ripple=0.3, depth_step=0.001), np.random.default_rng(1)
    first, second = (CAMERA.scan(rng, level_square(0.6, 0), FROM_ABOVE, faults)[0][..., 2] - 1 for _ in range(2))
    assert first.std() == pytest.approx(0.005, rel=0.2)
    assert np.corrcoef(first.ravel(), second.ravel())[0, 1] == pytest.approx(0.3, abs=0.15)
    assert np.diff(first).std() < first.std() / 2
    assert 1000 * first == pytest.approx(np.rint(1000 * first), abs=1e-3)


@pytest.mark.parametrize("bleed", [-0.5, 0.3, 1])
def test_an_edge_moves_by_the_bleed(bleed):
    scene = joined([level_square(0.6, 0), level_square(0.1, 0.3, 0.001)])
    sides = [
        np.sqrt((CAMERA.scan(np.random.default_rng(0), scene, FROM_ABOVE, faults)[0][..., 2] < 0.8).sum())
        for faults in (PERFECT, Faults(bleed=bleed))
    ]
    assert (sides[1] - sides[0]) / 2 == pytest.approx(0.8 * bleed, abs=0.1)  # a slanting edge moves less


def test_wind_moves_the_tops_and_leaves_the_soil_and_the_bases():
    wind = Wind(np.random.default_rng(0), SCENE, bend=0.03, flap=0)
    moves = np.std([wind.points(slice(None), time) - SCENE.points for time in np.arange(0, 500, 7.37)], axis=0)
    heights, moved = SCENE.points[SCENE.plants == 1, 2], moves[SCENE.plants == 1, 0]
    assert not moves[SCENE.plants == 0].any()
    assert moved[heights.argmin()] == 0
    assert moved[heights.argmax()] == pytest.approx(0.03 * np.ptp(heights), rel=0.3)
    flapped = Wind(np.random.default_rng(0), SCENE, bend=0, flap=0.05).points(slice(None), 1.0)
    assert set(np.sign(SCENE.organs[(flapped != SCENE.points).any(axis=1)])) == {1}


def test_the_same_seed_gives_the_same_faulty_drive():
    faults = random_faults(np.random.default_rng(3))
    first, second = (list(Drive(SCENE, ROBOT, time_at(24), faults=faults).events()) for _ in range(2))
    assert [event.stamp for event in first] == [event.stamp for event in second]
    shots = [next(event for event in reversed(events) if isinstance(event, Shot)) for events in (first, second)]
    assert np.array_equal(shots[0].points, shots[1].points, equal_nan=True)


def off_the_scene(stretches):
    points = np.vstack([stretch.cloud.points for stretch in stretches])
    assert len(points) > 3000
    return np.quantile(nearest(SCENE.points, points, 1)[0], 0.9)


def test_a_drive_feeds_a_mapper_without_a_bag():
    assert off_the_scene(Drive(SCENE, ROBOT, time_at(24)).feed(Mapper(PoseTree(), MappingSettings()))) < 0.006


@pytest.mark.parametrize(
    ("robot", "kind"),
    [
        (replace(ROBOT, sensor=replace(CAMERA, distortion=(0.15, -0.05, 0.003, -0.002))), "Image"),
        (replace(ROBOTS["line_scanner"], speed=1.0), "LaserScan"),
    ],
)
def test_native_messages_give_the_scene_back(tmp_path, robot, kind):
    record(tmp_path / "bag", SCENE, robot, time_at(24), native=True)
    with Bag(tmp_path / "bag") as bag:
        kinds = {name.rpartition("/")[2] for name in bag.topics.values()}
    assert kind in kinds
    assert "PointCloud2" not in kinds
    assert off_the_scene(stretches_of_bag(tmp_path / "bag", MappingSettings())) < 0.006
