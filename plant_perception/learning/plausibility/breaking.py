"""The ways in which a reconstruction goes wrong, done on purpose to a sound plant's points.

Points are broken rather than skeletons, so that a model can't tell broken plants by the marks of editing.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from plant_perception.geometry.neighbours import nearest
from plant_perception.model import STEM, Cloud, PlantCloud, Skeleton
from plant_perception.skeleton.branching import split_axes


@dataclass(frozen=True)
class Specimen:
    """A sound plant, parted into its main stem and the limbs that leave it."""

    points: np.ndarray  # (N, 3) relative to the stem base
    organs: np.ndarray
    limbs: np.ndarray  # (N,) a row of `joints`, or -1 on the main stem
    joints: np.ndarray  # (L, 3) where each limb leaves the main stem

    @property
    def size(self) -> float:
        return float(np.ptp(self.points, axis=0).max())


def dissect(plant: PlantCloud, skeleton: Skeleton) -> Specimen:
    limbs = np.full(len(skeleton.nodes), -1)
    joints: list[np.ndarray] = []
    for axis in split_axes(skeleton)[1:]:
        joint = skeleton.parents[axis.nodes[0]]
        limbs[axis.nodes] = limbs[joint] if axis.parent else len(joints)
        if not axis.parent:
            joints.append(skeleton.nodes[joint])
    stems = np.flatnonzero(skeleton.organs == STEM)
    of_leaf = np.full(plant.leaf_count + 1, -1)
    of_leaf[skeleton.organs] = limbs
    of_stem = limbs[stems[nearest(skeleton.nodes[stems], plant.points, 1)[1][:, 0]]]
    found = np.where(plant.organs == STEM, of_stem, of_leaf[plant.organs])
    return Specimen(plant.points.astype(float), plant.organs, found, np.reshape(joints, (-1, 3)))


def intact(rng: np.random.Generator, plant: Specimen, neighbour: Specimen) -> Cloud:
    return Cloud(plant.points, plant.organs)


def merged(rng: np.random.Generator, plant: Specimen, neighbour: Specimen) -> Cloud:
    """Stand a neighbour of about the same size beside it."""
    scale = rng.uniform(0.7, 1.2) * plant.size / neighbour.size
    points = scale * Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).apply(neighbour.points)
    points += rng.uniform(0.2, 0.7) * plant.size * _level_direction(rng)
    organs = np.where(neighbour.organs == STEM, STEM, neighbour.organs + plant.organs.max())
    return Cloud(np.vstack([plant.points, points]), np.concatenate([plant.organs, organs]))


def halved(rng: np.random.Generator, plant: Specimen, neighbour: Specimen) -> Cloud:
    """Lose the half of the points that lie on one side of an upright plane."""
    across = plant.points @ _level_direction(rng)
    kept = across <= np.median(across)
    return Cloud(plant.points[kept], plant.organs[kept])


def displaced(rng: np.random.Generator, plant: Specimen, neighbour: Specimen) -> Cloud:
    """Shift limbs by 15 to 40% of the plant's size, until a third or more of the limbs' points have moved."""
    order = rng.permutation(len(plant.joints))
    moved = np.cumsum(np.bincount(plant.limbs + 1, minlength=len(order) + 1)[1:][order])
    shifts = np.zeros((len(order) + 1, 3))
    for limb in order[: np.searchsorted(moved, moved.max(initial=0) / 3) + 1]:
        shifts[limb] = rng.uniform(0.15, 0.4) * plant.size * _any_turn(rng).apply([0, 0, 1])
    return Cloud(plant.points + shifts[plant.limbs], plant.organs)


def scrambled(rng: np.random.Generator, plant: Specimen, neighbour: Specimen) -> Cloud:
    """Turn each limb anyhow about its joint."""
    points = plant.points.copy()
    for limb, joint in enumerate(plant.joints):
        points[plant.limbs == limb] = joint + (points[plant.limbs == limb] - joint) @ _any_turn(rng).as_matrix()
    return Cloud(points, plant.organs)


def _level_direction(rng: np.random.Generator) -> np.ndarray:
    azimuth = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(azimuth), np.sin(azimuth), 0])


def _any_turn(rng: np.random.Generator) -> Rotation:
    return Rotation.from_quat(rng.normal(size=4))


Treatment = Callable[[np.random.Generator, Specimen, Specimen], Cloud]
FAULTS: dict[str, Treatment] = {fault.__name__: fault for fault in (merged, halved, displaced, scrambled)}
