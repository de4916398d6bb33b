"""Matches a plant's organs with its tracks, under each guess of its pose."""

import numpy as np
from scipy.special import softmax

from plant_perception.tracking.organs import Organs, Tracks
from plant_perception.tracking.poses import rough_plans


def weigh(tracks: Tracks, organs: Organs, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability of each pair of track and organ, and the likeliest rotation."""
    plans, evidence = rough_plans(tracks.last, organs, rotations)
    evidence[0] += 2
    return np.tensordot(softmax(evidence), plans, 1), rotations[evidence.argmax()]
