"""Blades as sheets: (R, C, 3) grids whose rows run from base to tip and whose middle column is the midrib."""

import numpy as np
from numba import njit


def midrib_of(sheet: np.ndarray) -> np.ndarray:
    return sheet[:, sheet.shape[1] // 2]


def size_of(sheet: np.ndarray) -> np.ndarray:
    """Return the arc of the midrib, the longest arc across it, and the area of one side."""
    steps, arcs, cells = survey(sheet)
    return np.array([steps.sum(), arcs.max(), cells.sum()])


@njit(cache=True, nogil=True)
def survey(sheet: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the midrib's (R - 1,) steps, the rows' (R,) arcs square to it, and the cells' (R - 1, C - 1) areas."""
    rows, columns, middle = sheet.shape[0], sheet.shape[1], sheet.shape[1] // 2
    steps, arcs, cells = np.zeros(rows - 1), np.zeros(rows), np.zeros((rows - 1, columns - 1))
    for r in range(rows):
        tx, ty, tz = _between(sheet, max(r - 1, 0), middle, min(r + 1, rows - 1), middle)
        for c in range(columns - 1):
            x, y, z = _between(sheet, r, c, r, c + 1)
            lengthwise = (x * tx + y * ty + z * tz) ** 2 / (tx * tx + ty * ty + tz * tz + 1e-30)
            arcs[r] += np.sqrt(max(x * x + y * y + z * z - lengthwise, 0.0))
    for r in range(rows - 1):
        x, y, z = _between(sheet, r, middle, r + 1, middle)
        steps[r] = np.sqrt(x * x + y * y + z * z)
        for c in range(columns - 1):
            x, y, z = _between(sheet, r, c, r + 1, c + 1)
            u, v, w = _between(sheet, r + 1, c, r, c + 1)
            cells[r, c] = np.sqrt((y * w - z * v) ** 2 + (z * u - x * w) ** 2 + (x * v - y * u) ** 2) / 2
    return steps, arcs, cells


@njit(cache=True, nogil=True)
def _between(sheet: np.ndarray, r: int, c: int, to_r: int, to_c: int) -> tuple[float, float, float]:
    start, end = sheet[r, c], sheet[to_r, to_c]
    return end[0] - start[0], end[1] - start[1], end[2] - start[2]


def scatter(sheet: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return points spread uniformly at random, their unit normals, and their (row, column) places in [0, 1]."""
    areas = survey(sheet)[2].ravel()
    cells = np.repeat(np.arange(len(areas)), rng.multinomial(count, areas / areas.sum()))
    return _interpolate(sheet, rng.permutation(cells), rng.random((count, 2)))


@njit(cache=True, nogil=True)
def _interpolate(sheet: np.ndarray, cells: np.ndarray, within: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    points, normals, places = np.empty((len(cells), 3)), np.empty((len(cells), 3)), np.empty((len(cells), 2))
    rows, columns = sheet.shape[0] - 1, sheet.shape[1] - 1
    for i in range(len(cells)):
        r, c, a, b = cells[i] // columns, cells[i] % columns, within[i, 0], within[i, 1]
        for k in range(3):
            near = (1 - b) * sheet[r, c, k] + b * sheet[r, c + 1, k]
            far = (1 - b) * sheet[r + 1, c, k] + b * sheet[r + 1, c + 1, k]
            points[i, k] = (1 - a) * near + a * far
        x, y, z = _between(sheet, r, c, r + 1, c + 1)
        u, v, w = _between(sheet, r + 1, c, r, c + 1)
        x, y, z = y * w - z * v, z * u - x * w, x * v - y * u
        norm = np.sqrt(x * x + y * y + z * z) + 1e-30
        normals[i, 0], normals[i, 1], normals[i, 2] = x / norm, y / norm, z / norm
        places[i, 0], places[i, 1] = (r + a) / rows, (c + b) / columns
    return points, normals, places
