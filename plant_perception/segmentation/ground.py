"""Uneven ground under a crop, at any scale, and the verdict that a cloud has none."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import ndimage
from scipy.spatial import ConvexHull, QhullError

POINTS_IN_A_CELL = 12
MOST_CELLS = 16e6
STEEPEST = 0.9  # rise over run, as on the side of a ridge
GENTLE = 0.12  # the slope assumed between the feet of plants that come without ground
CROWDED = 3  # times the usual points of a cell; one with more holds a plant, which must not count as the soil's noise
LARGEST_LEAF = 1.0  # m; a smooth surface that is shorter, with nothing on it, may be a leaf


@dataclass(frozen=True)
class Ground:
    heights: np.ndarray  # (N,) above the ground, or above the plants' feet where there is none
    clearance: float | None  # points up to this height are ground; None where there is none

    @property
    def standing(self) -> np.ndarray:
        """Which points are not ground."""
        return np.ones(len(self.heights), bool) if self.clearance is None else self.heights > self.clearance


def find_ground(points: np.ndarray) -> Ground:
    """Fit the ground under (N, 3) points, given in local coordinates."""
    z = np.ascontiguousarray(points[:, 2], np.float32)
    places, shape, cell = _lay_grid(points[:, :2])
    lowest = _lowest(places, z, *shape)
    occupied = np.isfinite(lowest)
    if len(z) > 20 * POINTS_IN_A_CELL and (soil := _soil_cells(lowest, occupied, cell)).sum() > 20:
        ground = _fit(places, z, lowest, soil, cell)
        if _is_convincing(ground, points, soil, occupied, cell):
            return ground
    return Ground(_above(_envelope(lowest, GENTLE * cell), places, z), None)


def _lay_grid(xy: np.ndarray) -> tuple[np.ndarray, tuple[int, int], float]:
    """Return each point's place in a grid whose typical cell holds POINTS_IN_A_CELL, its shape, and its cell size."""
    low, high = np.quantile(xy[:: len(xy) // 5000 + 1], [0.001, 0.999], axis=0)  # strays go to the border cells
    extent = 1.02 * np.maximum(high - low, 1e-3 * (high - low).max() + 1e-6)
    offsets = (xy - (low + high - extent) / 2).astype(np.float32)
    cell = np.sqrt(extent.prod() * POINTS_IN_A_CELL / len(xy))
    for last in (False, False, True):
        cell = float(max(cell, np.sqrt(extent.prod() / MOST_CELLS)))
        rows, columns = (int(side / cell) + 2 for side in extent)
        places = offsets / np.float32(cell)
        if not last:
            counts = _sums(places, np.ones(len(xy), np.float32), rows, columns)
            cell *= np.sqrt(POINTS_IN_A_CELL / np.median(counts[counts > 0]))
    return places, (rows, columns), cell


def _soil_cells(lowest: np.ndarray, occupied: np.ndarray, cell: float) -> np.ndarray:
    """Return the cells whose lowest points join up, without a step, into a wide surface that nothing lies under."""
    level = ndimage.median_filter(_filled(lowest, occupied), 3)  # a stray point underground would dig a crater
    reachable = level - _envelope(level, STEEPEST * cell) < 0.5 * cell
    patches, _ = ndimage.label(reachable)
    sizes = np.bincount(patches[occupied & reachable], minlength=patches.max() + 1)
    soil = occupied & reachable & (sizes > 0.15 * sizes.max())[patches] & (np.abs(lowest - level) < 1.5 * cell)
    for _ in range(2):  # a leaf that rises gently from the soil passes the tests above, but stands out of its swells
        if soil.any():
            relief = level - _blurred(level, soil, 5)
            soil &= relief < np.median(relief[soil]) + 4 * _spread(relief[soil]) + 0.1 * cell
    return soil


def _fit(places: np.ndarray, z: np.ndarray, lowest: np.ndarray, soil: np.ndarray, cell: float) -> Ground:
    """Lift the surface of the lowest points into the middle of the soil's noise, and measure that noise."""
    surface = _blurred(lowest, soil, 0.8)
    heights = _above(surface, places, z)
    sample = slice(None, None, len(z) // 20_000 + 1)
    counts = _sums(places, np.ones_like(z), *soil.shape)
    open_soil = soil & (counts <= CROWDED * np.median(counts[soil]))
    on_soil = open_soil[tuple(np.clip(places[sample].astype(int), 0, np.array(soil.shape) - 1).T)]
    near = on_soil & (np.abs(heights[sample]) < 3 * cell)
    if not near.any():
        return Ground(heights, 0.0)
    middle, spread = np.median(heights[sample][near]), _spread(heights[sample][near])
    within = (np.abs(heights - middle) <= 3 * spread).astype(np.float32)
    counts, totals = (_sums(places, values, *soil.shape) for values in (within, within * heights))
    surface += np.where(soil, (totals + middle) / (counts + 1), middle)
    heights = _above(surface, places, z)
    return Ground(heights, 3.5 * _spread(heights[sample][near]) + 0.08 * cell)


def _is_convincing(ground: Ground, points: np.ndarray, soil: np.ndarray, occupied: np.ndarray, cell: float) -> bool:
    """Tell soil from the undersides of leaves, which are patchy, or have a stem hanging below them."""
    cells = np.argwhere(soil)
    cells = cells[:: len(cells) // 5000 + 1]
    try:
        hull = ConvexHull(cells)
    except QhullError:
        return False
    length, share = np.ptp(cells, axis=0).max() * cell, soil.sum() / occupied.sum()
    clearance, heights = ground.clearance or 0.0, ground.heights[:: len(points) // 20_000 + 1]
    if share < 0.25 or clearance > 0.04 * length or np.mean(heights < -3 * clearance) > 0.004:
        return False
    if length > LARGEST_LEAF and share > 0.6:
        return True
    trend = np.linalg.lstsq(np.insert(points[::7, :2], 0, 1, axis=1), points[::7, 2] - ground.heights[::7], rcond=None)
    is_level = np.hypot(*trend[0][1:]) < 0.35
    is_whole = ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(soil, 1))).sum() > 0.7 * hull.volume
    return bool(is_level and is_whole and np.mean(heights > 4 * clearance) > 0.003)


def _spread(values: np.ndarray) -> float:
    return float(1.48 * np.median(np.abs(values - np.median(values))))


def _filled(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    return values[tuple(ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True))]


def _blurred(values: np.ndarray, known: np.ndarray, reach: float) -> np.ndarray:
    return ndimage.gaussian_filter(_filled(values, known), reach, mode="nearest", truncate=2.5)


@njit(cache=True, nogil=True)
def _cell(place: np.ndarray, rows: int, columns: int) -> tuple[int, int]:
    return int(min(max(place[0], 0), rows - 1)), int(min(max(place[1], 0), columns - 1))


@njit(cache=True, nogil=True)
def _lowest(places: np.ndarray, z: np.ndarray, rows: int, columns: int) -> np.ndarray:
    grid = np.full((rows, columns), np.inf, np.float32)
    for i in range(len(z)):
        cell = _cell(places[i], rows, columns)
        grid[cell] = min(grid[cell], z[i])
    return grid


@njit(cache=True, nogil=True)
def _sums(places: np.ndarray, values: np.ndarray, rows: int, columns: int) -> np.ndarray:
    grid = np.zeros((rows, columns), np.float32)
    for i in range(len(values)):
        grid[_cell(places[i], rows, columns)] += values[i]
    return grid


@njit(cache=True, nogil=True)
def _envelope(grid: np.ndarray, rise: float) -> np.ndarray:
    """Return the highest surface under the grid that rises by at most `rise` from a cell to the next."""
    surface = grid.copy()
    rows, columns = grid.shape
    for _ in range(2):
        for i in range(rows):
            for j in range(columns):
                for down, right, run in ((0, -1, 1.0), (-1, 0, 1.0), (-1, -1, 1.414), (-1, 1, 1.414)):
                    if i + down >= 0 and 0 <= j + right < columns:
                        surface[i, j] = min(surface[i, j], surface[i + down, j + right] + rise * run)
        surface = surface[::-1, ::-1].copy()
    return surface


@njit(cache=True, nogil=True)
def _above(surface: np.ndarray, places: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return the points' heights above a surface that is interpolated between the centres of its cells."""
    heights = np.empty_like(z)
    rows, columns = surface.shape
    for n in range(len(z)):
        u, v = min(max(places[n, 0] - 0.5, 0), rows - 1), min(max(places[n, 1] - 0.5, 0), columns - 1)
        i, j = min(int(u), rows - 2), min(int(v), columns - 2)
        u, v = u - i, v - j
        near, far = (
            surface[i, j] * (1 - v) + surface[i, j + 1] * v,
            surface[i + 1, j] * (1 - v) + surface[i + 1, j + 1] * v,
        )
        heights[n] = z[n] - near * (1 - u) - far * u
    return heights
