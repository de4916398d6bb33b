"""Clocks from power-on, two publishers of one link, and frames that are not level."""

from dataclasses import replace

import numpy as np
import pytest

from plant_perception.config import MappingSettings
from plant_perception.errors import InputError
from plant_perception.io.messages import SECOND, TF, stamp_of
from plant_perception.io.pointcloud2 import cloud_message, read_frame
from plant_perception.mapping.frames import FrameReader, Sensor
from plant_perception.mapping.intake import Intake
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.rivals import split_streams


def take_in(messages, **settings):
    """Return the intake, and each frame's points as it places them."""
    intake, frames = Intake(poses := PoseTree(), MappingSettings(**settings)), []
    reader = FrameReader(poses, 10**6)
    reader.sensors = [Sensor("/points")]
    for topic, received, content in sorted(messages, key=lambda each: each[1]):
        if content.__msgtype__ == TF:
            poses.add_tf(content, topic == "/tf_static")
        for frame in reader.add(topic, content, received):
            intake.add(frame)
        frames += intake.ready()
    frames += intake.ready(closing=True)
    for frame in frames:
        assert intake.poses_near(frame, [0.0])[0] == pytest.approx(frame.pose)
    return intake, np.array([frame.xyz.T @ frame.pose[:3, :3].T + frame.pose[:3, 3] for frame in frames])


def with_points(messages, change):
    def changed(cloud):
        return cloud_message(cloud.header, change(read_frame("", cloud, 10**6).xyz.T).astype("f4").reshape(32, 48, 3))

    return [(topic, stamp, changed(content) if topic == "/points" else content) for topic, stamp, content in messages]


def reposed(drive, **changes):
    """Return a drive's own clouds with the poses of a changed one."""
    poses = [each for each in replace(drive, **changes).messages() if each[0] != "/points"]
    return poses + [each for each in drive.messages() if each[0] == "/points"]


def bushy(points):
    """Scatter the points along their rays, as a crop does that hides the ground."""
    return points * np.random.default_rng(0).uniform(0.3, 1, (len(points), 1))


def links(drive, parent, path, rate, start=0.0):
    sent = [drive.tf(t, parent, "base_link", path(t)) for t in np.arange(start, drive.seconds + 0.1, 1 / rate)]
    return [("/tf", stamp_of(content.transforms[0].header.stamp), content) for content in sent]


@pytest.fixture
def true(Drive):
    return take_in(Drive().messages())[1]


def test_stamps_from_power_on_are_put_on_the_poses_clock(Drive, record, fuse, true):
    messages, random = Drive().messages(), np.random.default_rng(0)
    for place, (topic, stamp, content) in enumerate(messages):
        if topic == "/points":
            content.header.stamp.sec -= 1_799_999_000
            messages[place] = topic, stamp + int(random.uniform(0, 0.04) * SECOND), content
    for played in (0, 86400 * SECOND):
        placed = take_in([(topic, received + played, content) for topic, received, content in messages])[1]
        assert np.abs(placed - true).max() < 0.01
    assert "the stamps of /points count from its power-on" in fuse(record(messages)).notes[1]


@pytest.mark.parametrize(("rate", "start"), [(20, 0.0), (20, 0.02), (50, 0.007), (7, 0.01)])
def test_one_of_two_publishers_of_a_link_is_followed(Drive, pose, true, rate, start):
    drive = Drive()
    rival = links(drive, "map", lambda t: pose([0.02 + 0.005 * t, 0.03, 0.01]) @ drive.path(t), rate, start)
    intake, placed = take_in(drive.messages() + rival)
    assert np.abs(placed - true).max() < 1e-6 and not intake.dropped
    assert "two publishers give 'map' -> 'base_link'" in intake.poses.conflicts["base_link"]


def test_a_placeholder_and_a_lesser_parent_give_way(Drive, pose, record, fuse, true):
    drive = Drive()
    messages = drive.messages()
    rivals = {
        "as static": [
            ("/tf_static", messages[0][1] + t * SECOND, drive.tf(t, "map", "base_link", np.eye(4))) for t in (0, 1)
        ],
        "two parents": links(drive, "odom", lambda t: pose([1, 2, 0]) @ drive.path(t), 30),
        "their poses differ": links(drive, "map", lambda t: pose([-0.2, 0.1, 0]), 30),
    }
    for words, rival in rivals.items():
        assert np.abs(take_in(rival + messages)[1] - true).max() < 1e-6
        assert words in fuse(record(rival + messages)).notes[1]


def test_publishers_that_disagree_on_the_speed_are_refused(Drive, pose, record, fuse):
    drive = Drive()
    rival = links(drive, "map", lambda t: pose([1 + 0.5 * t, 0, 0]) @ drive.path(t), 20, 0.02)
    with pytest.raises(
        InputError, match="'map' -> 'base_link' have two publishers, which disagree on the robot's speed"
    ):
        fuse(record(drive.messages() + rival))


def test_noise_jumps_and_repeated_poses_are_one_publisher():
    random, seconds = np.random.default_rng(0), np.arange(20) / 20
    way = np.outer(seconds, [0.5, 0, 0, 0, 0, 0, 0]) + np.eye(7)[6]
    noisy = [way + random.normal(0, 0.01, (20, 7)) * np.eye(7)[0] for _ in range(200)]
    for samples in (*noisy, way + 0.1 * np.outer(seconds > 0.4, np.eye(7)[1]), way[::2].repeat(2, axis=0)):
        assert split_streams(seconds, samples, suspected=False) is None


@pytest.mark.parametrize("world", ["map", "robot1/map", "odom"])
def test_the_earth_is_not_fused_in(Drive, pose, record, fuse, clean, world):
    drive = Drive(parent=world)
    messages = drive.messages()
    globe = ("/tf_static", messages[0][1], drive.tf(0, "earth", world, pose([4e6, 5e5, 4.9e6], [0.7, 0, 1.7])))
    mapped = fuse(record([globe, *messages]))
    assert mapped.notes == [f"fusing /points in '{world}'"] and np.array_equal(mapped.points, clean)


@pytest.mark.parametrize("base", ["true", "level", "absent"])
@pytest.mark.parametrize("degrees", [(0, 30, 0), (30, 0, 0), (-90, 0, 0)], ids=["pitched", "rolled", "y up"])
def test_a_frame_that_is_not_level_is_turned(Drive, pose, true, degrees, base):
    """A SLAM system's base_link may be its tilted lidar, and so be level in the tilted frame."""
    drive, tilt = Drive(), pose([0, 0, 0], np.radians(degrees))
    own = tilt if base == "level" else np.eye(4)
    messages = reposed(drive, path=lambda t: tilt @ drive.path(t) @ own.T, mount=own @ drive.mount)
    for link in (content.transforms[0] for topic, _, content in messages if base == "absent" and topic != "/points"):
        link.child_frame_id = link.child_frame_id.replace("base_link", "body")
        link.header.frame_id = link.header.frame_id.replace("base_link", "body")
    intake, placed = take_in(messages)
    assert np.abs(placed - true).max() < 1e-3 and intake.frame == "map_level"
    assert ("has +Y up" if degrees[0] == -90 else "is tilted by 30°") in intake.notes[0]


def test_a_slope_and_a_wall_of_crop_are_left_alone(Drive, pose):
    drive, slope = Drive(), pose([0, 0, 0], np.radians([10, 12, 0]))
    wall = reposed(drive, mount=pose([0, 0, 0.5], [np.pi / 2, 0, 0]))
    for messages in (reposed(drive, path=lambda t: slope @ drive.path(t)), wall, with_points(wall, bushy)):
        intake, placed = take_in(messages)
        assert intake.frame == "map" and not intake.notes and len(placed) == 30


def test_a_tilt_with_no_ground_in_view_is_refused(Drive, pose, record, fuse):
    drive, tilt = Drive(), pose([0, 0, 0], [0.6, 0, 0])
    bag = record(with_points(reposed(drive, path=lambda t: tilt @ drive.path(t)), bushy))
    with pytest.raises(InputError, match="'map' is not level: the robot leans by 34°"):
        fuse(bag)
    assert len(fuse(bag, level=False).points)


@pytest.mark.parametrize("misnamed", [False, True])
def test_x_forward_points_in_a_frame_called_optical(Drive, true, misnamed):
    """Either the points are wrong for their frame, or only its name is."""
    drive, axes = Drive(), np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
    messages = with_points(drive.messages(), lambda points: points @ axes[:3, :3])
    messages[0] = (
        *messages[0][:2],
        drive.tf(0, "base_link", "optical", drive.mount @ axes if misnamed else drive.mount),
    )
    for content in (content for topic, _, content in messages if topic == "/points"):
        content.header.frame_id = "optical"
    intake, placed = take_in(messages)
    assert np.abs(placed - true).max() < 1e-5 and len(intake.notes) == (not misnamed)
