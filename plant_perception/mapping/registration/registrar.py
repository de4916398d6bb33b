"""Frames with tf's poses in; the same frames with the poses that their overlaps show out, a little later."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from plant_perception.geometry.polylines import unit
from plant_perception.geometry.twists import relative, twist_between
from plant_perception.io.messages import SECOND
from plant_perception.mapping.intake import Intake, Posed
from plant_perception.mapping.registration.alignment import align
from plant_perception.mapping.registration.body import BodyFilter
from plant_perception.mapping.registration.course import DELAYS, Course, Motion
from plant_perception.mapping.registration.features import View, view_of
from plant_perception.mapping.registration.firmness import in_metres
from plant_perception.mapping.registration.keyframe import Keyframe
from plant_perception.mapping.registration.passes import OVERLAPPING
from plant_perception.mapping.registration.steering import Steering
from plant_perception.mapping.registration.trajectory import Trajectory
from plant_perception.mapping.registration.trust import Trust
from plant_perception.model import Calibration

SHORTEST_PERIOD, LONGEST_STEP = SECOND * 9 // 100, 0.2  # between a camera's frames that are used; the step is in radii
FIRST_WAIT, WAIT = 4 * SECOND, SECOND  # for later frames; the first also sets the map's heading, which takes some way
MOST_OPEN = 48  # frames in the filter
MOST_HELD = 30_000_000  # points
BASELINE = 0.7  # radii back to the frame that keeps small errors from adding up


@dataclass(frozen=True)
class Registered:
    posed: Posed
    keyframe: Keyframe | None  # None for a frame that can't be compared with others
    anchor: Keyframe | None = None  # an earlier pass's view of the same place


class Registrar:
    def __init__(self, intake: Intake, calibrations: Sequence[Calibration] = ()) -> None:
        self.has_overlaps = False  # so that something checks tf's poses
        self._intake, self._course = intake, Course(intake)
        self._trajectory, self._trust = Trajectory(calibrations), Trust()
        self._steering = Steering(self._trajectory, self._trust)
        self._unsorted: list[tuple[int, Posed]] = []  # a heap
        self._delays: dict[str, int] = {}  # ns, by sensor
        self._held: deque[Registered] = deque()  # its keyframes are the trajectory's open frames
        self._held_points = 0
        self._latest: dict[str, Keyframe] = {}  # by topic
        self._bodies: dict[str, BodyFilter] = defaultdict(BodyFilter)
        self._correction = np.eye(4)  # of the robot's pose in tf, for the frames that can't be compared

    @property
    def calibrations(self) -> tuple[Calibration, ...]:
        return self._trajectory.calibrations(as_stated=self._trust.holds)

    @property
    def leapt(self) -> np.ndarray:
        """The shift from the map, which carries on across a long leap of tf, to where tf has it since."""
        return self._steering.leapt

    def add(self, frame: Posed) -> Iterator[Registered]:
        """Frames are compared in the order in which they were really taken, as far as the delays are known."""
        delays = self._delays
        delays[frame.frame_id] = round(SECOND * float(np.clip(self._trajectory.delay(frame.frame_id), *DELAYS)))
        heapq.heappush(self._unsorted, (frame.stamp - delays[frame.frame_id], frame))
        while self._unsorted and self._unsorted[0][0] <= frame.stamp - max(delays.values()):
            yield from self._register(heapq.heappop(self._unsorted)[1])

    def finish(self) -> Iterator[Registered]:
        """Yield all that is held. Later frames may follow another clock, and land on these."""
        while self._unsorted:
            yield from self._register(heapq.heappop(self._unsorted)[1])
        while self._held:
            yield self._release()

    def _register(self, frame: Posed) -> Iterator[Registered]:
        if self._adds_little(frame):
            return
        view = view_of(frame.xyz, frame.keep, frame.width) if frame.frame_id else None
        keyframe = self._expected(frame, self._bodies[frame.topic].scene_of(view, frame.pose)) if view else None
        self._held.append(Registered(frame, keyframe))
        self._held_points += len(frame.keep)
        self.has_overlaps |= not frame.frame_id  # whoever registered that cloud has seen to it
        if keyframe:
            self._latest[frame.topic] = keyframe
            self._compare(keyframe)
        while self._held and self._is_due(self._held[0], frame.stamp):
            yield self._release()

    def _adds_little(self, frame: Posed) -> bool:
        """A camera's frame covers its view by itself, so one from nearly the same place and time is not needed."""
        latest = self._latest.get(frame.topic)
        if not (latest and latest.view.footprint and 0 < frame.stamp - latest.stamp < SHORTEST_PERIOD):
            return False
        step = in_metres(latest) @ twist_between(latest.stated, frame.pose)
        return bool(np.linalg.norm(step) < LONGEST_STEP * latest.view.radius)

    def _expected(self, frame: Posed, view: View) -> Keyframe:
        """Put a frame where tf and the errors found so far have it."""
        motion = self._motion(frame)[0]
        step = self._course.follow(motion)
        keyframe = Keyframe(frame.frame_id, frame.stamp, view, frame.pose, frame.pose)
        keyframe.travelled, keyframe.heading = self._course.travelled, unit(step.velocity[:3])
        keyframe.is_unsteady = bool(step.leap.any() or step.surge.any())
        self._trajectory.add(keyframe, motion, step)
        return keyframe

    def _motion(self, frame: Posed) -> tuple[Motion, np.ndarray]:
        """Return the robot's motion in tf when a frame was really taken, and the sensor's real (4, 4) mount."""
        sensor = self._trajectory.enrol(frame.frame_id, *self._intake.mount(frame))
        return self._course.motion(frame, sensor.carrier, sensor.stated, sensor.delay), sensor.mount

    def _compare(self, frame: Keyframe) -> None:
        is_placed, partners = False, partners_of(frame, self._trajectory.frames[:-1])
        if self._trust.is_undoubted:
            partners = partners[:1]  # enough to notice when tf goes wrong
        for other in partners:
            if not (found := align(frame.view, frame.pose, other.view, other.pose, self._trajectory.doubt(other))):
                continue
            self._trust.weigh(frame, other.pose @ relative(frame.stated, other.stated), found)
            self._trajectory.observe(other, found, is_placed)
            is_placed = self.has_overlaps = True
            if other is partners[0] and other.sensor == frame.sensor:
                for each in (frame,) if other.surface_misfit else (frame, other):
                    each.surface_misfit, each.outline_misfit = found.surface_misfit, found.outline_misfit

    def _is_due(self, oldest: Registered, now: int) -> bool:
        frames = self._trajectory.frames
        if not oldest.keyframe or len(frames) > MOST_OPEN or (self._held_points > MOST_HELD and len(frames) > 2):
            return True
        return now > oldest.keyframe.stamp + (WAIT if self._steering.latest or self._trust.is_undoubted else FIRST_WAIT)

    def _release(self) -> Registered:
        held = self._held.popleft()
        posed, frame = held.posed, held.keyframe
        self._held_points -= len(posed.keep)
        if not frame:
            if posed.frame_id and not self._trust.holds:
                posed.pose = self._correction @ posed.pose
            return held
        anchor = self._steering.settle()
        if not self._trust.holds and self._held and not self._held[0].keyframe:
            motion, mount = self._motion(posed)
            self._correction = frame.pose @ np.linalg.inv(motion.pose @ mount)
        posed.pose = frame.pose
        return Registered(posed, frame, anchor)


def partners_of(frame: Keyframe, earlier: Sequence[Keyframe]) -> list[Keyframe]:
    """Choose the sensor's frame before, another sensor's of the same place, and one of its own from further back."""
    apart = {each: distance for each in reversed(earlier) if (distance := frame.apart(each)) < OVERLAPPING}
    own, others = ([each for each in apart if (each.sensor == frame.sensor) == same] for same in (True, False))
    further = sorted(own[1:], key=lambda each: abs(apart[each] - BASELINE))
    return [*own[:1], *sorted(others, key=apart.__getitem__)[:1], *further[:1]]
