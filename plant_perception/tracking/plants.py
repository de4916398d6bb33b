"""Says which plant is which, on a visit that lies near the earlier ones.

The localisation error is a shift that drifts slowly from plant to plant. Its distribution is kept on a grid, and
passed along a spanning tree of the visit's plants, so each plant is judged with the evidence of all others.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components

from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.polylines import unit
from plant_perception.geometry.walks import walk
from plant_perception.model import Plant
from plant_perception.tracking.transport import UNMATCHED, decide, soft_plans

CELLS = 41  # along each side of the grid of shifts
CANDIDATES = 24
DRIFT = 0.012  # m per √m of distance
PEAK_ODDS = 80.0  # that a plant just where one is known is that plant
SCATTER = 0.14  # of a measured stem base, as a share of the distance between plants


@dataclass(frozen=True)
class Planting:
    """Plants as the alignment sees them."""

    bases: np.ndarray  # (N, 3)
    heights: np.ndarray  # (N,)
    outlines: np.ndarray  # (N, 8) of unit length: harmonics of where the leaves point

    @classmethod
    def of(cls, plants: Sequence[Plant], bases: Sequence[np.ndarray]) -> "Planting":
        heights = np.array([max(plant.height_m, 1e-3) for plant in plants])
        return cls(np.array(bases), heights, unit(np.array([_outline(plant) for plant in plants])))


@dataclass(frozen=True)
class PlantMatches:
    known: np.ndarray  # (N,) each seen plant's index among the known, or UNMATCHED
    confidences: np.ndarray  # (N,)
    shifts: np.ndarray  # (N, 3) from the visit's frame to the known plants'
    evidence: float  # the log odds against all plants being new
    likeness: float  # the mean of how alike the matched plants look, in log odds

    @property
    def count(self) -> int:
        return int((self.known != UNMATCHED).sum())


def likeness_of(
    known: Planting, seen: Planting, near: np.ndarray, plants: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Return how alike N seen plants and the (N, C) known ones near each look, in log odds."""
    growth = np.abs(np.log(seen.heights[plants, None] / known.heights[near]))
    return 1.5 * np.einsum("nk,nck->nc", seen.outlines[plants], known.outlines[near]) - np.clip(growth - 0.5, 0, 1)


def peak_odds(likeness: np.ndarray) -> np.ndarray:
    return PEAK_ODDS * np.exp(likeness - 0.75)


def scatter_of(old: np.ndarray, new: np.ndarray, max_error: float) -> float:
    """Return how far a measured stem base may stray."""
    crowd = max(old, new, key=len)
    spacing = np.median(nearest(crowd, crowd, 2)[0][:, 1]) if len(crowd) > 1 else np.inf
    return max(min(SCATTER * spacing, 0.06), max_error / (CELLS // 2))


def _outline(plant: Plant) -> np.ndarray:
    middles = np.array([leaf.blade.midrib.mean(axis=0) for leaf in plant.leaves] or [plant.skeleton.nodes.mean(axis=0)])
    bearings = np.arctan2(middles[:, 1], middles[:, 0])[:, None] * np.arange(1, 5)
    return np.hypot(middles[:, 0], middles[:, 1]) @ np.hstack([np.cos(bearings), np.sin(bearings)])


def match_near(known: Planting, seen: Planting, old: np.ndarray, new: np.ndarray, max_error: float) -> PlantMatches:
    """`old` and `new` are the bases on the ground plane, around a local origin."""
    near = nearest(old, new, min(CANDIDATES, len(old)))[1]
    scatter, likeness = scatter_of(old, new, max_error), likeness_of(known, seen, near)
    grid = np.linspace(-max_error, max_error, CELLS, dtype=np.float32)
    offsets = (old[near] - new[:, None]).astype(np.float32)

    def odds(plant: int) -> np.ndarray:
        """Return the (candidates, CELLS, CELLS) odds of each known plant under each shift."""
        x, y = (((offsets[plant, :, axis, None] - grid) / np.float32(scatter)) ** 2 for axis in (0, 1))
        peaks = peak_odds(likeness[plant]).astype(np.float32)
        return peaks[:, None, None] / (1 + x[:, :, None] + y[:, None]) ** 2

    fits = np.array([1 + odds(plant).sum(axis=0) for plant in range(len(new))])
    others, evidence = _shift_beliefs(new, fits, grid)
    pair_odds = np.array([(odds(plant) * others[plant]).sum(axis=(1, 2)) for plant in range(len(new))])
    chosen, confidences = _exclusive(near, pair_odds, len(old))
    beliefs = others * fits
    beliefs /= beliefs.sum(axis=(1, 2), keepdims=True)
    matched = chosen != UNMATCHED
    rise = np.median(known.bases[chosen[matched], 2] - seen.bases[matched, 2]) if matched.any() else 0.0
    shifts = np.column_stack([beliefs.sum(axis=2) @ grid, beliefs.sum(axis=1) @ grid, np.full(len(new), rise)])
    alike = likeness[near == chosen[:, None]]
    return PlantMatches(chosen, confidences, shifts, evidence, float(alike.mean()) if len(alike) else 0.0)


def _shift_beliefs(places: np.ndarray, fits: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, float]:
    """Return what all other plants say of each plant's shift, and the log evidence (sum-product on a tree)."""
    tree = walk(places, int(np.linalg.norm(places - places.mean(axis=0), axis=1).argmin()), reach=-1)
    order = tree.order
    apart = (grid[:, None] - grid) ** 2

    def drifted(belief: np.ndarray, plant: int) -> np.ndarray:
        distance = tree.distances[plant] - tree.distances[tree.previous[plant]]
        spread = DRIFT**2 * distance * (1 + distance) + 1e-9
        kernel = spread / (spread + apart) * np.exp(-apart / (8 * spread))
        kernel /= kernel[CELLS // 2].sum()
        blurred = kernel @ belief @ kernel
        return blurred + 1e-9 * blurred.mean()  # the localisation may jump

    inward, sent, evidence = fits.astype(np.float64), np.empty(fits.shape), 0.0
    for plant in order[:0:-1]:
        parent = tree.previous[plant]
        sent[plant] = drifted(inward[plant], plant)
        inward[parent] *= sent[plant]
        evidence += np.log(peak := inward[parent].max())
        inward[parent] /= peak
    prior = np.exp(-((grid / (0.4 * grid[-1])) ** 2) / 2)
    inward[order[0]] *= np.outer(prior, prior) / prior.sum() ** 2
    evidence += np.log(inward[order[0]].sum())
    for plant in order[1:]:
        outward = inward[tree.previous[plant]] / sent[plant]
        inward[plant] *= drifted(outward / outward.max(), plant)
    others = inward / fits
    return others / others.sum(axis=(1, 2), keepdims=True), float(evidence)


def _exclusive(near: np.ndarray, odds: np.ndarray, known_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Give each known plant to one seen plant at most, one group of rivals at a time."""
    seen, column = np.nonzero(odds > np.maximum(0.02 * odds.max(axis=1, keepdims=True), 0.02))
    pairs = csr_matrix((odds[seen, column], (near[seen, column], seen)), shape=(known_count, len(near)))
    groups = connected_components(pairs.T @ pairs, directed=False)[1]
    chosen, confidences = np.full(len(near), UNMATCHED), 1 / (1 + odds.sum(axis=1))
    for group in np.unique(groups[seen]):
        members, inside = np.flatnonzero(groups == group), groups[seen] == group
        rivals, rows = np.unique(near[seen[inside], column[inside]], return_inverse=True)
        scores = np.full((1, len(rivals), len(members)), -np.inf)
        scores[0, rows, np.searchsorted(members, seen[inside])] = np.log(odds[seen[inside], column[inside]])
        picks, confidences[members] = decide(soft_plans(scores)[0][0])
        chosen[members] = np.append(rivals, UNMATCHED)[picks]
    return chosen, confidences
