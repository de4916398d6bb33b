"""The geometric fit: a blade as a ribbon, that is an axis, a height field over it, and two margins."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from plant_perception.geometry.smoothing import smooth
from plant_perception.geometry.voxels import resample
from plant_perception.traits import spanning
from plant_perception.traits.axis import STATIONS, flatten, frames_of, offsets, project, stretch
from plant_perception.traits.leaf import LeafCloud

MOST_POINTS = 2500  # more add time, and next to no accuracy
NODES = 220
COLUMNS = 13
SLICES = STATIONS - 1
POWERS = 4  # a cubic across the blade


@dataclass(frozen=True)
class Ribbon:
    """A fitted blade. Lengths are in units of `scale`, from `origin`."""

    origin: np.ndarray  # (3,)
    scale: float
    sheet: np.ndarray  # (STATIONS, COLUMNS, 3) the blade as far as it was seen; see geometry.sheets
    frames: np.ndarray  # (STATIONS, 2, 3) across the blade, and normal to it
    margins: np.ndarray  # (STATIONS, 2) offsets of the sheet's edges from the axis
    chart: np.ndarray  # (N, 4) each point along the axis in [0, 1], across it, above it, and above the sheet
    patches: np.ndarray  # (N,) the area that each point stands for
    joints: np.ndarray  # (1 or 2, 3) the attachment, and the stem if known: along, across and above the axis
    stray_share: float
    points: np.ndarray  # (N, 3) without the strays

    @property
    def placed_sheet(self) -> np.ndarray:
        return self.origin + self.scale * self.sheet


def fit_ribbon(leaf: LeafCloud) -> Ribbon:
    points = leaf.thinned(MOST_POINTS)
    origin = points[np.argmin(_squared(points - np.median(points[:: len(points) // 64 + 1], axis=0)))].copy()
    points -= origin
    squared, most = _squared(points), len(points) * 9 // 10
    points = points[squared <= 36 * np.partition(squared, most)[most]]  # lest far strays set the scale
    scale = 4 * float(np.sqrt(_squared(points)).mean())  # about a straight leaf's length
    points /= scale
    joints = (np.array([leaf.attachment] if leaf.stem is None else [leaf.attachment, leaf.stem]) - origin) / scale

    nodes, node_of, step = resample(points, min(NODES, len(points) // 3 + 4))
    counts = np.bincount(node_of)
    walked, base = _walk_from_base(nodes, counts, node_of[np.argmin(_squared(points))], step, joints[0])
    kept = walked >= 0
    breadth = float(kept.sum() * step**2 / max(walked.max(), 1e-3) ** 2)  # about the width over the length
    weights = np.minimum(counts / np.median(counts), 1.0) * kept  # voxels at the margins are part empty
    curve, along = _fit_axis(nodes, walked / max(walked.max(), 1e-3), weights, base, breadth)

    patches = (weights / counts * step**2)[node_of]
    inside = kept[node_of]
    points, patches = points[inside], patches[inside]
    along = project(points, along[node_of[inside]], curve)
    curve, along = stretch(curve, along, along.min(), along.max())
    frames = frames_of(curve, points[::2], along[::2].copy(), patches[::2], _reach(breadth, 0.05, 0.3))
    across, above = offsets(points, along, curve, frames).T

    half_width = 2 * np.sqrt(np.mean(across**2)) + 1e-6
    heights, residuals, trusted = _fit_heights(along, across / half_width, above, patches)
    chart = np.column_stack([along, across, above, residuals])
    margins = _fit_margins(along[trusted], across[trusted])
    sheet = _lay_sheet(curve, frames, margins, heights, half_width, _midrib_offsets(margins, breadth))
    places = project(joints, np.zeros(len(joints)), curve)
    joints = np.column_stack([places, offsets(joints, places, curve, frames)])
    stray_share = float(1 - inside.mean())
    return Ribbon(origin, scale, sheet, frames, margins, chart, patches, joints, stray_share, points)


def _squared(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def _reach(breadth: float, least: float, gain: float) -> float:
    """Smooth over about a leaf's width, since anything shorter is its outline and not its bend."""
    return max(least, gain * min(breadth, 1.0))


def _walk_from_base(
    nodes: np.ndarray, counts: np.ndarray, central: int, step: float, attachment: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return each node's distance over the leaf from its base, -1 for strays, and the base's node."""
    swapped = np.arange(len(nodes))
    swapped[[0, central]] = central, 0  # the tree grows from a node that is surely no stray
    nodes = nodes[swapped]
    distances, parents, order = spanning.span(nodes)
    kept = spanning.belonging(distances, parents, order, counts[swapped] / counts.sum(), 2.2 * step)
    graph = (distances, *spanning.links(distances, parents, kept, 2.3 * step))
    base = int(np.argmin(np.where(kept, _squared(nodes - attachment), np.inf)))
    walked = spanning.walk(*graph, base)
    from_tip = spanning.walk(*graph, int(walked.argmax()))
    slender = kept.sum() * step**2 < 0.3 * from_tip.max() ** 2
    if slender and from_tip[base] < 0.97 * from_tip.max():  # it touches its plant some way up from its base
        base = int(from_tip.argmax())
        walked = spanning.walk(*graph, base)
    return walked[swapped], int(swapped[base])


def _fit_axis(
    nodes: np.ndarray, along: np.ndarray, weights: np.ndarray, base: int, breadth: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a curve through the middle of the nodes, and their places along it."""
    kept, terms = weights > 0, np.ones((len(nodes), 1))
    curve, along = _follow(nodes, along, terms, weights, _reach(breadth, 0.03, 0.6))
    flat, across = flatten(nodes, along, curve, frames_of(curve, nodes, along, weights, _reach(breadth, 0.08, 0.6)))
    # Where part of a blade is hidden its middle swerves, but its midrib runs straight on.
    flat -= weights @ flat / weights.sum()
    spread = (flat.T * weights) @ flat / weights.sum()
    spread += 0.4 * np.outer(flat[base], flat[base])  # only its base tells a round leaf's direction
    heading = np.arctan2(2 * spread[0, 1], spread[0, 0] - spread[1, 1]) / 2
    ahead = np.array([np.cos(heading), np.sin(heading)])
    ahead *= -1 if flat[base] @ ahead > 0 else 1
    lengthwise, sideways = flat @ ahead, flat @ [-ahead[1], ahead[0]]
    length, width = np.ptp(lengthwise[kept]) + 1e-9, np.ptp(across[kept]) + 1e-9
    if np.ptp(sideways[kept]) < width * np.interp(width / length, [0.12, 0.3], [1.3, 3.0]):
        along, terms = (lengthwise - lengthwise[kept].min()) / length, np.column_stack([terms, sideways / width])
    return _follow(nodes, along, terms, weights, _reach(breadth, 0.03, 0.35))


def _follow(
    nodes: np.ndarray, along: np.ndarray, terms: np.ndarray, weights: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the nodes by `terms` at their places along the blade; the constant term is the curve."""
    curve = smooth(along, terms, nodes, weights, STATIONS, reach)[:, 0].copy()
    along = np.clip(project(nodes, along, curve), -0.5, 1.5)
    return stretch(curve, along, along[weights > 0].min(), along[weights > 0].max())


def _fit_heights(
    along: np.ndarray, across: np.ndarray, above: np.ndarray, patches: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (STATIONS, POWERS) polynomials across the blade, the points' residuals, and which lie on it."""
    reach = float(np.clip(0.9 / np.sqrt(len(along)), 0.03, 0.2))
    terms, weights = _powers(across), patches
    for stride in (len(along) // 400 + 1, 1):
        heights = _smooth_level(along[::stride], terms[::stride], above[::stride], weights[::stride], reach)
        residuals = _residuals(heights, along, terms, above)
        trusted = np.abs(residuals) <= 6 * np.abs(residuals).mean()
        weights = patches * trusted
    return heights, residuals, trusted


_FLAT_ALONG = np.repeat(np.linspace(0, 1, 9), POWERS - 1)
_FLAT_TERMS = np.tile(np.eye(POWERS)[1:], (9, 1))


def _smooth_level(
    along: np.ndarray, terms: np.ndarray, above: np.ndarray, weights: np.ndarray, reach: float
) -> np.ndarray:
    """Smooth with faint samples added that level the blade across, where few or close points would let it swing."""
    along, terms = np.concatenate([along, _FLAT_ALONG]), np.concatenate([terms, _FLAT_TERMS])
    above = np.concatenate([above, np.zeros_like(_FLAT_ALONG)]).reshape(-1, 1)
    weights = np.concatenate([weights, np.full_like(_FLAT_ALONG, 0.02 * weights.mean())])
    return smooth(along, terms, above, weights, STATIONS, reach)[:, :, 0].copy()


@njit(cache=True, nogil=True)
def _powers(across: np.ndarray) -> np.ndarray:
    terms = np.ones((len(across), POWERS))
    for i in range(len(across)):
        for k in range(1, POWERS):
            terms[i, k] = terms[i, k - 1] * min(max(across[i], -2.0), 2.0)
    return terms


@njit(cache=True, nogil=True)
def _residuals(heights: np.ndarray, along: np.ndarray, terms: np.ndarray, above: np.ndarray) -> np.ndarray:
    residuals = np.empty(len(along))
    for i in range(len(along)):
        s = min(max(int(along[i] * SLICES), 0), SLICES - 1)
        share, residuals[i] = along[i] * SLICES - s, above[i]
        for k in range(POWERS):
            residuals[i] -= terms[i, k] * ((1 - share) * heights[s, k] + share * heights[s + 1, k])
    return residuals


def _fit_margins(along: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Return the (STATIONS, 2) smoothed least and greatest offsets."""
    slices = int(np.clip(len(along) // 10, 2, SLICES))
    extremes, counts = _extremes(along, across, slices)
    middles, reach = (np.arange(slices) + 0.5) / slices, 0.8 / slices
    margins = smooth(middles, np.ones((slices, 1)), extremes, np.sqrt(counts), STATIONS, reach)[:, 0]
    margins = np.clip(margins, extremes.min(), extremes.max())
    middle, half = margins.mean(axis=1), np.maximum(margins[:, 1] - margins[:, 0], 1e-4) / 2
    return np.column_stack([middle - half, middle + half])


@njit(cache=True, nogil=True)
def _extremes(along: np.ndarray, across: np.ndarray, slices: int) -> tuple[np.ndarray, np.ndarray]:
    extremes, counts = np.zeros((slices, 2)), np.zeros(slices)
    for i in range(len(along)):
        s = min(max(int(along[i] * slices), 0), slices - 1)
        extremes[s, 0] = min(extremes[s, 0], across[i]) if counts[s] else across[i]
        extremes[s, 1] = max(extremes[s, 1], across[i]) if counts[s] else across[i]
        counts[s] += 1
    for s in range(slices):  # the outermost of n points fall short of the margins by one gap in n - 1
        gap = 0.5 * (extremes[s, 1] - extremes[s, 0]) / max(counts[s] - 1, 2.0)
        extremes[s, 0] -= gap
        extremes[s, 1] += gap
    return extremes, counts


def _midrib_offsets(margins: np.ndarray, breadth: float) -> np.ndarray:
    """Keep to the axis, which is smoother than the middle of the margins, wherever it lies within them."""
    quarter = (margins[:, 1] - margins[:, 0]) / 4
    inside = np.clip(0.0, margins[:, 0] + quarter, margins[:, 1] - quarter)[:, None]
    places, ones = np.linspace(0, 1, STATIONS), np.ones(STATIONS)
    return smooth(places, ones[:, None].copy(), inside.copy(), ones, STATIONS, _reach(breadth, 0.1, 0.5))[:, 0, 0]


@njit(cache=True, nogil=True)
def _lay_sheet(
    curve: np.ndarray, frames: np.ndarray, margins: np.ndarray, heights: np.ndarray, unit: float, midrib: np.ndarray
) -> np.ndarray:
    sheet, middle = np.empty((STATIONS, COLUMNS, 3)), COLUMNS // 2
    for s in range(STATIONS):
        for c in range(COLUMNS):
            margin = min(margins[s, 0], midrib[s]) if c < middle else max(margins[s, 1], midrib[s])
            across, above = midrib[s] + (margin - midrib[s]) * abs(c - middle) / middle, 0.0
            for k in range(POWERS - 1, -1, -1):
                above = above * min(max(across / unit, -2.0), 2.0) + heights[s, k]
            for k in range(3):
                sheet[s, c, k] = curve[s, k] + across * frames[s, 0, k] + above * frames[s, 1, k]
    return sheet
