"""Holds a drive's first frames until they show which way is up, and then turns all frames to match."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from plant_perception.errors import InputError
from plant_perception.geometry.directions import UP, angle, levelling
from plant_perception.io.messages import SECOND
from plant_perception.mapping.level import SAMPLE, Evidence, View, find_up, looks_x_forward, needs_turning
from plant_perception.mapping.pixel_grid import TO_OPTICAL
from plant_perception.mapping.posed import Posed
from plant_perception.mapping.poses import LEVELLED, NoPose, PoseTree

ENOUGH_WAY, ENOUGH_TIME = 1.0, 3 * SECOND  # m or ns, after which more frames would tell little more
MOST_HELD = 20_000_000  # points


class Leveller:
    def __init__(self, poses: PoseTree, dropped: Counter[str], enabled: bool) -> None:
        self.turn = np.eye(4)  # from the frame of tf to the level one
        self.notes: list[str] = []
        self._poses, self._dropped, self._settled = poses, dropped, not enabled
        self._turned: dict[str, bool] = {}  # by topic, whether its points are x-forward in an optical frame
        self._held: list[tuple[Posed, View]] = []
        self._held_points = 0

    @property
    def tilted(self) -> bool:
        return bool(self.turn[2, 2] < 1)

    def add(self, frame: Posed, world: str) -> Iterator[Posed]:
        """Yield the frames that wait no longer. A first frame that shows level ground waits for nothing."""
        if self._settled and not self._held and frame.topic in self._turned:
            yield self._levelled(frame)
            return
        self._held.append((frame, view := self._view(frame, world)))
        self._held_points += len(frame.keep)
        if not ("optical" in frame.frame_id and looks_x_forward(view.points)):
            self._turned.setdefault(frame.topic, False)
        if len(self._held) == 1 and frame.topic in self._turned:
            self._settled = self._settled or Evidence([view]).shows_level_ground()
            if self._settled:
                yield from self.finish(world)
                return
        late = frame.stamp - self._held[0][0].stamp >= ENOUGH_TIME
        if late or self._held_points > MOST_HELD or np.linalg.norm(self._way()) >= ENOUGH_WAY:
            yield from self.finish(world)

    def finish(self, world: str) -> Iterator[Posed]:
        """Decide, and yield the held frames. Where nothing can be decided they are dropped, and the next ones tried."""
        way, held = self._way(), self._held
        self._held, self._held_points = [], 0
        for topic, sensor in {frame.topic: frame.frame_id for frame, _ in held}.items():
            if topic not in self._turned:
                self._choose_axes(topic, sensor, [view for frame, view in held if frame.topic == topic])
        held = [(frame, view) for frame, view in held if frame.topic in self._turned]
        if held and not self._settled:
            views = [replace(v, points=v.points @ TO_OPTICAL.T) if self._turned[f.topic] else v for f, v in held]
            try:
                self._settle(find_up(Evidence(views), way, world), world)
            except InputError as error:
                self._dropped.update(f"{frame.topic}: {error}" for frame, _ in held)
                return
        yield from (self._levelled(frame) for frame, _ in held)

    def _choose_axes(self, topic: str, sensor: str, views: list[View]) -> None:
        try:
            self._turned[topic] = needs_turning(views, sensor)
        except InputError as error:
            self._dropped[f"{topic}: {error}"] += len(views)
        if self._turned.get(topic):
            self.notes.append(f"the points of {topic} have x forward though '{sensor}' is optical, and are turned")

    def _settle(self, up: np.ndarray, world: str) -> None:
        self._settled, self.turn = True, levelling(up)
        if self.tilted:
            axis = int(np.abs(up).argmax())
            what = f"has {'+' if up[axis] > 0 else '-'}{'XYZ'[axis]} up"
            what = what if abs(up[axis]) == 1 else f"is tilted by {angle(up, UP):.0f}°"
            self.notes.append(f"'{world}' {what}, so the results are in '{world}{LEVELLED}', which has +Z up")

    def _view(self, frame: Posed, world: str) -> View:
        seen, base = np.flatnonzero(frame.keep), None
        chosen = np.random.default_rng(0).choice(seen, min(len(seen), SAMPLE), replace=False)
        if frame.frame_id and (name := self._poses.base_of(frame.frame_id)):
            with suppress(NoPose):
                base = self._poses.lookup(world, name, [frame.stamp])[0]
        return View(frame.xyz[:, chosen].T.astype(float), frame.pose, base, not frame.frame_id)

    def _way(self) -> np.ndarray:
        """Return how the robot has moved, or else the first sensor. An arm's way says nothing about the ground."""
        if not self._held or self._held[0][1].registered:
            return np.zeros(3)
        first, view = self._held[0]
        last = next(view for frame, view in reversed(self._held) if frame.topic == first.topic)
        if view.base is None or last.base is None:
            return (last.pose - view.pose)[:3, 3]
        return (last.base - view.base)[:3, 3]

    def _levelled(self, frame: Posed) -> Posed:
        if self._turned[frame.topic]:
            frame.xyz = np.stack([-frame.xyz[1], -frame.xyz[2], frame.xyz[0]])
        if self.tilted:
            frame.pose = self.turn @ frame.pose
        return frame
