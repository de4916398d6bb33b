"""The default matcher of leaves: partial fused Gromov-Wasserstein transport with learned costs, over several poses.

A matching's probability is proportional to the exponent of its pairs' scores plus its pose's. Each round scores the
pairs in the light of the round before, which is one linearisation of the Gromov-Wasserstein terms.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from plant_perception.tracking.cues import Cues, gather_cues
from plant_perception.tracking.organs import Organs, Tracks
from plant_perception.tracking.poses import guess_rotations, refit, rough_plans
from plant_perception.tracking.transport import soft_plans

SHIPPED = Path(__file__).parents[1] / "weights" / "tracker.safetensors"
ROUNDS = 2
NEGLIGIBLE = 1e-4  # the probability of a pose that is not worth another round
SETTLED = 0.01  # no round follows one that leaves less doubt than this about every pair

Weights = Mapping[str, Any]  # arrays or tensors, named like `0.pairs.1.weight` by round, network and layer


@dataclass(frozen=True)
class Belief:
    rotations: np.ndarray  # (H, 3, 3) that take the organs onto the tracks
    fitted: np.ndarray  # (H,) False for the rotation that leaves the plant as it stands
    plans: np.ndarray  # (H, tracks, organs) the probability of each pair, given the rotation
    chances: np.ndarray  # (H,) the probability of each rotation

    @property
    def plan(self) -> np.ndarray:
        return np.einsum("h,hnm->nm", self.chances, self.plans)

    @property
    def rotation(self) -> np.ndarray:
        return self.rotations[self.chances.argmax()]


@cache
def shipped_weights() -> Weights:
    return load_file(SHIPPED)


def match(tracks: Tracks, organs: Organs, may_turn: bool, weights: Weights) -> Belief:
    belief = first_belief(tracks, organs, may_turn)
    for stage in range(ROUNDS):
        belief = next_belief(tracks, organs, belief, cues_of(tracks, organs, belief), weights, stage)
        if (belief.plan * (1 - belief.plan)).max() < SETTLED:
            break
    return belief


def first_belief(tracks: Tracks, organs: Organs, may_turn: bool) -> Belief:
    rotations = guess_rotations(tracks.last, organs) if may_turn else np.eye(3)[None]
    plans, evidence = rough_plans(tracks.last, organs, rotations)
    return Belief(rotations, np.arange(len(rotations)) > 0, plans, normalised(evidence))


def cues_of(tracks: Tracks, organs: Organs, belief: Belief) -> Cues:
    return gather_cues(tracks, organs, belief.rotations, belief.fitted, belief.plans)


def next_belief(tracks: Tracks, organs: Organs, belief: Belief, cues: Cues, weights: Weights, stage: int) -> Belief:
    plans, evidence = soft_plans(pair_scores(cues, perceptron(cues.of_pairs, weights, f"{stage}.pairs")))
    chances = normalised(evidence + perceptron(cues.of_poses, weights, f"{stage}.poses"))
    kept = chances > NEGLIGIBLE
    rotations, fitted, plans = belief.rotations[kept], belief.fitted[kept], plans[kept]
    if stage + 1 < ROUNDS and fitted.any():
        rotations[fitted] = refit(tracks.last, organs, plans[fitted], rotations[fitted])
    return Belief(rotations, fitted, plans, chances[kept] / chances[kept].sum())


def perceptron(values: Any, weights: Weights, name: str) -> Any:
    """Score each row by the mean of a few small networks. It runs on arrays, and on tensors for training."""
    layer = 0
    while f"{name}.{layer}.weight" in weights:
        values = (values.clip(0) if layer else values) @ weights[f"{name}.{layer}.weight"]
        values = values + weights[f"{name}.{layer}.bias"]
        layer += 1
    return values[:, :, 0].mean(0)


def pair_scores(cues: Cues, scores: Sequence[float] | np.ndarray) -> np.ndarray:
    """Spread the candidates' scores over all pairs; the others are impossible."""
    dense = np.full(cues.shape, -np.inf)
    dense[cues.pairs] = scores
    return dense


def normalised(logs: np.ndarray) -> np.ndarray:
    chances = np.exp(logs - logs.max())
    return chances / chances.sum()
