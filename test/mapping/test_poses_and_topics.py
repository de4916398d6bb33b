"""Where poses come from, which topics are fused, and what happens when either is wrong."""

from dataclasses import replace

import numpy as np
import pytest

from plant_perception.errors import InputError
from plant_perception.io.messages import ODOMETRY, SECOND, header, message, point, stamp_of
from plant_perception.io.pointcloud2 import cloud_message
from plant_perception.mapping.poses import NoPose, NoPoseYet, PoseTree


def without(messages, topic):
    return [each for each in messages if each[0] != topic]


def as_odometry(messages, topic="/odom"):
    converted = []
    for _, stamp, content in (each for each in messages if each[0] == "/tf"):
        link = content.transforms[0]
        place = point([getattr(link.transform.translation, axis) for axis in "xyz"])
        pose = message("geometry_msgs/Pose", position=place, orientation=link.transform.rotation)
        pose = message("geometry_msgs/PoseWithCovariance", pose=pose)
        converted.append((topic, stamp, message(ODOMETRY, header=link.header, child_frame_id="base_link", pose=pose)))
    return converted


def test_a_pose_is_interpolated_the_short_way_round_and_through_any_branch(Drive, pose):
    tree, tf = PoseTree(), Drive().tf
    tree.add_tf(tf(0, "map", "beacon", pose([5, 0, 0], [0, 0, 1])), static=True)
    first, second = (tf(t, "map", "base_link", pose([t, 0, 0], [0, 0, np.pi - 0.1 + 0.2 * t])) for t in (0, 1))
    for content in (second, first):
        tree.add_tf(content, static=False)
    start = stamp_of(first.transforms[0].header.stamp)
    expected = np.linalg.inv(pose([5, 0, 0], [0, 0, 1])) @ pose([0.25, 0, 0], [0, 0, np.pi - 0.05])
    assert tree.lookup("beacon", "base_link", [start + SECOND // 4])[0] == pytest.approx(expected, abs=1e-4)
    for source, stamp in (("base_link", start - 1), ("base_link", start + 2 * SECOND), ("stranger", start)):
        with pytest.raises(NoPoseYet):
            tree.lookup("map", source, [stamp])


@pytest.mark.parametrize(("seconds", "metres", "cause"), [(4, 1, "gap"), (0.05, 3, "jump")])
def test_no_pose_is_made_up_across_a_fault(Drive, pose, seconds, metres, cause):
    tree, first = PoseTree(), Drive().tf(0, "map", "base_link", np.eye(4))
    tree.add_tf(first, static=False)
    tree.add_tf(Drive().tf(seconds, "map", "base_link", pose([metres, 0, 0])), static=False)
    with pytest.raises(NoPose, match=cause):
        tree.lookup("map", "base_link", [stamp_of(first.transforms[0].header.stamp) + 1000])


def test_garbled_transforms_and_loops_are_ignored(Drive, pose):
    tree, tf = PoseTree(), Drive().tf
    unturned = tf(0, "map", "c", np.eye(4))
    unturned.transforms[0].transform.rotation.w = 0.0
    for content in (
        tf(0, "a", "b", np.eye(4)),
        tf(0, "b", "a", np.eye(4)),
        tf(0, "a", "d", pose([np.nan] * 3)),
        unturned,
    ):
        tree.add_tf(content, static=True)
    assert tree.garbled == 3 and tree.ancestors("b") == ["b", "a"]


def test_poses_that_come_late_change_nothing(Drive, record, fuse, clean):
    delays = {"/tf": 1 * SECOND, "/tf_static": 20 * SECOND, "/points": 0}
    late = [(topic, stamp + delays[topic], content) for topic, stamp, content in Drive().messages()]
    assert np.array_equal(fuse(record(late)).points, clean)


def test_frames_before_the_first_pose_are_dropped_and_counted(Drive, record, fuse):
    messages = Drive().messages()
    mapped = fuse(record([each for each in messages if each[0] != "/tf" or each[1] >= messages[0][1] + SECOND]))
    assert mapped.notes[1].startswith("10 frames dropped on /points: poses 'map' -> 'base_link' begin after")
    assert mapped.points[:, 0].min() > 0.3 and np.abs(mapped.points[:, 2]).max() < 1e-3


@pytest.mark.parametrize("absent", [["/tf"], ["/tf", "/tf_static"]])
def test_a_bag_without_poses_is_refused(Drive, record, fuse, absent):
    with pytest.raises(InputError, match="has no poses"):
        fuse(record([each for each in Drive().messages() if each[0] not in absent]))


def test_poses_on_another_clock_are_explained(Drive, record, fuse):
    messages = Drive().messages()
    for _, _, content in without(without(messages, "/tf"), "/tf_static"):
        content.header.stamp.sec -= 3600
    with pytest.raises(InputError, match="another clock"):
        fuse(record(messages))


def test_a_scanner_that_stands_still_is_fused_in_a_named_frame(Drive, record, fuse):
    bag = record(without(Drive(path=lambda t: np.eye(4)).messages(), "/tf"))
    assert np.abs(fuse(bag, frame="base_link").points[:, 2]).max() < 1e-3
    with pytest.raises(InputError, match="among base_link, camera"):
        fuse(bag, frame="odom")


def test_odometry_serves_where_tf_does_not(Drive, record, fuse, clean):
    messages = Drive(parent="wheels").messages()
    mapped = fuse(record(without(messages, "/tf") + as_odometry(messages)))
    assert np.array_equal(mapped.points, clean) and mapped.notes == ["fusing /points in 'wheels'"]
    assert np.array_equal(fuse(record(Drive().messages() + as_odometry(messages))).points, clean)
    bag = record(without(messages, "/tf") + as_odometry(messages) + as_odometry(messages, "/gnss"))
    with pytest.raises(InputError, match="/gnss, /odom; choose one"):
        fuse(bag)
    assert np.array_equal(fuse(bag, odometry="gnss").points, clean)


def test_odometry_of_a_part_moves_the_whole_robot(Drive, pose, record, fuse, clean):
    drive, imu = Drive(), pose([0.2, 0.1, 0.3], [0.1, 0.2, 1.5])
    tracks = as_odometry(replace(drive, path=lambda t: drive.path(t) @ imu).messages())
    for _, _, content in tracks:
        content.child_frame_id = "imu"
    mount = ("/tf_static", tracks[0][1], drive.tf(0, "base_link", "imu", imu))
    points = fuse(record([*without(drive.messages(), "/tf"), mount, *tracks])).points
    assert points.mean(axis=0) == pytest.approx(clean.mean(axis=0), abs=0.01) and np.abs(points[:, 2]).max() < 1e-3


def test_turning_wheels_are_no_source_of_poses(Drive, record, fuse):
    messages = Drive(parent="chassis").messages()
    messages[0][2].transforms[0].header.frame_id = "chassis"  # so that only a limb moves, and not the camera
    with pytest.raises(InputError, match="pose of 'chassis' in the world"):
        fuse(record(messages))


def test_map_is_preferred_to_odom_even_if_it_starts_later(Drive, pose, record, fuse, clean):
    drive = Drive(parent="odom")
    messages = drive.messages()
    fixes = [("/tf", messages[0][1] + t * SECOND, drive.tf(t, "map", "odom", pose([0, 0, 2]))) for t in (1, 4)]
    assert fuse(record(messages + fixes)).points[:, 2] == pytest.approx(2, abs=1e-3)
    assert np.array_equal(fuse(record(messages)).points, clean)


def test_utm_sized_poses_lose_no_precision(Drive, pose, record, fuse, clean):
    drive, offset = Drive(), np.array([512_345.0, 5_612_345.0, 0])
    far = fuse(record(replace(drive, path=lambda t: pose(offset) @ drive.path(t)).messages())).points
    assert far - offset == pytest.approx(clean, abs=1e-4)


def test_slam_maps_and_own_output_are_left_out(Drive, record, fuse, clean):
    messages = Drive().messages()
    slam = cloud_message(header(messages[0][1], "map"), clean + np.array([512_345, 5_612_345, 1]))
    extras = [(topic, messages[0][1], slam) for topic in ("/slam/map", "/labelled_points")]
    assert np.array_equal(fuse(record(messages + extras)).points, clean)
    alone = fuse(record(extras), voxel_size=0.002)
    assert alone.notes == ["fusing /slam/map in 'map'"] and len(alone.points) == len(clean)
    assert alone.points.mean(axis=0) - clean.mean(axis=0) == pytest.approx([512_345, 5_612_345, 1], abs=1e-4)


def test_an_unclear_choice_of_topics_lists_the_candidates(Drive, record, fuse, clean):
    messages = Drive().messages()
    bag = record(messages + [("/filtered", *each[1:]) for each in messages if each[0] == "/points"])
    with pytest.raises(InputError, match=r"--topics among /filtered \(in 'camera'\), /points"):
        fuse(bag)
    with pytest.raises(InputError, match="among those it has: /filtered, /points"):
        fuse(bag, topics=["/pionts"])
    assert np.array_equal(fuse(bag, topics=["points"]).points, clean)


def test_bad_frames_are_counted_and_the_rest_is_kept(Drive, record, fuse, clean):
    messages = Drive().messages()
    _, stamp, good = next(each for each in messages if each[0] == "/points")
    nothing = np.array([[np.nan, 0, 1], [np.inf, 0, 1], [0, 0, 0]], np.float32)
    odd = [
        replace(good, height=33),
        replace(good, height=0),
        replace(cloud_message(good.header, nothing), is_dense=True),
    ]
    mapped = fuse(record(messages + [("/points", stamp, content) for content in odd]))
    assert np.array_equal(mapped.points, clean)
    assert mapped.notes[1:] == ["1 frame dropped on /points: a frame's header claims more data than it has"]


def test_points_in_millimetres_are_explained(Drive, record, fuse):
    messages = Drive().messages()
    for _, _, content in (each for each in messages if each[0] == "/points"):
        content.data.view(np.float32)[:] *= 1000
    with pytest.raises(InputError, match="max_range, which are in metres"):
        fuse(record(messages))


def test_a_clock_that_jumps_back_loses_neither_half(Drive, pose, record, fuse):
    first, second = Drive(seconds=5).messages(), Drive(seconds=5, path=lambda t: pose([5 + t / 2, 0, 0])).messages()
    mapped = fuse(record(first + [(topic, stamp + 6 * SECOND, content) for topic, stamp, content in second]))
    assert len(mapped.notes) == 1 and np.ptp(mapped.points[:, 0]) > 7.5
