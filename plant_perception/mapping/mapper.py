"""One visit's frames in, its stretches out: intake, registration, stilling, smoothing, fusing and cutting."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from plant_perception.config import MappingSettings
from plant_perception.io.messages import SECOND
from plant_perception.io.pointcloud2 import Frame
from plant_perception.mapping import returns
from plant_perception.mapping.intake import Intake, Posed
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.registration.registrar import Registered, Registrar
from plant_perception.mapping.ripples import Smoother
from plant_perception.mapping.stretches import StretchCutter
from plant_perception.mapping.sway import Stiller
from plant_perception.mapping.voxel_map import VoxelMap
from plant_perception.model import Calibration, Stretch

FIRST_LOOK = SECOND // 4  # whose frames choose the voxel size
MOST_FIRST = 40  # frames, lest a driver whose stamps stand still fill the memory
CUT_PERIOD = SECOND // 5
SILENT = 5 * SECOND  # after this a sensor no longer holds its last view open
VOXEL_PER_FOOTPRINT = 1.6
VOXEL_SIZES = 0.0001 * 2 ** (np.arange(29) / 4)  # to 13 mm; a sensor gets the same each visit, or a like one


class Mapper:
    def __init__(
        self, poses: PoseTree, settings: MappingSettings, sequence: int = 0, calibrations: Sequence[Calibration] = ()
    ) -> None:
        """`sequence` numbers the first stretch, and `calibrations` are those of an earlier visit, to start from."""
        self.intake, self.settings = Intake(poses, settings), settings
        self.fused = 0  # frames that the map has taken, though they may still wait for later ones
        self.blur: float | None = None  # these two are the latest stretch's
        self.calibrations = tuple(calibrations)
        self._registrar, self._stiller, self._smoother = Registrar(self.intake, calibrations), Stiller(), Smoother()
        self._first_sequence = sequence
        self._first: list[Posed] = []  # until the voxel size is chosen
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

    def advance(self, closing: bool = False) -> list[Stretch]:
        """Go on with the frames that wait. Call it when poses have come."""
        stretches = []
        for frame in self.intake.ready(closing):
            self.fused += 1
            stretches += self._still(self._registrar.add(frame))
        return stretches

    def finish(self) -> list[Stretch]:
        """Return all that is left of the map."""
        stretches = self.advance(closing=True) + self._still(self._registrar.finish())
        stretches += self._smooth(self._stiller.finish())
        for frame in self._smoother.finish():
            stretches += self._add_to_map(frame.posed)
        if self._first:
            stretches += self._begin()
        self._latest, self._last_cut = {}, 0
        return stretches + (self._completed(self._cutter.cut_rest()) if self._cutter else [])

    def _still(self, frames: Iterable[Registered]) -> list[Stretch]:
        return self._smooth(still for frame in frames for still in self._stiller.add(frame))

    def _smooth(self, frames: Iterable[Registered]) -> list[Stretch]:
        stretches = []
        for frame in frames:
            for smooth in self._smoother.add(frame):
                stretches += self._add_to_map(smooth.posed)
        return stretches

    def _add_to_map(self, frame: Posed) -> list[Stretch]:
        if not self._cutter:
            self._first.append(frame)
            is_enough = frame.stamp > self._first[0].stamp + FIRST_LOOK or len(self._first) > MOST_FIRST
            return self._begin() if is_enough else []
        self._cutter.voxels.add(frame.xyz, frame.keep, frame.pose, frame.stamp, frame.colours)
        self._latest[frame.topic] = frame.stamp
        if frame.stamp < self._last_cut + CUT_PERIOD:
            return []
        self._last_cut = frame.stamp
        views = [stamp for stamp in self._latest.values() if stamp > frame.stamp - SILENT]
        return self._completed(self._cutter.cut_behind(min(frame.stamp - CUT_PERIOD, *views)))

    def _begin(self) -> list[Stretch]:
        """Start the map, with voxels that suit the finest sensor."""
        first, self._first, size = self._first, [], self.settings.voxel_size
        if not size:
            fullest = {frame.topic: frame for frame in sorted(first, key=lambda frame: frame.keep.sum())}
            finest = min(returns.footprint(frame.xyz[:, frame.keep]) for frame in fullest.values())
            size = VOXEL_SIZES[np.abs(np.log(VOXEL_SIZES / min(VOXEL_PER_FOOTPRINT * finest, 1))).argmin()]
        voxels, settings = VoxelMap(float(size), first[0].pose[:3, 3]), self.settings
        self._cutter = StretchCutter(voxels, settings.stretch_length, settings.plant_reach, self._first_sequence)
        return [stretch for frame in first for stretch in self._add_to_map(frame)]

    def _completed(self, stretches: list[Stretch]) -> list[Stretch]:
        if stretches:
            self.blur, self.calibrations = stretches[-1].blur, self._registrar.calibrations
        return [replace(stretch, calibrations=self.calibrations) for stretch in stretches]
