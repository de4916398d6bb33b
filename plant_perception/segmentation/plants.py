"""The plants of a scene, parted from the ground, from weeds and pots, and from each other."""

from dataclasses import dataclass

import numpy as np

from plant_perception.geometry.neighbours import nearest
from plant_perception.learning.pyramid import Pyramid
from plant_perception.segmentation.classes import classify
from plant_perception.segmentation.ground import Ground
from plant_perception.segmentation.grouping import group, spread
from plant_perception.segmentation.network import OTHER, Network
from plant_perception.segmentation.rooting import FEWEST_VOXELS, FOOT, Ballot
from plant_perception.segmentation.views import CANOPY_VOXELS, View, scene_view

SAME_PLANT = 0.8  # affinity; high, since a piece that is left over still goes to the base that it votes for
RADIUS = 27.0  # voxels; plants of this radius are parted best
TOLERATED_RADII = (20.0, 45.0)
FRINGE = 0.5  # clearances of the ground, above which few of its own points lie
LOWEST_PLANT = 3.0  # voxels, and clearances of the ground


@dataclass(frozen=True)
class Stand:
    """The plants of a cloud."""

    numbers: np.ndarray  # (N,) each point's plant, from 1, or 0 where it is not crop
    bases: np.ndarray  # (P, 3) the stem bases that the plants' points voted for
    has_foot: np.ndarray  # (P,) whether the lowest part of the stem was seen
    voxel: float  # the size of those in which the scene was viewed; 0 where nobody voted

    def members(self) -> list[np.ndarray]:
        crop = np.flatnonzero(self.numbers)
        ends = np.cumsum(np.bincount(self.numbers[crop], minlength=len(self.bases) + 1))
        return np.split(crop[np.argsort(self.numbers[crop], kind="stable")], ends[1:])[:-1]


def find_plants(points: np.ndarray, ground: Ground, network: Network) -> Stand:
    plants, standing = np.zeros(len(points), np.int32), ground.standing
    if standing.sum() < FEWEST_VOXELS:
        return Stand(plants, np.zeros((0, 3)), np.zeros(0, bool), 0.0)
    view, pyramid, ballot = _survey(points, ground, network)
    labels = ballot.plants(
        group(pyramid, ballot.opinion, classify(ballot.chances, pyramid[0]) != OTHER, SAME_PLANT, ballot.feet)
    )
    trust, neighbours = 0.5 + np.abs(ballot.chances[:, OTHER] - 0.5), pyramid[0].neighbours.numpy()
    plants[standing] = spread(view.local(points[standing]), view.voxels, view.points, neighbours, labels, trust)

    has_foot, bases = ballot.has_foot(labels), view.origin + view.size * ballot.bases(labels)
    lowest = LOWEST_PLANT * max(ground.clearance, view.size) if ground.clearance else -np.inf
    kept = np.bincount(plants[ground.heights > lowest], minlength=len(bases)) > 0
    kept[0] = False
    if ground.clearance and kept.any():
        for number in np.flatnonzero(kept & ~has_foot):  # leaves that hang in from beyond the scan are no plant
            kept[number] = np.abs(points[::4, :2] - bases[number, :2]).max(axis=1).min() < FOOT * view.size
        _give_feet(plants, points, ground.heights / ground.clearance, ground.clearance)
    return Stand((np.cumsum(kept) * kept).astype(np.int32)[plants], bases[kept], has_foot[kept], view.size)


def _survey(points: np.ndarray, ground: Ground, network: Network) -> tuple[View, Pyramid, Ballot]:
    """View the scene at a scale set by its height, and again if its plants prove slender or sprawling."""
    detail = float(CANOPY_VOXELS)
    for _ in range(3):
        view = scene_view(points, ground, detail)
        ((pyramid, opinion),) = network.consult([view])
        ballot = Ballot(view.points, opinion)
        if TOLERATED_RADII[0] < ballot.radius < TOLERATED_RADII[1] or detail > CANOPY_VOXELS:
            break
        detail = min(detail * RADIUS / ballot.radius, 1.5 * CANOPY_VOXELS)
    return view, pyramid, ballot


def _give_feet(plants: np.ndarray, points: np.ndarray, levels: np.ndarray, clearance: float) -> None:
    """Give back to each plant the points of the ground's upper fringe that lie right under it."""
    shins, fringe = np.flatnonzero((plants > 0) & (levels < 2)), np.flatnonzero((levels > FRINGE) & (levels <= 1))
    if len(shins):
        distances, above = nearest(points[shins] * [1, 1, 0.3], points[fringe] * [1, 1, 0.3], 1)
        under = distances[:, 0] < 0.3 * clearance
        plants[fringe[under]] = plants[shins[above[under, 0]]]
