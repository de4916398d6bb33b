"""The map's voxels as points on surfaces.

Noise spreads a surface over layers of voxels, and left alone the faint outer layers would count as much as the
middle one. So voxels are joined across a sheet such as soil or a blade. Stems and small leaves are no sheets: there,
only voxels whose means all but touch are joined.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from plant_perception.geometry.planes import fit_planes
from plant_perception.mapping.bricks import BRICK, FULL, brick_key, find_slot, inlined, mean_offsets, voxel_number

TWIN = 0.6  # voxels between means that all but touch
WIDE, THIN = 1.0, 1.5  # voxels squared: the least variance along a sheet, where a full brick has 1.25; the most across
NO_SHEET = -1
ACROSS = (-1, 1, -2, 2, -3, 3)  # the voxels that are joined across a sheet
PLENTY = 12.0  # hits; no more count as typical, lest a halt make the voxels that were seen in passing look weak
WEAK = 0.25  # of a typical voxel's hits: below it, a voxel needs its neighbours' support
SUPPORT = 0.75  # of a typical voxel's hits: what a weak voxel and its 26 neighbours must have together
FRINGE = 0.3  # of its strongest neighbour's hits: below it, a voxel holds only what noise spilt over an edge
PADDED = BRICK + 2
AROUND = 3  # voxels to each side within which a surface's thickness is measured


class Surface(NamedTuple):
    points: np.ndarray  # (N, 3) in voxels from the map's origin
    voxels: np.ndarray  # (N,) where each lies in the bricks' flattened sums


def surface_points(bricks: np.ndarray, table: np.ndarray, places: np.ndarray, sums: np.ndarray) -> Surface:
    """Return the points of some bricks, without strays."""
    hits = sums[bricks[:: len(bricks) // 1000 + 1]] & FULL
    typical = min(float(np.median(hits[hits > 0])), PLENTY) if len(bricks) else PLENTY
    return Surface(*_join(bricks, _sheet_axes(bricks, table, places, _moments(sums)), typical, table, places, sums))


def thickness_at(voxels: np.ndarray, table: np.ndarray, places: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Return the standard deviation, in voxels, of the hits around some voxels about the plane through them."""
    xyz, hits = _hits_around(voxels, table, places, sums)
    return fit_planes(xyz, hits, np.arange(len(hits)).reshape(len(voxels), -1)).thickness


# These sums of whole numbers are exact. Elsewhere, fastmath would round differently once compiled code is cached.
@njit(cache=True, nogil=True, fastmath=True)
def _moments(sums: np.ndarray) -> np.ndarray:
    """Return each brick's (4, 4) sum of hits * p p', where p is a voxel's (x, y, z, 1)."""
    voxels = np.arange(BRICK**3)
    corners = np.stack((voxels & 3, voxels >> 2 & 3, voxels >> 4, np.ones_like(voxels))).astype(np.float32)
    moments, hits = np.empty((len(sums), 4, 4), np.float32), np.empty(BRICK**3, np.float32)
    for brick in range(len(sums)):
        for voxel in range(BRICK**3):
            hits[voxel] = np.int32(sums[brick, voxel] & FULL)
        for i in range(4):
            for j in range(i + 1):
                total = np.float32(0)
                for voxel in range(BRICK**3):
                    total += hits[voxel] * corners[i, voxel] * corners[j, voxel]
                moments[brick, i, j] = moments[brick, j, i] = total
    return moments


@njit(cache=True, nogil=True, error_model="numpy")
def _sheet_axes(bricks: np.ndarray, table: np.ndarray, places: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Return the axis along which each brick and its two neighbours hold one thin sheet, or NO_SHEET."""
    axes, column = np.full(len(bricks), NO_SHEET), np.empty((4, 4))
    for number, brick in enumerate(bricks):
        thinnest = THIN
        for w in range(3):
            column.fill(0)
            for shift in (-BRICK, 0, BRICK):
                other = _brick_at(table, places, brick, shift * (w == 0), shift * (w == 1), shift * (w == 2))
                if other >= 0:
                    _add_shifted(column, moments, other, w, shift)
            u, v = (w + 1) % 3, (w + 2) % 3
            uu, uv, vv = _covariance(column, u, u), _covariance(column, u, v), _covariance(column, v, v)
            uw, vw, spread = _covariance(column, u, w), _covariance(column, v, w), uu * vv - uv * uv
            if min(uu, vv) > WIDE and spread > WIDE**2:
                across = _covariance(column, w, w) - (vv * uw * uw - 2 * uv * uw * vw + uu * vw * vw) / spread
                if across < thinnest:
                    axes[number], thinnest = w, across
    return axes


@inlined
def _add_shifted(total: np.ndarray, moments: np.ndarray, brick: int, axis: int, shift: int) -> None:
    for i in range(4):
        for j in range(4):
            total[i, j] += moments[brick, i, j]
        total[i, axis] += shift * moments[brick, i, 3]
        total[axis, i] += shift * moments[brick, i, 3]
    total[axis, axis] += shift * shift * moments[brick, 3, 3]


@inlined
def _covariance(moments: np.ndarray, i: int, j: int) -> float:
    return (moments[i, j] - moments[i, 3] * moments[j, 3] / moments[3, 3]) / moments[3, 3]


@inlined
def _brick_at(table: np.ndarray, places: np.ndarray, brick: int, x: int, y: int, z: int) -> int:
    """Return the brick, or -1, that holds a voxel which is given from another brick's corner."""
    if not (x | y | z) >> 2:
        return brick
    key = brick_key(places[brick, 0] * BRICK + x, places[brick, 1] * BRICK + y, places[brick, 2] * BRICK + z)
    return table[find_slot(table, key), 1]


@inlined
def _find_around(table: np.ndarray, places: np.ndarray, brick: int, around: np.ndarray) -> None:
    """List a brick and its 26 neighbours, with x changing fastest."""
    for side in range(27):
        x, y, z = side % 3 - 1, side // 3 % 3 - 1, side // 9 - 1
        around[side] = _brick_at(table, places, brick, BRICK * x, BRICK * y, BRICK * z)


@inlined
def _sums_at(sums: np.ndarray, around: np.ndarray, x: int, y: int, z: int) -> int:
    """Look up a voxel that is given from the corner of the middle brick, with indices that need no test for sign."""
    brick = around[np.uint32(13 + (x >> 2) + 3 * (y >> 2) + 9 * (z >> 2))]
    return sums[np.uint32(brick), np.uint32(voxel_number(x, y, z))] if brick >= 0 else 0


@njit(cache=True, nogil=True, error_model="numpy")
def _join(
    bricks: np.ndarray, axes: np.ndarray, typical: float, table: np.ndarray, places: np.ndarray, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    points, voxels, count = np.empty((len(bricks) * BRICK**3, 3)), np.empty(len(bricks) * BRICK**3, np.int64), 0
    around, strongest = np.empty(27, np.int64), np.zeros((2, PADDED**3), np.int16)
    for brick, sheet in zip(bricks, axes):  # noqa: B905 (Numba has no `strict`)
        _find_around(table, places, brick, around)
        _strongest_around(sums, around, strongest[0], strongest[1])
        for voxel in range(BRICK**3):
            own = sums[brick, voxel]
            if not own:
                continue
            x, y, z, mean = voxel & 3, voxel >> 2 & 3, voxel >> 4, mean_offsets(own)
            hits, pull_x, pull_y, pull_z = own & FULL, 0.0, 0.0, 0.0
            for turn in range(3 if sheet == NO_SHEET else len(ACROSS)):  # to the nearest faces, or across the sheet
                axis, step = (turn, 1 if mean[turn] > 0.5 else -1) if sheet == NO_SHEET else (sheet, ACROSS[turn])
                dx, dy, dz = step * (axis == 0), step * (axis == 1), step * (axis == 2)
                other = _sums_at(sums, around, x + dx, y + dy, z + dz)
                if not other:
                    continue
                theirs, weight = mean_offsets(other), other & FULL
                gap_x, gap_y, gap_z = dx + theirs[0] - mean[0], dy + theirs[1] - mean[1], dz + theirs[2] - mean[2]
                if sheet == NO_SHEET and gap_x**2 + gap_y**2 + gap_z**2 >= TWIN**2:
                    continue
                if abs(step) > 1 and 2 * min(weight, own & FULL) > max(weight, own & FULL):
                    continue  # too strong for the other's noise, so it is a second surface
                if weight + (step > 0) > own & FULL:
                    hits = 0  # the stronger one speaks for both
                    break
                hits += weight
                pull_x, pull_y, pull_z = pull_x + weight * gap_x, pull_y + weight * gap_y, pull_z + weight * gap_z
            if hits < FRINGE * strongest[1, x + PADDED * (y + PADDED * z)]:
                continue
            if hits and (hits >= WEAK * typical or _support(sums, around, x, y, z) >= SUPPORT * typical):
                points[count, 0] = places[brick, 0] * BRICK + x + mean[0] + pull_x / hits
                points[count, 1] = places[brick, 1] * BRICK + y + mean[1] + pull_y / hits
                points[count, 2] = places[brick, 2] * BRICK + z + mean[2] + pull_z / hits
                voxels[count] = brick * BRICK**3 + voxel
                count += 1
    return points[:count], voxels[:count]


@njit(cache=True, nogil=True, error_model="numpy")
def _hits_around(
    voxels: np.ndarray, table: np.ndarray, places: np.ndarray, sums: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (3, N) means and the hits of the cube of voxels around each."""
    side = 2 * AROUND + 1
    xyz, hits = np.zeros((3, len(voxels) * side**3), np.float32), np.zeros(len(voxels) * side**3, np.float32)
    around = np.empty(27, np.int64)
    for i in range(len(hits)):
        brick, voxel = divmod(voxels[i // side**3], BRICK**3)
        if not i % side**3:
            _find_around(table, places, brick, around)
        x, y, z = i % side - AROUND, i // side % side - AROUND, i // side**2 % side - AROUND
        own = _sums_at(sums, around, (voxel & 3) + x, (voxel >> 2 & 3) + y, (voxel >> 4) + z)
        if own:
            mean = mean_offsets(own)
            xyz[0, i], xyz[1, i], xyz[2, i], hits[i] = x + mean[0], y + mean[1], z + mean[2], own & FULL
    return xyz, hits


@inlined
def _strongest_around(sums: np.ndarray, around: np.ndarray, spare: np.ndarray, most: np.ndarray) -> None:
    """Give each voxel of a brick the most hits among it and its 26 neighbours, in a flat cube of PADDED a side."""
    for row in range(PADDED**2):
        y, z = row % PADDED - 1, row // PADDED - 1
        for x in range(PADDED):
            spare[np.uint32(row * PADDED + x)] = _sums_at(sums, around, x - 1, y, z) & FULL
    _widen(spare, most, 1)
    _widen(most, spare, PADDED)
    _widen(spare, most, PADDED**2)


@inlined
def _widen(hits: np.ndarray, most: np.ndarray, step: int) -> None:
    second, third = hits[step:], hits[2 * step :]
    for i in range(len(third)):
        most[i] = max(hits[i], second[i], third[i])


@inlined
def _support(sums: np.ndarray, around: np.ndarray, x: int, y: int, z: int) -> int:
    hits = 0
    for i in range(27):
        hits += _sums_at(sums, around, x + i % 3 - 1, y + i // 3 % 3 - 1, z + i // 9 - 1) & FULL
    return hits
