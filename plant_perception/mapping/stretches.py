"""Cuts stretches off the map as the sensors leave them behind, so that its size stays bounded."""

import math

import numpy as np

from plant_perception.geometry.bounds import inside
from plant_perception.mapping.shelf import Shelf
from plant_perception.mapping.voxel_map import GIVEN, VoxelMap
from plant_perception.model import Bounds, Cloud, Stretch

MOST_BRICKS = 1_000_000  # half a kB each; beyond it the map is given up whether the sensors have left it or not
CUT_WINDOW = 0.25  # m in which a cut looks for a gap between plants
COLUMN = 0.5  # m; the crop's height is measured in columns this wide
SHELF_TILE = 1.0  # m; a halo that touches the shelf takes back a tile, and not the whole row
SAMPLE = 20_000  # points that show it
GROUND_COLUMN, STANDING = 0.1, 15  # m and voxels: what lies this far above the lowest in such a column is no soil
PROBES = 400  # places at which the blur is measured


class StretchCutter:
    """Cuts run across X or Y, whichever the robot travels along; a slanting row gets larger, emptier cores."""

    def __init__(self, voxels: VoxelMap, length: float, reach: float, sequence: int) -> None:
        self.voxels, self.length, self.reach, self.sequence = voxels, length, reach, sequence
        self._margin = 2 * voxels.voxel_size  # from a brick's middle to its face
        self._shelf = Shelf()

    def cut_behind(self, since: int) -> list[Stretch]:
        """Return a stretch if enough of the map lies clear of all that was seen since a stamp."""
        if len(self.voxels) > MOST_BRICKS:
            stretches = self.cut_rest()
            self._shelve(0.0)
            return stretches
        centres, seen = self.voxels.centres, self.voxels.seen
        pending, in_view = seen != GIVEN, seen >= since
        if not in_view.any():
            return []
        ways = [(axis, sign, sign * centres[:, axis]) for axis in (0, 1) for sign in (1, -1)]
        axis, sign, along = max(ways, key=lambda way: way[2][in_view].min() - way[2][pending].min())
        edge, start = along[in_view].min(), along[pending].min()
        if edge - start < self.length or edge - start < self.length + (halo := self._halo(centres)):
            return []
        cut = self._gap(along, edge - halo)
        stretches = self._give(centres, pending & (along < cut), halo, (axis + 2 * (sign > 0), sign * cut))
        self._shelve(halo)
        return stretches

    def cut_rest(self) -> list[Stretch]:
        centres, pending = self.voxels.centres, self.voxels.seen != GIVEN
        return self._give(centres, pending, self._halo(centres)) if pending.any() else []

    def _halo(self, centres: np.ndarray) -> float:
        """Leaves reach out 0.4 m from a knee-high rosette and 1 m from grown maize."""
        if self.reach:
            return self.reach
        heights = _heights(centres[:: len(centres) // SAMPLE + 1], COLUMN)
        return min(0.25 + 0.4 * float(np.quantile(heights, 0.995)), 1.25)

    def _gap(self, along: np.ndarray, latest: float) -> float:
        """Return the face between two layers of bricks, just before `latest`, where the map holds least."""
        step, window = 2 * self._margin, min(CUT_WINDOW, self.length / 2)
        near = along[(along > latest - window) & (along < latest - self._margin)]
        if not len(near):
            return latest - window / 2
        counts = np.bincount(np.rint((near - near.min()) / step).astype(int))
        return float(near.min() + (counts.argmin() + 0.5) * step)

    def _give(
        self, centres: np.ndarray, bricks: np.ndarray, halo: float, cut: tuple[int, float] | None = None
    ) -> list[Stretch]:
        """Make a stretch of some bricks. `cut` is a side of its core, by its place in Bounds, and where it lies."""
        sides = self._around(centres[bricks], 0.0)
        if cut:
            sides[cut[0]] = cut[1]
        voxels, core, whole = self.voxels, np.flatnonzero(bricks), sides + halo * np.array([-1, -1, 1, 1])
        for earlier in self._shelf.take(tuple(whole)):
            voxels.restore(earlier)
        points, places = voxels.surface(inside(voxels.centres, whole))
        stretches = [self._stretch(points, places, tuple(sides.tolist()))] if len(points) else []  # or all were strays
        voxels.give(core)
        return stretches

    def _shelve(self, halo: float) -> None:
        """Pack away what was given, unless the halo of the next stretch needs it."""
        voxels, centres = self.voxels, self.voxels.centres
        left = ~inside(centres, self._around(centres[voxels.seen != GIVEN], halo))
        removed, centres = voxels.remove(left), centres[left]
        tiles = np.floor(centres[:, :2] / SHELF_TILE) @ [1, 1j]
        for tile in np.unique(tiles):
            rows = np.flatnonzero(tiles == tile)
            self._shelf.put(removed.chosen(rows), tuple(self._around(centres[rows], 0.0)))

    def _stretch(self, points: np.ndarray, places: np.ndarray, core: Bounds) -> Stretch:
        voxels, repeated = self.voxels, self.voxels.were_given(places)
        self.sequence += 1
        return Stretch(
            Cloud(points, colours=voxels.colours(places)),
            core,
            self.sequence - 1,
            voxels.voxel_size,
            blur=self._blur(points, places),
            repeated=repeated if repeated.any() else None,
        )

    def _blur(self, points: np.ndarray, places: np.ndarray) -> float:
        """Return the typical thickness of the plants' surfaces, or of the ground where there are none."""
        stride = len(points) // SAMPLE + 1
        heights = _heights(points[::stride], GROUND_COLUMN)
        standing = places[::stride][heights > STANDING * self.voxels.voxel_size]
        probes = standing if len(standing) > PROBES // 10 else places[::stride]
        return float(np.median(self.voxels.thickness(probes[:: len(probes) // PROBES + 1].copy())))

    def _around(self, centres: np.ndarray, halo: float) -> np.ndarray:
        flat, margin = centres[:, :2], self._margin + halo
        return np.concatenate(
            [flat.min(axis=0, initial=math.inf) - margin, flat.max(axis=0, initial=-math.inf) + margin]
        )


def _heights(points: np.ndarray, width: float) -> np.ndarray:
    """Return each point's height above the lowest in its column of that width."""
    _, column = np.unique(np.floor(points[:, :2] / width) @ [1, 1j], return_inverse=True)
    lowest = np.full(column.max() + 1, np.inf)
    np.minimum.at(lowest, column, points[:, 2])
    return points[:, 2] - lowest[column]
