"""Which of a frame's points are real returns from the scene. Points are (3, N) float32 in the sensor's frame."""

import numpy as np
from numba import njit

from plant_perception.geometry.neighbours import nearest

VEIL_ANGLE = np.radians(10)  # a step between neighbours within this angle of the ray is a depth edge


def footprint(xyz: np.ndarray) -> float:
    """Return the typical distance from a return to the next."""
    if xyz.shape[1] > 50_000:  # a few slabs of a large scan show its spacing as well as the whole
        along = xyz[np.ptp(xyz, axis=1).argmax()]
        slabs = ((along - along.min()) * (40 / (np.ptp(along) + 1e-9))).astype(np.int32)
        xyz = xyz[:, slabs % 8 == slabs[len(slabs) // 2] % 8]
    points = xyz.T
    distances, _ = nearest(points, points[:: len(points) // 1000 + 1], 4)
    apart = np.where(distances > 0, distances, np.inf).min(axis=1)  # a second echo may repeat the first
    return float(np.median(apart))


@njit(cache=True, nogil=True)
def in_range(xyz: np.ndarray, least: float, most: float) -> np.ndarray:
    """Mark the points between two ranges, which leaves out NaN, infinity and (0, 0, 0)."""
    x, y, z, keep = xyz[0], xyz[1], xyz[2], np.empty(xyz.shape[1], np.bool_)
    near, far = np.float32(least * least), np.float32(most * most)
    for i in range(len(keep)):
        squared = x[i] * x[i] + y[i] * y[i] + z[i] * z[i]
        keep[i] = (squared > near) & (squared <= far)
    return keep


@njit(cache=True, nogil=True)
def drop_flying(xyz: np.ndarray, stride: int, keep: np.ndarray) -> None:
    """Unmark points that hang between a nearer and a further neighbour, `stride` places to either side.

    A thin stem is nearer than both its neighbours, so it stays. So do points whose neighbours in the message
    are not neighbours in the scan.
    """
    count = len(keep) - stride
    if count <= stride:
        return
    x, y, z, next_x, next_y, next_z = xyz[0], xyz[1], xyz[2], xyz[0, stride:], xyz[1, stride:], xyz[2, stride:]
    limit, edges = np.float32(np.cos(VEIL_ANGLE) ** 2), np.empty(count, np.int8)
    for i in range(count):
        dx, dy, dz = next_x[i] - x[i], next_y[i] - y[i], next_z[i] - z[i]
        along = dx * x[i] + dy * y[i] + dz * z[i]
        most = (dx * dx + dy * dy + dz * dz) * (x[i] * x[i] + y[i] * y[i] + z[i] * z[i])
        seen = (next_x[i] != 0) | (next_y[i] != 0) | (next_z[i] != 0)
        edges[i] = np.int8(seen & (along * along > limit * most)) * (np.int8(1) if along > 0 else np.int8(-1))
    middle, onward = keep[stride:], edges[stride:]
    for i in range(count - stride):
        middle[i] &= edges[i] * onward[i] <= 0


@njit(cache=True, nogil=True)
def drop_inside(xyz: np.ndarray, pose: np.ndarray, box: np.ndarray, keep: np.ndarray) -> None:
    """Unmark the points that a (4, 4) pose puts inside a box of least x, y, z and greatest x, y, z."""
    x, y, z, inside = xyz[0], xyz[1], xyz[2], np.ones(len(keep), np.bool_)
    for axis in range(3):
        a, b, c, d = pose[axis].astype(np.float32)
        least, most = np.float32(box[axis]), np.float32(box[axis + 3])
        for i in range(len(keep)):
            value = a * x[i] + b * y[i] + c * z[i] + d
            inside[i] &= (value >= least) & (value <= most)
    for i in range(len(keep)):
        keep[i] &= not inside[i]


@njit(cache=True, nogil=True)
def deskew(xyz: np.ndarray, times: np.ndarray, motion: np.ndarray) -> None:
    """Undo the sensor's motion, given as (K, 4, 4) poses evenly spaced from the first point's time to the last's."""
    first, steps = times.min(), len(motion) - 1
    rate = steps / (times.max() - first)
    for i in range(len(times)):
        place = (times[i] - first) * rate
        step = min(int(place), steps - 1)
        share, x, y, z = place - step, xyz[0, i], xyz[1, i], xyz[2, i]
        for axis in range(3):
            a, b = motion[step, axis], motion[step + 1, axis]
            before, after = a[0] * x + a[1] * y + a[2] * z + a[3], b[0] * x + b[1] * y + b[2] * z + b[3]
            xyz[axis, i] = before + share * (after - before)
