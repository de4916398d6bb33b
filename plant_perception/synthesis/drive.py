"""A robot that drives along a scene and records a bag."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from plant_perception.io.bag_writer import BagWriter
from plant_perception.synthesis.sensors import DEPTH_CAMERA, LIDAR, LINE_SCANNER, Sensor, looking
from plant_perception.synthesis.surfels import Surfels

POSE_RATE = 50  # Hz
OVERRUN = 0.45  # m driven before the first plant and after the last


@dataclass(frozen=True)
class Robot:
    sensor: Sensor
    mounts: Mapping[str, np.ndarray]  # the (4, 4) pose of each sensor on a robot that is centred over the row
    frame_rate: float  # Hz, of each sensor
    speed: float  # m/s
    sight: float  # m ahead and behind within which the sensors can hit anything
    swath: float  # m of soil that they see across the row
    detail: float  # m between the discs of a scene that looks smooth to them
    sway: float = 0.008  # radians


def _mount(side: float, height: float, aim: float, down: tuple[float, float, float] = (1, 0, 0)) -> np.ndarray:
    return looking(np.array([0, side, height]), np.array([0, 0, aim]), down)


ROBOTS = {
    "depth_camera": Robot(
        DEPTH_CAMERA, {"left": _mount(0.35, 0.9, 0.1), "right": _mount(-0.35, 0.9, 0.1)}, 5, 0.3, 0.8, 1.2, 0.002
    ),
    # It spins about the direction of travel, tipped forward, in the lane beside the row.
    "lidar": Robot(LIDAR, {"lidar": _mount(0.75, 1.3, 1.3, down=(1, 0, -0.3))}, 10, 0.5, 3.0, 3.0, 0.006),
    "line_scanner": Robot(LINE_SCANNER, {"scanner": _mount(0, 1.1, 0)}, 150, 0.2, 0.03, 0.9, 0.0015, sway=0.002),
}


def record(
    path: Path,
    scene: Surfels,
    robot: Robot,
    time: datetime,
    *,
    seed: int = 0,
    backwards: bool = False,
    on_progress: Callable[[float], None] | None = None,
) -> Surfels:
    """Drive along X past the scene's plants, write the bag, and return the part of the scene that was seen."""
    rng, start = np.random.default_rng(seed), round(time.timestamp()) * 10**9
    scene = scene[np.argsort(scene.points[:, 0])]
    along = scene.points[:, 0].copy()
    first, last = along[scene.plants > 0][[0, -1]] + [-OVERRUN, OVERRUN]
    duration = (last - first) / robot.speed

    def pose(t: float) -> np.ndarray:
        angles = robot.sway * np.sin(np.array([4.3, 6.1, 1.1]) * t) + [0, 0, np.pi * backwards]
        position = [last - robot.speed * t if backwards else first + robot.speed * t, 0.015 * np.sin(0.9 * t), 0]
        return np.vstack([np.column_stack([Rotation.from_euler("xyz", angles).as_matrix(), position]), [0, 0, 0, 1]])

    events = [(t, "") for t in np.arange(0, duration + 2 / POSE_RATE, 1 / POSE_RATE)]
    for turn, name in enumerate(robot.mounts):
        events += [
            (t, name)
            for t in np.arange((turn + 0.4) / len(robot.mounts), duration * robot.frame_rate) / robot.frame_rate
        ]
    was_seen = np.zeros(len(scene), bool)
    with BagWriter(path) as bag:
        for name, mount in robot.mounts.items():
            bag.write_mount(start, "base_link", f"{name}_optical", mount)
        for t, name in sorted(events):
            stamp, body = start + round(t * 1e9), pose(t)
            if not name:
                bag.write_pose(stamp, "map", "base_link", body)
                continue
            near = slice(*np.searchsorted(along, [body[0, 3] - robot.sight, body[0, 3] + robot.sight]))
            points, seen = robot.sensor.scan(rng, scene[near], body @ robot.mounts[name])
            bag.write_frame(f"/{name}/points", stamp, f"{name}_optical", points)
            was_seen[near][seen[seen >= 0]] = True
            if on_progress:
                on_progress(t / duration)
    return scene[was_seen]
