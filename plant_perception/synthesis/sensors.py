"""Range sensors that see only what is not hidden, with noise, holes, flying pixels and the faults of stereo."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numba import njit
from scipy.sparse import csr_matrix

from plant_perception.synthesis.faults import PERFECT, Faults
from plant_perception.synthesis.surfels import Surfels

EDGE = 10  # footprints by which two neighbouring rays' ranges differ at the edge of a surface
RIPPLE_WIDTHS = (0.5, 1, 2)  # relative
FINEST_RIPPLE = 2.0  # pixels; anything finer is the range noise
UNDISTORTING = 20  # rounds of a fixed-point iteration, which is ample for an ordinary lens


@dataclass(frozen=True)
class Sensor:
    """A grid of rays in an optical frame: +Z ahead, +X right and +Y down. A spinning one turns about its Y axis."""

    columns: int
    rows: int
    pitch: tuple[float, float]  # radians between columns and between rows, at the centre
    noise: float  # standard deviation of the range, in m at 1 m
    noise_growth: float  # the power of the range by which the noise grows
    holes: float = 0.02  # share of rays with no return
    flying: float = 0.1  # share of the rays at an edge that land between its two surfaces
    spinning: bool = False
    distortion: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)  # a lens's k1, k2, p1 and p2

    @property
    def is_camera(self) -> bool:
        return self.rows > 1 and not self.spinning

    @cached_property
    def rays(self) -> np.ndarray:
        """The (rows, columns, 3) unit directions."""
        across, down = np.meshgrid(
            *(
                (np.arange(count) - (count - 1) / 2) * step
                for count, step in zip((self.columns, self.rows), self.pitch, strict=True)
            )
        )
        if self.spinning:
            return np.dstack([np.sin(across) * np.cos(down), np.sin(down), np.cos(across) * np.cos(down)])
        x, y = across, down
        for _ in range(UNDISTORTING * any(self.distortion)):
            seen_x, seen_y = _distorted(x, y, self._lens)
            x, y = x + across - seen_x, y + down - seen_y
        rays = np.dstack([x, y, np.ones_like(y)])
        return rays / np.linalg.norm(rays, axis=2, keepdims=True)

    @property
    def _lens(self) -> np.ndarray:
        return np.array(self.distortion, float)

    def scan(
        self, rng: np.random.Generator, scene: Surfels, pose: np.ndarray, faults: Faults = PERFECT, unit: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Look at a scene from a (4, 4) pose. Each `unit` of a camera has fixed ripples of its own.

        Returns (rows, columns, 3) points in the sensor's frame, NaN for no return, and the disc behind each, or -1.
        """
        discs = scene.points, scene.normals, scene.radii
        ranges, seen = _cast(*discs, pose, self.rays, *self.pitch, self.spinning, self._lens)
        if faults.bleed:
            ranges, seen = _bled(ranges, seen, faults.bleed, EDGE * self.pitch[0], rng.random(ranges.shape))
        row, column = np.nonzero(seen >= 0)
        own = ranges[row, column]
        beside = ranges[row, np.clip(column + rng.choice([-1, 1], len(own)), 0, self.columns - 1)]
        flies = (
            np.isfinite(beside)
            & (np.abs(beside - own) > EDGE * self.pitch[0] * own)
            & (rng.random(len(own)) < self.flying)
        )
        own[flies] += rng.random(flies.sum()) * (beside - own)[flies]
        own += rng.normal(0, self.noise, len(own)) * own**self.noise_growth
        own[rng.random(len(own)) < self.holes] = np.nan
        ranges = np.full(ranges.shape, np.nan)
        ranges[row, column] = own
        if self.is_camera:
            ranges = self._as_stereo(rng, ranges, faults, unit)
        return (self.rays * ranges[..., None]).astype(np.float32), seen

    def _as_stereo(self, rng: np.random.Generator, ranges: np.ndarray, faults: Faults, unit: int) -> np.ndarray:
        if faults.ripple:
            width = faults.ripple_width / self.pitch[0]
            fixed, fresh = _fixed_ripples(unit, ranges.shape, width), _ripples(rng, ranges.shape, width)
            ripples = faults.fixed_ripple**0.5 * fixed + (1 - faults.fixed_ripple) ** 0.5 * fresh
            ranges = ranges + faults.ripple * ripples * ranges**2
        if faults.depth_step:
            steps = faults.depth_step / self.rays[..., 2]
            ranges = steps * np.rint(ranges / steps)
        return ranges


DEPTH_CAMERA = Sensor(424, 320, (0.0026, 0.0026), noise=0.0012, noise_growth=2)
LIDAR = Sensor(1024, 64, (2 * np.pi / 1024, 0.0125), noise=0.006, noise_growth=0, flying=0.15, spinning=True)
LINE_SCANNER = Sensor(800, 1, (0.001, 0.001), noise=0.0002, noise_growth=1, holes=0.01, flying=0.02)


def looking(origin: np.ndarray, target: np.ndarray, down: tuple[float, float, float] = (1e-3, 0, -1)) -> np.ndarray:
    """Return the (4, 4) pose of an optical frame whose +Y is as near to `down` as it can be."""
    ahead = (target - origin) / np.linalg.norm(target - origin)
    right = np.cross(down, ahead)
    right /= np.linalg.norm(right)
    return np.vstack([np.column_stack([right, np.cross(ahead, right), ahead, origin]), [0, 0, 0, 1]])


def _ripples(rng: np.random.Generator, shape: tuple[int, ...], width: float) -> np.ndarray:
    """Return a smooth image of unit spread, whose bumps are about `width` pixels in radius."""
    image = np.zeros(shape, np.float32)
    for share in RIPPLE_WIDTHS:
        down, across = (_bumps(side, max(share * width, FINEST_RIPPLE)) for side in shape)
        image += down @ (rng.standard_normal((down.shape[1], across.shape[1]), np.float32) @ across.T)
    return image / len(RIPPLE_WIDTHS) ** 0.5


@lru_cache(maxsize=4)
def _fixed_ripples(unit: int, shape: tuple[int, ...], width: float) -> np.ndarray:
    return _ripples(np.random.default_rng(unit), shape, width)


@lru_cache(maxsize=12)
def _bumps(pixels: int, width: float) -> csr_matrix:
    """Return the (pixels, K) weights of Gaussian bumps, `width` apart, that keep the variance even."""
    apart = np.arange(pixels)[:, None] / width - np.arange(-1, pixels / width + 2)
    weights = np.exp(-(apart**2)) * (np.abs(apart) < 3)
    return csr_matrix(weights / np.linalg.norm(weights, axis=1, keepdims=True), dtype=np.float32)


@njit(cache=True, nogil=True)
def _bled(
    ranges: np.ndarray, seen: np.ndarray, bleed: float, edge: float, chances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Move each edge by `bleed` pixels on average: that share of the pixels beside it take the other side's range."""
    rows, columns = ranges.shape
    new_ranges, new_seen = ranges.copy(), seen.copy()
    for row in range(rows):
        for column in range(columns):
            if chances[row, column] >= abs(bleed):
                continue
            own = ranges[row, column]
            for r, c in ((row, column - 1), (row, column + 1), (row - 1, column), (row + 1, column)):
                if 0 <= r < rows and 0 <= c < columns:
                    near, far = (ranges[r, c], own) if bleed > 0 else (own, ranges[r, c])
                    if far > near * (1 + edge):
                        new_ranges[row, column], new_seen[row, column] = ranges[r, c], seen[r, c]
    return new_ranges, new_seen


@njit(cache=True, nogil=True)
def _distorted(x: Any, y: Any, lens: np.ndarray) -> tuple[Any, Any]:
    """Apply the Brown-Conrady model to numbers or to arrays."""
    squared = x * x + y * y
    radial = 1 + squared * (lens[0] + squared * lens[1])
    return (
        x * radial + 2 * lens[2] * x * y + lens[3] * (squared + 2 * x * x),
        y * radial + 2 * lens[3] * x * y + lens[2] * (squared + 2 * y * y),
    )


@njit(cache=True, nogil=True)
def _cast(
    points: np.ndarray,
    normals: np.ndarray,
    radii: np.ndarray,
    pose: np.ndarray,
    rays: np.ndarray,
    column_pitch: float,
    row_pitch: float,
    spinning: bool,
    lens: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Intersect each disc with the few rays that pass near it, and keep each ray's nearest hit."""
    rows, columns = rays.shape[:2]
    ranges, seen = np.full((rows, columns), np.inf), np.full((rows, columns), -1)
    for disc in range(len(points)):
        x, y, z = _turned(
            pose, points[disc, 0] - pose[0, 3], points[disc, 1] - pose[1, 3], points[disc, 2] - pose[2, 3]
        )
        depth = np.hypot(x, z) if spinning else z
        if depth < 5 * radii[disc]:
            continue
        across, down = (np.arctan2(x, z), np.arctan2(y, depth)) if spinning else _distorted(x / z, y / z, lens)
        reach = (1.2 if spinning else max(1.2, np.sqrt(x * x + y * y + z * z) / z)) * radii[disc] / depth
        top, left = (down - reach) / row_pitch + (rows - 1) / 2, (across - reach) / column_pitch + (columns - 1) / 2
        if top >= rows or left >= columns or top + 2 * reach / row_pitch < 0 or left + 2 * reach / column_pitch < 0:
            continue
        nx, ny, nz = _turned(pose, normals[disc, 0], normals[disc, 1], normals[disc, 2])
        if nx == 0 and ny == 0 and nz == 0:
            nx, ny, nz = x, y, z
        for row in range(max(int(np.ceil(top)), 0), min(int(np.floor(top + 2 * reach / row_pitch)) + 1, rows)):
            for column in range(
                max(int(np.ceil(left)), 0), min(int(np.floor(left + 2 * reach / column_pitch)) + 1, columns)
            ):
                rx, ry, rz = rays[row, column, 0], rays[row, column, 1], rays[row, column, 2]
                t = (x * nx + y * ny + z * nz) / (rx * nx + ry * ny + rz * nz + 1e-30)
                if (
                    0 < t < ranges[row, column]
                    and (t * rx - x) ** 2 + (t * ry - y) ** 2 + (t * rz - z) ** 2 <= radii[disc] ** 2
                ):
                    ranges[row, column], seen[row, column] = t, disc
    return ranges, seen


@njit(cache=True, nogil=True)
def _turned(pose: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Express a direction in the pose's own axes."""
    return (
        pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z,
        pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z,
        pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z,
    )
