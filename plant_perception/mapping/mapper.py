"""One visit's frames in, its stretches out."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from plant_perception.config import MappingSettings
from plant_perception.io.messages import SECOND
from plant_perception.io.pointcloud2 import Frame
from plant_perception.mapping import returns
from plant_perception.mapping.intake import Intake, Posed
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.stretches import StretchCutter
from plant_perception.mapping.voxel_map import VoxelMap
from plant_perception.model import Calibration, Stretch

CUT_PERIOD = SECOND // 5
SILENT = 5 * SECOND  # after this a sensor no longer holds its last view open
VOXEL_PER_FOOTPRINT = 1.6
VOXEL_SIZES = 0.0001 * 2 ** (np.arange(15) / 2)  # to 13 mm; few, so that a sensor gets the same one each visit


class Mapper:
    def __init__(
        self, poses: PoseTree, settings: MappingSettings, sequence: int = 0, calibrations: Sequence[Calibration] = ()
    ) -> None:
        """`sequence` numbers the first stretch, and `calibrations` are those of an earlier visit, to start from."""
        self.intake, self.settings = Intake(poses, settings), settings
        self.fused = 0
        self.blur: float | None = None  # of the latest stretch
        self.calibrations = tuple(calibrations)
        self._first_sequence = sequence
        self._latest: dict[str, int] = {}  # each topic's latest fused stamp
        self._last_cut = 0
        self._cutter: StretchCutter | None = None

    @property
    def frame(self) -> str:
        return self.intake.frame

    @property
    def dropped(self) -> Counter[str]:
        return self.intake.dropped

    @property
    def waiting(self) -> int:
        return self.intake.waiting

    @property
    def voxel_size(self) -> float | None:
        return self._cutter.voxels.voxel_size if self._cutter else None

    def add(self, frame: Frame) -> list[Stretch]:
        """Take a frame, and return the stretches that are finished by now."""
        stretches = self.finish() if self.intake.jumps_back(frame) else []
        self.intake.add(frame)
        return stretches + self.advance()

    def finish(self) -> list[Stretch]:
        """Return all that is left of the map."""
        stretches = self.advance(closing=True)
        self._latest, self._last_cut = {}, 0
        return stretches + (self._cutter.cut_rest() if self._cutter else [])

    def advance(self, closing: bool = False) -> list[Stretch]:
        """Go on with the frames that wait. Call it when poses have come."""
        return [stretch for frame in self.intake.ready(closing) for stretch in self._fuse(frame, closing)]

    def _fuse(self, frame: Posed, closing: bool) -> list[Stretch]:
        cutter = self._cutter = self._cutter or self._begin(frame)
        cutter.voxels.add(frame.xyz, frame.keep, frame.pose, frame.stamp)
        self.fused += 1
        self._latest[frame.topic] = frame.stamp
        if closing or frame.stamp < self._last_cut + CUT_PERIOD:
            return []
        self._last_cut = frame.stamp
        views = [stamp for stamp in self._latest.values() if stamp > frame.stamp - SILENT]
        return cutter.cut_behind(min(frame.stamp - CUT_PERIOD, *views))

    def _begin(self, frame: Posed) -> StretchCutter:
        size = self.settings.voxel_size
        if not size:
            finest = returns.footprint(frame.xyz[:, frame.keep])
            size = VOXEL_SIZES[np.abs(np.log(VOXEL_SIZES / min(VOXEL_PER_FOOTPRINT * finest, 1))).argmin()]
        voxels = VoxelMap(float(size), frame.pose[:3, 3])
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
