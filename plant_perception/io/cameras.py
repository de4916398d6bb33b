"""A camera as its CameraInfo describes it: the ray of each pixel, and the pixel of each point."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numba import njit

from plant_perception.errors import InputError

POLYNOMIAL_MODELS = ("plumb_bob", "rational_polynomial")
FISHEYE_MODELS = ("equidistant", "fisheye")
COEFFICIENTS = 8  # k1, k2, p1, p2, k3, k4, k5, k6; a fisheye has k1 to k4
HIDDEN = 0.03  # share of its depth by which a point lies behind another before it counts as hidden; above depth noise


@dataclass(frozen=True)
class Camera:
    width: int
    height: int
    pinhole: tuple[float, float, float, float]  # fx, fy, cx, cy in pixels
    distortion: tuple[float, ...] = (0.0,) * COEFFICIENTS
    fisheye: bool = False

    def points(self, depth: np.ndarray) -> np.ndarray:
        """Return the (3, N) float32 points of a (height, width) image of depths along the optical axis."""
        return _rays(self) * depth.ravel()

    def colours_at(self, xyz: np.ndarray, pose: np.ndarray, image: np.ndarray, focal: float) -> np.ndarray:
        """Return the (N,) colours of a depth camera's points in this camera's image; 0 where it does not see them.

        `pose` is the (4, 4) pose of the depth camera in this one, and `focal` its focal length in pixels.
        """
        cell = max(self.pinhole[0] / focal, 1.0)  # pixels that one of the points covers
        lens = np.array(self.pinhole), np.array(self.distortion), self.fisheye
        return _look_up(xyz, pose.astype(np.float32), image, *lens, _widest(self), cell)


def read_camera(info: Any, rectified: bool) -> Camera:
    """Read a CameraInfo, for the image as the sensor took it or as image_proc has rectified it."""
    k, d, p = (np.asarray(getattr(info, name if hasattr(info, name) else name.upper()), float) for name in "kdp")
    fx, fy, cx, cy = p[[0, 5, 2, 6]] if (rectified or not k[0]) and p[0] else k[[0, 4, 2, 5]]
    if not (fx > 0 and fy > 0 and np.isfinite([fx, fy, cx, cy, *d]).all()):
        raise InputError("has no focal length; calibrate the camera, or give its driver the calibration file")
    model, d = info.distortion_model.lower(), np.trim_zeros(d[:0] if rectified else d, "b")
    if len(d) > COEFFICIENTS or (len(d) and model not in (*POLYNOMIAL_MODELS, *FISHEYE_MODELS)):
        raise InputError(
            f"has the distortion model '{model}' with {len(d)} coefficients; "
            "calibrate it as plumb_bob, rational_polynomial or equidistant, or record the rectified image"
        )
    roi, across, down = info.roi, max(info.binning_x, 1), max(info.binning_y, 1)
    return Camera(
        (roi.width or info.width) // across,
        (roi.height or info.height) // down,
        (fx / across, fy / down, (cx - roi.x_offset) / across, (cy - roi.y_offset) / down),
        (*d.tolist(), *[0.0] * (COEFFICIENTS - len(d))),
        model in FISHEYE_MODELS and not rectified,
    )


@lru_cache(maxsize=16)
def _rays(camera: Camera) -> np.ndarray:
    """Return each pixel's (3, N) float32 ray, with z = 1. It is NaN where the lens model has none."""
    fx, fy, cx, cy = camera.pinhole
    rows, columns = np.indices((camera.height, camera.width)).reshape(2, -1)
    rays = np.stack([(columns - cx) / fx, (rows - cy) / fy, np.ones(len(rows))])
    if camera.fisheye or any(camera.distortion):
        _undistort(rays, np.array(camera.distortion), camera.fisheye)
    return rays.astype(np.float32)


@lru_cache(maxsize=16)
def _widest(camera: Camera) -> float:
    """Return the greatest squared tangent in view. Beyond it, a lens's polynomial may fold back into the image."""
    return 1.02 * float(np.fmax.reduce(np.square(_rays(camera)[:2]).sum(axis=0), initial=0))


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _distort(x: float, y: float, d: np.ndarray, fisheye: bool) -> tuple[float, float]:
    r2 = x * x + y * y
    if fisheye:
        radius = max(math.sqrt(r2), 1e-12)
        angle = math.atan(radius)
        a2 = angle * angle
        scale = angle * (1 + a2 * (d[0] + a2 * (d[1] + a2 * (d[2] + a2 * d[3])))) / radius
        return x * scale, y * scale
    scale = (1 + r2 * (d[0] + r2 * (d[1] + r2 * d[4]))) / (1 + r2 * (d[5] + r2 * (d[6] + r2 * d[7])))
    return (
        x * scale + 2 * d[2] * x * y + d[3] * (r2 + 2 * x * x),
        y * scale + 2 * d[3] * x * y + d[2] * (r2 + 2 * y * y),
    )


@njit(cache=True, nogil=True, error_model="numpy")
def _undistort(rays: np.ndarray, d: np.ndarray, fisheye: bool) -> None:
    """Invert the lens by Newton's method."""
    step, tolerance = 1e-6, 1e-8
    for i in range(rays.shape[1]):
        x, y = goal_x, goal_y = rays[0, i], rays[1, i]
        rays[:, i] = np.nan
        for _ in range(20):
            u, v = _distort(x, y, d, fisheye)
            if abs(u - goal_x) + abs(v - goal_y) < tolerance:
                rays[0, i], rays[1, i], rays[2, i] = x, y, 1.0
                break
            (ux, vx), (uy, vy) = _distort(x + step, y, d, fisheye), _distort(x, y + step, d, fisheye)
            ux, vx, uy, vy = (ux - u) / step, (vx - v) / step, (uy - u) / step, (vy - v) / step
            determinant = ux * vy - uy * vx
            if not determinant > 0:
                break
            x -= (vy * (u - goal_x) - uy * (v - goal_y)) / determinant
            y -= (ux * (v - goal_y) - vx * (u - goal_x)) / determinant


@njit(cache=True, nogil=True, error_model="numpy")
def _look_up(
    xyz: np.ndarray,
    pose: np.ndarray,
    image: np.ndarray,
    pinhole: np.ndarray,
    d: np.ndarray,
    fisheye: bool,
    widest: float,
    cell: float,
) -> np.ndarray:
    """Project the points, keep the nearest depth in each cell of the image, and colour those that lie at it."""
    (height, width), count, bent = image.shape, xyz.shape[1], fisheye or d.any()
    across = int(width / cell) + 2
    nearest = np.full(across * (int(height / cell) + 2), np.inf, np.float32)
    colours, cells, depths = np.zeros(count, np.uint32), np.zeros(count, np.int32), np.zeros(count, np.float32)
    for i in range(count):
        a, b, c = xyz[0, i], xyz[1, i], xyz[2, i]
        z = pose[2, 0] * a + pose[2, 1] * b + pose[2, 2] * c + pose[2, 3]
        x: float = np.float64((pose[0, 0] * a + pose[0, 1] * b + pose[0, 2] * c + pose[0, 3]) / z)
        y: float = np.float64((pose[1, 0] * a + pose[1, 1] * b + pose[1, 2] * c + pose[1, 3]) / z)
        if not (c > 0 and z > 0 and x * x + y * y <= widest):
            continue
        if bent:
            x, y = _distort(x, y, d, fisheye)
        column, row = pinhole[0] * x + pinhole[2] + 0.5, pinhole[1] * y + pinhole[3] + 0.5
        if 0 <= column < width and 0 <= row < height:
            colours[i], depths[i] = image[int(row), int(column)], z
            cells[i] = place = int(row / cell) * across + int(column / cell)
            # A point also shades the next cell, so that rounding leaves no gap in a leaf for the soil to show through.
            for shaded in (place, place + 1, place + across):
                nearest[shaded] = min(nearest[shaded], z)
    for i in range(count):
        if depths[i] * (1 - HIDDEN) > nearest[cells[i]]:
            colours[i] = 0
    return colours
