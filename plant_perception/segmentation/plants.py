"""The plants of a scene, parted from the ground, from weeds and pots, and from each other."""

import numpy as np

from plant_perception.geometry.groups import group_means
from plant_perception.geometry.neighbours import nearest
from plant_perception.segmentation.classes import classify, components
from plant_perception.segmentation.ground import Ground
from plant_perception.segmentation.grouping import absorb, group, renumbered, spread
from plant_perception.segmentation.network import OTHER, STEM_CLASS, Network, Opinion
from plant_perception.segmentation.views import scene_view

FEWEST_VOXELS = 25  # of a plant
SMALLEST_SHARE = (0.01, 0.1)  # of the typical plant's voxels, with a foot and without
FOOT = 6.0  # voxels from the stem base
FEWEST_IN_A_FOOT = 3
SURE_STEM = 0.7
VOTE_REACH = 2.5  # times the doubt of a vote
SAME_BASE = 4.0  # voxels within which two stem bases are one
FRINGE = 0.5  # clearances of the ground, above which few of its own points lie
LOWEST_PLANT = 3.0  # clearances of the ground


def find_plants(points: np.ndarray, ground: Ground, network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's plant, from 1, or 0 where it is not crop, and the (P, 3) stem bases that they voted for."""
    plants, standing = np.zeros(len(points), np.int32), ground.standing
    if standing.sum() < FEWEST_VOXELS:
        return plants, np.zeros((0, 3))
    view = scene_view(points, ground)
    ((pyramid, opinion),) = network.consult([view])
    chances = opinion.classes.softmax(1).numpy()
    feet = _feet(view.points, opinion)
    labels = _rooted(group(pyramid, opinion, classify(chances, pyramid[0]) != OTHER, feet), feet, view.points, opinion)
    trust = 0.5 + np.abs(chances[:, OTHER] - 0.5)
    plants[standing] = spread(
        view.local(points[standing]), view.voxels, view.points, pyramid[0].neighbours.numpy(), labels, trust
    )
    tall = np.bincount(plants[ground.heights > LOWEST_PLANT * (ground.clearance or 0)], minlength=plants.max() + 1) > 0
    plants *= tall[plants]
    if ground.clearance and plants.any():
        _give_feet(plants, points, ground.heights / ground.clearance, ground.clearance)
    return renumbered(plants), view.origin + view.size * _voted_bases(labels, opinion)[np.flatnonzero(tall[1:]) + 1]


def _give_feet(plants: np.ndarray, points: np.ndarray, levels: np.ndarray, clearance: float) -> None:
    """Give back to each plant the points of the ground's upper fringe that lie right under it."""
    shins, fringe = np.flatnonzero((plants > 0) & (levels < 2)), np.flatnonzero((levels > FRINGE) & (levels <= 1))
    if len(shins):
        distances, above = nearest(points[shins] * [1, 1, 0.3], points[fringe] * [1, 1, 0.3], 1)
        under = distances[:, 0] < 0.3 * clearance
        plants[fringe[under]] = plants[shins[above[under, 0]]]


def _feet(points: np.ndarray, opinion: Opinion) -> np.ndarray:
    """Number the feet of the stems from 1: patches of stem points that vote for a place right beside them."""
    votes, feet = opinion.votes.numpy(), np.zeros(len(points), np.int32)
    is_stem = opinion.classes.softmax(1)[:, STEM_CLASS].numpy() > SURE_STEM
    low = np.flatnonzero(is_stem & (np.linalg.norm(votes - points, axis=1) < FOOT))
    if len(low):
        patches = _linked(np.vstack([votes[low], points[low]]), np.tile(np.arange(len(low)), 2), SAME_BASE / 2)
        feet[low] = np.where(np.bincount(patches)[patches] >= FEWEST_IN_A_FOOT, patches + 1, 0)
    return feet


def _linked(places: np.ndarray, owners: np.ndarray, reach: float) -> np.ndarray:
    """Return the groups, from 0, of owners whose places chain together in steps shorter than `reach`."""
    distances, near = nearest(places, places, 24)
    first, column = np.nonzero(distances < reach)
    return components(owners.max() + 1, owners[first], owners[near[first, column]])


def _rooted(pieces: np.ndarray, feet: np.ndarray, points: np.ndarray, opinion: Opinion) -> np.ndarray:
    """Make a plant of each piece with a stem base of its own, and give the others to the base they point at."""
    sizes = np.bincount(pieces)
    if len(sizes) < 2:
        return pieces
    sizes[0] = 0
    bases, has_foot = _voted_bases(pieces, opinion) * [1, 1, 0], np.bincount(pieces, feet > 0) > 0
    typical = np.median(sizes[pieces[pieces > 0]])
    large = np.flatnonzero(sizes >= np.maximum(FEWEST_VOXELS, typical * np.where(has_foot, *SMALLEST_SHARE)))
    if not len(large):
        return np.zeros_like(pieces)
    # Without a foot, a piece is a plant only if its votes are clearly for no stronger one's base.
    distances, near = nearest(bases[large], bases[large], 6)
    doubts = group_means(1 / opinion.sharpness.numpy(), pieces)[large]
    reach = np.where(has_foot[large, None], SAME_BASE, np.maximum(SAME_BASE, VOTE_REACH * doubts))
    strength = sizes[large] + len(pieces) * has_foot[large] + 1 / (2 + np.arange(len(large)))
    rooted = large[np.where(distances < reach, strength[near], 0).max(axis=1) <= strength]
    owners = rooted[nearest(bases[rooted], bases, 1)[1][:, 0]]
    owners[0] = 0
    return renumbered(absorb(points, owners[pieces], (pieces > 0) & (sizes[pieces] < 5)))


def _voted_bases(labels: np.ndarray, opinion: Opinion) -> np.ndarray:
    weights = opinion.sharpness.numpy() ** 2
    return group_means(opinion.votes.numpy() * weights, labels) / np.maximum(group_means(weights, labels), 1e-12)
