"""One visit's frames in, its stretches out.

A frame waits for its pose, then briefly for the other sensors, and is fused in the order of the stamps. All clocks
here are stamps, so a drive gives the same stretches live and from its bag.
"""

import heapq
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

import numpy as np

from plant_perception.config import MappingSettings
from plant_perception.io.messages import SECOND
from plant_perception.io.pointcloud2 import Frame
from plant_perception.mapping import returns
from plant_perception.mapping.poses import CLOCK_JUMP, NoPose, NoPoseYet, PoseTree
from plant_perception.mapping.stretches import StretchCutter
from plant_perception.mapping.voxel_map import VoxelMap
from plant_perception.model import Stretch

LONGEST_LAG = 2 * SECOND  # by which one sensor's frames may arrive later than another's, and still be fused in order
FIRST_LOOK = SECOND // 4  # whose frames choose the voxel size
CUT_PERIOD = SECOND // 5
SILENT = 5 * SECOND  # after this a sensor no longer holds its last view open
MOST_WAITING = 20_000_000  # points of one sensor that may wait for poses
DESKEW_POSES = 5
VOXEL_PER_FOOTPRINT = 1.6
VOXEL_SIZES = 0.0001 * 2 ** (np.arange(15) / 2)  # to 13 mm; few, so that a sensor gets the same one each visit


@dataclass(order=True)
class _Posed:
    """A frame's real returns, ready to be fused."""

    stamp: int
    topic: str
    xyz: np.ndarray = field(compare=False)
    keep: np.ndarray = field(compare=False)
    pose: np.ndarray = field(compare=False)


class Mapper:
    def __init__(self, poses: PoseTree, settings: MappingSettings, sequence: int = 0) -> None:
        self.poses, self.settings = poses, settings
        self.frame = settings.frame.lstrip("/")  # empty until the tree shows it
        self.fused = 0
        self.dropped: Counter[str] = Counter()  # frames, by topic and cause
        self._first_sequence = sequence
        self._waiting: dict[str, deque[Frame]] = defaultdict(deque)  # by topic
        self._arrived: dict[str, int] = {}  # each topic's latest stamp
        self._placed: dict[str, int] = {}  # each topic's latest stamp that no longer waits for a pose
        self._posed: list[_Posed] = []  # a heap
        self._latest: dict[str, int] = {}  # each topic's latest fused stamp
        self._newest = self._last_cut = 0
        self._cutter: StretchCutter | None = None

    @property
    def voxel_size(self) -> float | None:
        return self._cutter.voxels.voxel_size if self._cutter else None

    @property
    def waiting(self) -> int:
        return sum(map(len, list(self._waiting.values())))

    def jumps_back(self, frame: Frame) -> bool:
        return frame.stamp < self._arrived.get(frame.topic, 0) - CLOCK_JUMP

    def add(self, frame: Frame) -> list[Stretch]:
        """Take a frame, and return the stretches that are finished by now."""
        stretches = self.finish() if self.jumps_back(frame) else []
        self._arrived[frame.topic] = frame.stamp
        self._waiting[frame.topic].append(frame)
        return stretches + self.advance()

    def finish(self) -> list[Stretch]:
        """Return all that is left of the map."""
        stretches = self.advance(closing=True)
        self._arrived, self._placed, self._latest, self._newest, self._last_cut = {}, {}, {}, 0, 0
        return stretches + (self._cutter.cut_rest() if self._cutter else [])

    def advance(self, closing: bool = False) -> list[Stretch]:
        """Go on with the frames that wait. Call it when poses have come."""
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
        stretches = []
        while self._posed and (closing or self._posed[0].stamp < self._horizon() or self._crowded()):
            stretches += self._fuse_next(closing)
        return stretches

    def _horizon(self) -> int:
        """Return the stamp before which every sensor's frames are in."""
        slowest = min(self._placed.get(topic, 0) for topic in (*self.settings.topics, *self._arrived))
        return max(slowest, self._newest - LONGEST_LAG) - (0 if self._cutter else FIRST_LOOK)

    def _crowded(self) -> bool:
        """A driver whose stamps stand still must not fill the memory."""
        return len(self._posed) * max(len(self._posed[0].keep), 1000) > MOST_WAITING

    def _place(self, frame: Frame, patient: bool) -> None:
        """Find a frame's pose and its real returns, and queue it for fusing."""
        target = self.frame or self._choose_frame(frame, patient)
        stamps = [frame.stamp]
        if frame.times is not None:
            sweep = np.linspace(float(frame.times.min()), float(frame.times.max()), DESKEW_POSES)
            stamps = [frame.stamp + round(seconds * SECOND) for seconds in sweep]
        poses = self.poses.lookup(target, frame.frame_id, stamps)
        pose = poses[len(poses) // 2].copy()
        if frame.frame_id == target or self.poses.is_world(frame.frame_id):
            xyz, keep = _registered(frame, pose)
        else:
            xyz, keep = self._real_returns(frame)
            if frame.times is not None:
                returns.deskew(xyz, frame.times, np.linalg.inv(pose) @ poses)
        self.frame = target
        if keep.any():
            self._newest = max(self._newest, frame.stamp)
            heapq.heappush(self._posed, _Posed(frame.stamp, frame.topic, xyz, keep, pose))
        elif np.isfinite(xyz).all(axis=0).any(where=xyz.any(axis=0)):  # a frame with no return at all is no fault
            self.dropped[f"{frame.topic}: no point lies between min_range and max_range, which are in metres"] += 1

    def _choose_frame(self, frame: Frame, patient: bool) -> str:
        world = self.poses.world_of(frame.frame_id)
        if world != "map" and patient:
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

    def _fuse_next(self, closing: bool) -> list[Stretch]:
        cutter = self._cutter = self._cutter or self._begin()
        frame = heapq.heappop(self._posed)
        cutter.voxels.add(frame.xyz, frame.keep, frame.pose, frame.stamp)
        self.fused += 1
        self._latest[frame.topic] = frame.stamp
        if closing or frame.stamp < self._last_cut + CUT_PERIOD:
            return []
        self._last_cut = frame.stamp
        views = [stamp for stamp in self._latest.values() if stamp > frame.stamp - SILENT]
        return cutter.cut_behind(min(frame.stamp - CUT_PERIOD, *views))

    def _begin(self) -> StretchCutter:
        """Start the map, with voxels that suit the finest sensor."""
        size = self.settings.voxel_size
        if not size:
            first = [frame for frame in sorted(self._posed) if frame.stamp <= self._posed[0].stamp + FIRST_LOOK]
            fullest = {frame.topic: frame for frame in sorted(first, key=lambda frame: frame.keep.sum())}
            finest = min(returns.footprint(frame.xyz[:, frame.keep]) for frame in fullest.values())
            size = VOXEL_SIZES[np.abs(np.log(VOXEL_SIZES / min(VOXEL_PER_FOOTPRINT * finest, 1))).argmin()]
        voxels = VoxelMap(float(size), self._posed[0].pose[:3, 3])
        return StretchCutter(voxels, self.settings.stretch_length, self.settings.plant_reach, self._first_sequence)


def warm_up() -> None:
    """Load the compiled code, or compile it, so that a live drive's first frame need not wait for that."""
    mapper = Mapper(PoseTree(), MappingSettings(frame="map"))
    xyz = np.mgrid[:8, :8, 1:2].reshape(3, -1).astype(np.float32) / 100
    mapper.add(Frame("", "map", 0, xyz, 8))
    mapper.finish()
    returns.drop_flying(xyz, 1, np.ones(64, bool))
    returns.drop_inside(xyz, np.eye(4), np.zeros(6), np.ones(64, bool))
    returns.deskew(xyz, xyz[0].copy(), np.zeros((2, 4, 4)))


def _registered(frame: Frame, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take a cloud that has no sensor's viewpoint, and shift it and its pose so that float32 holds it."""
    keep = np.isfinite(frame.xyz).all(axis=0) & frame.xyz.any(axis=0)
    middle = np.median(frame.xyz[:, keep][:, ::64], axis=1).astype(float) if keep.any() else np.zeros(3)
    pose[:3, 3] += pose[:3, :3] @ middle
    xyz = (frame.xyz - middle[:, None]).astype(np.float32)
    return xyz, keep & returns.in_range(xyz, 0.0, 1000.0)
