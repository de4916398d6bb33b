"""A simulated sensor's points as the messages that its driver would send, by topic."""

from typing import Any

import numpy as np

from plant_perception.io.messages import header, message
from plant_perception.io.pointcloud2 import cloud_message
from plant_perception.model import NOT_PLANT, STEM
from plant_perception.synthesis.sensors import Sensor
from plant_perception.synthesis.surfels import Surfels

LASER = np.eye(4)[:, [2, 0, 1, 3]]  # a LaserScan's frame in the optical one: +X ahead, and its fan about +Z
LASER_RANGES = (0.05, 10.0)  # m
SOIL, STALK, LEAF, SKY = (125, 95, 70), (140, 165, 80), (60, 135, 55), (200, 215, 235)
SHADE = 0.6  # of its colour, on a surface that stands upright


def optical_frame(name: str) -> str:
    return f"{name}_optical"


def colours_of(scene: Surfels) -> np.ndarray:
    """Return the (N + 1, 3) colours of the discs, lit from above, and last that of a ray which hits nothing."""
    kinds = (scene.organs != NOT_PLANT).astype(np.uint8) + (scene.organs > STEM)
    light = SHADE + (1 - SHADE) * np.abs(scene.normals[:, 2:], dtype=np.float32)
    return np.vstack([np.array([SOIL, STALK, LEAF], np.float32)[kinds] * light, np.array([SKY], np.float32)]).astype(
        np.uint8
    )


def cloud(name: str, stamp: int, points: np.ndarray) -> dict[str, Any]:
    return {f"/{name}/points": cloud_message(header(stamp, optical_frame(name)), points)}


def laser_scan(name: str, stamp: int, sensor: Sensor, points: np.ndarray) -> dict[str, Any]:
    half, (least, most) = sensor.pitch[0] * (sensor.columns - 1) / 2, LASER_RANGES
    scan = message(
        "sensor_msgs/LaserScan",
        header=header(stamp, f"{name}_laser"),
        angle_min=-half,
        angle_max=half,
        angle_increment=sensor.pitch[0],
        range_min=least,
        range_max=most,
        ranges=np.nan_to_num(np.linalg.norm(points[0], axis=1), nan=np.inf),
    )
    return {f"/{name}/scan": scan}


def images(name: str, stamp: int, sensor: Sensor, points: np.ndarray, colours: np.ndarray) -> dict[str, Any]:
    """Give depth in millimetres and colour, as a RealSense does that aligns the one to the other."""
    shared = {"header": header(stamp, optical_frame(name)), "height": sensor.rows, "width": sensor.columns}
    (across, down), middle = sensor.pitch, ((sensor.columns - 1) / 2, (sensor.rows - 1) / 2)
    projection = np.array([[1 / across, 0, middle[0], 0], [0, 1 / down, middle[1], 0], [0, 0, 1, 0]])
    info = message(
        "sensor_msgs/CameraInfo",
        distortion_model="plumb_bob",
        d=np.array([*sensor.distortion, 0.0]),
        k=projection[:, :3].ravel(),
        r=np.eye(3).ravel(),
        p=projection.ravel(),
        **shared,
    )
    depth = np.rint(1000 * np.nan_to_num(points[..., 2])).astype("<u2")
    sent = {}
    for stream, encoding, pixels in (("color", "rgb8", colours), ("aligned_depth_to_color", "16UC1", depth)):
        sent[f"/{name}/{stream}/camera_info"] = info
        sent[f"/{name}/{stream}/image_raw"] = message(
            "sensor_msgs/Image", encoding=encoding, step=pixels[0].nbytes, data=pixels.ravel().view(np.uint8), **shared
        )
    return sent
