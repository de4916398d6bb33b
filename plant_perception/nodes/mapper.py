"""The `mapper` node: frames and poses in, stretches out."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.duration import Duration
from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage

from plant_perception import msg
from plant_perception.config import MappingSettings, NodeSettings
from plant_perception.errors import InputError
from plant_perception.io.messages import CLOUD, ODOMETRY, TF, deserialise, header, serialise
from plant_perception.io.pointcloud2 import Frame, read_frame
from plant_perception.io.writing import StorageError, replacing
from plant_perception.mapping.mapper import Mapper, warm_up
from plant_perception.mapping.poses import PoseTree
from plant_perception.model import Cloud, Stretch
from plant_perception.nodes.base import PerceptionNode
from plant_perception.nodes.inlet import Inlet
from plant_perception.nodes.running import run
from plant_perception.publishing.stretches import stretch_message
from plant_perception.publishing.visits import time_at

KEPT_STRETCHES = 8  # for a phenotyper that restarts
FRAME_DEPTH, POSE_DEPTH = 60, 1000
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
        self._sensors: list[Inlet] = []
        self._ignored = 0
        self._suspects: dict[str, Frame] = {}  # by topic

    @property
    def _memo(self) -> Path:
        """Where the open visit is noted for the next process."""
        return Path(self.settings.study).expanduser() / f"{self.get_fully_qualified_name().replace('/', '.')}.json"

    def subscribe(self) -> list[Inlet]:
        frames = self.queued(self._add_frame)
        self._sensors = [
            Inlet(self, PointCloud2, name, frames, FRAME_DEPTH) for name in self.settings.topics or ["points"]
        ]
        moving, fixed = (self.queued(partial(self._add_tf, static), POSE_ROOM) for static in (False, True))
        poses = [
            Inlet(self, TFMessage, "/tf", moving, POSE_DEPTH),
            Inlet(self, TFMessage, "/tf_static", fixed, 100, True),
        ]
        if self.settings.odometry:
            from nav_msgs.msg import Odometry

            take = self.queued(self._add_odometry, POSE_ROOM)
            poses.append(Inlet(self, Odometry, self.settings.odometry, take, POSE_DEPTH))
        return self._sensors + poses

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
        super().tick()
        if self.gate.heard > self._saved - 1 and time.monotonic() > self._saved + 1:
            self._save()

    def end_visit(self) -> bool:
        if not self._visit:
            return False
        self._publish(self._mapper.finish())
        self._publish([Stretch(Cloud(np.empty((0, 3))), sequence=self._visit.sequence)], last=True)
        self.get_logger().info(f"the visit to {self._visit.site} has ended, with {self._mapper.fused} frames")
        self._fused, self._mapper.fused = self._fused + self._mapper.fused, 0
        self._visit, self.gate.stamps = None, {}
        self._save()
        return True

    def leave_visit(self) -> None:
        self.end_visit()
        self._stretches.wait_for_all_acked(Duration(seconds=10))

    def status(self) -> tuple[dict[str, object], list[str]]:
        visit, mapper = self._visit, self._mapper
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
        }
        return figures, [cause for inlet in self._sensors if (cause := inlet.silence())]

    def _add_tf(self, static: bool, _: str, raw: bytes) -> None:
        self._poses.add_tf(deserialise(raw, TF), static)
        self._advance()

    def _add_odometry(self, _: str, raw: bytes) -> None:
        self._poses.add_odometry(deserialise(raw, ODOMETRY))
        self._advance()

    def _advance(self) -> None:
        if self._visit:
            self._publish(self._mapper.advance())

    def _add_frame(self, topic: str, raw: bytes) -> None:
        self.gate.hear()
        try:
            frame = read_frame(topic, deserialise(raw, CLOUD), self.settings.max_frame_points)
        except InputError as error:
            self._refused += 1
            self.warn(f"{topic}: {error}")
            return
        suspect = self._suspects.pop(topic, None)
        if not self.gate.breaks(topic, frame.stamp):
            frames = [frame]
        elif suspect and self.gate.follows(suspect.stamp, frame.stamp):
            self.end_visit()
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
        topics = [self.resolve_topic_name(name) for name in self.settings.topics]  # as frames are labelled
        self._mapper = Mapper(self._poses, self.settings.model_copy(update={"topics": topics}), visit.sequence)
        self._save()
        self.get_logger().info(f"visiting {visit.site}, since {time_at(visit.start):%Y-%m-%d %H:%M:%S}")

    def _publish(self, stretches: list[Stretch], last: bool = False) -> None:
        assert self._visit
        while self._mapper.dropped:
            cause, count = self._mapper.dropped.popitem()
            self._unposed += count
            self.warn(f"frames are dropped on {cause}")
        for stretch in stretches:
            self._visit.sequence = stretch.sequence + 1
            self._save()  # first, so that no number is used twice
            where = header(max(self._visit.stamps.values(), default=self._visit.start), self._mapper.frame)
            content = stretch_message(stretch, where, self._visit.site, time_at(self._visit.start), last)
            self._stretches.publish(serialise(content))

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
