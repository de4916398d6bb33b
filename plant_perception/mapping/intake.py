"""Frames as they arrive in; their real returns and poses out, in the order of their stamps.

A frame waits for its pose, then briefly for the other sensors. All clocks here are stamps, so a drive gives the same
frames live and from its bag.
"""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterator

import numpy as np

from plant_perception.config import MappingSettings
from plant_perception.io.messages import SECOND
from plant_perception.io.pointcloud2 import Frame
from plant_perception.mapping import returns
from plant_perception.mapping.leveller import Leveller
from plant_perception.mapping.links import WINDOW
from plant_perception.mapping.posed import Posed
from plant_perception.mapping.poses import CLOCK_JUMP, LEVELLED, NoPose, NoPoseYet, PoseTree, is_map

LONGEST_LAG = 2 * SECOND  # by which one sensor's frames may arrive later than another's, and still be fused in order
LOOK_AHEAD = SECOND * 3 // 10  # by which a sensor's stamps may be early; a frame waits for the poses that far ahead
MOST_WAITING = 20_000_000  # points of one sensor that may wait for poses
DESKEW_POSES = 5


class Intake:
    def __init__(self, poses: PoseTree, settings: MappingSettings) -> None:
        self.poses, self.settings = poses, settings
        self.world = settings.frame.lstrip("/")  # the frame of tf that is fused in; empty until the tree shows it
        self.dropped: Counter[str] = Counter()  # frames, by topic and cause
        self.leveller = Leveller(poses, self.dropped, settings.level)
        self._waiting: dict[str, deque[Frame]] = defaultdict(deque)  # by topic
        self._arrived: dict[str, int] = {}  # each topic's latest stamp
        self._placed: dict[str, int] = {}  # each topic's latest stamp that no longer waits for a pose
        self._posed: list[Posed] = []  # a heap
        self._newest = 0

    @property
    def frame(self) -> str:
        """The frame of the map: that of tf, or a level one at its origin."""
        return self.world + LEVELLED * self.leveller.tilted

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the frames were placed."""
        return self.leveller.notes

    @property
    def waiting(self) -> int:
        return sum(map(len, list(self._waiting.values())))

    def jumps_back(self, frame: Frame) -> bool:
        return frame.stamp < self._arrived.get(frame.topic, 0) - CLOCK_JUMP

    def add(self, frame: Frame) -> None:
        self.poses.follow(frame.stamp)
        self._arrived[frame.topic] = frame.stamp
        self._waiting[frame.topic].append(frame)

    def ready(self, closing: bool = False) -> Iterator[Posed]:
        """Yield the frames that wait no longer. With `closing` those are all, and the next may follow a new clock."""
        for frames in self._waiting.values():
            while frames:
                waited = (frames[-1].stamp - frames[0].stamp) / SECOND
                crowded = len(frames) * max(frames[0].xyz.shape[1], 1000) > MOST_WAITING and len(frames) > 1
                patient = not (closing or crowded) and waited < self.settings.pose_timeout
                try:
                    self._place(frames[0], patient)
                except NoPose as fault:
                    if patient and isinstance(fault, NoPoseYet):
                        break
                    self.dropped[f"{frames[0].topic}: {fault}"] += 1
                done = frames.popleft()
                self._placed[done.topic] = done.stamp
        while self._posed and (closing or self._posed[0].stamp < self._horizon() or self._crowded()):
            yield from self.leveller.add(heapq.heappop(self._posed), self.world)
        if closing:
            yield from self.leveller.finish(self.world)
            self._arrived, self._placed, self._newest = {}, {}, 0

    def poses_near(self, frame: Posed, seconds: list[float]) -> np.ndarray:
        """Return the (K, 4, 4) poses of a frame's sensor at those times after its stamp. Raises NoPose."""
        stamps = [frame.stamp + round(each * SECOND) for each in seconds]
        return self.leveller.turn @ self.poses.lookup(self.world, frame.frame_id, stamps)

    def mount(self, frame: Posed) -> tuple[str, np.ndarray]:
        """Return the moving frame that a sensor is fixed to, which may be its own, and its (4, 4) pose in that."""
        carrier = self.poses.carrier(frame.frame_id)
        return carrier, self.poses.lookup(carrier, frame.frame_id, [frame.stamp])[0]

    def _horizon(self) -> int:
        """Return the stamp before which every sensor's frames are in."""
        slowest = min(self._placed.get(topic, 0) for topic in (*self.settings.topics, *self._arrived))
        return max(slowest, self._newest - LONGEST_LAG)

    def _crowded(self) -> bool:
        """A driver whose stamps stand still must not fill the memory."""
        return len(self._posed) * max(len(self._posed[0].keep), 1000) > MOST_WAITING

    def _place(self, frame: Frame, patient: bool) -> None:
        """Find a frame's pose and its real returns, and queue it for fusing."""
        target = self.world or self._choose_frame(frame, patient)
        stamps = [frame.stamp]
        if frame.times is not None:
            sweep = np.linspace(float(frame.times.min()), float(frame.times.max()), DESKEW_POSES)
            stamps += [frame.stamp + round(seconds * SECOND) for seconds in sweep]
        if patient:
            self._await_poses(target, frame)
        poses = self.poses.lookup(target, frame.frame_id, stamps)
        pose = poses[0].copy()
        if registered := frame.frame_id == target or self.poses.is_world(frame.frame_id):
            xyz, keep = _registered(frame, pose)
        else:
            xyz, keep = self._real_returns(frame)
            if frame.times is not None:
                returns.deskew(xyz, frame.times, np.linalg.inv(pose) @ poses[1:])
        self.world = target
        if keep.any():
            self._newest = max(self._newest, frame.stamp)
            sensor = "" if registered else frame.frame_id
            posed = Posed(frame.stamp, frame.topic, sensor, xyz, keep, frame.width, frame.colours, pose)
            heapq.heappush(self._posed, posed)
        elif np.isfinite(xyz).all(axis=0).any(where=xyz.any(axis=0)):  # a frame with no return at all is no fault
            self.dropped[f"{frame.topic}: no point lies between min_range and max_range, which are in metres"] += 1

    def _await_poses(self, target: str, frame: Frame) -> None:
        ahead = LOOK_AHEAD if self._placed else WINDOW  # so that a second publisher shows before the first frame
        try:
            self.poses.lookup(target, frame.frame_id, [frame.stamp + ahead])
        except NoPose as fault:
            if isinstance(fault, NoPoseYet):
                raise

    def _choose_frame(self, frame: Frame, patient: bool) -> str:
        world = self.poses.world_of(frame.frame_id)
        if not is_map(world) and patient:
            raise NoPoseYet("`map` may yet appear above the root")
        return world

    def _real_returns(self, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        settings, xyz = self.settings, frame.xyz.astype(np.float32, copy=False)
        keep = returns.in_range(xyz, settings.min_range, settings.max_range)
        for stride in (1, frame.width):
            returns.drop_flying(xyz, stride, keep)
        if settings.body:
            mount = self.poses.lookup(settings.body_frame, frame.frame_id, [frame.stamp])[0].copy()
            for box in np.reshape(settings.body, (-1, 6)):
                returns.drop_inside(xyz, mount, box, keep)
        return xyz, keep


def _registered(frame: Frame, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take a cloud that has no sensor's viewpoint, and shift it and its pose so that float32 holds it."""
    keep = np.isfinite(frame.xyz).all(axis=0) & frame.xyz.any(axis=0)
    middle = np.median(frame.xyz[:, keep][:, ::64], axis=1).astype(float) if keep.any() else np.zeros(3)
    pose[:3, 3] += pose[:3, :3] @ middle
    xyz = (frame.xyz - middle[:, None]).astype(np.float32)
    return xyz, keep & returns.in_range(xyz, 0.0, 1000.0)
