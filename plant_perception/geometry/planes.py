"""Planes through many small groups of points at once."""

from typing import NamedTuple

import numpy as np
from numba import njit


class Planes(NamedTuple):
    middles: np.ndarray  # (G, 3) float32
    normals: np.ndarray  # (G, 3) float32, of either sign
    thickness: np.ndarray  # (G,) standard deviation along the normal
    breadth: np.ndarray  # (G,) about that along the plane's shorter side
    weights: np.ndarray  # (G,) of the group's points together


def fit_planes(xyz: np.ndarray, weights: np.ndarray, groups: np.ndarray, *, ranged: bool = False) -> Planes:
    """Fit the (G, K) groups of (3, N) float32 points. Points whose weight is zero or False may be NaN.

    If `ranged`, they were measured from the origin, and their noise along the rays does not tilt the planes.
    """
    found = _fit(xyz, weights, groups, ranged)
    return Planes(found[:, :3], found[:, 3:6], found[:, 6], found[:, 7], found[:, 8])


@njit(cache=True, nogil=True, error_model="numpy")
def _fit(xyz: np.ndarray, weights: np.ndarray, groups: np.ndarray, ranged: bool) -> np.ndarray:
    found = np.zeros((len(groups), 9), np.float32)
    for group in range(len(groups)):
        total = x = y = z = xx = xy = xz = yy = yz = zz = 0.0
        for i in groups[group]:
            if weights[i]:
                w, a, b, c = 1.0 * weights[i], 1.0 * xyz[0, i], 1.0 * xyz[1, i], 1.0 * xyz[2, i]
                total, x, y, z = total + w, x + w * a, y + w * b, z + w * c
                xx, xy, xz = xx + w * a * a, xy + w * a * b, xz + w * a * c
                yy, yz, zz = yy + w * b * b, yz + w * b * c, zz + w * c * c
        if not total:
            continue
        x, y, z = x / total, y / total, z / total
        xx, xy, xz = xx / total - x * x, xy / total - x * y, xz / total - x * z
        yy, yz, zz = yy / total - y * y, yz / total - y * z, zz / total - z * z
        # The normal is the main axis of the covariance's adjugate, which a few products find far sooner than LAPACK.
        aa, bb, cc = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
        ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
        u, v, w = (aa, ab, ac) if aa >= max(bb, cc) else (ab, bb, bc) if bb >= cc else (ac, bc, cc)
        if ranged:  # a single product with the ray is the regression of the range
            u, v, w = x, y, z
        for _ in range(1 if ranged else 3):
            u, v, w = aa * u + ab * v + ac * w, ab * u + bb * v + bc * w, ac * u + bc * v + cc * w
            norm = np.sqrt(u * u + v * v + w * w) + 1e-300
            u, v, w = u / norm, v / norm, w / norm
        across = xx * u * u + yy * v * v + zz * w * w + 2 * (xy * u * v + xz * u * w + yz * v * w)
        along = (aa + bb + cc) / (xx + yy + zz + 1e-300)
        for k, value in enumerate((x, y, z, u, v, w, np.sqrt(max(across, 0.0)), np.sqrt(max(along, 0.0)), total)):
            found[group, k] = value
    return found
