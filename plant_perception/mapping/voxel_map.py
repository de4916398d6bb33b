"""A sparse map that keeps the mean of the points in each voxel, and of their colours."""

from typing import NamedTuple

import numpy as np
from numba import njit

from plant_perception.mapping.bricks import (
    BRICK,
    FULL,
    HIT_BITS,
    STEPS,
    SUM_BITS,
    brick_key,
    find_slot,
    inlined,
    one_hit,
    voxel_number,
)
from plant_perception.mapping.surface import Surface, surface_points, thickness_at

BATCH = 1024  # points that are transformed at once, by SIMD
GRAIN = 2.0**-17  # m; points are multiples of it, so float32 carries them exactly within 128 m of a whole metre
GIVEN = -1  # in place of a brick's stamp: it has been in a core, and was not hit since


class Bricks(NamedTuple):
    places: np.ndarray  # (B, 3) in bricks from the origin
    sums: np.ndarray  # (B, 64)
    tints: np.ndarray | None  # (B, 64) sums of red, green and blue in the place of offsets

    def chosen(self, rows: np.ndarray) -> "Bricks":
        return Bricks(self.places[rows], self.sums[rows], None if self.tints is None else self.tints[rows])


class VoxelMap:
    def __init__(self, voxel_size: float, origin: np.ndarray) -> None:
        self.voxel_size, self.origin = voxel_size, origin
        self._count, self._coloured = 0, False
        self._places = np.empty((0, 3), np.int64)
        self._sums, self._tints = np.empty((0, BRICK**3), np.int64), np.empty((0, BRICK**3), np.int64)
        self._seen, self._given = np.empty(0, np.int64), np.empty(0, bool)
        self._make_room(1)

    def __len__(self) -> int:
        return self._count

    @property
    def centres(self) -> np.ndarray:
        """The (B, 3) middles of the bricks."""
        return self.origin + (self._places[: self._count] + 0.5) * (BRICK * self.voxel_size)

    @property
    def seen(self) -> np.ndarray:
        """The (B,) stamps at which the bricks were last hit, or GIVEN."""
        return self._seen[: self._count]

    def add(
        self, xyz: np.ndarray, keep: np.ndarray, pose: np.ndarray, stamp: int, colours: np.ndarray | None = None
    ) -> None:
        """Add those of the (3, N) float32 points that `keep` marks, seen from a (4, 4) pose. Colours are a Frame's."""
        shift = (pose[:3, 3] - self.origin) / self.voxel_size
        whole = np.floor(shift)  # kept apart, so that float32 is as exact after a kilometre as at the start
        matrix = (np.column_stack([pose[:3, :3] / self.voxel_size, shift - whole]) * STEPS).astype(np.float32)
        self._coloured |= colours is not None
        frame = xyz, keep, np.empty(0, np.uint32) if colours is None else colours, matrix, whole.astype(np.int64)
        done = 0
        while done < len(keep):
            self._make_room(BATCH)
            store = self._table, self._places, self._sums, self._tints, self._seen
            done, self._count = _add(*frame, stamp, done, self._count, *store)

    def surface(self, bricks: np.ndarray) -> Surface:
        """Return the float64 surface points, in metres, in the bricks that a mask marks."""
        points, voxels = surface_points(np.flatnonzero(bricks), self._table, self._places, self._sums[: self._count])
        points *= self.voxel_size / GRAIN
        for axis in range(3):
            points[:, axis] += self.origin[axis] / GRAIN
        np.rint(points, out=points)
        points *= GRAIN
        return Surface(points, voxels)

    def colours(self, voxels: np.ndarray) -> np.ndarray | None:
        """Return the (N, 3) colours of a surface's voxels, if any frame had colours."""
        if not self._coloured:
            return None
        tints = self._tints.ravel()[voxels]
        hits = np.maximum(tints & FULL, 1).astype(np.float32)
        channels = [np.rint((tints >> HIT_BITS + shift * SUM_BITS & 2**SUM_BITS - 1) / hits) for shift in range(3)]
        return np.column_stack([channel.astype(np.uint8) for channel in channels])

    def thickness(self, voxels: np.ndarray) -> np.ndarray:
        """Return by how many metres the hits scatter about the surface at some of its voxels."""
        return self.voxel_size * thickness_at(voxels, self._table, self._places, self._sums)

    def were_given(self, voxels: np.ndarray) -> np.ndarray:
        return self._given[voxels // BRICK**3]

    def give(self, bricks: np.ndarray) -> None:
        """Note that the bricks of these numbers have been in a core."""
        self._seen[bricks], self._given[bricks] = GIVEN, True

    def remove(self, bricks: np.ndarray) -> Bricks:
        """Take out the bricks that a mask marks."""
        gone, kept = np.flatnonzero(bricks), np.flatnonzero(~bricks)
        removed = Bricks(self._places[gone], self._sums[gone], self._tints[gone] if self._coloured else None)
        for array in (self._places, self._sums, self._seen, self._given, *[self._tints] * self._coloured):
            array[: len(kept)] = array[kept]
        self._given[len(kept) : self._count] = False
        if self._coloured:
            self._tints[len(kept) : self._count] = 0
        self._count = len(kept)
        self._table = _index(self._places, self._count)
        return removed

    def restore(self, bricks: Bricks) -> None:
        """Add bricks that were given and removed to what has been seen of them since. Others keep their numbers."""
        self._make_room(len(bricks.places))
        first, rows = self._count, np.empty(len(bricks.places), np.int64)
        self._count = _enter(bricks.places, self._count, self._table, self._places, rows)
        self._sums[first : self._count], self._seen[first : self._count], self._given[rows] = 0, GIVEN, True
        for own, theirs in ((self._sums, bricks.sums), (self._tints, bricks.tints)):
            if theirs is not None:
                own[rows] = np.where((own[rows] & FULL) + (theirs & FULL) <= FULL, own[rows] + theirs, theirs)

    def _make_room(self, bricks: int) -> None:
        if self._count + bricks <= len(self._seen):
            return
        capacity = max(2 ** (self._count + bricks).bit_length(), 2**17)  # memory that is never touched costs nothing
        self._places, self._sums, self._seen, self._given = (
            _enlarged(array, self._count, capacity) for array in (self._places, self._sums, self._seen, self._given)
        )
        self._tints = _enlarged(self._tints, self._count * self._coloured, capacity)
        self._table = _index(self._places, self._count)


def _enlarged(array: np.ndarray, used: int, capacity: int) -> np.ndarray:
    larger = np.zeros((capacity, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def _index(places: np.ndarray, count: int) -> np.ndarray:
    table = np.full((2 * len(places), 2), -1, np.int64)
    _enter(places[:count], 0, table, places, np.empty(count, np.int64))
    return table


@njit(cache=True, nogil=True)
def _enter(new: np.ndarray, count: int, table: np.ndarray, places: np.ndarray, rows: np.ndarray) -> int:
    """Find the numbers of the bricks at some places, giving the next to those that have none. Returns their count."""
    for i in range(len(new)):
        key = brick_key(new[i, 0] * BRICK, new[i, 1] * BRICK, new[i, 2] * BRICK)
        slot = find_slot(table, key)
        if table[slot, 0] < 0:
            table[slot, 0], table[slot, 1] = key, count
            for axis in range(3):
                places[count, axis] = new[i, axis]
            count += 1
        rows[i] = table[slot, 1]
    return count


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
    colours: np.ndarray,
    matrix: np.ndarray,
    whole: np.ndarray,
    stamp: int,
    done: int,
    count: int,
    table: np.ndarray,
    places: np.ndarray,
    sums: np.ndarray,
    tints: np.ndarray,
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
        for i, colour in enumerate(colours[done : done + BATCH]):
            if wanted[i] and colour:
                brick, place = np.uint32(keys[i] >> 6), np.uint32(keys[i] & 63)
                tint = one_hit(np.int64(colour) >> 16, np.int64(colour) >> 8, np.int64(colour))
                tints[brick, place] += tint if tints[brick, place] & FULL != FULL else 0
        done += len(wanted)
    return done, count
