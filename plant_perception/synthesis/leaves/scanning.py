"""What scanners and an imperfect segmentation make of a blade: occlusion, noise, thick shells and stray points."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.polylines import unit
from plant_perception.geometry.sheets import midrib_of, scatter, size_of
from plant_perception.geometry.voxels import voxelise
from plant_perception.synthesis.leaves.procedural import log_uniform
from plant_perception.traits.leaf import LeafCloud

HIDDEN_SHARE = 0.55  # of the scans, unless asked otherwise


@dataclass(frozen=True)
class LeafScan:
    leaf: LeafCloud
    size: np.ndarray  # (3,) the whole blade's length, width and area
    completeness: float


def scan(sheet: np.ndarray, rng: np.random.Generator, hidden: bool | None = None) -> LeafScan:
    """Scan a blade with a random scanner, in a random pose."""
    size = size_of(sheet)
    count = int(log_uniform(rng, *((20, 300) if rng.random() < 0.22 else (200, 3500))))
    gridded, view = rng.random() < 0.55, unit(rng.normal(size=3))
    fused = gridded and rng.random() < 0.35
    count, repeats = (count // 3 + 20, 16) if fused else (count, 3 if gridded else 1)
    points, normals, places = scatter(sheet, count * repeats, rng)

    seen = np.ones(len(points), bool)
    if rng.random() < HIDDEN_SHARE if hidden is None else hidden:
        seen = _unhidden(points, normals, places, rng)
    completeness = float(seen.mean())
    if rng.random() < 0.3:
        seen &= rng.random(len(points)) < _unevenness(points, normals, view, size[0], rng)
    if rng.random() < 0.03:  # a filter for flying pixels takes the edge with them
        margin = np.minimum(places[:, 1], 1 - places[:, 1])
        seen &= margin * np.sqrt(4 * places[:, 0] * (1 - places[:, 0])) > rng.uniform(0, 0.04) * rng.random(len(seen))
    if rng.random() < 0.15:  # the foot of the midrib is taken for stem, which leaves a ragged or forked base
        fork = 1 - np.abs(2 * places[:, 1] - rng.uniform(0.5, 1.5)) ** 2
        seen &= places[:, 0] > rng.uniform(0, 0.16) * fork
    if seen.sum() < 16 * repeats:
        return scan(sheet, rng, hidden)
    points, normals, places = points[seen], normals[seen], places[seen]

    if rng.random() < 0.18 and not fused:
        points = _shell(points, normals, places, sheet, size, rng)
    step = np.sqrt(size[2] / count)
    points = points + (_blur(normals, view, step, rng) if fused else _noise(normals, view, size[2], rng))
    attachment, stem = _joint(points, sheet, size, step, rng)
    if rng.random() < 0.12 and places[:, 0].min() < 0.05:
        stalk = _stalk(sheet, size, len(points) / completeness, step * fused, rng)
        points, attachment, stem = np.vstack([points, stalk]), stalk[-1], stalk[-1] + rng.normal(0, step, 3)
    if rng.random() < 0.2:
        points = np.vstack([points, _strays(points, size, rng)])

    turn = Rotation.from_quat(rng.normal(size=4)).as_matrix()
    points = points @ turn
    if gridded:
        points = _on_grid(points, 1.15 * step, fused or rng.random() < 0.3, spaced=rng.random() < 0.65)
    leaf = LeafCloud(points.astype(np.float32), attachment @ turn, stem @ turn if rng.random() < 0.85 else None)
    return LeafScan(leaf, size, completeness)


def clean_scan(sheet: np.ndarray, rng: np.random.Generator) -> LeafScan:
    """Scan a whole blade with a little noise and nothing else, which is what the classical estimators are for."""
    size, (points, normals, _) = size_of(sheet), scatter(sheet, int(log_uniform(rng, 300, 3000)), rng)
    points = points + _noise(normals, normals[0], size[2] / 8, rng)
    return LeafScan(LeafCloud(points.astype(np.float32), midrib_of(sheet)[0]), size, 1.0)


def _unhidden(points: np.ndarray, normals: np.ndarray, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Let one to three occluders hide up to two thirds of the blade."""
    seen, occluders = np.ones(len(points), bool), rng.choice([1, 1, 1, 2, 2, 3])
    for share in rng.dirichlet(np.full(occluders, 2.0)) * (0.02 + 0.65 * rng.beta(1.4, 2.2)):
        exposure = _exposure(points, normals, places, rng)
        seen &= exposure >= np.partition(exposure, hidden := int(share * len(points)))[hidden]
    return seen


def _exposure(points: np.ndarray, normals: np.ndarray, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a number for each point that is the lower, the deeper it lies behind a random occluder."""
    kind, chosen = rng.random(), rng.integers(len(points))
    offsets, way = points - points[chosen], unit(rng.normal(size=3))
    if kind < 0.22:  # something compact in front of it
        return np.einsum("ij,ij->i", offsets, offsets)
    if kind < 0.42:  # the shadow of another leaf
        view = unit(normals[chosen] + 0.5 * way)
        first = unit(np.cross(view, rng.normal(size=3)))
        offsets = offsets + rng.normal(size=3) * offsets.std() * rng.random()
        return (offsets @ first) ** 2 + (offsets @ np.cross(view, first) / rng.uniform(1, 4)) ** 2
    if kind < 0.54:  # a stem or a grass blade that crosses it
        return np.abs(offsets @ way)
    if kind < 0.66:  # the edge of the view, or of a large leaf
        return offsets @ way
    if kind < 0.76:  # an end
        return rng.choice([-1, 1]) * places[:, 0] + rng.normal(0, 0.1) * places[:, 1]
    if kind < 0.82:  # a side
        return rng.choice([-1, 1]) * places[:, 1] + rng.normal(0, 0.4) * places[:, 0]
    if kind < 0.9:  # the blade itself, where it turns away
        return np.abs(normals @ way) + rng.normal(0, 0.02, len(points))
    return _blotches(points, points.std() * log_uniform(rng, 0.15, 1), rng)


def _blotches(points: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
    """Return a smooth random field of unit variance."""
    phases = points @ rng.normal(0, 1 / reach, (3, 6)) + rng.uniform(0, 2 * np.pi, 6)
    return np.sin(phases.astype(np.float32)).sum(axis=1) / np.sqrt(3)


def _unevenness(
    points: np.ndarray, normals: np.ndarray, view: np.ndarray, length: float, rng: np.random.Generator
) -> np.ndarray:
    """Return each point's chance to be sampled: by its tilt to the sensor, in patches, or in scan lines."""
    kind = rng.random()
    if kind < 0.45:
        facing = np.abs(normals @ view) + 0.15
        return facing / facing.max()
    if kind < 0.8:
        return 0.65 + 0.35 * np.tanh(_blotches(points, length * log_uniform(rng, 0.05, 0.4), rng))
    return (points @ view / (length * log_uniform(rng, 0.01, 0.05)) % 1 < 0.35).astype(float)


def _shell(
    points: np.ndarray,
    normals: np.ndarray,
    places: np.ndarray,
    sheet: np.ndarray,
    size: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Move the points onto a rough skin around the blade, as photogrammetry and radiance fields give."""
    thickness = min(size[1] * log_uniform(rng, 0.02, 0.22), 0.05 * size[0])  # on either side
    depths = thickness * (1 + rng.uniform(0, 0.45) * _blotches(points, size[1] * log_uniform(rng, 0.1, 0.8), rng))
    if rng.random() < 0.3:  # filled, not hollow
        depths = depths * rng.random(len(points)) ** rng.uniform(0.3, 1)
    sides = np.where(rng.random(len(points)) < rng.uniform(0.5, 0.75), 1.0, -1.0)
    # Around each margin the skin closes in a half pipe, which takes its share of the points from near that margin.
    spans = (sheet[:, -1] - sheet[:, 0])[(places[:, 0] * (len(sheet) - 1)).round().astype(int)]
    half_widths, across = np.linalg.norm(spans, axis=1) / 2, 2 * places[:, 1] - 1
    rim = np.pi / 2 * thickness
    unrolled = np.abs(across) * (half_widths + rim)
    angles = np.maximum(unrolled - half_widths, 0) / thickness
    bulge = rng.uniform(0.2, 1) * depths * np.sin(angles)
    outward = np.sign(across) * (np.minimum(unrolled, half_widths) - np.abs(across) * half_widths + bulge)
    return points + outward[:, None] * unit(spans) + (sides * depths * np.cos(angles))[:, None] * normals


def _noise(normals: np.ndarray, view: np.ndarray, area: float, rng: np.random.Generator) -> np.ndarray:
    deviation, kind = np.sqrt(area) * log_uniform(rng, 0.001, 0.045), rng.random()
    noise = rng.normal(0, deviation, normals.shape)
    if kind < 0.5:
        return noise
    ranges = rng.standard_t(6, (len(normals), 1)) * deviation
    return 0.3 * noise + ranges * (normals if kind < 0.75 else view)


def _blur(normals: np.ndarray, view: np.ndarray, step: float, rng: np.random.Generator) -> np.ndarray:
    """Return the scatter of many frames, whose tails fill a map's voxels all around the blade, past its edge too."""
    reach = step * rng.uniform(0.7, 2.0)
    blur = unit(rng.normal(size=normals.shape)) * reach * rng.random((len(normals), 1)) ** 0.25
    # A pixel that only grazes the blade still returns, so the blur is wider along the blade than through it.
    blur -= rng.uniform(0, 0.6) * np.einsum("ij,ij->i", blur, normals)[:, None] * normals
    return blur + rng.uniform(-1, 1, (len(normals), 1)) * reach * rng.uniform(0, 0.8) * view


def _joint(
    points: np.ndarray, sheet: np.ndarray, size: np.ndarray, step: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return where a skeleton takes the blade to join its plant, and the nearest point of stem that was seen."""
    midrib, kind = midrib_of(sheet), rng.random()
    stem = midrib[0] + rng.normal(0, np.sqrt(size[2]) * log_uniform(rng, 0.005, 0.1), 3)
    base_seen = np.square(points - midrib[0]).sum(axis=1).min() < (0.04 * size[0] + 2 * step) ** 2
    if kind < 0.06:  # it lies against the stem, or part of it was taken for stem
        stem = midrib[int(rng.uniform(0, 0.35) * len(midrib))] + rng.normal(0, 0.3 * size[1], 3)
    elif kind < (0.33 if base_seen else 0.6):  # the stalk is hidden too, or too thin to be seen
        backwards = unit(unit(midrib[0] - midrib[4]) + rng.normal(0, 0.35, 3))
        stem = stem + backwards * size[0] * log_uniform(rng, 0.02, 1.0)
    nearest = np.argsort(np.square(points - stem).sum(axis=1))
    attachment = points[nearest[: rng.integers(1, len(points) // 100 + 2)]].mean(axis=0)
    if rng.random() < 0.08:
        attachment = attachment + rng.random() * (stem - attachment)
    return attachment, stem + rng.normal(0, 0.6 * step, 3)


def _stalk(
    sheet: np.ndarray, size: np.ndarray, blade_points: float, blur: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a piece of petiole or sheath that was taken for leaf, its far end last."""
    midrib = midrib_of(sheet)
    way = unit(unit(midrib[0] - midrib[2]) + rng.normal(0, 0.3, 3))
    length, radius = size[0] * log_uniform(rng, 0.05, 0.8), size[1] * log_uniform(rng, 0.015, 0.08) + blur
    count = int(blade_points * rng.uniform(2, 5) * radius * length / size[2]) + 1
    around = unit(np.cross(way, rng.normal(size=(count, 3))))
    if rng.random() < 0.5:  # seen from one side
        around *= np.sign(around @ rng.normal(size=3))[:, None]
    along = np.sort(rng.random((count, 1)), axis=0)
    return midrib[0] + length * along * (way + along * rng.normal(0, 0.12, 3)) + radius * around


def _strays(points: np.ndarray, size: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return flying pixels all around the blade, or a scrap of a neighbour."""
    count = int(len(points) * log_uniform(rng, 0.002, 0.08)) + 1
    if rng.random() < 0.5:
        count = count // 3 + 1
        return points[rng.integers(len(points), size=count)] + rng.normal(
            0, np.sqrt(size[2]) * log_uniform(rng, 0.03, 0.4), (count, 3)
        )
    centre = points[rng.integers(len(points))] + unit(rng.normal(size=3)) * size[0] * log_uniform(rng, 0.03, 0.6)
    sides = rng.normal(0, np.sqrt(size[2] * count / len(points)) / 3, (2, 3))
    return centre + rng.uniform(-1, 1, (count, 2)) @ sides


def _on_grid(points: np.ndarray, step: float, averaged: bool, spaced: bool) -> np.ndarray:
    """Keep one point in each voxel: their mean, as a map does, or any one, as thinning does. Then space them."""
    means, voxels = voxelise(points, step)
    if not averaged:
        means[voxels] = points
    if not spaced:
        return means
    distances, near = nearest(means, means, 3)
    return means[~((distances < 0.7 * step) & (near < np.arange(len(means))[:, None])).any(axis=1)]
