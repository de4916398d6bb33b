"""The map itself: noise, flying pixels, motion within a sweep, and stretches."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from plant_perception.config import MappingSettings
from plant_perception.io.messages import SECOND, header
from plant_perception.io.pointcloud2 import Frame, cloud_message
from plant_perception.mapping import returns
from plant_perception.mapping.mapper import Mapper
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.shelf import Shelf
from plant_perception.mapping.stretches import StretchCutter
from plant_perception.mapping.voxel_map import VoxelMap


def mapped(points, size, repeats=1):
    voxels = VoxelMap(size, np.zeros(3))
    for _ in range(repeats):
        voxels.add(np.ascontiguousarray(points.T, np.float32), np.ones(len(points), bool), np.eye(4), 0)
    return voxels.surface(np.ones(len(voxels), bool)).points


@pytest.mark.parametrize("repeats", [1, 700])
def test_lone_points_come_back_where_they_were(repeats):
    points = np.random.default_rng(0).uniform(-20, 20, (300 if repeats > 1 else 200_000, 3))
    points = points[KDTree(points).query(points, 2)[0][:, 1] > 0.02]
    back = mapped(points, 0.004, repeats)
    assert len(back) == len(points) and KDTree(points).query(back)[0].max() < 4e-5


def test_noise_is_averaged_without_bias(Drive, record, fuse):
    points = fuse(record(Drive(noise=0.003).messages())).points
    heights = points[(np.abs(points[:, :2] - [0.85, -0.08]) < [0.6, 0.1]).all(axis=1), 2]  # seen in many frames
    assert heights.std() < 0.003 / 2 and abs(heights.mean()) < 1e-4


@pytest.mark.parametrize("slope", [0, 0.3, 1])
@pytest.mark.parametrize("axis", range(3))
def test_a_sheet_that_noise_spreads_over_layers_becomes_one_layer(axis, slope):
    rng = np.random.default_rng(0)
    along = rng.uniform(0, 48, (30_000, 2))
    points = np.roll(
        mapped(np.roll(np.column_stack([along, slope * along[:, 0] + rng.normal(0.5, 0.5, 30_000)]), axis, 1), 1.0),
        -axis,
        1,
    )
    errors = points[:, 2] - slope * points[:, 0] - 0.5
    assert 1 <= len(points) / 48**2 < 1.2 and errors.std() < 0.35 and abs(errors.mean()) < 0.03


def test_a_stem_stays_a_tube_and_a_leaf_just_above_the_soil_stays_apart():
    rng = np.random.default_rng(0)
    turn, height = rng.uniform(0, 2 * np.pi, 8000), rng.uniform(0, 40, 8000)
    stem = mapped(np.column_stack([1.5 * np.cos(turn), 1.5 * np.sin(turn), height]), 1.0)
    assert np.hypot(stem[:, 0], stem[:, 1]) == pytest.approx(1.5, abs=0.15)
    layers = mapped(np.column_stack([rng.uniform(0, 20, (40_000, 2)), rng.choice([0.5, 2.5], 40_000)]), 1.0)
    assert np.bincount(layers[:, 2].astype(int)) == pytest.approx([400, 0, 400], abs=4)


def test_a_stray_goes_and_a_thread_that_was_seen_as_seldom_stays():
    rng = np.random.default_rng(0)
    ground = np.column_stack([rng.uniform(0, 0.2, (60_000, 2)), np.full(60_000, 0.002)])
    thread = np.linspace([0.102, 0.102, 0.02], [0.102, 0.102, 0.12], 80)
    above = (points := mapped(np.vstack([ground, thread, [0.05, 0.05, 0.1]]), 0.004))[points[:, 2] > 0.01]
    assert np.abs(above[:, :2] - 0.102).max() < 1e-3 and np.ptp(above[:, 2]) > 0.09


def test_flying_pixels_go_and_a_stem_one_pixel_wide_stays():
    depth = np.array([1, 1, 0.8, 0.6, 0.6, 1, 1, 0.5, 1, 1, 0, 0.7, 1, 1])
    xyz = (np.array([np.arange(14) / 500, np.zeros(14), np.ones(14)]) * depth).astype(np.float32)
    keep = returns.in_range(xyz, 0, 4)
    returns.drop_flying(xyz, 1, keep)
    assert np.flatnonzero(~keep).tolist() == [2, 10]


def test_a_shuffled_cloud_loses_nothing_as_flying():
    xyz, keep = np.random.default_rng(0).uniform(-1, 1, (3, 5000)).astype(np.float32), np.ones(5000, bool)
    returns.drop_flying(xyz, 1, keep)
    assert keep.mean() > 0.995


@pytest.mark.parametrize("height", [0.15, 0.3, 0.6])
def test_the_voxel_follows_the_footprint(Drive, pose, record, fuse, height):
    points = fuse(record(Drive(mount=pose([0, 0, height], [np.pi, 0, 0])).messages())).points
    assert 1.1 < np.median(KDTree(points).query(points, 2)[0][:, 1]) / (height / 80) < 2


def test_the_robots_body_is_cropped(Drive, record, fuse, clean):
    points = fuse(record(Drive().messages()), body=[-1, -0.1, -0.1, 1, 1, 0.1]).points
    assert points[:, 1].max() == pytest.approx(-0.1, abs=0.01) and clean[:, 1].max() > 0


def test_a_sweep_is_deskewed(Drive, pose, record, fuse):
    """A lidar drives at a wall at x = 3, and takes a tenth of a second to sweep it."""
    drive = Drive(seconds=1, path=lambda t: pose([t, 0, 0]), mount=np.eye(4))
    messages = [each for each in drive.messages() if each[0] != "/points"]
    y, z = np.mgrid[-0.5:0.5:0.02, 0:0.5:0.02].reshape(2, -1)
    times = ((y + 0.5) / 10).astype(np.float32)
    for t in np.arange(0, 0.9, 0.1):
        stamp, points = messages[0][1] + round(t * SECOND), np.column_stack([3 - t - times, y, z]).astype(np.float32)
        messages.append(("/lidar", stamp, cloud_message(header(stamp, "camera"), points, time=times)))
    assert fuse(record(messages)).points[:, 0] == pytest.approx(3, abs=5e-4)


def test_two_sensors_are_fused_whichever_arrives_first(Drive, pose, record, fuse, clean):
    other = Drive(mount=pose([-0.4, 0.5, 0.8], [np.pi, 0, 0])).messages()
    other[0][2].transforms[0].child_frame_id = "rear"
    frames = [each for each in other if each[0] == "/points"]
    for _, _, content in frames:
        content.header.frame_id = "rear"
    maps = [
        fuse(record([*Drive().messages(), other[0], *(("/rear", s + delay, c) for _, s, c in frames)])).points
        for delay in (-SECOND, SECOND)
    ]
    assert np.array_equal(*maps) and len(maps[0]) > 1.8 * len(clean)


@pytest.mark.parametrize("heading", [0, 0.6, np.pi / 4, np.pi / 2, np.pi, -2])
def test_cores_share_out_the_map_and_halos_are_whole(Drive, pose, record, fuse, heading):
    bag = record(Drive(seconds=6, path=lambda t: pose([0, 0, 0], [0, 0, heading]) @ pose([t, 0, 0])).messages())
    whole, cut = fuse(bag, stretch_length=20).points, fuse(bag, stretch_length=1, plant_reach=0.3)
    assert len(cut.stretches) >= 3 and [s.sequence for s in cut.stretches] == list(range(len(cut.stretches)))
    assert len(cut.points) == pytest.approx(len(whole), rel=0.002)
    for stretch in cut.stretches:
        near = KDTree(stretch.cloud.points[:, :2])
        owned = cut.points[
            ((cut.points[:, :2] >= stretch.core[:2]) & (cut.points[:, :2] < stretch.core[2:])).all(axis=1)
        ]
        wanted = whole[KDTree(owned).query(whole, distance_upper_bound=0.25)[0] < 0.25]
        assert near.query(wanted[:, :2])[0].max() < 0.015


def test_the_map_stays_small_along_a_row_and_back(Drive, pose):
    """Out along one lane and back along the next; a stretch comes soon after the camera has left its halo."""
    tree, drive, (x, y) = PoseTree(), Drive(), np.mgrid[-0.3:0.3:0.02, -0.3:0.3:0.02].reshape(2, -1)
    mapper, sizes, lags = Mapper(tree, MappingSettings(plant_reach=0.3)), [], []
    for step in range(800):
        place = [min(step, 800 - step) / 10, np.clip(step - 400, 0, 4) / 10, 1]
        tree.add_tf(drive.tf(step / 10, "map", "camera", pose(place)), static=False)
        xyz = np.array([x, y, -np.ones_like(x)], np.float32)
        for stretch in mapper.add(Frame("/points", "camera", 1_800_000_000 * SECOND + step * SECOND // 10, xyz, 30)):
            lags.append(min(abs(place[0] - side) for side in stretch.core[::2]) - 0.3 - 0.3)
        sizes.append(len(mapper._cutter.voxels) if mapper.voxel_size else 0)
    assert max(sizes) < 2.2 * max(sizes[:100]) and len(lags) > 35
    assert np.quantile(lags, 0.9) < 2.0  # m, at 1 m/s; frames wait a second of that for later ones


def test_a_halo_takes_back_only_the_shelved_ground_that_it_touches(monkeypatch):
    """The crop gets taller along the row, so each halo reaches past what the last one kept."""
    cutter, restored = StretchCutter(VoxelMap(0.01, np.zeros(3)), 2, 0, 0), []
    restore = cutter.voxels.restore
    monkeypatch.setattr(cutter.voxels, "restore", lambda bricks: (restored.append(len(bricks.sums)), restore(bricks)))
    ground = np.mgrid[0:1:0.01, 0:0.4:0.01, 0:1].reshape(3, -1).astype(np.float32)
    for metre in range(30):
        cutter.reach = 0.1 + 0.06 * metre
        cutter.voxels.add(ground + np.float32([[metre], [0], [0]]), np.ones(4000, bool), np.eye(4), metre)
        cutter.cut_behind(metre)
    assert restored and max(restored) < 300  # a metre has 250 bricks


def test_frames_that_wait_in_vain_do_not_pile_up():
    mapper = Mapper(PoseTree(), MappingSettings())
    xyz = np.ones((3, 1_000_000), np.float32)
    for _ in range(100):
        mapper.add(Frame("/points", "camera", 0, xyz, 1000))
    assert mapper.waiting <= 20 and mapper.dropped.total() + mapper.waiting == 100


@pytest.mark.parametrize("repeats", [1, 8])
@pytest.mark.parametrize("noise", [0.3, 0.6])
def test_a_blade_gets_no_wider_with_more_frames(noise, repeats):
    rng = np.random.default_rng(0)
    points = rng.uniform([0, 0, 0.5], [60, 12, 0.5], (repeats * 20_000, 3))
    blade = mapped(points + rng.normal(0, noise, points.shape), 1.0)
    assert np.ptp(np.quantile(blade[:, 1], [0.02, 0.98])) == pytest.approx(12, abs=1.1)


def test_colours_are_averaged_and_an_unknown_one_does_not_darken_them():
    voxels, xyz = VoxelMap(1.0, np.zeros(3)), np.array([[0.5, 5.5, 9.5], [0.5] * 3, [0.5] * 3], np.float32)
    for colours in (None, [0xFF102030, 0xFFFF0080, 0], [0xFF304050, 0, 0]):
        voxels.add(xyz, np.ones(3, bool), np.eye(4), 0, colours and np.array(colours, np.uint32))
    points, places = voxels.surface(np.ones(len(voxels), bool))
    assert voxels.colours(places)[points[:, 0].argsort()].tolist() == [[0x20, 0x30, 0x40], [0xFF, 0, 0x80], [0, 0, 0]]


def test_what_was_shelved_comes_back_and_adds_to_what_was_seen_since():
    rng, shelf = np.random.default_rng(0), Shelf()
    whole, parted = VoxelMap(0.01, np.zeros(3)), VoxelMap(0.01, np.zeros(3))
    for way in range(2):
        xyz = rng.uniform([0.2 * way, 0, 0], [0.4, 0.3, 0.003], (9000, 3)).T.astype(np.float32, order="C")
        colours = rng.integers(0xFF000000, 0xFFFFFFFF, 9000, np.uint32)
        for voxels in (whole, parted):
            voxels.add(xyz, np.ones(9000, bool), np.eye(4), 0, colours)
        if not way:
            shelf.put(parted.remove(np.ones(len(parted), bool)), (0, 0, 0.4, 0.3))
    assert not list(shelf.take((0.5, 0, 1, 1)))
    parted.restore(*shelf.take((0.3, 0, 1, 1)))
    tables = []
    for voxels in (whole, parted):
        points, places = voxels.surface(np.ones(len(voxels), bool))
        tables.append(np.unique(np.column_stack([points, voxels.colours(places)]), axis=0))
    assert np.array_equal(*tables)


def test_the_blur_is_the_scatter_of_the_frames(Drive, record, fuse):
    blurs = [fuse(record(Drive(noise=noise).messages())).stretches[0].blur for noise in (0, 0.008)]
    assert blurs[0] < 0.001 and blurs[1] == pytest.approx(0.008, rel=0.35)
