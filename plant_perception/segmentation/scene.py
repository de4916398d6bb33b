"""The stages of segmentation in order, as the settings ask for them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from plant_perception.config import Settings
from plant_perception.geometry.bounds import inside
from plant_perception.learning.device import choose_device
from plant_perception.model import NOT_PLANT, STEM, Cloud, PlantCloud, Stretch
from plant_perception.segmentation.base import stem_base
from plant_perception.segmentation.ground import Ground, find_ground
from plant_perception.segmentation.grouping import absorb, renumbered
from plant_perception.segmentation.network import SHIPPED, Network, Task, trained_network
from plant_perception.segmentation.organs import find_organs
from plant_perception.segmentation.plants import Stand, find_plants
from plant_perception.segmentation.strays import find_strays

CLUMP = 0.01  # the share of a plant's points up to which a remote clump is no part of it
FEWEST_POINTS = 10  # of a plant
BORDER = 0.02  # m; a stem base this near to a core's edge is claimed from both sides, rather than by neither
VOTE_ERROR = 2.5  # voxels within which the end of the stem refines the stem base that the plant voted for


@dataclass(frozen=True)
class Segmentation:
    plants: list[tuple[np.ndarray, PlantCloud]]  # those that the stretch owns, with the indices of their points
    owned: np.ndarray  # (N,) which points the stretch answers for: its plants', and its core's that are no plant's


def segment(stretch: Stretch, settings: Settings) -> Segmentation:
    cloud, owned = stretch.cloud, inside(stretch.cloud.points, stretch.core)
    sound = _sound_points(cloud, settings)
    if len(sound) < FEWEST_POINTS:
        return Segmentation([], owned)
    origin = np.median(cloud.points[sound[:: len(sound) // 99 + 1]], axis=0)
    points = (cloud.points[sound] - origin).astype(np.float32)
    if cloud.organs is None:
        ground = find_ground(points)
        stand = (
            _alone(ground.standing)
            if settings.single_plant
            else find_plants(points, ground, _network("plants", settings))
        )
    else:
        ground, given = None, cloud.organs[sound]
        stand = _alone(given >= STEM) if settings.single_plant else _of_given_organs(points, given, settings)

    ours = settings.single_plant | inside(origin + stand.bases, stretch.core, max(BORDER, stand.voxel))
    owned[sound[stand.numbers > 0]] = ours[stand.numbers[stand.numbers > 0] - 1]
    members = {index: own for index, own in enumerate(stand.members()) if ours[index] and len(own) >= FEWEST_POINTS}
    if cloud.organs is None:
        if not settings.single_plant or not stand.numbers.all():  # what is near for a scene may be far for its plant
            members = {index: own[~find_strays(points[own], CLUMP)] for index, own in members.items()}
        organs = find_organs(
            [points[own] for own in members.values()], _network("organs", settings), not settings.single_plant
        )
    else:
        organs = [np.unique(np.append(given[own], STEM), return_inverse=True)[1][:-1] for own in members.values()]

    plants = []
    for index, found in zip(members, organs, strict=True):
        own, found = members[index][found != NOT_PLANT], renumbered(found[found != NOT_PLANT])
        if len(own) < FEWEST_POINTS:
            continue
        base = stem_base(points[own], found)
        if stand.voxel and np.linalg.norm((base - stand.bases[index]) * [1, 1, 0.5]) > VOTE_ERROR * stand.voxel:
            base = stand.bases[index]
        if ground and ground.clearance is not None:
            base = _grounded(base, points[own], ground.heights[own], ground.clearance)
        flags = () if stand.has_foot[index] else ("base_unseen",)
        plants.append((sound[own], PlantCloud(origin + base, (points[own] - base).astype(np.float32), found, flags)))
    return Segmentation(plants, owned)


def _sound_points(cloud: Cloud, settings: Settings) -> np.ndarray:
    """Return the indices of the points to work on: all that the user labelled, or else those on a surface."""
    if cloud.organs is not None:
        return np.arange(len(cloud.points))
    sound = np.flatnonzero((cloud.points[:, 0] != 0) | (cloud.points[:, 1] != 0) | (cloud.points[:, 2] != 0))
    if len(sound) >= len(cloud.points) - 1:  # scanners write (0, 0, 0) for each ray with no return
        sound = np.arange(len(cloud.points))
    return sound[~find_strays(cloud.points[sound], CLUMP * settings.single_plant)] if len(sound) else sound


def _grounded(base: np.ndarray, points: np.ndarray, heights: np.ndarray, clearance: float) -> np.ndarray:
    """Carry a stem base down through the ground's clearance, unless it stands higher, as in a pot."""
    closest = np.linalg.norm(points - base, axis=1).argmin()
    lift = heights[closest] + base[2] - points[closest, 2]
    return base - [0, 0, lift] if lift < max(3 * clearance, 0.08 * heights.max()) else base


def _alone(is_plant: np.ndarray) -> Stand:
    return Stand(is_plant.astype(np.int32), np.zeros((1, 3)), np.ones(1, bool), voxel=0.0)


def _of_given_organs(points: np.ndarray, organs: np.ndarray, settings: Settings) -> Stand:
    """Part a labelled scene into plants, losing none of its plant points and cutting none of its leaves."""
    numbers, crop = np.zeros(len(points), np.int32), np.flatnonzero(organs >= STEM)
    stand = find_plants(points[crop], Ground(find_ground(points).heights[crop], None), _network("plants", settings))
    if not stand.numbers.any():
        return _alone(organs >= STEM)
    found = absorb(points[crop], stand.numbers, stand.numbers == 0)
    leaves, leaf = np.unique(organs[crop], return_inverse=True)
    pairs, counts = np.unique(leaf * (len(stand.bases) + 1) + found, return_counts=True)
    owners = np.empty(len(leaves), np.int32)
    of_leaf, plant = np.divmod(pairs[np.argsort(counts, kind="stable")], len(stand.bases) + 1)
    owners[of_leaf] = plant  # the plant with most of a leaf is written last
    numbers[crop] = np.where(organs[crop] > STEM, owners[leaf], found)
    return replace(stand, numbers=numbers)


def _network(task: Task, settings: Settings) -> Network:
    return trained_network(Path(settings.segmenter or SHIPPED), task, choose_device(settings.device))
