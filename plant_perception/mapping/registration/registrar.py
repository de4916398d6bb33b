"""Frames with tf's poses in; the same frames with the poses that their overlaps show out, a little later.

As long as no overlap contradicts tf, its poses are handed on untouched, so a good robot's map can't get worse.
"""

import heapq
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from plant_perception.geometry.twists import moved, recentring, relative, rotation_vector, twist_between
from plant_perception.io.messages import SECOND
from plant_perception.mapping.intake import Intake, Posed
from plant_perception.mapping.registration.alignment import Alignment, align
from plant_perception.mapping.registration.course import LATEST_STAMPS, Course
from plant_perception.mapping.registration.features import view_of
from plant_perception.mapping.registration.keyframe import Keyframe
from plant_perception.mapping.registration.passes import OVERLAPPING, Passes
from plant_perception.mapping.registration.trajectory import Trajectory
from plant_perception.model import Calibration

SHORTEST_PERIOD, LONGEST_STEP = SECOND * 9 // 100, 0.2  # between a camera's frames that are used; the step is in radii
FIRST_WAIT, WAIT = 4 * SECOND, SECOND  # for later frames; the first also sets the map's heading, which takes some way
MOST_OPEN = 48  # frames in the filter
MOST_HELD = 30_000_000  # points
BASELINE = 0.7  # radii back to the frame that keeps small errors from adding up

FIRM = 0.2  # of the patches' spacing: the standard deviation up to which an overlap fixes a direction
TOLERANCE = 0.07  # of that spacing, about a voxel, by which tf may differ from an overlap
SIGNIFICANT = 30.0  # squared standard deviations
CONTRADICTIONS, RECENT = 3, 24  # among so many overlaps end the trust in tf

LOST = np.diag(np.repeat([0.03, np.radians(0.7)], 3) ** 2)  # how far a second pass may arrive beside the first
LANDED = np.diag(np.repeat([0.001, np.radians(0.06)], 3) ** 2)  # and how far it strays in a frame
HOMING = 1.5  # m over which the map is steered back to tf
STEEPEST = 0.003, np.radians(0.6)  # m and radians of that in a metre; more would blur the map


@dataclass(frozen=True)
class Registered:
    posed: Posed
    keyframe: Keyframe | None  # None for a frame that can't be compared with others
    anchor: Keyframe | None = None  # an earlier pass's view of the same place


class Registrar:
    def __init__(self, intake: Intake, calibrations: Sequence[Calibration] = ()) -> None:
        self.trusts_tf = True
        self._intake, self._trajectory, self._passes = intake, Trajectory(calibrations), Passes()
        self._held: deque[Registered] = deque()
        self._held_points = 0
        self._unsorted: list[tuple[int, Posed]] = []  # a heap
        self._delays: dict[str, int] = {}  # ns, by sensor
        self._contradictions: deque[bool] = deque(maxlen=RECENT)
        self._course = Course(intake)
        self._latest: dict[str, Keyframe] = {}  # by topic
        self._settled: Keyframe | None = None
        self._landed = False
        self._correction = np.eye(4)

    @property
    def calibrations(self) -> tuple[Calibration, ...]:
        return self._trajectory.calibrations(as_stated=self.trusts_tf)

    def add(self, frame: Posed) -> Iterator[Registered]:
        """Frames are compared in the order in which they were really taken, as far as the delays are known."""
        delays = self._delays
        delays[frame.frame_id] = round(SECOND * min(self._trajectory.delay(frame.frame_id), LATEST_STAMPS))
        heapq.heappush(self._unsorted, (frame.stamp - delays[frame.frame_id], frame))
        while self._unsorted and self._unsorted[0][0] <= frame.stamp - max(delays.values()):
            yield from self._register(heapq.heappop(self._unsorted)[1])

    def _register(self, frame: Posed) -> Iterator[Registered]:
        if self._adds_little(frame):
            return
        view = view_of(frame.xyz, frame.keep, frame.width) if frame.frame_id else None
        keyframe = Keyframe(frame.frame_id, frame.stamp, view, frame.pose, frame.pose) if view else None
        if keyframe:
            self._expect(frame, keyframe)
            self._compare(keyframe)
            self._latest[frame.topic] = keyframe
        self._held.append(Registered(frame, keyframe))
        self._held_points += len(frame.keep)
        while self._held and self._is_due(self._held[0], frame.stamp):
            yield self._release()

    def finish(self) -> Iterator[Registered]:
        """Yield all that is held. Later frames may follow another clock, and land on these."""
        while self._unsorted:
            yield from self._register(heapq.heappop(self._unsorted)[1])
        while self._held:
            yield self._release()
        self._landed = False

    def _adds_little(self, frame: Posed) -> bool:
        """A camera's frame covers its view by itself, so one from nearly the same place and time is not needed."""
        latest = self._latest.get(frame.topic)
        if not (latest and latest.view.footprint and 0 < frame.stamp - latest.stamp < SHORTEST_PERIOD):
            return False
        step = _in_metres(latest) @ twist_between(latest.stated, frame.pose)
        return bool(np.linalg.norm(step) < LONGEST_STEP * latest.view.radius)

    def _expect(self, frame: Posed, keyframe: Keyframe) -> None:
        """Put a frame where tf and the errors found so far have it."""
        sensor = self._trajectory.enrol(frame.frame_id, *self._intake.mount(frame))
        motion = self._course.motion(frame, sensor.carrier, sensor.stated, sensor.delay)
        if (leap := self._course.follow(motion)) is not None:
            self._trajectory.jump(leap)
            self._landed = False
        keyframe.travelled = self._course.travelled
        self._trajectory.add(keyframe, motion)

    def _compare(self, frame: Keyframe) -> None:
        checked, partners = False, partners_of(frame, self._trajectory.frames[:-1])
        if self.trusts_tf and self._settled and not any(self._contradictions):
            partners = partners[:1]  # enough to notice when tf goes wrong
        for other in partners:
            if not (found := align(frame.view, frame.pose, other.view, other.pose, self._trajectory.doubt(other))):
                continue
            self._weigh_tf(frame, other.pose @ relative(frame.stated, other.stated), found)
            self._trajectory.observe(other, found, checked)
            checked = True
            if other is partners[0] and other.sensor == frame.sensor:
                frame.surface_misfit, frame.outline_misfit = found.surface_misfit, found.outline_misfit
                if not other.surface_misfit:
                    other.surface_misfit, other.outline_misfit = found.surface_misfit, found.outline_misfit

    def _weigh_tf(self, frame: Keyframe, stated: np.ndarray, found: Alignment) -> None:
        """Note whether an overlap contradicts the pose that tf gives a frame."""
        if self.trusts_tf:
            error = twist_between(stated, moved(frame.pose, found.twist))
            size = np.linalg.norm(_in_metres(frame) @ _firm_part(frame, found, error))
            is_large = size > TOLERANCE * frame.view.spacing
            self._contradictions.append(bool(is_large and error @ found.information @ error > SIGNIFICANT))
            self.trusts_tf = sum(self._contradictions) < CONTRADICTIONS

    def _is_due(self, oldest: Registered, now: int) -> bool:
        frames = self._trajectory.frames
        if not oldest.keyframe or len(frames) > MOST_OPEN or (self._held_points > MOST_HELD and len(frames) > 2):
            return True
        return now > oldest.keyframe.stamp + (WAIT if self._settled else FIRST_WAIT)

    def _release(self) -> Registered:
        held = self._held.popleft()
        self._held_points -= len(held.posed.keep)
        if not (frame := held.keyframe):
            if held.posed.frame_id and not self.trusts_tf:
                held.posed.pose = self._correction @ held.posed.pose
            return held
        if self.trusts_tf:
            self._trajectory.steer(twist_between(frame.pose, frame.stated), frame.pose[:3, 3])
        anchor = self._passes.anchor(frame)
        if not (anchor and self._land(frame, anchor)) and self._settled and not self.trusts_tf:
            self._home(frame, frame.travelled - self._settled.travelled)
        self._settled = self._trajectory.settle()
        held.posed.pose = frame.pose = frame.stated if self.trusts_tf else frame.pose
        self._correction = self._trajectory.correction(frame)
        self._passes.keep(frame)
        return Registered(held.posed, frame, anchor)

    def _land(self, frame: Keyframe, anchor: Keyframe) -> bool:
        """Steer onto an earlier view, in the directions that it fixes. Tell whether those are all."""
        found = align(frame.view, frame.pose, anchor.view, anchor.pose, LANDED if self._landed else LOST)
        if not found:
            self._landed = False
            return False
        self._weigh_tf(frame, frame.stated, found)
        if not self.trusts_tf:
            self._trajectory.steer(_firm_part(frame, found, found.twist), frame.pose[:3, 3])
        is_firm = _firm_directions(frame, found).shape[1] == 6
        self._landed = is_firm and (not self.trusts_tf or not self._contradictions[-1])
        return is_firm

    def _home(self, frame: Keyframe, way: float) -> None:
        """Steer towards where tf has the map, gently enough to keep it sharp."""
        offset, middle = self._trajectory.offset, frame.middle
        parts = offset[:3, :3] @ middle + offset[:3, 3] - middle, rotation_vector(offset[:3, :3])
        rates = [
            min(1 / HOMING, most / (np.linalg.norm(part) + 1e-12)) for part, most in zip(parts, STEEPEST, strict=True)
        ]
        self._trajectory.steer(-np.concatenate(parts) * np.minimum(way * np.repeat(rates, 3), 1), middle)


def partners_of(frame: Keyframe, earlier: Sequence[Keyframe]) -> list[Keyframe]:
    """Choose the sensor's frame before, another sensor's of the same place, and one of its own from further back."""
    apart = {each: distance for each in reversed(earlier) if (distance := frame.apart(each)) < OVERLAPPING}
    own, others = ([each for each in apart if (each.sensor == frame.sensor) == same] for same in (True, False))
    further = sorted(own[1:], key=lambda each: abs(apart[each] - BASELINE))
    return [*own[:1], *sorted(others, key=apart.__getitem__)[:1], *further[:1]]


def _in_metres(frame: Keyframe) -> np.ndarray:
    """Return the (6, 6) matrix that turns a twist of a frame into how far it moves the view's points."""
    return np.repeat([1, frame.view.radius], 3)[:, None] * recentring(frame.pose[:3, 3], frame.middle)


def _firm_directions(frame: Keyframe, found: Alignment) -> np.ndarray:
    back = np.linalg.inv(_in_metres(frame))
    strengths, directions = np.linalg.eigh(back.T @ found.information @ back)
    return directions[:, strengths > (FIRM * frame.view.spacing) ** -2]


def _firm_part(frame: Keyframe, found: Alignment, twist: np.ndarray) -> np.ndarray:
    """Leave out of a twist the directions that an overlap does not fix."""
    in_metres, directions = _in_metres(frame), _firm_directions(frame, found)
    return np.linalg.solve(in_metres, directions @ directions.T @ in_metres @ twist)
