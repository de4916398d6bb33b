"""Sensors' messages in, frames out. Depth and colour are paired by their stamps, so a bag and a live drive agree."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plant_perception.errors import InputError
from plant_perception.io.cameras import Camera, read_camera
from plant_perception.io.images import read_colours, read_depth
from plant_perception.io.laser_scan import read_scan
from plant_perception.io.messages import SECOND, frame_of, stamp_of
from plant_perception.io.pointcloud2 import Frame, read_frame
from plant_perception.mapping.clocks import SensorClock
from plant_perception.mapping.pixel_grid import on_pixel_grid
from plant_perception.mapping.poses import CLOCK_JUMP, NoPose, PoseTree
from plant_perception.mapping.topics import info_beside, is_rectified

COLOUR_LAG = SECOND  # by which a colour image may arrive before or after its depth image
SIMULTANEOUS = SECOND // 25  # over half a period at 15 Hz, so that streams which run free still pair
MOST_IMAGES = 120  # that wait on one topic, should its stamps stand still
POWER_ON = "the stamps of {} count from its power-on, and are put on the poses' clock; PTP or PPS would be more exact"


@dataclass(frozen=True)
class Sensor:
    """The topics that make one sensor's frames. Only a depth image has more than the first."""

    topic: str
    info: str = ""
    colour: str = ""
    colour_info: str = ""

    @property
    def topics(self) -> set[str]:
        return {self.topic, self.info, self.colour, self.colour_info} - {""}

    def __str__(self) -> str:
        return self.topic + (f" with the colours of {self.colour}" if self.colour else "")


class FrameReader:
    def __init__(self, poses: PoseTree, max_points: int) -> None:
        self.sensors: Sequence[Sensor] = ()
        self.infos: dict[str, Any] = {}  # the latest CameraInfo, by topic
        self.refused: Counter[str] = Counter()  # frames, by topic and cause
        self.notes: dict[str, None] = {}  # for the user, in order and each once
        self._poses, self._max_points = poses, max_points
        self._waiting: dict[str, deque[tuple[Any, int]]] = defaultdict(deque)  # with the times of their arrival
        self._colours: dict[str, deque[Any]] = defaultdict(lambda: deque(maxlen=MOST_IMAGES))
        self._clocks: dict[str, SensorClock] = defaultdict(lambda: SensorClock(poses))

    def add(self, topic: str, content: Any, received: int) -> Iterator[Frame]:
        """Take a message that arrived at the given time, and yield the frames that are whole by now."""
        if any(topic == sensor.colour for sensor in self.sensors):
            images = self._colours[topic]
            images.append(content)
            while abs(_stamp(content) - _stamp(images[0])) > 2 * COLOUR_LAG:
                images.popleft()
        for sensor in self.sensors:
            if topic in (sensor.info, sensor.colour_info):
                self.infos[topic] = content
            elif topic == sensor.topic:
                waiting = self._waiting[topic]
                if waiting and abs(_stamp(content) - _stamp(waiting[-1][0])) > CLOCK_JUMP:
                    yield from self._release(sensor, closing=True)
                waiting.append((content, received))
            yield from self._release(sensor)

    def finish(self) -> Iterator[Frame]:
        """Yield the frames that still wait."""
        for sensor in self.sensors:
            yield from self._release(sensor, closing=True)

    def _release(self, sensor: Sensor, closing: bool = False) -> Iterator[Frame]:
        waiting, clock = self._waiting[sensor.topic], self._clocks[sensor.topic]
        while waiting and (closing or not self._awaits_colour(sensor)):
            content, received = waiting.popleft()
            try:
                frame = self._read(sensor, content)
            except InputError as error:
                self.refused[f"{sensor.topic}: {error}"] += 1
            else:
                yield from clock.add(frame, received)
        if closing:
            yield from clock.finish()
        if clock.offset is not None:
            self.notes[POWER_ON.format(sensor.topic)] = None

    def _awaits_colour(self, sensor: Sensor) -> bool:
        if not sensor.colour:
            return False
        waiting, images = self._waiting[sensor.topic], self._colours[sensor.colour]
        stamp = _stamp(waiting[0][0])
        patient = _stamp(waiting[-1][0]) - stamp < COLOUR_LAG and len(waiting) < MOST_IMAGES
        return patient and not (images and 0 <= _stamp(images[-1]) - stamp < CLOCK_JUMP)

    def _read(self, sensor: Sensor, content: Any) -> Frame:
        if hasattr(content, "ranges"):
            return read_scan(sensor.topic, content)
        if not sensor.info:
            return on_pixel_grid(read_frame(sensor.topic, content, self._max_points))
        info = self.infos.get(sensor.info)
        depth, camera = depth_with_camera(sensor.topic, content, sensor.info, info, self._max_points)
        frame = Frame(sensor.topic, frame_of(content), _stamp(content), camera.points(depth), camera.width)
        image = min(self._colours[sensor.colour], key=lambda each: abs(_stamp(each) - frame.stamp), default=None)
        if image is not None and abs(_stamp(image) - frame.stamp) <= SIMULTANEOUS:
            try:
                return replace(frame, colours=self._paint(sensor, frame, camera, image))
            except (InputError, NoPose) as error:
                self.notes[f"frames have no colour from {sensor.colour}: {error}"] = None
        return frame

    def _paint(self, sensor: Sensor, frame: Frame, camera: Camera, image: Any) -> np.ndarray:
        colours, aligned = read_colours(image, self._max_points), frame_of(image) == frame.frame_id
        if aligned and not sensor.colour_info and colours.shape == (camera.height, camera.width):
            return colours.ravel()
        lens = _camera_of(sensor.colour, colours, sensor.colour_info, self.infos.get(sensor.colour_info))
        if aligned and lens == camera:
            return colours.ravel()
        pose = self._poses.lookup(frame_of(image), frame.frame_id, [frame.stamp])[0]
        return lens.colours_at(frame.xyz, pose, colours, camera.pinhole[0])


def depth_with_camera(topic: str, image: Any, info_topic: str, info: Any, max_points: int) -> tuple[np.ndarray, Camera]:
    """Return a depth image in metres and its camera. Raises InputError with the mend."""
    depth = read_depth(image, max_points)
    return depth, _camera_of(topic, depth, info_topic, info)


def _camera_of(topic: str, pixels: np.ndarray, info_topic: str, info: Any) -> Camera:
    if info is None:
        raise InputError(f"it has no CameraInfo; publish and record {info_topic or info_beside(topic)[0]} with it")
    try:
        camera = read_camera(info, is_rectified(topic))
    except InputError as error:
        raise InputError(f"its CameraInfo {info_topic} {error}") from error
    if pixels.shape != (camera.height, camera.width):
        raise InputError(
            f"its size is {pixels.shape[1]}x{pixels.shape[0]}, but its CameraInfo {info_topic} says "
            f"{camera.width}x{camera.height}; record the CameraInfo of this very image, or resize both together"
        )
    return camera


def _stamp(content: Any) -> int:
    return stamp_of(content.header.stamp)
