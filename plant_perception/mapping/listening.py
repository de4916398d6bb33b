"""The choice of sensors on a live graph, where topics come and go. It is the counterpart of a bag's survey."""

import time
from collections.abc import Collection, Iterator
from typing import Any

from plant_perception.errors import InputError
from plant_perception.io.pointcloud2 import Frame
from plant_perception.mapping.frames import FrameReader
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.sensors import Choice, choose_sensors, has_pose
from plant_perception.mapping.topics import Heard, hear

PATIENCE = 2.0  # s for which messages are kept while the other topics have yet to send their first


class Listener:
    def __init__(self, poses: PoseTree, max_points: int) -> None:
        self.reader, self.choice = FrameReader(poses, max_points), Choice()
        self.unused: frozenset[str] = frozenset()  # topics that need not be taken any longer
        self._poses, self._max_points = poses, max_points
        self._named: Collection[str] = ()
        self._offered: Collection[str] = ()
        self._heard: dict[str, Heard] = {}
        self._kept: list[tuple[str, Any, int]] = []
        self._due: float | None = None  # when to choose, at the latest

    @property
    def expected(self) -> list[str]:
        """The topics whose frames will come."""
        return sorted({sensor.topic for sensor in self.choice.sensors} | ({*self._named} - self._heard.keys()))

    def offer(self, topics: Collection[str], named: Collection[str]) -> None:
        """Learn which topics are listened to, and which of them the user has named."""
        if named != self._named and self._heard:
            self._due = time.monotonic()
        self._offered, self._named = topics, named

    def measures(self, topic: str) -> bool:
        return topic in self.expected or (topic in self._heard and self._heard[topic].measures)

    def add(self, topic: str, kind: str, content: Any, received: int) -> Iterator[Frame]:
        if topic not in self._heard and (first := hear(topic, kind, content)):
            self._heard = {name: each for name, each in self._heard.items() if name in self._offered} | {topic: first}
            self._due = self._due or time.monotonic() + PATIENCE
        if self._due is None or any(topic in sensor.topics for sensor in self.reader.sensors):
            yield from self.reader.add(topic, content, received)
        else:
            self._kept.append((topic, content, received))
        yield from self.advance()

    def advance(self, closing: bool = False) -> Iterator[Frame]:
        """Choose if it is time to, and yield the frames that were kept until then."""
        if self._due and (closing or time.monotonic() >= self._due or (self._kept and self._knows_all())):
            self._choose()
            kept, self._kept = self._kept, []
            for message in kept:
                yield from self.reader.add(*message)
        if closing:
            yield from self.reader.finish()

    def _knows_all(self) -> bool:
        if self._named and all(each.role in ("cloud", "scan") for each in self._heard.values()):
            return True
        return self._heard.keys() >= {*self._offered} and self._all_posed()

    def _all_posed(self) -> bool:
        return all(has_pose(each, self._poses) for each in self._heard.values() if each.measures)

    def _choose(self) -> None:
        try:
            self.choice = choose_sensors(self._heard, self._named, self._poses, self._max_points)
        except InputError as error:
            self.choice = Choice(faults=[f"there are {error}"])
        self.reader.sensors = self.choice.sensors
        self.reader.infos = {
            name: each.first for name, each in self._heard.items() if each.role == "info"
        } | self.reader.infos
        # A transform that comes late, or a driver that is mended, may still change the choice.
        lasting = self._all_posed() and not self.choice.faults
        self._due = None if lasting else time.monotonic() + PATIENCE
        spare = frozenset(self._heard).difference(*(sensor.topics for sensor in self.choice.sensors))
        self.unused = spare if lasting or self.choice.sensors else frozenset()
        if not self.choice.sensors and self.choice.faults:
            self._heard, self._due = {}, None
