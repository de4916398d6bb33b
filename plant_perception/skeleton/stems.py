"""The centre lines of stems and petioles."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components

from plant_perception.geometry.groups import group_argmin, group_means
from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.polylines import arc_lengths, evenly, points_along, unit
from plant_perception.geometry.voxels import resample
from plant_perception.geometry.walks import Walks, walk
from plant_perception.skeleton.tree import longest_paths

VOXELS = 1500
REACH = 2.5  # voxels; a longer step is a jump over a gap
STEP = 2.5  # voxels between nodes
SPUR_RADII = 4.0  # a branch must stand this far clear of the rest, in radii of the stem
SPUR_SHARE = 0.03  # and this far, as a share of the longest axis
SPUR_VOXELS = 8  # and hold this many voxels
JOINT = 3.0  # radii from its parent, within which a branch can't be told from it
LEAD = 8.0  # radii of a branch that show where it comes from


@dataclass(frozen=True)
class Stems:
    nodes: np.ndarray  # (M, 3); node 0 is the stem base
    parents: np.ndarray  # (M,)
    radii: np.ndarray  # (M,)


def trace_stems(points: np.ndarray, contacts: np.ndarray) -> Stems:
    """Trace a tree from the origin through stem points. A short branch is kept if it leads to a leaf's contact."""
    if len(points) < SPUR_VOXELS:
        return Stems(np.zeros((1, 3)), np.array([-1]), np.zeros(1))
    voxels, _, size = resample(points, min(VOXELS, max(len(points) // 3, 200)))
    voxels = np.vstack([np.zeros((1, 3), voxels.dtype), voxels])
    step = STEP * size
    rings, parents = _rings(walk(voxels, 0, REACH * size), step)
    centres = group_means(voxels, rings)
    counts = np.bincount(rings)
    spreads = np.sqrt(np.bincount(rings, ((voxels - centres[rings]) ** 2).sum(axis=1)) / counts)
    radius = float(np.sqrt(max(np.median(spreads[rings]) ** 2 - step**2 / 12, size**2 / 4)))
    paths = _without_spurs(centres, parents, counts, radius, contacts)
    return _centred(*_joined(centres, parents, counts, paths, radius, step), voxels, radius)


def _rings(walks: Walks, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Cut the surface into connected rings of equal walking distance. Returns each voxel's ring and each ring's parent."""
    levels = np.ceil(walks.distances / step).astype(int)
    inner = np.flatnonzero(walks.previous >= 0)
    tails, heads = np.concatenate([walks.edges, np.column_stack([inner, walks.previous[inner]])]).T
    same = levels[tails] == levels[heads]
    graph = csr_matrix((np.ones(same.sum()), (tails[same], heads[same])), shape=(len(levels), len(levels)))
    rings = connected_components(graph, directed=False)[1]
    entries = group_argmin(walks.distances, rings)
    order = np.argsort(walks.distances[entries], kind="stable")
    rings = np.argsort(order)[rings]
    return rings, np.append(-1, rings[walks.previous[entries[order[1:]]]])


def _without_spurs(
    centres: np.ndarray, parents: np.ndarray, counts: np.ndarray, radius: float, contacts: np.ndarray
) -> list[list[int]]:
    paths = longest_paths(centres, parents)
    clearance = max(SPUR_RADII * radius, SPUR_SHARE * arc_lengths(centres[paths[0]])[-1])
    bears_leaf = np.zeros(len(centres), bool)
    bears_leaf[nearest(centres, contacts, 1)[1]] = True
    kept, taken = [paths[0]], np.zeros(len(centres), bool)
    taken[paths[0]] = True
    for path in paths[1:]:
        petiole = bears_leaf[path[-2:]].any()
        if not taken[parents[path[0]]] or counts[path].sum() < (2 if petiole else SPUR_VOXELS):
            continue
        clear = np.linalg.norm(centres[path][:, None] - centres[taken], axis=2).min(axis=1).max()
        if clear > (JOINT * radius if petiole else clearance):
            kept.append(path)
            taken[path] = True
    return kept


def _joined(
    centres: np.ndarray, parents: np.ndarray, counts: np.ndarray, paths: list[list[int]], radius: float, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Smooth each path, and lead it back in a straight line to where it meets the tree."""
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
    inner = (weighted[:-2] + 2 * weighted[1:-1] + weighted[2:]) / (weights[:-2] + 2 * weights[1:-1] + weights[2:])[
        :, None
    ]
    return np.vstack([curve[:1], inner, curve[1:][-1:]])


def _led_back(curve: np.ndarray, nodes: np.ndarray, parting: np.ndarray, radius: float) -> tuple[np.ndarray, int]:
    """Return the part of a branch that is clear of the tree's nodes, and the node that it points back at."""
    clear = np.linalg.norm(curve[:, None] - nodes, axis=2).min(axis=1) > JOINT * radius
    curve = curve[min(int(clear.argmax()), max(len(curve) - 2, 0)) :]
    if len(curve) < 2:
        return curve, int(np.linalg.norm(nodes - parting, axis=1).argmin())
    lead = points_along(curve, np.linspace(0, LEAD * radius, 4))
    direction = unit(lead[2:].sum(axis=0) - lead[:2].sum(axis=0))
    offsets = curve[0] - nodes
    behind = np.maximum(offsets @ direction, 0)
    beside = np.linalg.norm(offsets - behind[:, None] * direction, axis=1)
    return curve, int((beside + 0.15 * behind).argmin())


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
