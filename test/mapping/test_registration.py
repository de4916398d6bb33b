"""Faults that are planted in a simulated robot, and found or undone by the mapper."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from plant_perception.config import MappingSettings
from plant_perception.geometry.overlay import laid_onto
from plant_perception.geometry.twists import moved, twist_between
from plant_perception.mapping.mapper import Mapper
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.registration.alignment import align
from plant_perception.mapping.registration.features import view_of
from plant_perception.synthesis.drive import ROBOTS, Drive, Fix, Shot
from plant_perception.synthesis.faults import DEGREE, ORDINARY, PERFECT, Faults, in_wind
from plant_perception.synthesis.field import Row
from plant_perception.synthesis.truth import EMERGENCE

CAMERAS = ROBOTS["depth_camera"]
ROBOT = replace(CAMERAS, sensor=replace(CAMERAS.sensor, columns=280, rows=210, pitch=(0.003, 0.003)), speed=0.5)
BENT = (0, 0, 0, 1.2 * DEGREE, -1.1 * DEGREE, 1.15 * DEGREE)  # 2 degrees in all


@cache
def scene(plants=4, bare=False):
    row = Row("tobacco", plants, seed=1, detail=0.003, width=0.9, weeds=0)
    return row.soil.surfels() if bare else row.scene(28)


@dataclass
class Mapped:
    drive: Drive
    mapper: Mapper
    stretches: list

    @property
    def points(self):
        return np.vstack([stretch.cloud.points for stretch in self.stretches])

    def misses(self, plants=True):
        """Return how far the map lies from the true surfaces, once it has been moved onto them as a whole."""
        truth = self.drive.scene.points[(self.drive.scene.plants > 0) == plants]
        tree, points = KDTree(truth), self.points
        if plants:
            soil = KDTree(self.drive.scene.points[self.drive.scene.plants == 0])
            points = points[soil.query(points)[0] > 0.05]
        points = points[:: len(points) // 1500 + 1]
        return tree.query(laid_onto(points, points, truth))[0]


def mapped(faults, surfels=None, robot=ROBOT, calibrations=(), spoil=None, **settings):
    drive = Drive(scene() if surfels is None else surfels, robot, EMERGENCE, faults=faults)
    if spoil:
        events = list(drive.events())
        for event in events:
            spoil(event, (event.stamp - drive.start) / 1e9)
        drive.events = lambda: events
    mapper = Mapper(PoseTree(), MappingSettings(frame="map", **settings), calibrations=calibrations)
    return Mapped(drive, mapper, list(drive.feed(mapper)))


def unregistered(monkeypatch, *arguments):
    with monkeypatch.context() as patch:
        patch.setattr("plant_perception.mapping.registration.registrar.view_of", lambda *_: None)
        return mapped(*arguments)


def errors(result):
    """Return how many degrees and milliseconds each sensor's calibration is off."""
    pairs = zip(result.mapper.calibrations, sorted(result.drive.true_mounts.items()), strict=True)
    return np.transpose(
        [
            (
                (Rotation.from_euler("xyz", one.found[3:]) * Rotation.from_matrix(mount[:3, :3]).inv()).magnitude()
                / DEGREE,
                1000 * abs(one.delay_s - result.drive.delays[name]),
            )
            for one, (name, mount) in pairs
        ]
    )


@pytest.fixture(scope="module")
def out_and_back():
    faults = replace(ORDINARY, mount_errors=(BENT,), delays=(0.15, 0), second_pass=True, attitude_noise=0.1 * DEGREE)
    return mapped(replace(faults, jump=(0.04, -0.03, 0.02, 0), jump_time=10), scene(11), stretch_length=1)


def test_a_bent_mount_and_a_late_clock_are_found(out_and_back):
    degrees, milliseconds = errors(out_and_back)
    assert degrees.max() < 0.2 and milliseconds.max() < 10


def test_a_second_pass_lands_on_the_first_and_adds_to_it(out_and_back):
    first, last = out_and_back.stretches[0], out_and_back.stretches[-1]
    assert first.repeated is None and last.repeated.mean() > 0.5
    early = first.cloud.points[(np.abs(first.cloud.points[:, 0]) < 0.2) & (first.cloud.points[:, 2] > 0.07)]
    late = last.cloud.points[(np.abs(last.cloud.points[:, 0]) < 0.2) & (last.cloud.points[:, 2] > 0.07)]
    assert np.quantile(KDTree(early).query(late)[0], 0.9) < first.voxel_size


def test_the_next_visit_starts_from_the_calibration_unless_the_urdf_was_mended(out_and_back):
    faults, known = replace(ORDINARY, mount_errors=(BENT,), delays=(0.15, 0)), out_and_back.mapper.calibrations
    assert errors(mapped(faults, scene(2), calibrations=known))[0].max() < 0.35
    mounts = dict(out_and_back.drive.true_mounts)
    mended = mapped(replace(faults, mount_errors=()), scene(2), replace(ROBOT, mounts=mounts), known)
    assert errors(mended)[0].max() < 1


@pytest.mark.parametrize(
    "faults",
    [
        ORDINARY,
        replace(ORDINARY, jump=(0.07, 0.05, 0, 0), jump_time=2),
        replace(ORDINARY, stops=((1.5, 5),)),
        Faults(ripple=0.007, fixed_ripple=0),
        in_wind(ORDINARY, 2),
    ],
    ids=["ordinary", "jump", "halt", "ripples", "wind"],
)
def test_the_map_of_an_imperfect_robot_is_sharp(monkeypatch, faults):
    after, before = mapped(faults), unregistered(monkeypatch, faults)
    assert np.quantile(after.misses(), 0.9) < min(0.8 * np.quantile(before.misses(), 0.9), 0.005)
    assert after.mapper.blur < 0.8 * before.mapper.blur


ONE_CAMERA = replace(ROBOT, mounts={"left": ROBOT.mounts["left"]})


@pytest.mark.parametrize("ramp", [0.001, 0.3])
@pytest.mark.parametrize("faults", [PERFECT, ORDINARY], ids=["exact", "ordinary"])
def test_when_rtk_finds_its_fix_the_map_is_whole_and_lies_where_the_fix_says(faults, ramp):
    def float_solution(event, time):
        if isinstance(event, Fix):
            event.pose[1, 3] += 0.4 * np.clip((1.5 - time) / ramp, 0, 1)

    result = mapped(faults, robot=ONE_CAMERA, spoil=float_solution)
    assert np.quantile(result.misses(), 0.9) < 0.004 and "leapt by 0.4 m" in result.mapper.notes[0]
    assert np.median(result.points[result.points[:, 2] > 0.08, 1]) == pytest.approx(0, abs=0.04)
    assert errors(result)[1].max() < 60


def test_a_bumper_in_view_does_not_hold_the_map_back():
    def bumper(event, _):
        if isinstance(event, Shot):
            event.points[-50:, 60:200] = ROBOT.sensor.rays[-50:, 60:200] * 0.4

    ends = [mapped(ORDINARY, spoil=spoil).points for spoil in (bumper, None)]
    assert np.ptp(ends[0][ends[0][:, 2] < 0.25, 0]) == pytest.approx(np.ptp(ends[1][:, 0]), abs=0.03)


def test_a_leaf_before_the_lens_at_the_start_does_not_choose_the_voxel():
    def leaf(event, time):
        if isinstance(event, Shot) and time < 0.3:
            event.points[:] = ROBOT.sensor.rays * 0.15

    assert mapped(PERFECT, scene(2), spoil=leaf).mapper.voxel_size == mapped(PERFECT, scene(2)).mapper.voxel_size


def test_a_line_scanner_claims_no_blur_and_says_that_its_poses_are_unchecked():
    mapper = mapped(PERFECT, scene(1), replace(ROBOTS["line_scanner"], speed=0.6)).mapper
    assert mapper.blur is None and "unchecked" in mapper.notes[0]


@pytest.mark.parametrize(("faults", "bare"), [(PERFECT, False), (PERFECT, True), (Faults(stops=((1, 4),)), False)])
def test_exact_poses_are_left_as_they_are(monkeypatch, faults, bare):
    result = mapped(faults, scene(2, bare))
    assert np.array_equal(result.points, unregistered(monkeypatch, faults, scene(2, bare)).points)
    assert all(one.found == one.stated and one.delay_s == 0 for one in result.mapper.calibrations)


def test_bare_soil_gets_no_worse(monkeypatch):
    after, before = mapped(ORDINARY, scene(bare=True)), unregistered(monkeypatch, ORDINARY, scene(bare=True))
    assert after.misses(plants=False).mean() < before.misses(plants=False).mean()
    assert np.abs(np.ptp(after.points, axis=0) - np.ptp(after.drive.scene.points, axis=0))[0] < 0.03


def test_a_camera_at_30_hz_gives_as_good_a_map_from_a_third_of_its_frames():
    fast, slow = (mapped(PERFECT, scene(1), replace(ROBOT, frame_rate=rate)) for rate in (30, 10))
    assert fast.mapper.fused > 2.9 * slow.mapper.fused
    assert len(fast.points) == pytest.approx(len(slow.points), rel=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_two_views_are_laid_onto_each_other_from_centimetres_apart(seed):
    rng, drive = np.random.default_rng(seed), Drive(scene(), ROBOT, EMERGENCE, faults=Faults(ripple=0.003))
    shots = [event for event in drive.events() if isinstance(event, Shot)][12 + seed :][:2]
    other, own = (view_of((f := shot.frame()).xyz, np.isfinite(f.xyz[0]), f.width) for shot in shots)
    spread = np.repeat([0.02, 0.01], 3)
    guess = moved(shots[1].true_pose, rng.normal(0, spread))
    found = moved(guess, align(own, guess, other, shots[0].true_pose, np.diag(spread**2)).twist)
    assert np.linalg.norm((found - shots[1].true_pose) @ np.append(own.middle, 1)) < 0.003
    assert np.abs(twist_between(found, shots[1].true_pose)[3:]).max() < 0.6 * DEGREE


def test_a_flat_floor_fixes_only_height_and_tilt_however_noisy():
    rng, pose = np.random.default_rng(0), np.diag([1.0, -1, -1, 1])
    rays = np.mgrid[-100:100, -100:100, 300:301].reshape(3, -1) / 300
    frames = ((rays * rng.normal(1, 0.003, 200**2)).astype(np.float32) for _ in range(2))
    one, other = (view_of(xyz, np.ones(200**2, bool), 200) for xyz in frames)
    information = np.diag(align(one, pose, other, pose, 1e-5 * np.eye(6)).information)
    assert information[2] > 0.0005**-2 and information[:2].max() < 0.01**-2
