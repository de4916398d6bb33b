"""The `mapper` node: frames and poses in, stretches out."""

import json
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.duration import Duration
from tf2_msgs.msg import TFMessage

from plant_perception import msg
from plant_perception.config import MappingSettings, NodeSettings
from plant_perception.errors import InputError
from plant_perception.io.bag_writer import transform_message
from plant_perception.io.messages import ODOMETRY, TF, deserialise, header, message, serialise
from plant_perception.io.pointcloud2 import Frame
from plant_perception.io.writing import StorageError, replacing
from plant_perception.mapping.listening import Listener
from plant_perception.mapping.mapper import Mapper
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.rehearsal import warm_up
from plant_perception.model import Cloud, Stretch
from plant_perception.nodes.base import PerceptionNode
from plant_perception.nodes.inlet import Inlet
from plant_perception.nodes.running import run
from plant_perception.nodes.sensor_inlets import SensorInlets
from plant_perception.publishing.stretches import stretch_message
from plant_perception.publishing.visits import time_at
from plant_perception.store.calibrations import describe, latest_calibrations

KEPT_STRETCHES = 8  # for a phenotyper that restarts
POSE_DEPTH = 1000
POSE_ROOM = 1.25  # backlogs; poses are still taken when frames are not


@dataclass
class _OpenVisit:
    site: str
    start: int  # ns
    sequence: int = 0  # of the next stretch
    stamps: dict[str, int] = field(default_factory=dict)


class MapperNode(PerceptionNode):
    def __init__(self) -> None:
        super().__init__("mapper", ["site", *MappingSettings.model_fields, *NodeSettings.model_fields])
        self._stretches = self.latched(msg.Stretch, "stretches", KEPT_STRETCHES)
        self._poses = PoseTree()
        self._mapper = Mapper(self._poses, self.settings)
        self._visit: _OpenVisit | None = None
        self._fused, self._unposed, self._refused, self._saved = 0, 0, 0, 0.0
        self._listener = Listener(self._poses, self.settings.max_frame_points)
        self._sensors: SensorInlets | None = None
        self._pose_inlets: list[Inlet] = []
        self._level_frame: Any = None  # its publisher, once a frame has been levelled
        self._said: set[str] = set()
        self._ignored = 0
        self._suspects: dict[str, Frame] = {}  # by topic

    @property
    def _memo(self) -> Path:
        """Where the open visit is noted for the next process."""
        return Path(self.settings.study).expanduser() / f"{self.get_fully_qualified_name().replace('/', '.')}.json"

    def subscribe(self) -> list[Inlet]:
        self._listener = Listener(self._poses, self.settings.max_frame_points)
        self._sensors = SensorInlets(self, self.settings.topics, self._taker, self._offer)
        self._sensors.follow(())
        moving, fixed = (self.queued(partial(self._add_tf, static), POSE_ROOM) for static in (False, True))
        self._pose_inlets = poses = [
            Inlet(self, TFMessage, "/tf", moving, POSE_DEPTH),
            Inlet(self, TFMessage, "/tf_static", fixed, 100, True),
        ]
        if self.settings.odometry:
            from nav_msgs.msg import Odometry

            take = self.queued(self._add_odometry, POSE_ROOM)
            poses.append(Inlet(self, Odometry, self.settings.odometry, take, POSE_DEPTH))
        return self._sensors.inlets + poses

    def follow(self) -> None:
        if self.inlets and self._sensors:
            self._sensors.follow(self._listener.unused)
            self.inlets = self._sensors.inlets + self._pose_inlets
        super().follow()

    def prepare(self) -> None:
        with suppress(OSError, ValueError, TypeError, KeyError):  # no note is no open visit
            memo, age = json.loads(self._memo.read_text()), time.time() - self._memo.stat().st_mtime
            carries_on = abs(age) < self.settings.visit_silence and memo["configured"] == self.settings.site
            if carries_on:
                self.gate.site, self.gate.held = memo["site"], memo["held"]
            self._open(_OpenVisit(**memo["visit"]))
            if not carries_on:
                self.end_visit()
        warm_up()
        self.gate.hear()

    def tick(self) -> None:
        self._admit(self._listener.advance())
        super().tick()
        if self.gate.heard > self._saved - 1 and time.monotonic() > self._saved + 1:
            self._save()

    def end_visit(self) -> bool:
        self._admit(self._listener.advance(closing=True))
        return self._close_visit()

    def _close_visit(self) -> bool:
        if not self._visit:
            return False
        self._publish(self._mapper.finish())
        self._publish([Stretch(Cloud(np.empty((0, 3))), sequence=self._visit.sequence)], last=True)
        self.get_logger().info(f"the visit to {self._visit.site} has ended, with {self._mapper.fused} frames")
        if self._mapper.blur is not None:
            self.get_logger().info(f"its map's blur was {1000 * self._mapper.blur:.1f} mm")
        for calibration in self._mapper.calibrations:
            self.get_logger().info(describe(calibration))
        self._fused, self._mapper.fused = self._fused + self._mapper.fused, 0
        self._visit, self.gate.stamps = None, {}
        self._save()
        return True

    def leave_visit(self) -> None:
        self.end_visit()
        self._stretches.wait_for_all_acked(Duration(seconds=10))

    def status(self) -> tuple[dict[str, object], list[str]]:
        visit, mapper, choice = self._visit, self._mapper, self._listener.choice
        idle = "none; frames are ignored until start_visit" if self.gate.held else "none"
        figures: dict[str, object] = {
            "visit": f"{visit.site} at {time_at(visit.start):%Y-%m-%d %H:%M:%S}" if visit else idle,
            "frame": mapper.frame,
            "voxel size (m)": mapper.voxel_size or "",
            "frames fused": self._fused + mapper.fused,
            "frames waiting for a pose": mapper.waiting,
            "frames without a pose or a point in range": self._unposed,
            "frames refused": self._refused,
            "frames ignored after end_visit": self._ignored,
            "garbled transforms": self._poses.garbled,
            "sensors": ", ".join(map(str, choice.sensors)),
            "notes": " | ".join(self._notes()),
        }
        used = {name for sensor in choice.sensors for name in (sensor.topic, sensor.colour) if name}
        silences = self._sensors.troubles(used) if self._sensors else []
        return figures | self._quality(), [*choice.faults, *silences, *self._poses.conflicts.copy().values()]

    def _notes(self) -> list[str]:
        return [*self._listener.choice.notes, *self._listener.reader.notes.copy(), *self._mapper.notes]

    def _quality(self) -> dict[str, str]:
        blur, calibrations = self._mapper.blur, self._mapper.calibrations
        figures = {} if blur is None else {"blur (mm)": f"{1000 * blur:.1f}"}
        return figures | {f"calibration of {each.sensor}": describe(each) for each in calibrations}

    def _add_tf(self, static: bool, _: str, raw: bytes) -> None:
        self._poses.add_tf(deserialise(raw, TF), static)
        self._advance()

    def _add_odometry(self, _: str, raw: bytes) -> None:
        self._poses.add_odometry(deserialise(raw, ODOMETRY))
        self._advance()

    def _advance(self) -> None:
        if self._visit:
            self._publish(self._mapper.advance())

    def _offer(self, topics: list[str], named: list[str]) -> None:
        if self.worker:
            self.worker.submit(partial(self._listener.offer, topics, named))

    def _taker(self, kind: str) -> Callable[[str, bytes], None]:
        take = self.queued(partial(self._add_message, kind))
        return lambda topic, raw: take(topic, raw, self.get_clock().now().nanoseconds)

    def _add_message(self, kind: str, topic: str, raw: bytes, received: int) -> None:
        try:
            content = deserialise(raw, kind)
        except InputError as error:
            self._listener.reader.refused[f"{topic}: {error}"] += 1
            return
        self._admit(self._listener.add(topic, kind, content, received))
        if self._listener.measures(topic):
            self.gate.hear()

    def _admit(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            self._add_frame(frame)
        while self._listener.reader.refused:
            cause, count = self._listener.reader.refused.popitem()
            self._refused += count
            self.warn(cause)

    def _add_frame(self, frame: Frame) -> None:
        topic = frame.topic
        suspect = self._suspects.pop(topic, None)
        if not self.gate.breaks(topic, frame.stamp):
            frames = [frame]
        elif suspect and self.gate.follows(suspect.stamp, frame.stamp):
            self._close_visit()
            frames, suspect = [suspect, frame], None
        else:  # one odd stamp is a driver's slip, until the next frame confirms that the clock has jumped
            frames, self._suspects[topic] = [], frame
        if suspect:
            self._refused += 1
            self.warn(f"{topic}: a frame is dropped, since its stamp is far from those before and after it")
        for frame in frames:
            self._fuse(frame)

    def _fuse(self, frame: Frame) -> None:
        if self.gate.held:
            self._ignored += 1
            self.warn("frames are ignored since end_visit; call start_visit to begin the next visit")
            return
        if not self._visit:
            self._open(_OpenVisit(self.gate.site, frame.stamp))
        self.gate.stamps[frame.topic] = frame.stamp
        self._publish(self._mapper.add(frame))

    def _open(self, visit: _OpenVisit) -> None:
        self._visit, self.gate.stamps = visit, visit.stamps
        settings = self.settings.model_copy(update={"topics": self._listener.expected})
        earlier = latest_calibrations(Path(settings.study).expanduser(), visit.site, time_at(visit.start))
        self._mapper, self._said = Mapper(self._poses, settings, visit.sequence, earlier), set()
        self._save()
        self.get_logger().info(f"visiting {visit.site}, since {time_at(visit.start):%Y-%m-%d %H:%M:%S}")

    def _publish(self, stretches: list[Stretch], last: bool = False) -> None:
        assert self._visit
        while self._mapper.dropped:
            cause, count = self._mapper.dropped.popitem()
            self._unposed += count
            self.warn(f"frames are dropped on {cause}")
        for note in self._notes():
            if note not in self._said:
                self._said.add(note)
                self.get_logger().info(note)
                self._publish_level_frame()
        for stretch in stretches:
            self._visit.sequence = stretch.sequence + 1
            self._save()  # first, so that no number is used twice
            where = header(max(self._visit.stamps.values(), default=self._visit.start), self._mapper.frame)
            content = stretch_message(stretch, where, self._visit.site, time_at(self._visit.start), last)
            self._stretches.publish(serialise(content))

    def _publish_level_frame(self) -> None:
        """Link the frame of the results to the robot's tree, so that RViz can show both."""
        intake = self._mapper.intake
        if intake.frame != intake.world:
            self._level_frame = self._level_frame or self.latched(TFMessage, "/tf_static", 1)
            link = transform_message(0, intake.world, intake.frame, intake.leveller.turn.T)
            self._level_frame.publish(serialise(message(TF, transforms=[link])))

    def _save(self) -> None:
        self._saved = time.monotonic()
        memo: dict[str, Any] = {"configured": self.settings.site, "site": self.gate.site, "held": self.gate.held}
        try:
            with replacing(self._memo) as path:
                path.write_text(json.dumps(memo | {"visit": self._visit and asdict(self._visit)}))
        except StorageError as error:  # mapping can go on; only a restart would begin a new visit
            self.report(error)


def main() -> None:
    run(MapperNode)
