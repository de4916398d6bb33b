"""The stages of segmentation in order, as the settings ask for them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plant_perception.config import Settings
from plant_perception.learning.device import choose_device
from plant_perception.model import NOT_PLANT, STEM, Bounds, PlantCloud, Stretch
from plant_perception.segmentation.base import stem_base
from plant_perception.segmentation.ground import Ground, find_ground
from plant_perception.segmentation.grouping import absorb, renumbered
from plant_perception.segmentation.network import SHIPPED, Network, Task, trained_network
from plant_perception.segmentation.organs import find_organs
from plant_perception.segmentation.plants import find_plants

FEWEST_POINTS = 10  # of a plant
BORDER = 0.02  # m; a stem base this near to a core's edge is claimed from both sides, rather than by neither
VOTE_ERROR = 0.1  # m by which a voted stem base may be off
HIDDEN_FOOT = 0.2  # share of a plant's height; if its stem begins higher above the ground, the foot was not seen


@dataclass(frozen=True)
class Segmentation:
    plants: list[tuple[np.ndarray, PlantCloud]]  # those that the stretch owns, with the indices of their points
    owned: np.ndarray  # (N,) which points the stretch answers for: its plants', and its core's that are no plant's


def segment(stretch: Stretch, settings: Settings) -> Segmentation:
    cloud, origin = stretch.cloud, np.median(stretch.cloud.points[:: len(stretch.cloud.points) // 99 + 1], axis=0)
    points = (cloud.points - origin).astype(np.float32)
    ground = find_ground(points) if cloud.organs is None else None
    if settings.single_plant:
        numbers = (ground.standing if ground else cloud.organs >= STEM).astype(np.int32)  # type: ignore[operator]
        voted = np.zeros((1, 3))
    elif ground:
        numbers, voted = find_plants(points, ground, _network("plants", settings))
    else:
        numbers, voted = _plants_of_given_organs(points, np.asarray(cloud.organs), settings)

    crop = np.flatnonzero(numbers)
    members = np.split(crop[np.argsort(numbers[crop], kind="stable")], np.cumsum(np.bincount(numbers[crop]))[1:-1])
    owned, candidates = _inside(cloud.points, stretch.core), []
    for own, vote in zip(members, origin + voted, strict=False):
        if not (settings.single_plant or _inside(vote, stretch.core, VOTE_ERROR)):
            owned[own] = False
        elif len(own) >= FEWEST_POINTS:
            candidates.append((own, vote))
    if cloud.organs is None:
        organs = find_organs([points[own] for own, _ in candidates], _network("organs", settings))
    else:
        organs = [np.unique(np.append(cloud.organs[own], STEM), return_inverse=True)[1][:-1] for own, _ in candidates]

    plants = []
    for (own, vote), found in zip(candidates, organs, strict=True):
        own, found = own[found != NOT_PLANT], renumbered(found[found != NOT_PLANT])
        if len(own) < FEWEST_POINTS:
            continue
        base, flags = stem_base(cloud.points[own], found), ()
        if ground and ground.clearance is not None:
            base, flags = _on_the_ground(base, None if settings.single_plant else vote, cloud.points[own], ground, own)
        owned[own] = ours = _inside(base, stretch.core, BORDER)
        if ours:
            plants.append((own, PlantCloud(base, (cloud.points[own] - base).astype(np.float32), found, flags)))
    return Segmentation(plants, owned)


def _on_the_ground(
    base: np.ndarray, vote: np.ndarray | None, points: np.ndarray, ground: Ground, members: np.ndarray
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Carry a stem base down through the ground's clearance, or to where the plant points if its foot is hidden."""
    heights = ground.heights[members]
    closest = np.linalg.norm(points - base, axis=1).argmin()
    lift = heights[closest] + base[2] - points[closest, 2]
    if lift < max(3 * (ground.clearance or 0), 0.08 * heights.max()):
        return base - [0, 0, lift], ()
    if vote is None or vote[2] > base[2] - 0.5 * lift:  # it stands in a pot
        return base, ()
    return np.append(vote[:2], base[2] - lift), ("base_unseen",) if lift > HIDDEN_FOOT * heights.max() else ()


def _plants_of_given_organs(
    points: np.ndarray, organs: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Part a labelled scene into plants, losing none of its plant points and cutting none of its leaves."""
    numbers, crop = np.zeros(len(points), np.int32), np.flatnonzero(organs >= STEM)
    if not len(crop):
        return numbers, np.zeros((0, 3))
    found, voted = find_plants(
        points[crop], Ground(find_ground(points).heights[crop], None), _network("plants", settings)
    )
    if not found.any():
        found, voted = found + 1, points[crop].mean(axis=0, keepdims=True)
    found = absorb(points[crop], found, found == 0)
    pairs, counts = np.unique(np.column_stack([organs[crop], found]), axis=0, return_counts=True)
    owners = dict(pairs[np.argsort(counts, kind="stable")].tolist())  # the plant with most of a leaf comes last
    leaves, leaf = np.unique(organs[crop], return_inverse=True)
    numbers[crop] = np.where(organs[crop] > STEM, np.array([owners[number] for number in leaves.tolist()])[leaf], found)
    return numbers, voted


def _network(task: Task, settings: Settings) -> Network:
    return trained_network(Path(settings.segmenter or SHIPPED), task, choose_device(settings.device))


def _inside(points: np.ndarray, core: Bounds, margin: float = 0.0) -> np.ndarray:
    x, y = points[..., 0], points[..., 1]
    return (x >= core[0] - margin) & (y >= core[1] - margin) & (x < core[2] + margin) & (y < core[3] + margin)
