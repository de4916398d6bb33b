"""One cloud laid onto another that shows the same things some centimetres aside."""

import numpy as np
from scipy.spatial.transform import Rotation

from plant_perception.geometry.neighbours import Tree

SAMPLE, ROUNDS = 600, 25
KEPT = 0.9  # share of the pairs; the furthest are of things that only one cloud shows


def laid_onto(points: np.ndarray, sample: np.ndarray, targets: np.ndarray, turning: bool = True) -> np.ndarray:
    """Move (N, 3) points by the rigid motion, or the shift, that brings a sample of them nearest to the targets."""
    sample, middle = sample[:: len(sample) // SAMPLE + 1], sample.mean(axis=0)
    sample, targets = sample - middle, targets - middle
    tree, turn, shift = Tree(targets), Rotation.identity(), np.zeros(3)
    for _ in range(ROUNDS):
        distances, nearest = (each[:, 0] for each in tree.nearest(turn.apply(sample) + shift, 1))
        near = distances <= np.quantile(distances, KEPT)
        own, theirs = sample[near], targets[nearest[near]]
        if turning:
            turn = Rotation.align_vectors(theirs - theirs.mean(axis=0), own - own.mean(axis=0))[0]
        shift = theirs.mean(axis=0) - turn.apply(own.mean(axis=0))
    return turn.apply(points - middle) + shift + middle
