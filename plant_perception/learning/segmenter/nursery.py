"""An endless supply of labelled plants: real scans, bent out of shape, and simulated ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.voxels import resample
from plant_perception.model import STEM
from plant_perception.segmentation.stem_base import stem_base
from plant_perception.synthesis.species import SEASON, SPECIES
from plant_perception.synthesis.surfels import Surfels, from_scan, from_shoot, spacing_for

FEWEST_POINTS, MOST_POINTS = 200, 16_000  # of a real plant
SPECIES_SHARES = {"maize": 25, "sorghum": 20, "wheat": 7, "tomato": 20, "tobacco": 11, "sugar_beet": 17, "leafless": 5}
REAL_SHARE = 0.62


@dataclass(frozen=True)
class LabelledPlant:
    points: np.ndarray  # (N, 3) with +Z up
    organs: np.ndarray  # (N,) NOT_PLANT, STEM, or a leaf's number
    weight: float = 1.0  # how often it is drawn, beside the others


class Nursery:
    """Hands out plants of size 1, with their stem bases at the origin."""

    def __init__(self, plants: Sequence[LabelledPlant], without: Sequence[str] = ()) -> None:
        self.species = {name: share for name, share in SPECIES_SHARES.items() if name not in without}
        self.scans = [_prepared(plant) for plant in plants]
        self.joints = [_joints(scan) for scan in self.scans]
        self.shares = np.array([plant.weight for plant in plants]) / sum(plant.weight for plant in plants)

    def choose(self, rng: np.random.Generator) -> int | tuple[str, float]:
        """Choose a kind of plant: a real scan's index, or a species and an age."""
        if self.scans and rng.random() < REAL_SHARE:
            return int(rng.choice(len(self.scans), p=self.shares))
        shares = np.array(list(self.species.values()))
        return rng.choice(list(self.species), p=shares / shares.sum()), SEASON * rng.random() ** 1.7

    def grow(self, rng: np.random.Generator, kind: int | tuple[str, float], discs: int) -> Surfels:
        """Return a new plant of that kind, in any heading."""
        if isinstance(kind, int):
            plant = self.scans[kind]
            plant = _restyled(rng, plant, self.joints[kind]) if rng.random() < 0.7 else plant
        else:
            shoot = SPECIES[kind[0]](int(rng.integers(2**31)), kind[1])
            plant = from_shoot(shoot, spacing_for(shoot, discs))
            plant = plant.placed(np.zeros(3), scale=1 / plant.size)
            plant = _pruned(rng, plant)
        heading = Rotation.from_rotvec([0, 0, rng.uniform(0, 2 * np.pi)]).as_matrix() * [rng.choice([-1, 1]), 1, 1]
        return _warped(rng, plant).placed(np.zeros(3), heading)


def _prepared(plant: LabelledPlant) -> Surfels:
    points, organs = plant.points, plant.organs
    points = points - stem_base(points[organs >= STEM], organs[organs >= STEM])
    if len(points) > MOST_POINTS:
        kept = np.unique(resample(points, MOST_POINTS)[1], return_index=True)[1]
        points, organs = points[kept], organs[kept]
    return from_scan(points / np.ptp(points[organs >= STEM], axis=0).max(), organs)


def _joints(scan: Surfels) -> dict[int, np.ndarray]:
    """Return where each leaf comes nearest to the stem."""
    stem = scan.points[scan.organs == STEM]
    gaps = nearest(stem if len(stem) else np.zeros((1, 3)), scan.points, 1)[0][:, 0]
    leaves = np.unique(scan.organs[scan.organs > STEM]).tolist()
    return {leaf: scan.points[np.where(scan.organs == leaf, gaps, np.inf).argmin()] for leaf in leaves}


def _restyled(rng: np.random.Generator, scan: Surfels, joints: dict[int, np.ndarray]) -> Surfels:
    """Bend and resize each leaf on its own, and stretch the stem below the lowest."""
    points, radii, strength = scan.points.copy(), scan.radii.copy(), rng.random()
    for leaf, joint in joints.items():
        members = np.flatnonzero(scan.organs == leaf)
        arms = points[members] - joint
        reach = np.linalg.norm(arms, axis=1, keepdims=True)
        scale, turn = np.exp(rng.normal(-0.05, 0.25) * strength), rng.normal(0, 0.4 * strength, 3)
        share = np.minimum(1.5 * reach / (reach.max() + 1e-9), 1)
        points[members] += share * (scale * arms @ Rotation.from_rotvec(turn).as_matrix() - arms)
        radii[members] *= max(scale, 1)
    if joints:
        bare, stretch = max(min(joint[2] for joint in joints.values()), 0), rng.uniform(-0.6, 0.3) * strength
        points[:, 2] += (
            np.where(scan.organs == STEM, np.clip(points[:, 2], 0, bare), bare * (scan.organs > STEM)) * stretch
        )
    return _pruned(rng, replace(scan, points=points, radii=radii))


def _pruned(rng: np.random.Generator, plant: Surfels) -> Surfels:
    """Now and then let a leaf fall, or all of them, or keep a single leaf, as people scan those too."""
    leaf, luck = rng.choice(plant.organs), rng.random()
    if leaf <= STEM or luck > 0.17:
        return plant
    if luck < 0.022:
        part = plant[plant.organs == (leaf if luck < 0.016 else STEM)]
        lowest = part.points[part.points[:, 2].argmin()] if len(part) > 300 else None
        return plant if lowest is None else part.placed(-lowest / part.size, scale=1 / part.size)
    return plant[plant.organs != leaf] if np.mean(plant.organs == leaf) < 0.4 else plant


def _warped(rng: np.random.Generator, plant: Surfels) -> Surfels:
    """Stretch and sway the whole plant, keeping its base in place."""
    waves, phases = rng.normal(0, 3.5, (3, 4)), rng.uniform(0, 2 * np.pi, 4)
    sway = (np.sin((plant.points @ waves + phases).astype(np.float32)) - np.sin(phases)) @ rng.normal(
        0, 0.022 * rng.random(), (4, 3)
    )
    stretch = np.exp(rng.normal(0, 0.13, 3))
    return replace(plant, points=(plant.points + sway) * stretch, radii=plant.radii * stretch.max())
