"""How the map lies in memory.

Voxels are stored in bricks of 4 x 4 x 4, so that a scan line finds its next voxel in cache. Each is one integer,
which holds its hits and the sums of their three offsets: a point costs one addition, and order does not matter.
A hash table leads from a brick's key to its number.
"""

import numpy as np
from numba import njit

BRICK = 4  # voxels along a brick's edge
STEPS = 256  # to which offsets within a voxel are rounded down
HIT_BITS, SUM_BITS = 9, 18
FULL = 2**HIT_BITS - 1  # hits after which a voxel takes no more, and so the mask of its hits
KEY_MASK = 2**19 - 1  # keys wrap around after so many bricks, far more than the map ever spans

# For what the loops call. Counting references to its arrays would cost more than its work.
inlined = njit(cache=True, nogil=True, forceinline=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


@inlined
def brick_key(x: int, y: int, z: int) -> int:
    """Name the brick that holds a voxel."""
    return (x >> 2 & KEY_MASK) | (y >> 2 & KEY_MASK) << 19 | (z >> 2 & KEY_MASK) << 38


@inlined
def voxel_number(x: int, y: int, z: int) -> int:
    """Number a voxel within its brick."""
    return (x & 3) | (y & 3) << 2 | (z & 3) << 4


@inlined
def find_slot(table: np.ndarray, key: int) -> int:
    """Return the table's row that holds a key and its brick's number, or the free row, of -1, where it would."""
    slot = ((key ^ key >> 29) * 0x2545F4914F6CDD1D >> 36) & (len(table) - 1)
    while table[slot, 0] != key and table[slot, 0] >= 0:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inlined
def one_hit(x: int, y: int, z: int) -> int:
    """Return what a voxel gains from a point that is given in STEPS."""
    return (x % STEPS | y % STEPS << SUM_BITS | z % STEPS << 2 * SUM_BITS) << HIT_BITS | 1


@inlined
def mean_offsets(sums: int) -> tuple[float, float, float]:
    """Return the mean of a voxel's points, from 0 to 1 along each axis."""
    scale, middle, mask = 1 / (STEPS * (sums & FULL)), 0.5 / STEPS, 2**SUM_BITS - 1
    x, y, z = sums >> HIT_BITS & mask, sums >> HIT_BITS + SUM_BITS & mask, sums >> HIT_BITS + 2 * SUM_BITS
    return x * scale + middle, y * scale + middle, z * scale + middle
