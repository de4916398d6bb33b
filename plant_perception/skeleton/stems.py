"""The centre lines of stems and petioles."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.spatial.distance import cdist

from plant_perception.geometry.groups import group_means
from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.polylines import arc_lengths, evenly, points_along, unit
from plant_perception.geometry.voxels import resample, voxelise
from plant_perception.geometry.walks import walk
from plant_perception.skeleton.tree import longest_paths, sum_from_root, sum_to_tips

VOXELS = 3000  # at most; about one for every two points
CROWN_VOXELS = 16_000  # for a tree, which is known by rings this many times as wide as its trunk:
CROWDED = 1.8
REACH = 2.2  # voxels; a longer step is a jump over a gap
THICK = 1.6  # voxels in a radius, beyond which larger voxels do better
STEP = 1.7  # voxels between nodes
SPUR_RADII = 4.5  # a branch must stand this far clear of the rest, in radii of the stem
SPUR_SHARE = 0.028  # and this far, or be twice as long, as a share of the longest axis
SPUR_VOXELS = 15  # and hold this many voxels
PETIOLE_RADII = 2.0  # unless it ends at a leaf; then this many radii clear are enough
JOINT = 2.3  # radii from its parent, within which a branch can't be told from it
LEAD = 9.0  # radii of a branch that show where it comes from
BACK = 0.17  # what a step back along that line costs, against a step aside


@dataclass(frozen=True)
class Stems:
    nodes: np.ndarray  # (M, 3); node 0 is the stem base
    parents: np.ndarray  # (M,)
    radii: np.ndarray  # (M,)


@dataclass(frozen=True)
class _Rings:
    """The surface, cut into connected rings at equal steps of the walk from the stem base."""

    voxels: np.ndarray  # (V, 3)
    size: float  # of a voxel
    centres: np.ndarray  # (R, 3)
    parents: np.ndarray
    counts: np.ndarray
    radius: float  # of the usual ring
    trunk_radius: float  # of the usual ring near the base


def trace_stems(points: np.ndarray, contacts: np.ndarray) -> Stems:
    """Trace a tree from the origin through stem points. A short branch is kept if it leads to a leaf's contact."""
    count = min(VOXELS, max(len(points) // 2, 200))
    rings = _cut(*resample(points, count)[::2]) if len(points) >= SPUR_VOXELS else None
    if rings and rings.radius > CROWDED * rings.trunk_radius and len(points) > 2 * VOXELS:
        rings = _cut(*resample(points, CROWN_VOXELS)[::2])  # the rings of a tree's twigs had run together
    elif rings and rings.radius > THICK * rings.size:  # narrow rings break up on a thick stem
        rings = _cut(voxelise(points, rings.radius / 1.1)[0], rings.radius / 1.1)
    if not rings:
        return Stems(np.zeros((1, 3)), np.array([-1]), np.zeros(1))
    radius = min(rings.radius, CROWDED * rings.trunk_radius)
    paths = _without_spurs(rings, radius, contacts)
    return _centred(*_joined(rings, paths, radius), rings.voxels, radius)


def _cut(voxels: np.ndarray, size: float) -> _Rings | None:
    """Return the rings, or None if there is nothing but strays."""
    voxels, step = np.vstack([np.zeros((1, 3), voxels.dtype), voxels]), STEP * size
    walks = walk(voxels, 0, REACH * size)
    rings, entries = _number_rings(np.ceil(walks.distances / step), walks.edges, walks.previous, walks.order)
    before, distances = np.maximum(walks.previous[entries], 0), walks.distances[entries]
    parents = np.append(-1, rings[before[1:]])
    # Beyond a gap that is wider than they would reach if laid end to end, voxels are strays.
    cut = distances - walks.distances[before] > size * np.maximum(sum_to_tips(np.bincount(rings), parents), REACH)
    kept = sum_from_root(cut.astype(int), parents) == 0
    if kept.sum() < 2:
        return None
    renumbered = np.cumsum(kept) - 1
    voxels, rings = voxels[kept[rings]], renumbered[rings[kept[rings]]]
    centres, counts = group_means(voxels, rings), np.bincount(rings)
    spreads = np.bincount(rings, ((voxels - centres[rings]) ** 2).sum(axis=1)) / counts - step**2 / 12
    radii = np.sqrt(np.maximum(spreads, size**2 / 4))
    low = distances[kept] <= max(0.25 * distances[kept].max(), distances[kept][1])
    usual, trunk = float(np.median(radii[rings])), float(np.quantile(radii[low], 0.7))
    return _Rings(voxels, size, centres, np.append(-1, renumbered[parents[kept][1:]]), counts, usual, trunk)


@njit(cache=True, nogil=True)
def _number_rings(
    levels: np.ndarray, edges: np.ndarray, previous: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Join neighbours of one level by union-find. Returns each voxel's ring, and each ring's first voxel in `order`."""
    heads = np.arange(len(levels))
    for voxel in order[1:]:
        if levels[voxel] == levels[previous[voxel]]:
            heads[voxel] = heads[previous[voxel]]
    for edge in range(len(edges)):
        if levels[edges[edge, 0]] == levels[edges[edge, 1]]:
            heads[_head(heads, edges[edge, 0])] = _head(heads, edges[edge, 1])
    rings, entries, count = np.full(len(levels), -1), np.empty(len(levels), np.int64), 0
    for voxel in order:
        head = _head(heads, voxel)
        if rings[head] < 0:
            rings[head], entries[count] = count, voxel
            count += 1
        rings[voxel] = rings[head]
    return rings, entries[:count]


@njit(cache=True, nogil=True)
def _head(heads: np.ndarray, voxel: int) -> int:
    while heads[voxel] != voxel:
        heads[voxel] = heads[heads[voxel]]
        voxel = heads[voxel]
    return voxel


def _without_spurs(rings: _Rings, radius: float, contacts: np.ndarray) -> list[list[int]]:
    centres, parents, counts = rings.centres, rings.parents, rings.counts
    paths = longest_paths(centres, parents)
    shortest = SPUR_SHARE * arc_lengths(centres[paths[0]])[-1]
    bears_leaf = np.zeros(len(centres), bool)
    bears_leaf[nearest(centres, contacts, 1)[1]] = True
    kept, taken, sizes = [paths[0]], np.zeros(len(centres), bool), counts.tolist()
    taken[paths[0]] = True
    for path in paths[1:]:
        petiole = len(path) > 1 and (bears_leaf[path[-1]] or bears_leaf[path[-2]])
        if not taken[parents[path[0]]] or not (petiole or sum(sizes[ring] for ring in path) >= SPUR_VOXELS):
            continue
        clear = cdist(centres[path], centres[taken]).min(axis=1).max()
        long = max(clear, np.linalg.norm(centres[path[-1]] - centres[path[0]]) / 2) > shortest
        if (petiole and clear > PETIOLE_RADII * radius) or (long and clear > SPUR_RADII * radius):
            kept.append(path)
            taken[path] = True
    return kept


def _joined(rings: _Rings, paths: list[list[int]], radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Smooth each path, and lead it back in a straight line to where it meets the tree."""
    centres, parents, counts, step = rings.centres, rings.parents, rings.counts, max(STEP * rings.size, radius)
    nodes, links = np.zeros((1, 3)), [-1]
    for path in paths:
        curve = _smoothed(centres[path], counts[path])
        joint = 0
        if path[0]:
            curve, joint = _led_back(curve, nodes, centres[parents[path[0]]], radius)
        curve = np.vstack([nodes[joint], curve])
        curve = evenly(curve, max(round(arc_lengths(curve)[-1] / step), 1) + 1)[1:]
        links += [joint, *range(len(nodes), len(nodes) + len(curve) - 1)]
        nodes = np.vstack([nodes, curve])
    return nodes, np.array(links)


def _smoothed(curve: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = curve * weights[:, None]
    totals = weights[:-2] + 2 * weights[1:-1] + weights[2:]
    inner = (weighted[:-2] + 2 * weighted[1:-1] + weighted[2:]) / totals[:, None]
    return np.vstack([curve[:1], inner, curve[1:][-1:]])


def _led_back(curve: np.ndarray, nodes: np.ndarray, parting: np.ndarray, radius: float) -> tuple[np.ndarray, int]:
    """Return the part of a branch that is clear of the tree's nodes, and the node that it points back at."""
    clear = cdist(curve, nodes).min(axis=1) > JOINT * radius
    curve = curve[min(int(clear.argmax()), max(len(curve) - 2, 0)) :]
    if len(curve) < 2:
        return curve, int(np.linalg.norm(nodes - parting, axis=1).argmin())
    lead = points_along(curve, np.linspace(0, LEAD * radius, 4))
    direction = unit(lead[2:].sum(axis=0) - lead[:2].sum(axis=0))
    offsets = curve[0] - nodes
    behind = np.maximum(offsets @ direction, 0)
    beside = np.linalg.norm(offsets - behind[:, None] * direction, axis=1)
    return curve, int((beside + BACK * behind).argmin())


def _centred(nodes: np.ndarray, parents: np.ndarray, voxels: np.ndarray, radius: float) -> Stems:
    """Move each node sideways to the middle of the voxels nearest to it, and take its radius from them."""
    above = np.maximum(parents, 0)
    tangents = unit(nodes - nodes[above])
    distances, owners = (column[:, 0] for column in nearest(nodes, voxels, 1))
    close = distances < 4 * radius
    owners, offsets = owners[close], voxels[close] - nodes[owners[close]]
    offsets -= (offsets * tangents[owners]).sum(axis=1, keepdims=True) * tangents[owners]
    counts = np.bincount(owners, minlength=len(nodes))
    shifts = group_means(offsets, owners, len(nodes))
    shifts[0] = 0
    spreads = np.bincount(owners, np.linalg.norm(offsets - shifts[owners], axis=1), len(nodes))
    radii = (spreads + spreads[above] + radius) / (counts + counts[above] + 1)
    return Stems(nodes + shifts * (counts / (counts + 2))[:, None], parents, radii)
