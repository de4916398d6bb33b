"""What is left of a surface once it has been scanned: complete scans with their faults, and fused partial views."""

from dataclasses import replace

import numpy as np

from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.voxels import voxelise
from plant_perception.synthesis.sensors import Sensor, looking
from plant_perception.synthesis.surfels import Surfels, joined


def noisy(rng: np.random.Generator, scan: Surfels, noise: float) -> Surfels:
    """Add Gaussian noise, and a fringe of strays such as hairs leave."""
    strays = 1 + 3 * (rng.random((len(scan), 1)) < 0.02)
    return replace(scan, points=scan.points + noise * strays * rng.normal(size=scan.points.shape))


def holed(rng: np.random.Generator, scan: Surfels, count: int, radius: float) -> Surfels:
    """Cut out up to `count` balls of at most that radius."""
    for _ in range(count):
        kept = np.linalg.norm(scan.points - rng.choice(scan.points), axis=1) > radius * rng.uniform(0.3, 1)
        scan = scan[kept] if kept.mean() > 0.7 else scan
    return scan


def thickened(rng: np.random.Generator, scan: Surfels, thickness: float) -> Surfels:
    """Wrap the surface in a closed, lumpy shell, as the meshes of a phone scanner do."""
    scan = scan[rng.integers(len(scan), size=2 * len(scan))]
    lumps = 1 + 0.35 * np.sin(scan.points @ rng.normal(0, 0.15 / thickness, (3, 3))).mean(axis=1)
    ways = rng.normal(size=scan.points.shape)
    ways *= (thickness / 1.6 * lumps / np.linalg.norm(ways, axis=1))[:, None]
    # Of the ways in all directions, those that end farthest from the surface rise 0.8 of their length on average.
    clear = nearest(scan.points, scan.points + ways, 1)[0][:, 0] / lumps
    return replace(scan, points=scan.points + ways)[clear >= np.quantile(clear, 0.6)]


def fused(scan: Surfels, size: float) -> Surfels:
    """Average the points of each voxel, which takes the labels of one of them."""
    means, voxels = voxelise(scan.points, size)
    chosen = np.empty(len(means), int)
    chosen[voxels] = np.arange(len(scan))
    return replace(scan[chosen], points=means)


def viewed(rng: np.random.Generator, scene: Surfels, ways: np.ndarray, footprint: float, noise: float) -> Surfels:
    """Fuse what a depth camera sees from each of the (V, 3) directions, with pixels `footprint` apart on the scene."""
    low, high = scene.points.min(axis=0), scene.points.max(axis=0)
    centre, distance, views = (low + high) / 2, 2 * np.linalg.norm(high - low), []
    for way in ways:
        pose = looking(centre + distance * way / np.linalg.norm(way), centre, (1, 1e-3, 0))
        columns, rows = (1.1 * (high - low) @ np.abs(pose[:3, :2]) / footprint).astype(int) + 1
        pitch = footprint / distance
        camera = Sensor(columns, rows, (pitch, pitch), noise, noise_growth=0, flying=rng.uniform(0, 0.02))
        points, seen = camera.scan(rng, scene, pose)
        hit = np.isfinite(points[..., 0])
        misplaced = rng.normal(0, 0.4 * noise, 3)
        views.append(replace(scene[seen[hit]], points=points[hit] @ pose[:3, :3].T + pose[:3, 3] + misplaced))
    return fused(joined(views), footprint * rng.uniform(1, 1.8))
