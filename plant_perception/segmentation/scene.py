"""The stages of segmentation in order, as the settings ask for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from plant_perception.config import Settings
from plant_perception.geometry.bounds import inside
from plant_perception.geometry.repeats import first_occurrences
from plant_perception.model import NOT_PLANT, STEM, Cloud, PlantCloud, Stretch
from plant_perception.networks.device import choose_device
from plant_perception.segmentation.ground import Ground, find_ground
from plant_perception.segmentation.labels import absorb, compacted, renumbered
from plant_perception.segmentation.models import segmenter_folder, trained_network
from plant_perception.segmentation.network import Network, Task
from plant_perception.segmentation.organs import find_organs
from plant_perception.segmentation.plants import Stand, find_plants
from plant_perception.segmentation.stem_base import grounded, stem_base
from plant_perception.segmentation.strays import find_strays
from plant_perception.sharing import Each, in_batches

CLUMP = 0.01  # the share of a plant's points up to which a remote clump is no part of it
FEWEST_POINTS = 10  # of a plant
BORDER = 0.02  # m; a stem base this near to a core's edge is claimed from both sides, and the study keeps one
VOTE_ERROR = 2.5  # voxels within which the end of the stem refines the stem base that the plant voted for


@dataclass(frozen=True)
class Segmentation:
    plants: list[tuple[np.ndarray, PlantCloud]]  # those that the stretch owns, with the indices of their points
    owned: np.ndarray  # (N,) which points the stretch answers for: its plants', and its core's that are no plant's
    firsts: np.ndarray | None = None  # (N,) where points repeat, the first of each, which stands for them all


@dataclass(frozen=True)
class _Scene:
    """A cloud's sound points, parted into plants."""

    rows: np.ndarray  # of the points in the cloud
    origin: np.ndarray
    points: np.ndarray  # float32, from the origin
    given: np.ndarray | None  # the user's organs
    ground: Ground | None
    stand: Stand


def segment(stretch: Stretch, settings: Settings, each: Each = map) -> Segmentation:
    cloud, owned = stretch.cloud, inside(stretch.cloud.points, stretch.core)
    firsts = None if stretch.voxel_size else first_occurrences(cloud.points, cloud.organs)  # a map has no repeats
    rows, origin, points = _sound_points(cloud, firsts, settings)
    if len(rows) < FEWEST_POINTS:
        return Segmentation([], owned)
    given = cloud.organs if cloud.organs is None or firsts is None else cloud.organs[rows]
    ground, stand = _find_stand(points, given, settings, each)
    scene = _Scene(rows, origin, points, given, ground, stand)

    in_core, chosen = inside(origin + stand.bases, stretch.core, max(BORDER, stand.voxel)), []
    for index, members in enumerate(stand.members()):
        owned[rows[members]] = is_ours = settings.single_plant or in_core[index]
        if is_ours and len(members) >= FEWEST_POINTS:
            chosen.append((index, members))
    plants = in_batches(partial(_with_organs, scene, settings), chosen, each)
    return Segmentation(plants, owned if firsts is None else owned[firsts], firsts)


def _sound_points(
    cloud: Cloud, firsts: np.ndarray | None, settings: Settings
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose the points to work on: all that the user labelled, or else those on a surface, each once.

    Returns their indices, an origin among them, and the points from there in float32.
    """
    x, y, z = cloud.points.T
    blank = (x == 0) & (y == 0) & (z == 0)  # as scanners write each ray with no return
    sound = np.flatnonzero(~blank) if cloud.organs is None and blank.sum() > 1 else np.arange(len(blank))
    if firsts is not None:
        sound = sound[firsts[sound] == sound]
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


def _find_stand(
    points: np.ndarray, given: np.ndarray | None, settings: Settings, each: Each
) -> tuple[Ground | None, Stand]:
    if given is not None:
        return None, _alone(given >= STEM) if settings.single_plant else _of_given_organs(points, given, settings, each)
    ground = find_ground(points)
    if settings.single_plant:
        return ground, _alone(ground.standing)
    return ground, find_plants(points, ground, _network("plants", settings), each)


def _with_organs(
    scene: _Scene, settings: Settings, batch: Sequence[tuple[int, np.ndarray]]
) -> list[tuple[np.ndarray, PlantCloud]]:
    """Find the organs of some plants, each given by its index in the stand and its members in the scene."""
    parts = [members for _, members in batch]
    if scene.given is not None:
        found = [compacted(scene.given[part]) for part in parts]
    else:
        if not settings.single_plant or len(parts[0]) < len(scene.points):  # near for a scene may be far for its plant
            parts = [part[~find_strays(scene.points[part], CLUMP)] for part in parts]
        clouds = [scene.points[part] for part in parts]
        found = find_organs(clouds, _network("organs", settings), is_crop=not settings.single_plant)
    plants = []
    for (index, _), part, organs in zip(batch, parts, found, strict=True):
        is_plant = organs != NOT_PLANT
        if is_plant.sum() >= FEWEST_POINTS:
            plants.append(_around_its_base(scene, index, part[is_plant], renumbered(organs[is_plant])))
    return plants


def _around_its_base(
    scene: _Scene, index: int, members: np.ndarray, organs: np.ndarray
) -> tuple[np.ndarray, PlantCloud]:
    """The base is the end of the stem, unless that lies far from where the plant's points voted for."""
    points, stand, ground = scene.points[members], scene.stand, scene.ground
    base = stem_base(points, organs)
    if stand.voxel and np.linalg.norm((base - stand.bases[index]) * [1, 1, 0.5]) > VOTE_ERROR * stand.voxel:
        base = stand.bases[index]
    if ground and ground.clearance is not None:
        base = grounded(base, points, ground.heights[members], ground.clearance)
    flags = () if stand.has_foot[index] else ("base_unseen",)
    return scene.rows[members], PlantCloud(scene.origin + base, (points - base).astype(np.float32), organs, flags)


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
