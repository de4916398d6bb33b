"""Simulated trees and votes with a known rule, for checking that the methods find it. No person's taste is in them."""

import numpy as np
from scipy.special import ndtr
from scipy.stats import zscore

from plant_perception.geometry.polylines import unit
from plant_perception.model import STEM, Skeleton
from plant_perception.realism.features import feature_names
from plant_perception.realism.survey import balanced_pairs
from plant_perception.realism.votes import SIGMA, Votes

RULE = ("sibling_angle_deg.mean", "segment_volume_m3.mean")  # the two that the thesis found to matter most
STEPS = 4  # nodes in a chain


def random_tree(rng: np.random.Generator) -> Skeleton:
    """Grow a tree whose size, spread, girth, depth, droop, curl and crookedness are drawn apart from each other."""
    spread, girth, shrink = rng.uniform(0.25, 1.1), rng.uniform(0.05, 0.2), rng.uniform(0.65, 0.85)
    depth, droop, crooked = rng.integers(3, 5), rng.uniform(-0.1, 0.05), rng.uniform(0, 0.12)
    dominance, whorls, curl = rng.uniform(0.1, 1), rng.uniform(0, 0.8), rng.uniform(-0.15, 0.3)
    nodes, parents, radii = [np.zeros(3)], [-1], [girth]

    def grow(node: int, heading: np.ndarray, bend: np.ndarray, length: float, radius: float, order: int) -> None:
        for _ in range(STEPS):
            nodes.append(nodes[node] + heading * length / STEPS)
            parents.append(node)
            radii.append(radius)
            node, heading = len(nodes) - 1, unit(heading + bend + crooked * rng.normal(size=3) - [0, 0, droop])
        count = 2 + rng.binomial(2, whorls) if order < depth else 0
        side = unit(np.cross(heading, rng.normal(size=3)))
        for child in range(count):
            around, angle = 2 * np.pi * child / count, spread * rng.uniform(0.7, 1.3) * (1 if child else dominance)
            outward = np.cos(around) * side + np.sin(around) * np.cross(heading, side)
            way = np.cos(angle) * heading + np.sin(angle) * outward
            grow(node, way, curl * outward, length * shrink * rng.uniform(0.7, 1.2), radius / count**0.4, order + 1)

    grow(0, np.array([0.0, 0, 1]), np.zeros(3), rng.uniform(0.8, 2.2), girth, 0)
    return Skeleton(np.array(nodes, np.float32), np.array(parents), np.array(radii), np.full(len(nodes), STEM))


def planted_scores(features: np.ndarray) -> np.ndarray:
    """Return JOD scores that rise with the sibling angle and with the logarithm of the segments' volume."""
    angles, volumes = (features[:, feature_names().index(name)] for name in RULE)
    return zscore(angles) + zscore(np.log(volumes))


def simulated_votes(rng: np.random.Generator, scores: np.ndarray, voters: int, pairs: int = 100) -> Votes:
    """Let voters of varied acuity vote on the page's pairs. They slip on 5% of them, and one in ten never looks."""
    shown = balanced_pairs(len(scores), voters * pairs // len(scores) + 1, rng)[: voters * pairs, :2]
    voter = np.repeat(np.arange(voters), pairs)
    lead = (scores[shown[:, 1]] - scores[shown[:, 0]]) / (SIGMA * rng.lognormal(0, 0.3, voters)[voter])
    choices = rng.random(len(voter)) < 0.025 + 0.95 * ndtr(lead)
    choices = np.where(voter % 10 == 9, voter // 10 % 2, choices)
    return Votes(tuple(f"tree{number}" for number in range(len(scores))), voter, shown, choices)
