"""Takes the ripples out of a depth camera's frames, so that a blade is fused as one thin sheet.

A stereo camera's depth errs by millimetres in smooth waves, which are new in each frame. Each pixel is moved along its
ray by what the frames before and after it say of the same spot. Only the waves are shifted: outlines stay as sharp,
and stems as thin, as the frame saw them.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from plant_perception.geometry.twists import relative
from plant_perception.io.messages import SECOND
from plant_perception.mapping.registration.registrar import Registered

SMOOTH = 0.6  # pixel footprints of misfit between frames, below which there is nothing to gain
WITNESSES = 9  # frames of the same camera to either side
LAST_OVERLAP = 2.0  # radii between two views
LONGEST_WAIT = 2 * SECOND
STRIDE = 3  # pixels between those that are compared; ripples are wider
SAME_SURFACE = 5.0  # misfits within which two frames see the same thing; ripples grow as the square of the range
OTHER_SURFACE = 0.05  # the weight of a neighbour that lies across a step in depth


@dataclass(eq=False)
class _Shot:
    frame: Registered

    @property
    def ripples(self) -> bool:
        keyframe = self.frame.keyframe
        return bool(keyframe and 0 < SMOOTH * keyframe.view.footprint < keyframe.surface_misfit)

    @cached_property
    def depths(self) -> tuple[np.ndarray, np.ndarray]:
        """The frame as an ideal pinhole camera would have taken it, and that camera's (3, 3) matrix."""
        posed = self.frame.posed
        assert self.frame.keyframe
        view = self.frame.keyframe.view
        axis = int(np.abs(view.middle).argmax())
        axes = np.roll(np.eye(3), 2 - axis, axis=0) * np.sign(view.middle[axis])
        slopes = posed.xyz[:, ::7][:, posed.keep[::7]].T @ axes.T
        slopes = slopes[slopes[:, 2] > 0]
        slopes = slopes[:, :2] / slopes[:, 2:]
        low, high = slopes.min(axis=0).clip(-3, 3), slopes.max(axis=0).clip(-3, 3)
        focal = min(np.linalg.norm(view.middle) / view.footprint, np.sqrt(len(posed.keep) / np.prod(high - low + 1e-3)))
        camera = np.array([[focal, 0, 0.5 - focal * low[0]], [0, focal, 0.5 - focal * low[1]], [0, 0, 1]]) @ axes
        image = np.zeros(((high - low)[::-1] * focal).astype(int) + 2, np.float32)
        _draw(posed.xyz, posed.keep, camera.astype(np.float32), image)
        return image, camera


@dataclass(frozen=True)
class _Witness:
    image: np.ndarray
    camera: np.ndarray
    pose: np.ndarray


class Smoother:
    def __init__(self) -> None:
        self._waiting: deque[_Shot] = deque()
        self._past: dict[str, deque[_Witness]] = defaultdict(lambda: deque(maxlen=WITNESSES))

    def add(self, frame: Registered) -> Iterator[Registered]:
        """Yield the frames, in order, whose witnesses are all in."""
        self._waiting.append(_Shot(frame))
        while self._waiting and self._is_due(self._waiting[0], frame.posed.stamp):
            yield self._release()

    def finish(self) -> Iterator[Registered]:
        while self._waiting:
            yield self._release()
        self._past.clear()

    def _later(self, shot: _Shot) -> list[_Shot]:
        sensor = shot.frame.posed.frame_id
        return [
            each for each in self._waiting if each is not shot and each.frame.posed.frame_id == sensor and each.ripples
        ]

    def _is_due(self, shot: _Shot, now: int) -> bool:
        if not shot.ripples or now > shot.frame.posed.stamp + LONGEST_WAIT:
            return True
        later, keyframe = [each.frame.keyframe for each in self._later(shot)], shot.frame.keyframe
        return len(later) >= WITNESSES or bool(
            later and keyframe and later[-1] and keyframe.apart(later[-1]) > LAST_OVERLAP
        )

    def _release(self) -> Registered:
        shot = self._waiting.popleft()
        posed, keyframe = shot.frame.posed, shot.frame.keyframe
        if not (keyframe and shot.ripples):
            return shot.frame
        past, own = self._past[posed.frame_id], _Witness(*shot.depths, posed.pose)
        later = [_Witness(*each.depths, each.frame.posed.pose) for each in self._later(shot)[:WITNESSES]]
        grid = posed.xyz.reshape(3, -1, posed.width)[:, ::STRIDE, ::STRIDE]
        samples, real = grid.reshape(3, -1).copy(), posed.keep.reshape(-1, posed.width)[::STRIDE, ::STRIDE].ravel()
        samples[:, ~real] = np.nan
        excesses, counts = np.zeros(len(real), np.float32), real.astype(np.float32)
        ranges = np.nan_to_num(np.sqrt(np.einsum("ij,ij->j", samples, samples)))
        growth = np.float32(SAME_SURFACE * keyframe.surface_misfit / np.square(keyframe.view.middle).sum())
        gates = growth * ranges**2
        for witness in (*past, *later):
            projection = witness.camera @ relative(posed.pose, witness.pose)[:3]
            _compare(samples, projection.astype(np.float32), witness.image, gates, excesses, counts)
        table = np.stack([ranges, excesses, counts], axis=1).reshape(*grid.shape[1:], 3)
        _move(posed.xyz, posed.keep, posed.width, table, growth)
        past.append(own)
        return shot.frame


@njit(cache=True, nogil=True, error_model="numpy")
def _draw(xyz: np.ndarray, keep: np.ndarray, camera: np.ndarray, image: np.ndarray) -> None:
    for i in range(len(keep)):
        x, y, z = xyz[0, i], xyz[1, i], xyz[2, i]
        depth = camera[2, 0] * x + camera[2, 1] * y + camera[2, 2] * z
        u = (camera[0, 0] * x + camera[0, 1] * y + camera[0, 2] * z) / depth
        v = (camera[1, 0] * x + camera[1, 1] * y + camera[1, 2] * z) / depth
        if keep[i] and depth > 0 and 0 <= u < image.shape[1] and 0 <= v < image.shape[0]:
            image[np.uint32(v), np.uint32(u)] = depth


@njit(cache=True, nogil=True, error_model="numpy")
def _compare(
    xyz: np.ndarray, camera: np.ndarray, image: np.ndarray, gates: np.ndarray, excesses: np.ndarray, counts: np.ndarray
) -> None:
    """Add up by what share of their depth a witness sees the points further away."""
    x, y, z, pixels = xyz[0], xyz[1], xyz[2], image.ravel()
    depths, places = np.empty(len(x), np.float32), np.empty(len(x), np.int32)
    height, width = np.float32(image.shape[0]), np.float32(image.shape[1])
    (a, b, c, d), (e, f, g, h), (k, m, n, p) = camera[0], camera[1], camera[2]
    for i in range(len(x)):  # apart from the look-ups, so that it is vectorised
        depths[i] = depth = k * x[i] + m * y[i] + n * z[i] + p
        u, v = (a * x[i] + b * y[i] + c * z[i] + d) / depth, (e * x[i] + f * y[i] + g * z[i] + h) / depth
        seen = (depth > gates[i]) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
        places[i] = np.int32(np.floor(v) * width + np.floor(u) if seen else np.float32(-1))
    for i in range(len(x)):
        gap = pixels[np.uint32(max(places[i], 0))] - depths[i]
        if places[i] >= 0 and abs(gap) < gates[i]:
            excesses[i] += gap / depths[i]
            counts[i] += 1


@njit(cache=True, nogil=True, error_model="numpy")
def _move(xyz: np.ndarray, keep: np.ndarray, width: int, table: np.ndarray, growth: np.float32) -> None:
    """Move each pixel by the mean of the four samples around it, each a range, a sum of excesses and their count."""
    for row in range(len(keep) // width):
        top, down = row // STRIDE, np.float32(row % STRIDE + 0.5) / np.float32(STRIDE + 1)
        bottom = min(top + 1, table.shape[0] - 1)
        for column in range(width):
            i = row * width + column
            if not keep[i]:
                continue
            left, across = column // STRIDE, np.float32(column % STRIDE + 0.5) / np.float32(STRIDE + 1)
            right, one = min(left + 1, table.shape[1] - 1), np.float32(1)
            own, total, count = (
                np.sqrt(xyz[0, i] ** 2 + xyz[1, i] ** 2 + xyz[2, i] ** 2),
                np.float32(0),
                np.float32(1e-6),
            )
            for line, line_weight in ((top, one - down), (bottom, down)):
                for place, weight in ((left, one - across), (right, across)):
                    weight *= line_weight * (
                        one if abs(table[line, place, 0] - own) < growth * own * own else np.float32(OTHER_SURFACE)
                    )
                    total, count = total + weight * table[line, place, 1], count + weight * table[line, place, 2]
            for axis in range(3):
                xyz[axis, i] *= one + total / count
