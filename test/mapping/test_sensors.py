"""Depth images, colour images, laser scans and unordered clouds, as their drivers send them."""

import struct
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag2

from plant_perception.config import MappingSettings
from plant_perception.errors import InputError
from plant_perception.io.bag import Bag
from plant_perception.io.bag_writer import transform_message
from plant_perception.io.messages import CAMERA_INFO, IMAGE, SECOND, TF, header, message, stamp_of
from plant_perception.io.pointcloud2 import cloud_message, read_fields
from plant_perception.mapping.frames import FrameReader, Sensor
from plant_perception.mapping.intake import Intake
from plant_perception.mapping.listening import Listener
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.survey import survey

HEAD = header(SECOND, "camera")
ROW, COLUMN = np.indices((32, 48))
RAYS = np.stack([(COLUMN - 24) / 80, (ROW - 16) / 80, np.ones((32, 48))])
MILLIMETRES = np.where((ROW + COLUMN) % 7, 700 + 13 * ROW + 5 * COLUMN, 0).astype("<u2")
RGB = np.dstack([5 * COLUMN, 7 * ROW, np.full((32, 48), 40)]).astype(np.uint8)
DEPTH, COLOUR = "/camera/depth/image_raw", "/camera/color/image_raw"
DEPTH_INFO, COLOUR_INFO = "/camera/depth/camera_info", "/camera/color/camera_info"


def info(head=HEAD, focal=80.0, **fields):
    k = np.array([[focal, 0, 24], [0, focal, 16], [0, 0, 1]])
    usual = {"width": 48, "height": 32, "k": k.ravel(), "p": np.column_stack([k, np.zeros(3)]).ravel()}
    return message("sensor_msgs/CameraInfo", header=head, **usual | fields)


def image(pixels, encoding, head=HEAD, padding=0):
    rows = np.pad(np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), [(0, 0), (0, padding)])
    size = {"height": len(pixels), "width": pixels.shape[1], "step": rows.shape[1]}
    big = int(pixels.dtype.byteorder == ">")
    return message("sensor_msgs/Image", header=head, encoding=encoding, is_bigendian=big, data=rows.ravel(), **size)


def compressed(form, data):
    return message("sensor_msgs/CompressedImage", header=HEAD, format=form, data=np.frombuffer(data, np.uint8))


def file_of(pixels, kind="PNG"):
    Image.fromarray(pixels).save(stream := BytesIO(), kind, quality=100, subsampling=0)
    return stream.getvalue()


def rvl(pixels):
    """Each pixel is a run of its own."""
    numbers, last = [], 0
    for value in pixels.ravel().tolist():
        numbers += [0, 1, 2 * abs(value - last) - (value < last)] if value else [1, 0]
        last = value or last
    digits = [[int(digit) for digit in f"{number:o}"[::-1]] for number in numbers]
    nibbles = "".join(f"{digit + 8 * (i < len(each) - 1):x}" for each in digits for i, digit in enumerate(each))
    words = [int(nibbles[i : i + 8].ljust(8, "0"), 16) for i in range(0, len(nibbles), 8)]
    return struct.pack(f"<{len(words) + 2}I", *pixels.shape[::-1], *words)


def read(sensor, *messages, poses=None):
    reader = FrameReader(poses or PoseTree(), 10**6)
    reader.sensors = [sensor]
    frames = [frame for topic, content in messages for frame in reader.add(topic, content, SECOND)]
    return [*frames, *reader.finish()], reader


INVERSE = np.where(MILLIMETRES, 10100 / np.maximum(MILLIMETRES / 1000, 0.5) - 1009, 0).round().astype("<u2")
DEPTHS = {
    "mm": image(MILLIMETRES, "16UC1"),
    "padded and big-endian": image(MILLIMETRES.astype(">u2"), "mono16", padding=6),
    "m": image(np.where(MILLIMETRES, MILLIMETRES / 1000, np.where(ROW % 2, np.nan, np.inf)).astype("f4"), "32FC1"),
    "png": compressed("16UC1; compressedDepth", bytes(12) + file_of(MILLIMETRES)),
    "inverse png": compressed("32FC1; compressedDepth png", struct.pack("<iff", 0, 10100, -1009) + file_of(INVERSE)),
    "rvl": compressed("16UC1; compressedDepth rvl", bytes(12) + rvl(MILLIMETRES)),
}


@pytest.mark.parametrize("form", DEPTHS)
def test_each_form_of_depth_gives_the_same_points_and_a_cut_one_is_refused(form):
    cut = replace(DEPTHS[form], data=DEPTHS[form].data[:60])
    (frame,), reader = read(Sensor(DEPTH, DEPTH_INFO), (DEPTH_INFO, info()), (DEPTH, cut), (DEPTH, DEPTHS[form]))
    assert frame.width == 48 and frame.xyz.dtype == np.float32 and reader.refused.total() == 1
    assert np.abs(frame.xyz - (RAYS * MILLIMETRES / 1000).reshape(3, -1)).max() < 2e-4


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("plumb_bob", [-0.2, 0.05, 0.002, -0.003, 0.01]),
        ("rational_polynomial", [0.5, -0.2, 0.001, 0.002, 0.01, 0.8, -0.1, 0.02]),
        ("equidistant", [0.05, -0.01, 0.003, 0.001]),
    ],
)
def test_the_lens_bends_each_ray_back_onto_its_pixel_unless_the_image_is_rectified(model, d):
    lens, flat = info(focal=40.0, distortion_model=model, d=np.array(d)), image(np.ones((32, 48), "f4"), "32FC1")
    (raw,), (rectified,) = (
        read(Sensor(topic, DEPTH_INFO), (DEPTH_INFO, lens), (topic, flat))[0] for topic in (DEPTH, "/depth/image_rect")
    )
    (x, y), (k1, k2, p1, p2, k3, k4, k5, k6) = raw.xyz[:2].astype(float), [*d, 0, 0, 0, 0][:8]
    r2 = x * x + y * y + 1e-20
    if model == "equidistant":
        angle = np.arctan(r2**0.5)
        bent = np.array([x, y]) * angle * np.polyval([*d[::-1], 1], angle**2) / r2**0.5
    else:
        bent = np.array([x, y]) * np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
        bent += [2 * p1 * x * y + p2 * (r2 + 2 * x * x), 2 * p2 * x * y + p1 * (r2 + 2 * y * y)]
    for tangents in (bent, rectified.xyz[:2]):
        assert np.abs(tangents - 2 * RAYS[:2].reshape(2, -1)).max() < 1e-5


def test_a_binned_region_keeps_its_rays():
    region = message("sensor_msgs/RegionOfInterest", x_offset=8, y_offset=4, width=32, height=24)
    part, flat = info(roi=region, binning_x=2, binning_y=2), image(np.ones((12, 16), "f4"), "32FC1")
    (frame,), _ = read(Sensor(DEPTH, DEPTH_INFO), (DEPTH_INFO, part), (DEPTH, flat))
    assert frame.xyz == pytest.approx(RAYS[:, 4:28:2, 8:40:2].reshape(3, -1), abs=1e-6)


def channels(colours):
    return colours.view(np.uint8).reshape(32, 48, 4)[..., 2::-1].astype(int)


@pytest.mark.parametrize(
    ("picture", "expected"),
    [
        (image(RGB, "rgb8", padding=3), RGB),
        (image(RGB[..., [2, 1, 0, 0]], "bgra8"), RGB),
        (image(RGB[..., 0], "mono8"), RGB[..., :1]),
        (image(np.tile(np.uint8([[90, 81], [240, 81]]), (32, 24, 1)), "yuv422"), [255, 0, 0]),
        (compressed("rgb8; jpeg compressed bgr8", file_of(RGB, "JPEG")), RGB),
        (compressed("png", file_of(RGB)), RGB),
    ],
    ids=["rgb8", "bgra8", "mono8", "yuv422", "jpeg", "png"],
)
def test_an_aligned_image_colours_its_pixels(picture, expected):
    messages = (DEPTH_INFO, info()), (DEPTH, DEPTHS["mm"]), (COLOUR, picture)
    (frame,), _ = read(Sensor(DEPTH, DEPTH_INFO, COLOUR), *messages)
    assert np.abs(channels(frame.colours) - expected).max() <= 4 and (frame.colours >> 24 == 255).all()


def test_colour_is_paired_by_stamps_whenever_it_arrives():
    depths = [(DEPTH, image(MILLIMETRES, "16UC1", header(n * SECOND // 10, "camera"))) for n in range(1, 6)]
    heads = {n: header(n * SECOND // 10 + SECOND // 100, "camera") for n in (1, 2, 4, 5)}
    colours = [(COLOUR, image(np.full((32, 48), n, np.uint8), "mono8", head)) for n, head in heads.items()]
    for order in (depths + colours, colours + depths):
        frames, _ = read(Sensor(DEPTH, DEPTH_INFO, COLOUR), (DEPTH_INFO, info()), *order)
        assert [0 if frame.colours is None else frame.colours[0] & 255 for frame in frames] == [1, 2, 0, 4, 5]


def test_soil_that_a_leaf_hides_from_the_colour_camera_gets_no_colour(pose):
    poses, beside = PoseTree(), header(SECOND, "colour")
    poses.add_tf(message(TF, transforms=[transform_message(0, "camera", "colour", pose([0.05, 0, 0]))]), static=True)
    leaf = (COLUMN >= 20) & (COLUMN < 30)
    depth = image(np.where(leaf, 500, 1000).astype("<u2"), "16UC1")
    picture = np.where(np.roll(leaf, -8, axis=1)[..., None], [0, 200, 0], [120, 80, 40]).astype(np.uint8)
    messages = (DEPTH_INFO, info()), (COLOUR_INFO, info(beside)), (DEPTH, depth)
    sensor = Sensor(DEPTH, DEPTH_INFO, COLOUR, COLOUR_INFO)
    (frame,), _ = read(sensor, *messages, (COLOUR, image(picture, "rgb8", beside)), poses=poses)
    green = channels(frame.colours)[..., 1]
    assert (green[leaf] == 200).all() and (green[:, 4:16] == 80).all() and (green[:, 30:] == 80).all()
    assert not green[:, :4].any() and not green[:, 16:20].any()


def test_a_laser_scan_keeps_its_beams_and_their_times():
    limits = {"angle_min": np.pi / 2, "angle_increment": -np.pi / 2, "range_min": 0.1, "range_max": 5}
    ranges = np.float32([1, 2, np.inf, 0.05, 9])
    scan = message("sensor_msgs/LaserScan", header=HEAD, time_increment=0.001, ranges=ranges, **limits)
    (frame,), _ = read(Sensor("/scan"), ("/scan", scan))
    assert pytest.approx(np.array([[0, 1, 0], [2, 0, 0]]), abs=1e-6) == frame.xyz[:, :2].T
    assert np.isnan(frame.xyz[:, 2:]).all() and frame.times == pytest.approx(np.arange(5) / 1000)


@pytest.mark.parametrize("bend", [0, 0.3], ids=["pinhole", "lens"])
def test_an_unordered_cloud_keeps_its_colours_and_loses_the_pixels_that_fly_between_rows(pose, bend):
    rays = RAYS * np.array([1 + bend * (RAYS[0] ** 2 + RAYS[1] ** 2)] * 2 + [RAYS[2]])
    points = np.moveaxis(rays * np.select([ROW < 10, ROW == 10], [0.5, 0.75], 1.0), 0, -1).astype(np.float32)
    sent = ((ROW < 14) | (COLUMN < 20) | (COLUMN > 26)) & (ROW != 20)
    rgb = (1 + ROW * 256 + COLUMN).astype(np.uint32)
    (frame,), _ = read(Sensor("/points"), ("/points", cloud_message(HEAD, points[sent], rgb=rgb[sent].view("f4"))))
    if not bend:
        assert np.array_equal(frame.colours.reshape(32, 48), np.where(sent, rgb | 0xFF000000, 0))
    poses = PoseTree()
    poses.add_tf(message(TF, transforms=[transform_message(0, "map", "camera", pose([0, 0, 1]))]), static=True)
    intake = Intake(poses, MappingSettings(level=False))
    intake.add(frame)
    (posed,) = intake.ready(closing=True)
    assert set(posed.xyz[2, posed.keep].tolist()) == {0.5, 1.0} and posed.keep.sum() == sent.sum() - 48


def as_depth(messages, topic=DEPTH, frame="camera", encoding="32FC1", **fields):
    """Return a drive's clouds as a depth camera's images and their CameraInfo."""
    sent = []
    for _, stamp, cloud in (each for each in messages if each[0] == "/points"):
        head = header(stamp_of(cloud.header.stamp), frame)
        sent.append((topic, stamp, image(RGB if encoding == "rgb8" else read_fields(cloud)["z"], encoding, head)))
        sent.append((topic.rpartition("/")[0] + "/camera_info", stamp, info(head, **fields)))
    return sent


def poses_of(messages):
    return [each for each in messages if each[0].startswith("/tf")]


def test_a_bag_of_depth_images_gives_the_map_of_its_clouds(Drive, record, fuse, clean):
    messages = Drive().messages()
    mapped = fuse(record(poses_of(messages) + as_depth(messages) + as_depth(messages, COLOUR, encoding="rgb8")))
    assert mapped.notes == [f"fusing {DEPTH} with the colours of {COLOUR} in 'map'"]
    assert len(mapped.points) == pytest.approx(len(clean), rel=0.01) and np.abs(mapped.points[:, 2]).max() < 1e-3


def test_one_form_of_each_camera_is_chosen(Drive, pose, record):
    drive, aligned = Drive(seconds=0.3), "/camera/aligned_depth_to_color/image_raw"
    messages = drive.messages()
    start, mounts = messages[0][1], {"colour": [0.015, 0, 0], "right": [0.4, 0, 0]}
    messages += [("/tf_static", start, drive.tf(0, "camera", name, pose(place))) for name, place in mounts.items()]
    scan = message("sensor_msgs/LaserScan", header=header(start, "base_link"), ranges=np.ones(9, "f4"))
    others = [("/scan", start, scan), *as_depth(messages, COLOUR, "colour", "rgb8")]
    others += as_depth(messages, aligned, "colour") + as_depth(messages, "/right/stereo/image_raw", "right")
    others += as_depth(messages, "/camera/confidence/confidence_map") + as_depth(messages, "/lost/depth/image", "lost")
    with Bag(record(messages + as_depth(messages) + others)) as bag:
        plan = survey(bag, MappingSettings())
        assert plan.sensors == [
            Sensor(DEPTH, DEPTH_INFO, COLOUR, COLOUR_INFO),
            Sensor("/right/stereo/image_raw", "/right/stereo/camera_info"),
        ]
        assert f"leaving out {aligned}, /points, /scan;" in plan.notes[0] and "'lost'" in plan.notes[1]
        assert survey(bag, MappingSettings(topics=[aligned])).sensors[0].colour == COLOUR
        assert survey(bag, MappingSettings(topics=["/points"])).sensors == [Sensor("/points")]
    with Bag(record([*poses_of(messages), others[0]])) as bag:
        assert survey(bag, MappingSettings()).sensors == [Sensor("/scan")]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (None, f"no CameraInfo; publish and record {DEPTH_INFO}"),
        ({"encoding": "rgb8"}, "encoding 'rgb8' is not depth; record"),
        ({"width": 96, "height": 64}, f"48x32, but its CameraInfo {DEPTH_INFO} says 96x64; record"),
        ({"focal": 0.0}, "no focal length; calibrate"),
    ],
)
def test_a_depth_image_that_cannot_be_used_is_explained_and_spoils_no_cloud(Drive, record, fuse, fields, words):
    messages = Drive(seconds=0.3).messages()
    faulty = as_depth(messages, **fields) if fields else as_depth(messages)[::2]
    with pytest.raises(InputError, match=f"{DEPTH}: .*{words}"):
        fuse(record(poses_of(messages) + faulty))
    notes = fuse(record(messages + faulty)).notes
    assert notes[0] == "fusing /points in 'map'" and words in notes[1]


def test_live_a_missing_camera_info_is_named_and_the_camera_is_taken_once_it_comes():
    listener, depth = Listener(PoseTree(), 10**6), DEPTHS["mm"]
    listener.offer([DEPTH], [DEPTH])
    assert not [*listener.add(DEPTH, IMAGE, depth, 0), *listener.advance(closing=True)]
    assert listener.choice.faults == [f"{DEPTH}: it has no CameraInfo; publish and record {DEPTH_INFO} with it"]
    listener.offer([DEPTH, DEPTH_INFO], [DEPTH])
    frames = [*listener.add(DEPTH, IMAGE, depth, 0), *listener.add(DEPTH_INFO, CAMERA_INFO, info(), 0)]
    assert len([*frames, *listener.advance(closing=True)]) == 1 and not listener.choice.faults


def test_a_vendors_type_is_answered_with_its_drivers_setting(tmp_path, fuse):
    with rosbag2.Writer(tmp_path / "bag", version=9) as writer:
        kind = "livox_ros_driver2/msg/CustomMsg"
        writer.write(writer.add_connection("/livox/lidar", kind, msgdef="uint8 a", rihs01="RIHS01_0"), 1, b"odd")
    for topics in ([], ["/livox/lidar"]):
        with pytest.raises(InputError, match=r"/livox/lidar is a livox.*xfer_format: 0"):
            fuse(tmp_path / "bag", topics=topics)
