"""A sparse map that keeps the mean of the points in each voxel."""

import numpy as np
from numba import njit

from plant_perception.mapping.bricks import BRICK, FULL, STEPS, brick_key, find_slot, inlined, one_hit, voxel_number
from plant_perception.mapping.surface import surface_points

BATCH = 1024  # points that are transformed at once, by SIMD
GRAIN = 2.0**-17  # m; points are multiples of it, so float32 carries them exactly within 128 m of a whole metre


class VoxelMap:
    def __init__(self, voxel_size: float, origin: np.ndarray) -> None:
        self.voxel_size, self.origin = voxel_size, origin
        self._count = 0
        self._places = np.empty((0, 3), np.int64)  # of each brick, in bricks from the origin
        self._sums = np.empty((0, BRICK**3), np.int64)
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
        matrix = (np.column_stack([pose[:3, :3] / self.voxel_size, shift - whole]) * STEPS).astype(np.float32)
        done = 0
        while done < len(keep):
            if self._count + BATCH > len(self._seen):
                self._grow()
            store = self._table, self._places, self._sums, self._seen
            done, self._count = _add(xyz, keep, matrix, whole.astype(np.int64), stamp, done, self._count, *store)

    def points(self, bricks: np.ndarray) -> np.ndarray:
        """Return the (N, 3) float64 surface points in the bricks that a mask marks, without strays."""
        points = surface_points(np.flatnonzero(bricks), self._table, self._places, self._sums[: self._count])
        points *= self.voxel_size / GRAIN
        for axis in range(3):
            points[:, axis] += self.origin[axis] / GRAIN
        np.rint(points, out=points)
        points *= GRAIN
        return points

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
def _index(places: np.ndarray, count: int) -> np.ndarray:
    table = np.full((2 * len(places), 2), -1, np.int64)
    for brick in range(count):
        key = brick_key(places[brick, 0] * BRICK, places[brick, 1] * BRICK, places[brick, 2] * BRICK)
        slot = find_slot(table, key)
        table[slot, 0], table[slot, 1] = key, brick
    return table


@inlined
def _transform(x: np.ndarray, y: np.ndarray, z: np.ndarray, row: np.ndarray, steps: np.ndarray) -> None:
    a, b, c, d = row[0], row[1], row[2], row[3]
    for i in range(len(x)):
        steps[i] = np.int32(np.floor(a * x[i] + b * y[i] + c * z[i] + d))


@inlined
def _encode(steps: np.ndarray, whole: np.ndarray, keys: np.ndarray, terms: np.ndarray) -> None:
    """Turn positions into the brick's key and the voxel's number in one integer, and what the voxel's sums gain."""
    start_x, start_y, start_z = whole[0], whole[1], whole[2]
    for i in range(len(keys)):
        a, b, c = np.int64(steps[0, i]), np.int64(steps[1, i]), np.int64(steps[2, i])
        x, y, z = (a >> 8) + start_x, (b >> 8) + start_y, (c >> 8) + start_z
        keys[i] = brick_key(x, y, z) << 6 | voxel_number(x, y, z)
        terms[i] = one_hit(a, b, c)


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
    steps, keys, terms = np.zeros((3, BATCH), np.int32), np.empty(BATCH, np.int64), np.empty(BATCH, np.int64)
    while done < len(keep) and count + BATCH <= len(seen):
        wanted = keep[done : done + BATCH]
        for axis in range(3):
            _transform(xyz[0, done : done + BATCH], xyz[1, done:], xyz[2, done:], matrix[axis], steps[axis])
        _encode(steps, whole, keys, terms)
        for i in range(len(wanted)):
            if not wanted[i]:
                continue
            slot = np.uint32(find_slot(table, keys[i] >> 6))  # unsigned, which spares a test for indices below zero
            if table[slot, 0] < 0:
                table[slot, 0], table[slot, 1] = keys[i] >> 6, count
                for axis in range(3):
                    places[count, axis] = ((steps[axis, i] >> 8) + whole[axis]) >> 2
                for voxel in range(BRICK**3):
                    sums[count, voxel] = 0
                count += 1
            keys[i] = table[slot, 1] << 6 | keys[i] & 63
        for i in range(len(wanted)):  # a loop of its own, so that the cache misses overlap
            if wanted[i]:
                brick, place = np.uint32(keys[i] >> 6), np.uint32(keys[i] & 63)
                seen[brick] = stamp
                sums[brick, place] += terms[i] if sums[brick, place] & FULL != FULL else 0
        done += len(wanted)
    return done, count
