"""The plants of a scene, parted from the ground, from weeds and pots, and from each other."""

import numpy as np

from plant_perception.geometry.groups import group_means
from plant_perception.geometry.neighbours import nearest
from plant_perception.segmentation.ground import Ground
from plant_perception.segmentation.grouping import absorb, group, renumbered, spread
from plant_perception.segmentation.network import OTHER, Network, Opinion
from plant_perception.segmentation.views import scene_view

FEWEST_VOXELS = 25  # of a plant
SMALLEST_SHARE = 0.03  # of the typical plant's voxels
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
    doubt = opinion.classes.softmax(1)[:, OTHER].numpy()
    pieces = group(pyramid, opinion, doubt < 0.5)
    labels = _rooted(pieces, view.points, opinion)
    trust = np.maximum(doubt, 1 - doubt)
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


def _rooted(pieces: np.ndarray, points: np.ndarray, opinion: Opinion) -> np.ndarray:
    """Make a plant of each large piece with a stem base of its own, and give the others to the base they point at."""
    sizes = np.bincount(pieces)
    if len(sizes) < 2:
        return pieces
    sizes[0] = 0
    bases = _voted_bases(pieces, opinion) * [1, 1, 0]
    typical = np.median(sizes[pieces[pieces > 0]])
    large = np.flatnonzero(sizes >= max(FEWEST_VOXELS, SMALLEST_SHARE * typical))
    if not len(large):
        return np.zeros_like(pieces)
    distances, near = nearest(bases[large], bases[large], 4)
    rivals = np.where(distances < SAME_BASE, sizes[large[near]] + 1 / (1 + near), 0)
    rooted = large[near[np.arange(len(large)), rivals.argmax(axis=1)] == np.arange(len(large))]
    owners = rooted[nearest(bases[rooted], bases, 1)[1][:, 0]]
    owners[0] = 0
    return renumbered(absorb(points, owners[pieces], (pieces > 0) & (sizes[pieces] < 5)))


def _voted_bases(labels: np.ndarray, opinion: Opinion) -> np.ndarray:
    weights = opinion.sharpness.numpy() ** 2
    return group_means(opinion.votes.numpy() * weights, labels) / np.maximum(group_means(weights, labels), 1e-12)
