"""One visit's frames in, its stretches out: intake, registration, stilling, smoothing, fusing and cutting."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from plant_perception.config import MappingSettings
from plant_perception.geometry.bounds import inside
from plant_perception.io.messages import SECOND
from plant_perception.io.pointcloud2 import Frame
from plant_perception.mapping.intake import Intake, Posed
from plant_perception.mapping.poses import PoseTree
from plant_perception.mapping.registration.features import is_scan_line
from plant_perception.mapping.registration.registrar import Registered, Registrar
from plant_perception.mapping.ripples import Smoother
from plant_perception.mapping.stretches import StretchCutter
from plant_perception.mapping.sway import Stiller
from plant_perception.mapping.voxel_map import GRAIN, VoxelMap
from plant_perception.mapping.voxel_size import voxel_size_for
from plant_perception.model import Bounds, Calibration, Stretch

FIRST_LOOK = SECOND // 4  # for which frames gather at least, before they choose the voxel size
MOST_FIRST = 50  # frames, lest a driver whose stamps stand still fill the memory
UNREST_FRAMES = 80  # the latest, which about make up a stretch
CUT_PERIOD = SECOND // 5
SILENT = 5 * SECOND  # after this a sensor no longer holds its last view open
SECOND_PASS = 0.5  # share of a stretch that was given before; its halo alone is less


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
        self._first: list[Posed] = []  # that came, and that are ready to be fused, until the voxel size is chosen
        self._ready: list[Posed] = []
        self._leaps: list[tuple[Bounds, np.ndarray]] = []  # the cores that were given, and the shift of each
        self._latest: dict[str, int] = {}  # each topic's latest fused stamp
        self._unrest: deque[float] = deque(maxlen=UNREST_FRAMES)
        self._last_cut, self._only_lines = 0, True
        self._cutter: StretchCutter | None = None

    @property
    def frame(self) -> str:
        return self.intake.frame

    @property
    def dropped(self) -> Counter[str]:
        return self.intake.dropped

    @property
    def notes(self) -> list[str]:
        """What the user should know about how the frames were placed."""
        notes, leap = self.intake.notes.copy(), np.linalg.norm(self._registrar.leapt)
        if self._leaps and self.fused > 1 and not self._registrar.has_overlaps:
            notes.append("its frames can't be laid onto each other, so tf's poses are used unchecked")
        if leap:
            notes.append(f"tf's position leapt by {leap:.1f} m; the stretches from there on follow it")
        return notes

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
            self._only_lines = self._only_lines and is_scan_line(frame.xyz, frame.keep)
            if not self._cutter:
                self._first = [*self._first[1 - MOST_FIRST :], frame]
            stretches += self._still(self._registrar.add(frame))
        return stretches

    def finish(self) -> list[Stretch]:
        """Return all that is left of the map."""
        stretches = self.advance(closing=True) + self._still(self._registrar.finish())
        stretches += self._smooth(self._stiller.finish())
        for frame in self._smoother.finish():
            stretches += self._add_to_map(frame.posed)
        if self._ready:
            stretches += self._begin()
        self._latest, self._last_cut = {}, 0
        return stretches + (self._completed(self._cutter.cut_rest()) if self._cutter else [])

    def _still(self, frames: Iterable[Registered]) -> list[Stretch]:
        return self._smooth(still for frame in frames for still in self._stiller.add(frame))

    def _smooth(self, frames: Iterable[Registered]) -> list[Stretch]:
        stretches = []
        for frame in frames:
            if frame.keyframe and frame.keyframe.outline_misfit:
                self._unrest.append(frame.keyframe.unrest)
            for smooth in self._smoother.add(frame):
                stretches += self._add_to_map(smooth.posed)
        return stretches

    def _add_to_map(self, frame: Posed) -> list[Stretch]:
        if not self._cutter:
            self._ready.append(frame)
            is_enough = frame.stamp > self._ready[0].stamp + FIRST_LOOK or len(self._ready) > MOST_FIRST
            return self._begin() if is_enough else []
        self._cutter.voxels.add(frame.xyz, frame.keep, frame.pose, frame.stamp, frame.colours)
        self._latest[frame.topic] = frame.stamp
        if frame.stamp < self._last_cut + CUT_PERIOD:
            return []
        self._last_cut = frame.stamp
        views = [stamp for stamp in self._latest.values() if stamp > frame.stamp - SILENT]
        return self._completed(self._cutter.cut_behind(min(frame.stamp - CUT_PERIOD, *views)))

    def _begin(self) -> list[Stretch]:
        ready, settings = self._ready, self.settings
        voxels = VoxelMap(settings.voxel_size or voxel_size_for(self._first), ready[0].pose[:3, 3])
        self._cutter = StretchCutter(voxels, settings.stretch_length, settings.plant_reach, self._first_sequence)
        self._first, self._ready = [], []
        return [stretch for frame in ready for stretch in self._add_to_map(frame)]

    def _completed(self, stretches: list[Stretch]) -> list[Stretch]:
        completed = []
        for stretch in stretches:
            self.blur, self.calibrations = self._blur(stretch), self._registrar.calibrations
            completed.append(replace(self._after_leaps(stretch), blur=self.blur, calibrations=self.calibrations))
        return completed

    def _blur(self, stretch: Stretch) -> float | None:
        """Add to the surfaces' thickness what the wind smears along them. Only a second look shows either."""
        if self._only_lines or self.fused == 1 or stretch.blur is None:
            return None
        return float(np.hypot(stretch.blur, np.median(self._unrest or [0])))

    def _after_leaps(self, stretch: Stretch) -> Stretch:
        """Shift a stretch to where tf has it, or onto the first pass over the same ground."""
        points, shift = stretch.cloud.points, np.round(self._registrar.leapt / GRAIN) * GRAIN
        if stretch.repeated is not None and self._leaps and stretch.repeated.mean() > SECOND_PASS:
            middle = np.median(points[stretch.repeated], axis=0, keepdims=True)
            shift = next((earlier for core, earlier in self._leaps if inside(middle, core)[0]), shift)
        self._leaps.append((stretch.core, shift))
        if not shift.any():
            return stretch
        core = tuple((stretch.core + np.tile(shift[:2], 2)).tolist())
        return replace(stretch, cloud=replace(stretch.cloud, points=points + shift), core=core)
