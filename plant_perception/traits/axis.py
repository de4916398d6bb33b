"""A smooth axis through a blade, with a frame at each station that turns as the blade twists."""

import numpy as np
from numba import njit

from plant_perception.geometry.smoothing import smooth

STATIONS = 33


@njit(cache=True, nogil=True)
def tangents_of(curve: np.ndarray) -> np.ndarray:
    tangents = np.empty_like(curve)
    for i in range(len(curve)):
        for k in range(3):
            tangents[i, k] = curve[min(i + 1, len(curve) - 1), k] - curve[max(i - 1, 0), k]
        _normalise(tangents[i])
    return tangents


@njit(cache=True, nogil=True)
def project(points: np.ndarray, guesses: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """Return how far along the curve, in [0, 1] or past its ends, each point lies, searching from its guess.

    A search from nearby keeps a point on its own limb of a leaf that folds back on itself.
    """
    tangents, last, along = tangents_of(curve), len(curve) - 1, np.empty(len(points))
    levels = np.empty(last + 1)
    for i in range(last + 1):
        levels[i] = _dot(curve[i], tangents[i])
    first_step = _dot(curve[1], tangents[0]) - levels[0] + 1e-9
    last_step = levels[last] - _dot(curve[last - 1], tangents[last]) + 1e-9
    for i in range(len(points)):
        point, k = points[i], min(max(int(guesses[i] * last), 0), last - 1)
        past, short = _dot(point, tangents[k]) - levels[k], levels[k + 1] - _dot(point, tangents[k + 1])
        while short < 0 <= past and k < last - 1:
            k += 1
            past, short = -short, levels[k + 1] - _dot(point, tangents[k + 1])
        while past < 0 <= short and k > 0:
            k -= 1
            past, short = _dot(point, tangents[k]) - levels[k], -past
        if past < 0 and k == 0:
            along[i] = past / first_step / last
        elif short < 0 and k == last - 1:
            along[i] = 1 - short / last_step / last
        else:
            along[i] = (k + abs(past) / (abs(past) + abs(short) + 1e-12)) / last
    return along


@njit(cache=True, nogil=True)
def stretch(curve: np.ndarray, along: np.ndarray, start: float, end: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the curve from `start` to `end` in equal steps, and `along` in its terms."""
    last, arcs = len(curve) - 1, np.zeros(len(curve))
    for i in range(last):
        squared = 1e-18
        for k in range(3):
            squared += (curve[i + 1, k] - curve[i, k]) ** 2
        arcs[i + 1] = arcs[i] + np.sqrt(squared)
    least = _at(arcs, start)
    length = max(_at(arcs, end) - least, 1e-9)
    stretched, moved, segment = np.empty_like(curve), np.empty(len(along)), 0
    for i in range(last + 1):
        arc = least + length * i / last
        while segment < last - 1 and arcs[segment + 1] < arc:
            segment += 1
        share = (arc - arcs[segment]) / (arcs[segment + 1] - arcs[segment])
        for k in range(3):
            stretched[i, k] = (1 - share) * curve[segment, k] + share * curve[segment + 1, k]
    for i in range(len(along)):
        moved[i] = (_at(arcs, along[i]) - least) / length
    return stretched, moved


@njit(cache=True, nogil=True)
def offsets(points: np.ndarray, along: np.ndarray, curve: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return each point's (N, 2) offset from the curve along the (STATIONS, 2, 3) frames."""
    found, last = np.zeros((len(points), 2)), len(curve) - 1
    for i in range(len(points)):
        s = min(max(int(along[i] * last), 0), last - 1)
        share = along[i] * last - s
        turned = min(max(share, 0.0), 1.0)
        for k in range(3):
            offset = points[i, k] - (1 - share) * curve[s, k] - share * curve[s + 1, k]
            for j in range(2):
                found[i, j] += offset * ((1 - turned) * frames[s, j, k] + turned * frames[s + 1, j, k])
    return found


@njit(cache=True, nogil=True)
def flatten(points: np.ndarray, along: np.ndarray, curve: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return where the points lie, as (N, 2), once the blade is pressed flat, and their offsets across the curve."""
    tangents, last = tangents_of(curve), len(curve) - 1
    path, headings = np.zeros((last + 1, 2)), np.zeros(last + 1)
    for s in range(last):
        swerve = (_dot(tangents[s + 1], frames[s, 0]) - _dot(tangents[s], frames[s + 1, 0])) / 2
        step = _dot(curve[s + 1], tangents[s]) - _dot(curve[s], tangents[s])
        headings[s + 1] = headings[s] + swerve
        path[s + 1, 0] = path[s, 0] + step * np.cos(headings[s] + swerve / 2)
        path[s + 1, 1] = path[s, 1] + step * np.sin(headings[s] + swerve / 2)
    flat, across = np.empty((len(points), 2)), np.empty(len(points))
    for i in range(len(points)):
        s = min(max(int(along[i] * last + 0.5), 0), last)
        ahead = _dot(points[i], tangents[s]) - _dot(curve[s], tangents[s])
        across[i] = _dot(points[i], frames[s, 0]) - _dot(curve[s], frames[s, 0])
        flat[i, 0] = path[s, 0] + ahead * np.cos(headings[s]) - across[i] * np.sin(headings[s])
        flat[i, 1] = path[s, 1] + ahead * np.sin(headings[s]) + across[i] * np.cos(headings[s])
    return flat, across


def frames_of(
    curve: np.ndarray, points: np.ndarray, along: np.ndarray, weights: np.ndarray, reach: float
) -> np.ndarray:
    """Return (STATIONS, 2, 3): at each station the direction across the blade, and the blade's normal."""
    carried = _carry(tangents_of(curve))
    # Squared as complex numbers, the offsets to both margins point the same way, and so can be averaged.
    doubled = offsets(points, along, curve, carried).view(np.complex128)[:, 0] ** 2
    spread = np.abs(doubled) + 1e-12
    weights = weights * np.sqrt(spread)
    directions = (doubled / spread).view(np.float64).reshape(-1, 2)
    return _turn(carried, smooth(along, np.ones((len(along), 1)), directions, weights, STATIONS, reach))


@njit(cache=True, nogil=True)
def _carry(tangents: np.ndarray) -> np.ndarray:
    """Return frames that follow the tangents without twisting."""
    frames, across = np.empty((len(tangents), 2, 3)), np.array([0.36, 0.8, 0.48])
    for i in range(len(tangents)):
        tangent = tangents[i]
        lengthwise = _dot(across, tangent)
        for k in range(3):
            across[k] -= lengthwise * tangent[k]
        _normalise(across)
        for k in range(3):
            frames[i, 0, k] = across[k]
            frames[i, 1, k] = tangent[k - 2] * across[k - 1] - tangent[k - 1] * across[k - 2]
    return frames


@njit(cache=True, nogil=True)
def _turn(frames: np.ndarray, doubled: np.ndarray) -> np.ndarray:
    turned, angle = np.empty_like(frames), 0.0
    for i in range(len(frames)):
        change = np.arctan2(doubled[i, 0, 1], doubled[i, 0, 0]) / 2 - angle
        angle += change - np.pi * np.floor(change / np.pi + 0.5)
        for k in range(3):
            turned[i, 0, k] = np.cos(angle) * frames[i, 0, k] + np.sin(angle) * frames[i, 1, k]
            turned[i, 1, k] = np.cos(angle) * frames[i, 1, k] - np.sin(angle) * frames[i, 0, k]
    return turned


@njit(cache=True, nogil=True)
def _at(values: np.ndarray, along: float) -> float:
    """Interpolate evenly spaced values, and carry straight on past their ends."""
    place = along * (len(values) - 1)
    i = min(max(int(place), 0), len(values) - 2)
    return values[i] + (place - i) * (values[i + 1] - values[i])


@njit(cache=True, nogil=True)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True, nogil=True)
def _normalise(vector: np.ndarray) -> None:
    norm = np.sqrt(_dot(vector, vector)) + 1e-30
    for k in range(3):
        vector[k] /= norm
