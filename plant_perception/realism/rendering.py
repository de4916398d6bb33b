"""Grey pictures of a skeleton from five sides. The light stays with the camera, and the plant turns."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from plant_perception.geometry.polylines import unit
from plant_perception.model import STEM, Skeleton
from plant_perception.realism.chains import base_radii, da_vinci_radii

VIEWS = 5
SAMPLES = 3  # across a pixel
LIGHT = np.array([-0.5, -(0.5**0.5), 0.5])  # 45 degrees off the line of sight, which is +Y
SKY, AMBIENT, DIRECT, FOG = 0.95, 0.08, 0.4, 0.35
MARGIN = 0.08  # of the picture, on each side
RIBS = 300  # to the picture's side, of which blades are drawn
THINNEST = 0.6  # samples; a thinner twig would break into dots
JITTER = np.array([0.2, 0.05, 0.05, 0.03])  # standard deviations of yaw, pitch and roll in radians, and of zoom


def extent_of(skeleton: Skeleton) -> float:
    """Return the side of the square that holds the skeleton from every side."""
    nodes = skeleton.nodes - skeleton.nodes[0]
    return float(max(2 * np.hypot(nodes[:, 0], nodes[:, 1]).max(), np.ptp(nodes[:, 2]), 1e-6))


def common_extent(skeletons: Sequence[Skeleton]) -> float:
    """Return one scale for a set, at which only its largest tenth must be shrunk to fit."""
    return float(np.quantile([extent_of(skeleton) for skeleton in skeletons], 0.9))


def render(skeleton: Skeleton, pixels: int, extent: float = 0.0, rng: np.random.Generator | None = None) -> np.ndarray:
    """Return (VIEWS, pixels, pixels) bytes that show at least `extent` metres. With `rng`, the camera is unsteady."""
    side, extent = pixels * SAMPLES, max(extent, extent_of(skeleton))
    ends, radii, normals = _strokes(skeleton, extent / RIBS)
    pictures = np.full((VIEWS, side, side), SKY)
    for view, picture in enumerate(pictures):
        yaw, pitch, roll, zoom = JITTER * rng.normal(size=4) if rng else np.zeros(4)
        turn = Rotation.from_euler("zxy", [2 * np.pi * view / VIEWS + yaw, pitch, roll]).as_matrix().T
        scale = side * (1 - 2 * MARGIN) * (1 + zoom) / extent
        tails, heads = scale * ends @ turn + [side / 2, 0, side * MARGIN]
        flat = np.where(normals.any(axis=1), np.abs(normals @ turn @ LIGHT), -1.0)
        _draw(picture, tails, heads, np.maximum(scale * radii, THINNEST), flat)
    shrunk = pictures.reshape(VIEWS, pixels, SAMPLES, pixels, SAMPLES).mean(axis=(2, 4))
    return np.round(255 * shrunk[:, ::-1]).astype(np.uint8)


def _strokes(skeleton: Skeleton, spacing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return (2, N, 3) ends, (N, 2) radii and (N, 3) normals: tubes, which have none, and level ribs across blades."""
    nodes, parents = (skeleton.nodes - skeleton.nodes[0]).astype(float), np.maximum(skeleton.parents, 0)
    nodes[:, 2] -= nodes[:, 2].min()
    far = da_vinci_radii(skeleton)
    near, steps, is_stem = base_radii(skeleton, far), nodes - nodes[parents], skeleton.organs == STEM
    counts = np.ceil(np.linalg.norm(steps, axis=1) / spacing).astype(int) * ~is_stem
    edges = np.repeat(np.arange(len(nodes)), counts)
    back = (np.cumsum(counts)[edges] - np.arange(len(edges)) - 0.5) / counts[edges]
    middles, along = nodes[edges] - back[:, None] * steps[edges], unit(steps[edges])
    across = unit(np.cross(along, [0, 1e-6, 1]))
    ribs = across * (far[edges] + back * (near - far)[edges])[:, None]
    ends = np.hstack([[nodes[parents[is_stem]], nodes[is_stem]], [middles - ribs, middles + ribs]])
    radii = np.vstack([np.column_stack([near, far])[is_stem], np.full((len(edges), 2), spacing)])
    return ends, radii, np.vstack([np.zeros((is_stem.sum(), 3)), np.cross(along, across)])


@njit(cache=True, nogil=True)
def _draw(picture: np.ndarray, tails: np.ndarray, heads: np.ndarray, radii: np.ndarray, flat: np.ndarray) -> None:
    """Draw each stroke as a tapered tube, or as a flat strip where `flat` gives its lighting. Rows count upwards."""
    side = len(picture)
    depths = np.full((side, side), np.inf)
    for edge in range(len(tails)):
        x, y, z = tails[edge, 0], tails[edge, 1], tails[edge, 2]
        dx, dy, dz = heads[edge, 0] - x, heads[edge, 1] - y, heads[edge, 2] - z
        reach = max(radii[edge, 0], radii[edge, 1]) + 1
        for row in range(max(int(min(z, z + dz) - reach), 0), min(int(max(z, z + dz) + reach), side)):
            for column in range(max(int(min(x, x + dx) - reach), 0), min(int(max(x, x + dx) + reach), side)):
                right, up = column + 0.5 - x, row + 0.5 - z
                share = min(max((right * dx + up * dz) / (dx * dx + dz * dz + 1e-12), 0.0), 1.0)
                radius = radii[edge, 0] + share * (radii[edge, 1] - radii[edge, 0])
                right, up = (right - share * dx) / radius, (up - share * dz) / radius
                if right * right + up * up > 1:
                    continue
                bulge = np.sqrt(1 - (right * right + up * up))
                depth = y + share * dy - (bulge * radius if flat[edge] < 0 else 0.0)
                if depth < depths[row, column]:
                    lit = flat[edge] if flat[edge] >= 0 else right * LIGHT[0] - bulge * LIGHT[1] + up * LIGHT[2]
                    grey, haze = AMBIENT + DIRECT * max(lit, 0.0), FOG * min(max(0.5 + depth / side, 0.0), 1.0)
                    depths[row, column], picture[row, column] = depth, grey + haze * (SKY - grey)
