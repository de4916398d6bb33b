"""A skeleton as chains, the paths between its root, forks and tips, cut into segments of a standard length.

All features are read from this form, so they don't depend on where the skeleton happens to have nodes.
"""

from dataclasses import dataclass

import numpy as np

from plant_perception.model import STEM, Skeleton
from plant_perception.skeleton.tree import edge_lengths, sum_from_root, sum_to_tips

SEGMENTS = 32  # on the longest way from the root to a tip, but for rounding up in each chain
SLENDERNESS = 0.015  # the root's radius in lengths of that way, where no radius is known


@dataclass(frozen=True)
class Chains:
    """Row 0 is no chain: it stands for the ground, from which the root rises. Parents come before children."""

    parents: np.ndarray  # (C,)
    lengths: np.ndarray  # (C,) of arc
    widths: np.ndarray  # (2, C) the least and the greatest diameter
    blades: np.ndarray  # (C,) the length that lies in leaves
    gaps: np.ndarray  # (C,) the length that has no width, as where a loose leaf is tied to the stem
    reach: float  # the longest way from the root to a tip
    firsts: np.ndarray  # (C,) each chain's first segment
    owners: np.ndarray  # (S,) each segment's chain
    starts: np.ndarray  # (S, 3) relative to the root
    ends: np.ndarray  # (S, 3)
    volumes: np.ndarray  # (S,)


def da_vinci_radii(skeleton: Skeleton) -> np.ndarray:
    """Fill in radii that are NaN, or all zero, so that a parent's cross-section is the sum of its children's."""
    radii, parents = skeleton.radii.astype(float), skeleton.parents
    known = np.isfinite(radii) & (radii > 0).any()
    if known.all():
        return radii
    is_tip = np.bincount(parents[1:], minlength=len(parents)) == 0
    tips = sum_to_tips(is_tip.astype(float), parents)
    if known.any():
        usual = np.median(radii[known] ** 2 / tips[known])
    else:
        usual = (SLENDERNESS * sum_from_root(edge_lengths(skeleton.nodes, parents), parents).max()) ** 2 / tips[0]
    shares = np.where(known, radii**2 / tips, usual)  # of a cross-section, for each tip that it carries
    for node in np.flatnonzero(~known[1:]) + 1:
        shares[node] = shares[parents[node]]
    areas = np.where(known, radii**2, shares * is_tip)
    for node in np.flatnonzero(~known[parents[1:]])[::-1] + 1:
        areas[parents[node]] += areas[node]
    return np.sqrt(areas)


def base_radii(skeleton: Skeleton, radii: np.ndarray) -> np.ndarray:
    """Return the radius at the start of the edge to each node. A branch or leaf doesn't take on its parent's."""
    parents = np.maximum(skeleton.parents, 0)
    alone = np.bincount(parents[1:], minlength=len(parents))[parents] == 1
    return np.where(alone & (skeleton.organs == skeleton.organs[parents]), radii[parents], radii)


def chains_of(skeleton: Skeleton) -> Chains:
    nodes, above = skeleton.nodes.astype(float) - skeleton.nodes[0], np.maximum(skeleton.parents, 0)
    chain_of, heads = _numbered(above)
    order = np.argsort(chain_of, kind="stable")  # each node stands for the edge to it
    first_edges = np.searchsorted(chain_of[order], np.arange(len(heads)))
    last_edges = np.append(first_edges[1:], len(order)) - 1
    radii = da_vinci_radii(skeleton)
    near, far, tails = base_radii(skeleton, radii)[order], radii[order], nodes[above[order]]
    steps = nodes[order] - tails
    spans = np.sqrt((steps * steps).sum(axis=1))
    masks = [np.ones(len(order)), skeleton.organs[order] != STEM, near + far == 0]
    lengths, blades, gaps = np.add.reduceat(spans * masks, first_edges, axis=1)
    parents = np.append(-1, chain_of[above[heads[1:]]])
    reach = float(sum_from_root(lengths, parents).max())

    # The small margin keeps rounding errors from adding a segment to a chain of a whole number of them.
    counts = np.maximum(np.ceil(lengths * SEGMENTS / (reach or 1) - 1e-3), 1).astype(int)
    firsts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(heads)), counts)
    arcs = np.cumsum(spans) - spans
    places = np.arange(len(owners)) - firsts[owners] + [[0], [1]]
    cuts = arcs[first_edges][owners] + places * (lengths / counts)[owners]
    edges = np.clip(np.searchsorted(arcs, cuts) - 1, first_edges[owners], last_edges[owners])
    into = np.clip(cuts - arcs[edges], 0, spans[edges])
    shares = into / np.maximum(spans[edges], 1e-300)
    starts, ends = tails[edges] + shares[..., None] * steps[edges]
    whole = _frustum(near, far, spans)
    filled = (np.cumsum(whole) - whole)[edges] + _frustum(near[edges], near[edges] + shares * (far - near)[edges], into)
    widths = 2 * np.array([pick.reduceat(pick(near, far), first_edges) for pick in (np.minimum, np.maximum)])
    volumes = np.maximum(filled[1] - filled[0], 0)
    return Chains(parents, lengths, widths, blades, gaps, reach, firsts, owners, starts, ends, volumes)


def _numbered(above: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's chain, and each chain's first node past its fork."""
    is_head = (np.bincount(above[1:], minlength=len(above))[above] != 1) | (above == 0)
    head = np.where(is_head, np.arange(len(above)), above)
    while not is_head[head].all():
        head = head[head]
    return (np.cumsum(is_head) - 1)[head], np.flatnonzero(is_head)


def _frustum(near: np.ndarray, far: np.ndarray, length: np.ndarray) -> np.ndarray:
    return np.pi / 3 * length * (near * near + near * far + far * far)
