"""The default matcher of graphs: partial fused Gromov-Wasserstein transport, from several poses.

The Wasserstein part compares places, after a warp that is smooth along the graph. The Gromov part compares each
node's distances along the graph to a few landmarks, which keeps a step quadratic in the number of nodes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from plant_perception.geometry.polylines import unit
from plant_perception.tracking.graphs.graph import Graph, NodeMatches
from plant_perception.tracking.poses import UP, best_rotations, turns_about
from plant_perception.tracking.transport import UNMATCHED, decide, soft_plans

SAMPLE = 64  # nodes on which poses are tried, and landmarks
TURNS = 24
PIECES = 16
POSES = 4
LARGE = 40_000  # pairs of nodes, beyond which only the best pose is followed
STIFFNESS = (1.0, 0.6, 0.4, 0.25, 0.15, 0.1, 0.1)  # the reach of the warp in each step, in sizes of the graph


@dataclass(frozen=True)
class _Side:
    """A graph around its root, with a size of 1."""

    places: np.ndarray  # (N, D)
    walks: np.ndarray  # (N, N) distances along the graph
    parents: np.ndarray
    kinds: np.ndarray  # (N,) 1 for a tip, 2 along an axis, 3 for a fork
    sample: np.ndarray
    size: float  # before scaling
    step: float  # the usual length of an edge

    @classmethod
    def of(cls, graph: Graph) -> "_Side":
        size = np.sqrt(graph.positions.var(axis=0).sum()) + 1e-12
        walks = (dijkstra(graph.lengths) / size).astype(np.float32)
        sample, gaps = [graph.root], walks[graph.root]
        for _ in range(min(SAMPLE, len(graph)) - 1):  # each the farthest from those before, whatever the nodes' order
            sample.append(int(gaps.argmax()))
            gaps = np.minimum(gaps, walks[sample[-1]])
        places = (graph.positions - graph.positions[graph.root]) / size
        step = float(np.median(graph.lengths.data) / size) if len(graph.edges) else 1.0
        kinds = np.minimum(graph.degrees, 3)
        return cls(places, walks, graph.from_root()[1], kinds, np.array(sample), size, step + 1e-9)


def match(earlier: Graph, later: Graph) -> NodeMatches:
    chosen, confidences = decide(transport(earlier, later))
    matched = np.flatnonzero(chosen != UNMATCHED)
    return NodeMatches(np.column_stack([chosen[matched], matched]), confidences[matched])


def transport(earlier: Graph, later: Graph, known: np.ndarray | None = None) -> np.ndarray:
    """Return the probability of each pair of nodes.

    `known` holds log odds of the pairs from other evidence; with it, the graphs must be turned alike already.
    """
    old, new = _Side.of(earlier), _Side.of(later)
    followed = POSES if len(earlier) * len(later) < LARGE else 1
    starts = _poses(old, new)[:followed] if known is None else new.places[None]
    unary = np.float32(0.5) * (old.kinds[:, None] == new.kinds) + (0 if known is None else known.astype(np.float32))
    plans, merits = zip(*(_refine(old, new, places, unary) for places in starts), strict=True)
    chances = np.exp(np.array(merits) - max(merits))
    return np.tensordot(chances / chances.sum(), np.array(plans), 1)


def _poses(old: _Side, new: _Side) -> np.ndarray:
    """Return the later graph's places under distinct similarity transforms, the best fitting first."""
    targets, sources = old.places[old.sample], new.places[new.sample]
    moved = _seeds(targets, sources, new.size / old.size)
    for spread in (0.3, 0.2, 0.15, 0.15, 0.1, 0.1, 0.1):
        nearness = 1 / (1 + _squared_distances(targets, moved) / spread**2)
        affinity = nearness**3
        rows, columns = (affinity.sum(axis=axis, keepdims=True) + 0.01 for axis in (2, 1))
        linear, shift = _similarity(affinity**2 / (rows * columns), targets, sources)
        moved = sources @ linear + shift
    kept: list[int] = []
    for pose in np.argsort(-nearness.max(axis=1).sum(axis=1) - nearness.max(axis=2).sum(axis=1)):
        if len(kept) < POSES and all(np.abs(moved[pose] - moved[other]).mean() > 0.1 for other in kept):
            kept.append(pose)
    return new.places @ linear[kept] + shift[kept]


def _seeds(targets: np.ndarray, sources: np.ndarray, true_scale: float) -> np.ndarray:
    """Turn the sources all ways: as the whole plant grown or shrunk, and as a piece of it with its root anywhere."""
    rotations = turns_about(UP, UP, TURNS)[:, : sources.shape[1], : sources.shape[1]]
    if sources.shape[1] == 3:
        axes = unit(targets.mean(axis=0) + 1e-9), unit(sources.mean(axis=0) + 1e-9)
        rotations = np.concatenate([rotations, turns_about(*axes, TURNS)])
    turned = sources @ rotations.transpose(0, 2, 1)
    wholes = turned - turned.mean(axis=1, keepdims=True) + targets.mean(axis=0)
    pieces = (true_scale * turned[:, None] + targets[:, None]).reshape(-1, *sources.shape)
    misses = _squared_distances(targets, pieces[:, :12]).min(axis=1).clip(max=0.2).sum(axis=1)
    return np.concatenate([wholes, pieces[np.argsort(misses)[:PIECES]]])


def _squared_distances(targets: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """Return (H, N, M) from (N, D) targets and (H, M, D) points."""
    return (targets**2).sum(axis=1)[:, None] + (moved**2).sum(axis=2)[:, None] - 2 * targets @ moved.transpose(0, 2, 1)


def _similarity(plans: np.ndarray, targets: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each of (H, N, M) plans, A and b such that sources @ A + b meets the targets."""
    plans = (plans + 1e-12) / (plans + 1e-12).sum(axis=(1, 2), keepdims=True)
    rows, columns = plans.sum(axis=2), plans.sum(axis=1)
    end, start = rows @ targets, columns @ sources
    rotations = best_rotations(targets.T @ plans @ sources - end[:, :, None] * start[:, None])
    spreads = [
        np.maximum(mass @ (points**2).sum(axis=1) - (mean**2).sum(axis=1), 1e-12)
        for mass, points, mean in ((rows, targets, end), (columns, sources, start))
    ]
    linear = np.sqrt(spreads[0] / spreads[1]).clip(0.05, 20)[:, None, None] * rotations.transpose(0, 2, 1)
    return linear, end[:, None] - start[:, None] @ linear


def _refine(old: _Side, new: _Side, places: np.ndarray, unary: np.ndarray) -> tuple[np.ndarray, float]:
    """Alternate between the plan and the warp. Returns the plan and the log of its evidence."""
    spread, warped, structure = 0.25, places, np.zeros(1, np.float32)
    floor = 0.15 * min(old.step, new.step)
    for reach in STIFFNESS:
        apart = cdist(old.places, warped, "sqeuclidean").astype(np.float32)
        peak = np.float32(3 + 1.5 * np.log(0.5 / spread))
        scores = peak - 3 * np.log1p(apart / np.float32(3 * spread**2)) + unary + structure
        (plan,), (evidence,) = soft_plans(scores[None], rounds=6 if apart.size > LARGE else 15)
        plan = plan.astype(np.float32)
        mass = plan.sum(axis=0)
        linear, shift = _similarity(plan[None], old.places, places)
        places = places @ linear[0] + shift[0]
        # Each node follows the others near it along the graph, but not its own match, which would only confirm itself.
        pull = np.exp(new.walks / np.float32(-max(reach, new.step)))
        np.fill_diagonal(pull, 0)
        wanted = (plan.T @ old.places - mass[:, None] * places).astype(np.float32)
        warped = places + pull @ wanted / (pull @ mass + 0.3)[:, None]
        typical = np.exp((plan * np.log(apart + np.float32(floor**2))).sum() / (2 * mass.sum() + 1e-9))
        spread = max(0.75 * float(typical), floor)
        structure = _structure(old, new, plan, spread)
    return plan, float(evidence)


def _structure(old: _Side, new: _Side, plan: np.ndarray, spread: float) -> np.ndarray:
    """Return what the plan says of each pair: whether their parents match, and their walks to landmarks agree."""
    anchors = plan[:, new.sample]
    mass = anchors.sum(axis=0)
    here, there = old.walks @ anchors / (mass + 1e-9), new.walks[:, new.sample]
    weights = mass / (mass.sum() + 1e-9)
    there = there * (plan.sum(axis=1) @ here @ weights / (plan.sum(axis=0) @ there @ weights + 1e-9))
    strain = ((here**2) @ weights)[:, None] + (there**2) @ weights - 2 * (here * weights) @ there.T
    tolerance = np.float32((2 * spread + 0.05) ** 2)
    return 1 + plan[old.parents][:, new.parents] - np.log1p(np.maximum(strain, 0) / tolerance)
