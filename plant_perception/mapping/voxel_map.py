"""A sparse map that keeps the mean of the points in each voxel.

Voxels are stored in bricks of 4 x 4 x 4, so that a scan line finds its next voxel in cache. Each is one integer,
which holds its hits and the sums of their three offsets: a point costs one addition, and order does not matter.
"""

import numpy as np
from numba import njit

BRICK = 4  # voxels along a brick's edge
BATCH = 1024  # points that are transformed at once, by SIMD
STEPS = 256  # to which offsets within a voxel are rounded down
HIT_BITS, SUM_BITS = 9, 18
FULL = 2**HIT_BITS - 1  # hits after which a voxel takes no more
KEY_MASK = 2**19 - 1  # keys wrap around after so many bricks, far more than the map ever spans
GRAIN = 2.0**-17  # m; points are multiples of it, so float32 carries them exactly within 128 m of a whole metre

TWIN = 0.6  # voxels; neighbouring means closer than this are one patch of surface, split by noise
PLENTY = 12.0  # hits
WEAK = 0.25  # of a typical voxel's hits: below it, a voxel needs its neighbours' support
SUPPORT = 0.75  # of a typical voxel's hits: what a weak voxel and its 26 neighbours must have together

# For what the loops call. Counting references to its arrays would cost more than its work.
_helper = njit(cache=True, nogil=True, forceinline=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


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
        chosen = np.flatnonzero(bricks)
        hits = self._sums[chosen[:: len(chosen) // 1000 + 1]] & FULL
        # Capped, lest a halt make the voxels that were seen in passing look weak.
        typical = min(float(np.median(hits[hits > 0])), PLENTY) if len(chosen) else PLENTY
        points = _surface(chosen, typical, self.origin, self.voxel_size, self._table, self._places, self._sums)
        points /= GRAIN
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


@_helper
def _key(x: int, y: int, z: int) -> int:
    """Name the brick that holds a voxel."""
    return (x >> 2 & KEY_MASK) | (y >> 2 & KEY_MASK) << 19 | (z >> 2 & KEY_MASK) << 38


@_helper
def _voxel(x: int, y: int, z: int) -> int:
    """Number a voxel within its brick."""
    return (x & 3) | (y & 3) << 2 | (z & 3) << 4


@_helper
def _slot(table: np.ndarray, key: int) -> int:
    """Return the table's row that holds a key and its brick's number, or the free row where it would."""
    slot = ((key ^ key >> 29) * 0x2545F4914F6CDD1D >> 36) & (len(table) - 1)
    while table[slot, 0] != key and table[slot, 0] >= 0:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@njit(cache=True, nogil=True)
def _index(places: np.ndarray, count: int) -> np.ndarray:
    table = np.full((2 * len(places), 2), -1, np.int64)
    for brick in range(count):
        key = _key(places[brick, 0] * BRICK, places[brick, 1] * BRICK, places[brick, 2] * BRICK)
        slot = _slot(table, key)
        table[slot, 0], table[slot, 1] = key, brick
    return table


@_helper
def _transform(x: np.ndarray, y: np.ndarray, z: np.ndarray, row: np.ndarray, steps: np.ndarray) -> None:
    a, b, c, d = row[0], row[1], row[2], row[3]
    for i in range(len(x)):
        steps[i] = np.int32(np.floor(a * x[i] + b * y[i] + c * z[i] + d))


@_helper
def _encode(steps: np.ndarray, whole: np.ndarray, keys: np.ndarray, terms: np.ndarray) -> None:
    """Turn positions into the brick's key and the voxel's number in one integer, and what the voxel's sums gain."""
    start_x, start_y, start_z = whole[0], whole[1], whole[2]
    for i in range(len(keys)):
        a, b, c = np.int64(steps[0, i]), np.int64(steps[1, i]), np.int64(steps[2, i])
        x, y, z = (a >> 8) + start_x, (b >> 8) + start_y, (c >> 8) + start_z
        keys[i] = _key(x, y, z) << 6 | _voxel(x, y, z)
        terms[i] = ((a & 255) | (b & 255) << SUM_BITS | (c & 255) << 2 * SUM_BITS) << HIT_BITS | 1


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
            slot = _slot(table, keys[i] >> 6)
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
                brick, voxel = np.uint32(keys[i] >> 6), keys[i] & 63
                seen[brick] = stamp
                sums[brick, voxel] += terms[i] if sums[brick, voxel] & FULL != FULL else 0
        done += len(wanted)
    return done, count


@_helper
def _offset(value: int, axis: int) -> float:
    """Return the mean of a voxel's points along one axis, from 0 to 1."""
    total = value >> (HIT_BITS + axis * SUM_BITS) & (2**SUM_BITS - 1)
    return (total / (value & FULL) + 0.5) / STEPS


@_helper
def _near(table: np.ndarray, places: np.ndarray, sums: np.ndarray, brick: int, x: int, y: int, z: int) -> int:
    """Return the sums of a voxel, given from a brick's corner."""
    if (x | y | z) >> 2:
        key = _key(places[brick, 0] * BRICK + x, places[brick, 1] * BRICK + y, places[brick, 2] * BRICK + z)
        brick = table[_slot(table, key), 1]
    return sums[brick, _voxel(x, y, z)] if brick >= 0 else 0


@njit(cache=True, nogil=True, error_model="numpy")
def _surface(
    bricks: np.ndarray,
    typical: float,
    origin: np.ndarray,
    size: float,
    table: np.ndarray,
    places: np.ndarray,
    sums: np.ndarray,
) -> np.ndarray:
    """Return the voxels' means, with twins joined and strays dropped."""
    points, count = np.empty((len(bricks) * BRICK**3, 3)), 0
    for brick in bricks:
        for voxel in range(BRICK**3):
            own = sums[brick, voxel]
            if not own:
                continue
            x, y, z = voxel & 3, voxel >> 2 & 3, voxel >> 4
            mean = _offset(own, 0), _offset(own, 1), _offset(own, 2)
            hits, shift_x, shift_y, shift_z = own & FULL, 0.0, 0.0, 0.0
            for axis in range(3):
                side = 1 if mean[axis] > 0.5 else -1
                dx, dy, dz = side * (axis == 0), side * (axis == 1), side * (axis == 2)
                other = _near(table, places, sums, brick, x + dx, y + dy, z + dz)
                if not other:
                    continue
                gap = (
                    dx + _offset(other, 0) - mean[0],
                    dy + _offset(other, 1) - mean[1],
                    dz + _offset(other, 2) - mean[2],
                )
                if gap[0] ** 2 + gap[1] ** 2 + gap[2] ** 2 < TWIN**2:
                    weight = other & FULL
                    if weight + (side > 0) > own & FULL:
                        hits = 0  # the stronger twin speaks for both
                        break
                    hits += weight
                    shift_x, shift_y, shift_z = (
                        shift_x + weight * gap[0],
                        shift_y + weight * gap[1],
                        shift_z + weight * gap[2],
                    )
            if 0 < hits < WEAK * typical:
                support = 0
                for i in range(27):
                    support += (
                        _near(table, places, sums, brick, x + i % 3 - 1, y + i // 3 % 3 - 1, z + i // 9 - 1) & FULL
                    )
                hits *= support >= SUPPORT * typical
            if hits:
                points[count, 0] = origin[0] + (places[brick, 0] * BRICK + x + mean[0] + shift_x / hits) * size
                points[count, 1] = origin[1] + (places[brick, 1] * BRICK + y + mean[1] + shift_y / hits) * size
                points[count, 2] = origin[2] + (places[brick, 2] * BRICK + z + mean[2] + shift_z / hits) * size
                count += 1
    return points[:count]
