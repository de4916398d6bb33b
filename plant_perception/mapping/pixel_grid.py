"""A camera's cloud that came without its holes, put back on its pixel grid so that neighbours are neighbours again."""

from dataclasses import replace

import numpy as np
from numba import njit

from plant_perception.io.pointcloud2 import Frame

FEWEST_ROWS = 8
SAMPLE = 8192  # points in the middle of a cloud that show its pixels' pitch; several rows of any camera
REGULAR = 0.6  # share of the steps from point to point that must be of one pixel along a row
MOST_PIXELS = 4096 * 3072
TO_OPTICAL = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]], np.float32)  # from x forward, y left and z up


def on_pixel_grid(frame: Frame) -> Frame:
    """Return the frame with NaN for its missing pixels, or as it is unless it runs row by row through an image."""
    count = frame.xyz.shape[1]
    if frame.width < count or count < FEWEST_ROWS**2 or frame.times is not None or frame.xyz.dtype != np.float32:
        return frame
    sample = frame.xyz[:, max(count - SAMPLE, 0) // 2 :][:, :SAMPLE]
    for axes in (np.eye(3, dtype=np.float32), TO_OPTICAL):
        if pitch := _pitch(sample, axes):
            rows, columns = pixels_of(frame.xyz, axes, *pitch)
            height, width = int(rows.max()) + 1, int(columns.max()) + 1
            if height >= FEWEST_ROWS and height * width <= MOST_PIXELS:
                return _scattered(frame, np.where(rows < 0, height * width, rows * width + columns), height, width)
    return frame


def _pitch(sample: np.ndarray, axes: np.ndarray) -> tuple[float, float] | None:
    """Return the tangent from column to column, and from row to row; the latter is 0 where a lens bends the rows."""
    seen = sample[:, np.isfinite(sample).all(axis=0) & sample.any(axis=0)]
    x, y, z = axes.astype(float) @ seen
    if len(z) < FEWEST_ROWS**2 or z.min() <= 0:
        return None
    across, down = np.diff(x / z), np.diff(y / z)
    if not ((wraps := across < 0).any() and (usual := np.median(across)) > 0):
        return None
    single = (np.abs(across - usual) < 0.4 * usual) & (np.abs(down) < 0.4 * usual)
    if single.mean() < REGULAR:
        return None
    straight = np.abs(down[~wraps]).mean() < 0.01 * usual and np.ptp(across[single]) < 0.01 * usual
    return float(across[single].mean()), max(float(np.median(down[wraps])), 0.0) if straight else 0.0


def _scattered(frame: Frame, places: np.ndarray, height: int, width: int) -> Frame:
    """Points with no pixel go to a spare place past the end."""
    xyz, colours = np.full((3, height * width + 1), np.nan, np.float32), None
    for row, values in zip(xyz, frame.xyz, strict=True):
        row[places] = values
    if frame.colours is not None:
        colours = np.zeros(height * width + 1, np.uint32)
        colours[places] = frame.colours
    return replace(frame, xyz=xyz[:, :-1].copy(), width=width, colours=None if colours is None else colours[:-1])


@njit(cache=True, nogil=True, error_model="numpy")
def pixels_of(xyz: np.ndarray, axes: np.ndarray, across: float, down: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's row, or -1, and its column. They are exact for a pinhole, and close for a lens."""
    count, widest = xyz.shape[1], 10.0  # a tangent; no camera sees further off its axis
    tangents, left = np.full((count, 2), np.nan, np.float32), widest
    for i in range(count):
        x, y, z = xyz[0, i], xyz[1, i], xyz[2, i]
        depth = axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z
        u = (axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z) / depth
        v = (axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z) / depth
        if depth > 0 and abs(u) < widest and abs(v) < widest:
            tangents[i, 0], tangents[i, 1], left = u, v, min(left, u)
    rows, columns = np.full(count, -1, np.int64), np.zeros(count, np.int64)
    row, column, last_u, last_v = -1, -1, 0.0, 0.0
    for i in range(count):
        u, v = tangents[i, 0], tangents[i, 1]
        if np.isnan(u):
            continue
        lower = round((v - last_v) / down) if down and row >= 0 else 0
        if row < 0 or u <= last_u or lower:
            row, column = row + max(lower, 1), round((u - left) / across)
        elif u - last_u < 1.5 * across:
            column += 1
        else:
            column = max(round((u - left) / across), column + 2)
        rows[i], columns[i], last_u, last_v = row, column, u, v
    return rows, columns
