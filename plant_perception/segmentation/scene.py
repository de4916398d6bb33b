"""The stages of segmentation in order, as the settings ask for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeVar

import numpy as np

from plant_perception.config import Settings
from plant_perception.geometry.bounds import inside
from plant_perception.model import NOT_PLANT, STEM, Cloud, Each, PlantCloud, Stretch
from plant_perception.networks.device import choose_device
from plant_perception.segmentation.ground import Ground, find_ground
from plant_perception.segmentation.labels import absorb, renumbered
from plant_perception.segmentation.models import segmenter_folder, trained_network
from plant_perception.segmentation.network import Network, Task
from plant_perception.segmentation.organs import find_organs
from plant_perception.segmentation.plants import Stand, find_plants
from plant_perception.segmentation.stem_base import grounded, stem_base
from plant_perception.segmentation.strays import find_strays

CLUMP = 0.01  # the share of a plant's points up to which a remote clump is no part of it
FEWEST_POINTS = 10  # of a plant
BORDER = 0.02  # m; a stem base this near to a core's edge is claimed from both sides, rather than by neither
VOTE_ERROR = 2.5  # voxels within which the end of the stem refines the stem base that the plant voted for
BATCH = 48  # plants that are worked on together

Item = TypeVar("Item")


@dataclass(frozen=True)
class Segmentation:
    plants: list[tuple[np.ndarray, PlantCloud]]  # those that the stretch owns, with the indices of their points
    owned: np.ndarray  # (N,) which points the stretch answers for: its plants', and its core's that are no plant's


def segment(stretch: Stretch, settings: Settings, each: Each = map) -> Segmentation:
    cloud, owned = stretch.cloud, inside(stretch.cloud.points, stretch.core)
    sound, origin, points = _sound_points(cloud, settings)
    if len(sound) < FEWEST_POINTS:
        return Segmentation([], owned)
    ground, stand = _stand(points, cloud.organs, settings, each)

    ours = settings.single_plant | inside(origin + stand.bases, stretch.core, max(BORDER, stand.voxel))
    members = stand.members()
    for own, is_ours in zip(members, ours, strict=True):
        owned[sound[own]] = is_ours
    chosen = [index for index, own in enumerate(members) if ours[index] and len(own) >= FEWEST_POINTS]
    is_whole_cloud = settings.single_plant and stand.numbers.all()

    def plants_of(batch: Sequence[int]) -> Iterator[tuple[np.ndarray, PlantCloud]]:
        parts = [members[index] for index in batch]
        if cloud.organs is None:
            if not is_whole_cloud:  # what is near for a scene may be far for its plant
                parts = [own[~find_strays(points[own], CLUMP)] for own in parts]
            network = _network("organs", settings)
            organs = find_organs([points[own] for own in parts], network, is_crop=not settings.single_plant)
        else:
            organs = [np.unique(np.append(cloud.organs[own], STEM), return_inverse=True)[1][:-1] for own in parts]
        for index, own, found in zip(batch, parts, organs, strict=True):
            own, found = own[found != NOT_PLANT], renumbered(found[found != NOT_PLANT])
            if len(own) >= FEWEST_POINTS:
                plant = points[own]
                base = _base(plant, found, stand, index)
                if ground and ground.clearance is not None:
                    base = grounded(base, plant, ground.heights[own], ground.clearance)
                flags = () if stand.has_foot[index] else ("base_unseen",)
                yield sound[own], PlantCloud(origin + base, (plant - base).astype(np.float32), found, flags)

    found = each(lambda batch: list(plants_of(batch)), batches(chosen))
    return Segmentation(list(chain.from_iterable(found)), owned)


def batches(plants: Sequence[Item]) -> list[Sequence[Item]]:
    return [plants[start : start + BATCH] for start in range(0, len(plants), BATCH)]


def _sound_points(cloud: Cloud, settings: Settings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose the points to work on: all that the user labelled, or else those on a surface.

    Returns their indices, an origin among them, and the points from there in float32.
    """
    x, y, z = cloud.points.T
    blank = (x == 0) & (y == 0) & (z == 0)  # as scanners write each ray with no return
    sound = np.flatnonzero(~blank) if cloud.organs is None and blank.sum() > 1 else np.arange(len(blank))
    if not len(sound):
        return sound, np.zeros(3), np.empty((0, 3), np.float32)
    origin = np.median(cloud.points[sound[:: len(sound) // 99 + 1]], axis=0)
    points = np.empty((len(blank), 3), np.float32)
    for axis in range(3):
        np.subtract(cloud.points[:, axis], origin[axis], out=points[:, axis], casting="same_kind")
    if len(sound) < len(points):
        points = points.take(sound, axis=0)
    if cloud.organs is None and (strays := find_strays(points, CLUMP * settings.single_plant)).any():
        sound, points = sound[~strays], points.compress(~strays, axis=0)
    return sound, origin, points


def _stand(points: np.ndarray, given: np.ndarray | None, settings: Settings, each: Each) -> tuple[Ground | None, Stand]:
    if given is not None:
        return None, _alone(given >= STEM) if settings.single_plant else _of_given_organs(points, given, settings, each)
    ground = find_ground(points)
    if settings.single_plant:
        return ground, _alone(ground.standing)
    return ground, find_plants(points, ground, _network("plants", settings), each)


def _base(points: np.ndarray, organs: np.ndarray, stand: Stand, index: int) -> np.ndarray:
    """Return the end of the stem, unless it lies far from the base that the plant voted for."""
    base, voted = stem_base(points, organs), stand.bases[index]
    return voted if stand.voxel and np.linalg.norm((base - voted) * [1, 1, 0.5]) > VOTE_ERROR * stand.voxel else base


def _alone(is_plant: np.ndarray) -> Stand:
    return Stand(is_plant.astype(np.int32), np.zeros((1, 3)), np.ones(1, bool), voxel=0.0)


def _of_given_organs(points: np.ndarray, organs: np.ndarray, settings: Settings, each: Each) -> Stand:
    """Part a labelled scene into plants, losing none of its plant points and cutting none of its leaves."""
    numbers, crop = np.zeros(len(points), np.int32), np.flatnonzero(organs >= STEM)
    ground = Ground(find_ground(points).heights[crop], None)
    stand = find_plants(points[crop], ground, _network("plants", settings), each)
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
    return trained_network(segmenter_folder(settings.segmenter), task, choose_device(settings.device))
