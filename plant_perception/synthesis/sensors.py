"""Range sensors that see only what is not hidden, with noise, holes and flying pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from plant_perception.synthesis.surfels import Surfels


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
        rays = np.dstack([across, down, np.ones_like(down)])
        return rays / np.linalg.norm(rays, axis=2, keepdims=True)

    def scan(self, rng: np.random.Generator, scene: Surfels, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Look at a scene from a (4, 4) pose.

        Returns (rows, columns, 3) points in the sensor's frame, NaN for no return, and the disc behind each, or -1.
        """
        ranges, seen = _cast(scene.points, scene.normals, scene.radii, pose, self.rays, *self.pitch, self.spinning)
        row, column = np.nonzero(seen >= 0)
        own = ranges[row, column]
        beside = ranges[row, np.clip(column + rng.choice([-1, 1], len(own)), 0, self.columns - 1)]
        flies = (
            np.isfinite(beside)
            & (np.abs(beside - own) > 10 * self.pitch[0] * own)
            & (rng.random(len(own)) < self.flying)
        )
        own[flies] += rng.random(flies.sum()) * (beside - own)[flies]
        own += rng.normal(0, self.noise, len(own)) * own**self.noise_growth
        own[rng.random(len(own)) < self.holes] = np.nan
        points = np.full(self.rays.shape, np.nan, np.float32)
        points[row, column] = self.rays[row, column] * own[:, None]
        return points, seen


DEPTH_CAMERA = Sensor(424, 320, (0.0026, 0.0026), noise=0.0012, noise_growth=2)
LIDAR = Sensor(1024, 64, (2 * np.pi / 1024, 0.0125), noise=0.006, noise_growth=0, flying=0.15, spinning=True)
LINE_SCANNER = Sensor(800, 1, (0.001, 0.001), noise=0.0002, noise_growth=1, holes=0.01, flying=0.02)


def looking(origin: np.ndarray, target: np.ndarray, down: tuple[float, float, float] = (1e-3, 0, -1)) -> np.ndarray:
    """Return the (4, 4) pose of an optical frame whose +Y is as near to `down` as it can be."""
    ahead = (target - origin) / np.linalg.norm(target - origin)
    right = np.cross(down, ahead)
    right /= np.linalg.norm(right)
    return np.vstack([np.column_stack([right, np.cross(ahead, right), ahead, origin]), [0, 0, 0, 1]])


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
        across, down = (np.arctan2(x, z), np.arctan2(y, depth)) if spinning else (x / z, y / z)
        reach = 1.2 * radii[disc] / depth
        top, left = (down - reach) / row_pitch + (rows - 1) / 2, (across - reach) / column_pitch + (columns - 1) / 2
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
