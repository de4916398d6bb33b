"""What the learned correction sees of a fitted ribbon. Nothing here depends on a leaf's size or pose."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.sheets import midrib_of, survey
from plant_perception.traits.ribbon import SLICES, Ribbon

LANES = 14  # strips along the blade in which its points are counted
LANE_SPAN = 1.4  # of the lanes together, in widths
END_RANKS = np.array([1, 2, 4, 8, 16, 32])
RATIOS = 13
PROBES, AROUND = 48, 14  # places where the texture is looked at, and points at each
SLICE_FEATURES, LEAF_FEATURES = LANES + 21, RATIOS + 9 + 2 * len(END_RANKS)
LIMIT = 8.0
THICKEST = 0.08  # of its length, the mean distance of a blade's points from its surface


@dataclass(frozen=True)
class Descriptor:
    size: np.ndarray  # (3,) the ribbon's own length, width and area, in metres
    slices: np.ndarray  # (SLICES, SLICE_FEATURES) float32, from base to tip
    overall: np.ndarray  # (LEAF_FEATURES,) float32
    is_lump: bool  # as a bud or a fruit is


def describe(ribbon: Ribbon) -> Descriptor:
    steps, arcs, cells = survey(ribbon.sheet)
    length, width, area = max(steps.sum(), 1e-4), max(arcs.max(), 1e-4), max(cells.sum(), 1e-8)
    along, count = np.sort(ribbon.chart[:, 0]), len(ribbon.chart)
    slices = np.empty((SLICES, SLICE_FEATURES), np.float32)
    _describe_points(slices[:, : LANES + 10], ribbon.chart, ribbon.patches / area, width, area / length / width)
    _describe_sheet(slices[:, LANES + 10 :], ribbon.sheet, ribbon.frames, ribbon.margins, steps, arcs, width)

    roughness = np.abs(ribbon.chart[:, 3]).mean() + 1e-4 * length
    midrib, ranks = midrib_of(ribbon.sheet), np.minimum(END_RANKS, count - 1)
    spacing, unevenness, thickness = _texture(ribbon.points)
    ratios = [
        (1.4 * spacing / np.sqrt(area / count)) ** 3,
        (0.2 + 3 * unevenness) ** 2,
        (0.2 + 3 * thickness / spacing) ** 2,
        0.1 + 50 * thickness / width,
        3 * width / length,
        (1.4 * area / length / width) ** 3,
        count / 500,
        100 * roughness / length,
        30 * roughness / width,
        (ribbon.patches.sum() / area) ** 2,
        (np.linalg.norm(midrib[-1] - midrib[0]) / length) ** 3,
        length**3,
        (12 * np.mean(ribbon.chart[:, 1] ** 2) / width**2) ** 2,
    ]
    joints = np.zeros(8)
    joints[: ribbon.joints.size] = np.arcsinh(ribbon.joints * [20, 5 / width, 5 / width]).ravel()
    if len(ribbon.joints) > 1:
        gap = np.linalg.norm((ribbon.joints[1] - ribbon.joints[0]) * [length, 1, 1])
        joints[6:] = 1, np.arcsinh(gap / np.sqrt(area / count))
    ends = 5 * np.sqrt(np.abs(np.concatenate([along[ranks], 1 - along[-1 - ranks]])))  # how thinly the ends run out
    overall = np.concatenate([np.log(np.maximum(ratios, 1e-9)), joints, [5 * ribbon.stray_share**0.5], ends])
    is_lump = bool(roughness > THICKEST * length)
    size = np.array([length, width, area * ribbon.scale]) * ribbon.scale
    return Descriptor(size, slices.clip(-LIMIT, LIMIT), overall.astype(np.float32).clip(-LIMIT, LIMIT), is_lump)


def _texture(points: np.ndarray) -> tuple[float, float, float]:
    """Return the mean distance between neighbours, its relative spread, and the depth of the surface close up.

    A fused map, which overhangs the blade's edge, shows in points that lie evenly and more than one deep.
    """
    distances, near = nearest(points, points[:: len(points) // PROBES + 1], AROUND)
    patches = points[near]
    patches -= patches.mean(axis=1, keepdims=True)
    depths = np.sqrt(np.abs(np.linalg.eigvalsh(patches.transpose(0, 2, 1) @ patches)[:, 0]) / AROUND)
    spacing = float(distances[:, 1].mean() + 0.02 * distances[:, -1].mean() + 1e-9)
    return spacing, float(distances[:, 1].std() / spacing), float(depths.mean())


def reflections() -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices that turn slice and overall features into those of a leaf's four mirror images."""
    sheet = LANES + 10  # the first feature of the sheet
    sideways, upside_down = np.eye(SLICE_FEATURES), np.eye(SLICE_FEATURES)
    sideways[:LANES] = sideways[:LANES][::-1].copy()
    for left in (LANES, sheet + 5, sheet + 7):  # the extents, cups and margins of the two sides
        sideways[[left, left + 1]] = sideways[[left + 1, left]]
    sideways[[LANES, LANES + 1, LANES + 2, sheet, sheet + 2, sheet + 4, sheet + 7, sheet + 8]] *= -1
    upside_down[[sheet + 1, sheet + 3, sheet + 4, sheet + 5, sheet + 6]] *= -1
    overall = np.ones((4, LEAF_FEATURES))
    overall[1::2, [RATIOS + 1, RATIOS + 4]] = overall[2:, [RATIOS + 2, RATIOS + 5]] = -1  # the joints
    slices = np.stack([np.eye(SLICE_FEATURES), sideways, upside_down, sideways @ upside_down])
    return slices.astype(np.float32), np.stack([np.diag(signs) for signs in overall]).astype(np.float32)


@njit(cache=True, nogil=True)
def _describe_points(found: np.ndarray, chart: np.ndarray, patches: np.ndarray, width: float, fill: float) -> None:
    """Fill in each slice's density by lane, and its points' extents, moments and roughness."""
    lanes, sums = np.zeros((SLICES, LANES + 1)), np.zeros((SLICES, 7))
    least, most = np.full((SLICES, 2), np.inf), np.full((SLICES, 2), -np.inf)
    for i in range(len(chart)):
        s = min(max(int(chart[i, 0] * SLICES), 0), SLICES - 1)
        across, residual = chart[i, 1] / width, chart[i, 3] / width
        place = min(max((across / LANE_SPAN + 0.5) * (LANES - 1), 0.0), LANES - 1.0)
        lanes[s, int(place)] += 1 - place % 1
        lanes[s, int(place) + 1] += place % 1
        for k, term in enumerate((1.0, across, across**2, abs(residual), residual**2, chart[i, 2] ** 2, patches[i])):
            sums[s, k] += term
        for k, term in enumerate((across, chart[i, 0] * SLICES - s)):
            least[s, k], most[s, k] = min(least[s, k], term), max(most[s, k], term)
    even = len(chart) / SLICES * LANE_SPAN / (LANES - 1) / fill  # points in a cell that the blade covers
    for s in range(SLICES):
        count = sums[s, 0]
        for k in range(LANES):
            found[s, k] = np.sqrt(lanes[s, k] / even)
        mean = sums[s, 1] / max(count, 1)
        moments = (
            4 * least[s, 0],
            4 * most[s, 0],
            4 * mean,
            8 * np.sqrt(max(sums[s, 2] / max(count, 1) - mean**2, 0.0)),
            np.arcsinh(40 * sums[s, 3] / max(count, 1)),
            np.arcsinh(40 * np.sqrt(sums[s, 4] / max(count, 1))),
            np.arcsinh(10 * np.sqrt(sums[s, 5] / max(count, 1)) / width),
            sums[s, 6] * SLICES,
            count * SLICES / len(chart),
            most[s, 1] - least[s, 1] + 0.5,
        )
        for k, moment in enumerate(moments):
            found[s, LANES + k] = moment if count else 0.0


@njit(cache=True, nogil=True)
def _describe_sheet(
    found: np.ndarray,
    sheet: np.ndarray,
    frames: np.ndarray,
    margins: np.ndarray,
    steps: np.ndarray,
    arcs: np.ndarray,
    width: float,
) -> None:
    """Fill in each slice's margins, arc, cup, and how the midrib runs and the frame turns."""
    middle, even_step = sheet.shape[1] // 2, steps.sum() / SLICES + 1e-9
    for s in range(SLICES):
        products = np.zeros(7)
        for k in range(3):
            step, across, normal = (
                sheet[s + 1, middle, k] - sheet[s, middle, k],
                frames[s, 0, k],
                frames[s, 1, k],
            )
            ahead = frames[s, 0, k - 2] * frames[s, 1, k - 1] - frames[s, 0, k - 1] * frames[s, 1, k - 2]
            products[0] += 2 * step * across / even_step
            products[1] += 2 * step * normal / even_step
            products[2] += 15 * frames[s + 1, 0, k] * ahead
            products[3] += 15 * frames[s + 1, 1, k] * ahead
            products[4] += 10 * frames[s + 1, 0, k] * normal
            products[5] += 6 * (sheet[s, 0, k] - sheet[s, middle, k]) * normal / width
            products[6] += 6 * (sheet[s, -1, k] - sheet[s, middle, k]) * normal / width
        for k in range(7):
            found[s, k] = np.arcsinh(products[k])
        found[s, 7] = 2 * (margins[s, 0] + margins[s + 1, 0]) / width
        found[s, 8] = 2 * (margins[s, 1] + margins[s + 1, 1]) / width
        found[s, 9] = 2 * (arcs[s] + arcs[s + 1]) / width - 2
        found[s, 10] = np.arcsinh(10 * (steps[s] / even_step - 1))
