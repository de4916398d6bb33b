"""A sparse map that keeps the mean of the points in each voxel.

Voxels are stored in bricks of 4 x 4 x 4, so that a scan line finds its next voxel without hashing, mostly in cache.
"""

import numpy as np
from numba import njit

BRICK = 4  # voxels along a brick's edge
BATCH = 1024  # points that are transformed at once, by SIMD
FULL = 2.0**16  # hits after which float32 sums would begin to lose points
TWIN = 0.6  # voxels; neighbouring means closer than this are one patch of surface, split by noise
PLENTY = 12.0  # hits
WEAK = 0.25  # of a typical voxel's hits: below it, a voxel needs its neighbours' support
SUPPORT = 0.75  # of a typical voxel's hits: what a weak voxel and its 26 neighbours must have together


class VoxelMap:
    def __init__(self, voxel_size: float, origin: np.ndarray) -> None:
        self.voxel_size, self.origin = voxel_size, origin
        self._count = 0
        self._places = np.empty((0, 3), np.int32)  # of each brick, in bricks from the origin
        self._sums = np.empty((0, BRICK**3, 4), np.float32)  # of each voxel: offsets within it, and hits
        self._seen = np.empty(0, np.int64)
        self._grow()

    def __len__(self) -> int:
        return self._count

    @property
    def centres(self) -> np.ndarray:
        """The (B, 3) middles of the bricks."""
        return self.origin + (self._places[: self._count] + 0.5) * (BRICK * self.voxel_size)

    @property
    def seen(self) -> np.ndarray:
        """The (B,) stamps at which the bricks were last hit. Callers may overwrite them."""
        return self._seen[: self._count]

    def add(self, xyz: np.ndarray, keep: np.ndarray, pose: np.ndarray, stamp: int) -> None:
        """Add those of the (3, N) float32 points that `keep` marks, seen from a (4, 4) pose."""
        shift = (pose[:3, 3] - self.origin) / self.voxel_size
        whole = np.floor(shift)  # kept apart, so that float32 is as exact after a kilometre as at the start
        matrix = np.column_stack([pose[:3, :3] / self.voxel_size, shift - whole]).astype(np.float32)
        done = 0
        while done < len(keep):
            if self._count + BATCH > len(self._seen):
                self._grow()
            store = self._table, self._places, self._sums, self._seen
            done, self._count = _add(xyz, keep, matrix, whole.astype(np.int32), stamp, done, self._count, *store)

    def points(self, bricks: np.ndarray) -> np.ndarray:
        """Return the (N, 3) float64 surface points in the bricks that a mask marks, without strays."""
        store = self._table, self._places, self._sums
        return self.origin + _surface(np.flatnonzero(bricks), *store) * self.voxel_size

    def keep(self, bricks: np.ndarray) -> None:
        """Forget all but the bricks that a mask marks."""
        kept = np.flatnonzero(bricks)
        for array in (self._places, self._sums, self._seen):
            array[: len(kept)] = array[kept]
        self._count = len(kept)
        self._table = _index(self._places, self._count)

    def _grow(self) -> None:
        capacity = max(2 * len(self._seen), 2**17)  # memory that is never touched costs nothing
        self._places, self._sums, self._seen = (
            _enlarged(array, self._count, capacity) for array in (self._places, self._sums, self._seen)
        )
        self._table = _index(self._places, self._count)


def _enlarged(array: np.ndarray, used: int, capacity: int) -> np.ndarray:
    larger = np.empty((capacity, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


@njit(cache=True, nogil=True)
def _slot(table: np.ndarray, places: np.ndarray, x: int, y: int, z: int) -> int:
    """Return where the table holds a brick's number, or the free slot where it would."""
    mixed = np.int64(x) * 73856093 + np.int64(y) * 19349663 + np.int64(z) * 83492791
    slot = (mixed * 0x2545F4914F6CDD1D >> 24) & (len(table) - 1)
    while table[slot] >= 0:
        brick = table[slot]
        if not (places[brick, 0] ^ x) | (places[brick, 1] ^ y) | (places[brick, 2] ^ z):
            break
        slot = (slot + 1) & (len(table) - 1)
    return slot


@njit(cache=True, nogil=True)
def _index(places: np.ndarray, count: int) -> np.ndarray:
    table = np.full(2 * len(places), -1, np.int32)
    for brick in range(count):
        table[_slot(table, places, places[brick, 0], places[brick, 1], places[brick, 2])] = brick
    return table


@njit(cache=True, nogil=True)
def _add(
    xyz: np.ndarray,
    keep: np.ndarray,
    matrix: np.ndarray,
    whole: np.ndarray,
    stamp: int,
    done: int,
    count: int,
    table: np.ndarray,
    places: np.ndarray,
    sums: np.ndarray,
    seen: np.ndarray,
) -> tuple[int, int]:
    """Add points until they or the room run out. Returns how many are done, and the number of bricks."""
    cells, offsets = np.empty((3, BATCH), np.int32), np.empty((3, BATCH), np.float32)
    brick, last_x, last_y, last_z = -1, 0, 0, 0
    while done < len(keep) and count + BATCH <= len(seen):
        batch = slice(done, min(done + BATCH, len(keep)))
        x, y, z, wanted = xyz[0, batch], xyz[1, batch], xyz[2, batch], keep[batch]
        for axis in range(3):
            a, b, c, d, start = matrix[axis, 0], matrix[axis, 1], matrix[axis, 2], matrix[axis, 3], whole[axis]
            cell, offset = cells[axis], offsets[axis]
            for i in range(len(x)):
                value = a * x[i] + b * y[i] + c * z[i] + d if wanted[i] else np.float32(0)
                below = np.floor(value)
                cell[i], offset[i] = np.int32(below) + start, value - below
        for i in range(len(x)):
            if not wanted[i]:
                continue
            brick_x, brick_y, brick_z = cells[0, i] >> 2, cells[1, i] >> 2, cells[2, i] >> 2
            if brick < 0 or (brick_x ^ last_x) | (brick_y ^ last_y) | (brick_z ^ last_z):
                slot = _slot(table, places, brick_x, brick_y, brick_z)
                if table[slot] < 0:
                    table[slot] = count
                    places[count, 0], places[count, 1], places[count, 2] = brick_x, brick_y, brick_z
                    sums[count] = 0
                    count += 1
                brick, last_x, last_y, last_z = table[slot], brick_x, brick_y, brick_z
                seen[brick] = stamp
            row, voxel = np.uint32(brick), np.uint32(_voxel(cells[0, i], cells[1, i], cells[2, i]))
            if sums[row, voxel, 3] < FULL:
                for axis in range(3):
                    sums[row, voxel, axis] += offsets[axis, i]
                sums[row, voxel, 3] += np.float32(1)
        done += len(x)
    return done, count


@njit(cache=True, nogil=True)
def _voxel(x: int, y: int, z: int) -> int:
    return (x & 3) | (y & 3) << 2 | (z & 3) << 4


@njit(cache=True, nogil=True)
def _surface(bricks: np.ndarray, table: np.ndarray, places: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Return the voxels' means, in voxels from the origin, with twins joined and strays dropped."""
    typical = _typical_hits(bricks, sums)
    points, count = np.empty((len(bricks) * BRICK**3, 3)), 0
    around = np.empty((3, 3, 3), np.int32)
    for brick in bricks:
        around[:] = -2  # not looked up yet
        around[1, 1, 1] = brick
        for voxel in range(BRICK**3):
            hits = sums[brick, voxel, 3]
            if not hits:
                continue
            cell = voxel & 3, voxel >> 2 & 3, voxel >> 4
            mean = sums[brick, voxel, 0] / hits, sums[brick, voxel, 1] / hits, sums[brick, voxel, 2] / hits
            total, sum_x, sum_y, sum_z = hits, 0.0, 0.0, 0.0
            for axis in range(3):
                side = 1 if mean[axis] > 0.5 else -1
                dx, dy, dz = side * (axis == 0), side * (axis == 1), side * (axis == 2)
                other, place = _near(table, places, around, cell[0] + dx, cell[1] + dy, cell[2] + dz)
                others = sums[other, place, 3] if other >= 0 else np.float32(0)
                if not others:
                    continue
                gap_x = dx + sums[other, place, 0] / others - mean[0]
                gap_y = dy + sums[other, place, 1] / others - mean[1]
                gap_z = dz + sums[other, place, 2] / others - mean[2]
                if gap_x * gap_x + gap_y * gap_y + gap_z * gap_z < TWIN * TWIN:
                    if others > hits or (others == hits and side > 0):
                        total = 0  # the twin speaks for both
                        break
                    total += others
                    sum_x, sum_y, sum_z = sum_x + others * gap_x, sum_y + others * gap_y, sum_z + others * gap_z
            if total and (total >= WEAK * typical or _support(table, places, sums, around, cell) >= SUPPORT * typical):
                for axis, shift in enumerate((sum_x, sum_y, sum_z)):
                    points[count, axis] = places[brick, axis] * BRICK + cell[axis] + mean[axis] + shift / total
                count += 1
    return points[:count]


@njit(cache=True, nogil=True)
def _typical_hits(bricks: np.ndarray, sums: np.ndarray) -> float:
    """Return the median, but no more than PLENTY, lest a halt make the voxels seen in passing look weak."""
    hits = sums[bricks[:: len(bricks) // 1000 + 1], :, 3].ravel()
    return min(np.median(hits[hits > 0]), PLENTY) if len(hits) else PLENTY


@njit(cache=True, nogil=True)
def _support(table: np.ndarray, places: np.ndarray, sums: np.ndarray, around: np.ndarray, cell: tuple) -> float:
    total = 0.0
    for dx, dy, dz in np.ndindex(3, 3, 3):
        brick, voxel = _near(table, places, around, cell[0] + dx - 1, cell[1] + dy - 1, cell[2] + dz - 1)
        if brick >= 0:
            total += sums[brick, voxel, 3]
    return total


@njit(cache=True, nogil=True)
def _near(table: np.ndarray, places: np.ndarray, around: np.ndarray, x: int, y: int, z: int) -> tuple[int, int]:
    """Find a voxel by its place relative to the middle one of the bricks in `around`; -1 is no brick."""
    dx, dy, dz = x >> 2, y >> 2, z >> 2
    if around[dx + 1, dy + 1, dz + 1] == -2:
        own = around[1, 1, 1]
        slot = _slot(table, places, places[own, 0] + dx, places[own, 1] + dy, places[own, 2] + dz)
        around[dx + 1, dy + 1, dz + 1] = table[slot]
    return around[dx + 1, dy + 1, dz + 1], _voxel(x, y, z)
