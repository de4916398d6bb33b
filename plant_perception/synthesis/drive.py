"""A robot that drives along a scene. What it sends goes into a bag, or straight into a mapper."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from plant_perception.io.bag_writer import BagWriter, transform_message
from plant_perception.io.messages import SECOND, TF, message
from plant_perception.io.pointcloud2 import Frame
from plant_perception.mapping.mapper import Mapper
from plant_perception.model import Stretch
from plant_perception.synthesis import drivers
from plant_perception.synthesis.faults import PERFECT, Faults
from plant_perception.synthesis.route import Route, displaced
from plant_perception.synthesis.sensors import DEPTH_CAMERA, LIDAR, LINE_SCANNER, Sensor, looking
from plant_perception.synthesis.surfels import Surfels
from plant_perception.synthesis.wind import Wind

WORLD, BODY = "map", "base_link"
POSE_RATE, SECOND_POSE_RATE = 50, 31  # Hz
OVERRUN = 0.45  # m driven before the first plant and after the last
UPTIME = 412 * SECOND  # of a sensor whose stamps count from power-on, when the drive starts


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


@dataclass(frozen=True)
class Fix:
    """What the localisation says."""

    stamp: int  # ns
    pose: np.ndarray  # (4, 4) of the body in the world


@dataclass(frozen=True)
class Shot:
    """What a sensor sends, and the truth behind it."""

    name: str
    stamp: int  # ns, by the sensor's own clock
    arrival: int  # ns, by the robot's
    points: np.ndarray  # (rows, columns, 3) in its optical frame; NaN for no return
    discs: np.ndarray  # (rows, columns) the row of the drive's scene behind each point, or -1
    time: float  # s after the start at which it was really taken
    true_pose: np.ndarray  # (4, 4) of its optical frame in the world

    @property
    def topic(self) -> str:
        return f"/{self.name}/points"

    def frame(self) -> Frame:
        xyz = np.ascontiguousarray(self.points.reshape(-1, 3).T)
        return Frame(self.topic, drivers.optical_frame(self.name), self.stamp, xyz, self.points.shape[1])


class Drive:
    """A drive along X past a scene's plants, or from end to end of a scene that has none."""

    def __init__(
        self,
        scene: Surfels,
        robot: Robot,
        time: datetime,
        *,
        faults: Faults = PERFECT,
        seed: int = 0,
        backwards: bool = False,
    ) -> None:
        self.robot, self.faults, self.seed = robot, faults, seed
        self.start = round(time.timestamp()) * SECOND
        self.scene = scene[np.argsort(scene.points[:, 0])]
        self.was_seen = np.zeros(len(scene), bool)  # by the shots so far
        self._along = self.scene.points[:, 0].copy()
        crop = self._along[self.scene.plants > 0]
        first, last = crop[[0, -1]] + [-OVERRUN, OVERRUN] if len(crop) else self._along[[0, -1]]
        rng = np.random.default_rng([seed, 1])
        self.route = Route(rng, (last, first) if backwards else (first, last), robot.speed, robot.sway, faults)
        self._wind = Wind(rng, self.scene, faults.bend, faults.flap) if faults.bend or faults.flap else None
        errors = dict(zip(robot.mounts, faults.mount_errors, strict=False))
        self.true_mounts = {
            name: displaced(mount, np.array(errors.get(name, np.zeros(6)))) for name, mount in robot.mounts.items()
        }
        self.delays = dict.fromkeys(robot.mounts, 0.0) | dict(zip(robot.mounts, faults.delays, strict=False))

    def events(self) -> Iterator[Fix | Shot]:
        """Yield the poses and frames in the order in which they arrive."""
        robot, rng = self.robot, np.random.default_rng(self.seed)
        fixes = self._fixes()
        shots: list[tuple[int, str, float, np.ndarray]] = []
        for turn, name in enumerate(robot.mounts):
            counts = np.arange((turn + 0.4) / len(robot.mounts), self.route.duration * robot.frame_rate)
            times = counts / robot.frame_rate
            arrivals = map(self._stamp, times + max(self.delays[name], 0))
            shots += zip(arrivals, [name] * len(times), times, self.route.true(times), strict=True)
        for arrival, name, time, body in sorted(shots, key=lambda shot: shot[:2]):
            while fixes and fixes[-1].stamp <= arrival:
                yield fixes.pop()
            yield self._shoot(rng, name, arrival, time, body)
        yield from reversed(fixes)

    def feed(self, mapper: Mapper) -> Iterator[Stretch]:
        """Give a mapper the whole drive as clouds and tf, without a bag, and yield its stretches."""

        def tell(stamp: int, parent: str, child: str, pose: np.ndarray) -> None:
            links = message(TF, transforms=[transform_message(stamp, parent, child, pose)])
            mapper.intake.poses.add_tf(links, static=parent == BODY)

        for name, mount in self.robot.mounts.items():
            tell(self.start, BODY, drivers.optical_frame(name), mount)
        for event in self.events():
            if isinstance(event, Fix):
                tell(event.stamp, WORLD, BODY, event.pose)
            else:
                yield from mapper.add(event.frame())
        yield from mapper.finish()

    def _stamp(self, time: float) -> int:
        return self.start + round(time * SECOND)

    def _fixes(self) -> list[Fix]:
        """Return poses for all the stamps that the sensors will give, the latest first."""
        spare = max(map(abs, self.delays.values()))
        times = np.arange(-spare, self.route.duration + spare + 2 / POSE_RATE, 1 / POSE_RATE)
        fixes = list(map(Fix, map(self._stamp, times), self.route.reported(times)))
        if self.faults.second_publisher:
            times = np.arange(times[0] + 0.3 / POSE_RATE, times[-1], 1 / SECOND_POSE_RATE)
            poses = self.route.reported(times)
            poses[:, :2, 3] += self.faults.second_publisher / np.sqrt(2)
            fixes += map(Fix, map(self._stamp, times), poses)
        return sorted(fixes, key=lambda fix: -fix.stamp)

    def _shoot(self, rng: np.random.Generator, name: str, arrival: int, time: float, body: np.ndarray) -> Shot:
        robot, pose = self.robot, body @ self.true_mounts[name]
        turned = abs(body[1, 0]) * robot.swath if self.faults.second_pass else 0  # it then looks along the row
        near = slice(*np.searchsorted(self._along, body[0, 3] + np.array([-1, 1]) * (robot.sight + turned)))
        scene = self.scene[near]
        if self._wind:
            scene = replace(scene, points=self._wind.points(near, time))
        points, seen = robot.sensor.scan(rng, scene, pose, self.faults, list(robot.mounts).index(name))
        discs = np.where(seen >= 0, seen + near.start, -1)
        self.was_seen[discs[seen >= 0]] = True
        stamp = self._stamp(time + self.delays[name]) + self.faults.power_on_stamps * (UPTIME - self.start)
        return Shot(name, stamp, arrival, points, discs, time, pose)


def record(
    path: Path,
    scene: Surfels,
    robot: Robot,
    time: datetime,
    *,
    faults: Faults = PERFECT,
    native: bool = False,
    seed: int = 0,
    backwards: bool = False,
    on_progress: Callable[[float], None] | None = None,
) -> Surfels:
    """Write the bag of a drive, and return the part of the scene that was seen.

    If `native`, cameras give depth and colour images and a line scanner gives LaserScan. Otherwise all give clouds.
    """
    if scanning := native and robot.sensor.rows == 1:
        robot = replace(robot, sensor=replace(robot.sensor, spinning=True))  # a LaserScan has even angles
    drive = Drive(scene, robot, time, faults=faults, seed=seed, backwards=backwards)
    colours = drivers.colours_of(drive.scene) if native and robot.sensor.is_camera else None
    with BagWriter(path) as bag:
        for name, mount in robot.mounts.items():
            link = (f"{name}_laser", mount @ drivers.LASER) if scanning else (drivers.optical_frame(name), mount)
            bag.write_mount(drive.start - round(max(map(abs, drive.delays.values())) * SECOND), BODY, *link)
        for event in drive.events():
            if isinstance(event, Fix):
                bag.write_pose(event.stamp, WORLD, BODY, event.pose)
                continue
            if scanning:
                sent = drivers.laser_scan(event.name, event.stamp, robot.sensor, event.points)
            elif colours is not None:
                sent = drivers.images(event.name, event.stamp, robot.sensor, event.points, colours[event.discs])
            else:
                sent = drivers.cloud(event.name, event.stamp, event.points)
            for topic, content in sent.items():
                bag.write(topic, event.arrival, content)
            if on_progress:
                on_progress(event.time / drive.route.duration)
    return drive.scene[drive.was_seen]
