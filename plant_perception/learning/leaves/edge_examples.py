"""Leaves of known size as the product sees them after a drive: through the mapper, and then segmented."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from plant_perception.config import Settings
from plant_perception.geometry.neighbours import Tree
from plant_perception.geometry.overlay import laid_onto
from plant_perception.io.writing import replacing
from plant_perception.measuring import measure
from plant_perception.model import STEM, Cloud, Observation, Stretch
from plant_perception.segmentation.ground import find_ground
from plant_perception.segmentation.views import scene_view
from plant_perception.synthesis.faults import PERFECT, random_faults
from plant_perception.synthesis.surfels import Surfels, from_scan_within_edges
from plant_perception.traits.edges import MEMBERS
from plant_perception.traits.leaf import LeafCloud, split_leaves

if TYPE_CHECKING:
    from plant_perception.synthesis.trials import Specimen

REAL_SHARE, FAULTLESS_SHARE = 0.65, 0.25  # of the drives; real plants have fewer leaves than simulated ones
# Pixels. No real sensor samples a point: a pixel that only grazes a blade still returns it, and stereo matching widens
# what is near. A driver's filter may take the edge back.
BLEEDS = -0.25, 1.0
LEAST_IOU = 0.5
MOST_VOXELS = 50_000  # in the segmenter's view of a row; twice as many as a sound map of one has


@dataclass(frozen=True)
class MappedLeaf:
    leaf: LeafCloud
    size: np.ndarray  # (3,) the true length, width and area
    voxel_size: float
    blur: float  # NaN where the mapper gave none
    seed: int  # of its drive
    is_real: bool

    @property
    def fold(self) -> int:
        return self.seed % MEMBERS


def real_specimen(scan: Cloud) -> "Specimen":
    """Take as a labelled scan's truth what the product measures on it, for the leaves that it does not flag."""
    from plant_perception.synthesis.trials import Specimen

    seen = measure(Stretch(scan), Settings(single_plant=True, organs="organ", device="cpu"))
    (plant,), mine = seen.plants, seen.plant_numbers > 0
    blades = {number: leaf.blade for number, leaf in enumerate(plant.leaves, 1) if not leaf.blade.flags}
    sizes = {number: np.array([one.length_m, one.width_m, one.area_m2]) for number, one in blades.items()}
    return Specimen(from_scan_within_edges(seen.points[mine] - plant.base, seen.organs[mine]), sizes)


def write_examples(
    folder: Path, seeds: Sequence[int], plants: Sequence[Sequence[Cloud]], on_drive: Callable[[int, int], None]
) -> None:
    """Write a file of leaves for each seed that has none yet. `plants` are real ones, each with all its scans.

    A real plant serves the drives of one fold only, so that a fold which is held out has plants that are new.
    """
    specimen = cache(lambda plant, scan: real_specimen(plants[plant][scan]))
    for seed in seeds:
        if (path := folder / f"{seed:06}.npz").exists():
            continue
        scans = [(n, scan) for n in range(seed % MEMBERS, len(plants), MEMBERS) for scan in range(len(plants[n]))]

        def draw(rng: np.random.Generator, scans: list[tuple[int, int]] = scans) -> "Specimen":
            return specimen(*scans[rng.integers(len(scans))])

        leaves = list(mapped_leaves(seed, draw if scans else None))
        _save(path, leaves)
        on_drive(seed, len(leaves))


def mapped_leaves(seed: int, draw_real: Callable[[np.random.Generator], "Specimen"] | None) -> Iterator[MappedLeaf]:
    """Drive a random robot over a random row, and yield the leaves that were found and are a true one."""
    from plant_perception.mapping.mapper import Mapper  # these import rosbags
    from plant_perception.mapping.poses import PoseTree
    from plant_perception.synthesis import trials
    from plant_perception.synthesis.drive import Drive
    from plant_perception.synthesis.truth import EMERGENCE

    rng = np.random.default_rng(seed)
    draw = draw_real if rng.random() < REAL_SHARE and draw_real else trials.simulated_specimen
    robot, settings, size = trials.random_trial(rng)
    faults = PERFECT if rng.random() < FAULTLESS_SHARE else random_faults(rng)
    faults = replace(faults, bleed=rng.uniform(*BLEEDS))
    scene, sizes = trials.random_row(rng, draw, size)
    drive, crop = Drive(scene, robot, EMERGENCE, faults=faults, seed=seed), scene[scene.plants > 0]
    for stretch in drive.feed(Mapper(PoseTree(), settings)):
        if _is_swamped(stretch):
            continue
        blur = np.nan if stretch.blur is None else stretch.blur
        for leaf, plant_id, organ in matched(measure(stretch, settings), crop):
            if (truth := sizes[plant_id - 1].get(organ)) is not None:
                yield MappedLeaf(leaf, truth, stretch.voxel_size, blur, seed, draw is draw_real)


def _is_swamped(stretch: Stretch) -> bool:
    """Where smeared soil stands as high as a low crop, segmenting takes a minute and finds next to nothing."""
    points = stretch.cloud.points.astype(np.float32)
    ground = find_ground(points)
    return bool(ground.standing.sum() > MOST_VOXELS and len(scene_view(points, ground).points) > MOST_VOXELS)


def matched(seen: Observation, crop: Surfels) -> Iterator[tuple[LeafCloud, int, int]]:
    """Yield the leaves that share most of their points with one true leaf, each with that one's plant and organ."""
    tree, discs = Tree(crop.points), np.zeros(len(seen.points), int)
    members = [np.flatnonzero(seen.plant_numbers == number) for number in range(1, len(seen.plants) + 1)]
    for rows in members:
        points = seen.points[rows]  # the map lies where the localisation put it
        discs[rows] = tree.nearest(laid_onto(points, points, crop.points), 1)[1][:, 0]
    stride = crop.organs.max() + 1
    truth = np.where(seen.plant_numbers > 0, crop.plants[discs] * stride + crop.organs[discs], 0)
    totals = np.bincount(truth)
    for plant, rows in zip(seen.plants, members, strict=True):
        points, organs = (seen.points[rows] - plant.base).astype(np.float32), seen.organs[rows]
        for number, leaf in enumerate(split_leaves(points, organs, [one.placement.attachment for one in plant.leaves])):
            shared = np.bincount(truth[rows[organs == number + 1]], minlength=1)
            plant_id, organ = divmod(best := int(shared.argmax()), int(stride))
            if organ != STEM and shared[best] > LEAST_IOU * (shared.sum() + totals[best] - shared[best]):
                yield leaf, plant_id, organ


def _save(path: Path, leaves: Sequence[MappedLeaf]) -> None:
    clouds, no_stem = [one.leaf for one in leaves], np.full(3, np.nan)
    with replacing(path) as scratch, scratch.open("wb") as stream:
        np.savez(
            stream,
            points=np.vstack([np.empty((0, 3), np.float32), *(leaf.points for leaf in clouds)]),
            ends=np.cumsum([len(leaf.points) for leaf in clouds], dtype=int),
            joints=np.array([[leaf.attachment, no_stem if leaf.stem is None else leaf.stem] for leaf in clouds]),
            sizes=np.array([one.size for one in leaves]),
            drives=np.array([[one.voxel_size, one.blur, one.seed, one.is_real] for one in leaves]),
        )


def read_examples(folder: Path) -> list[MappedLeaf]:
    leaves = []
    for path in sorted(folder.glob("[0-9]*.npz")):
        with np.load(path) as file:
            clouds = np.split(file["points"], file["ends"])[:-1]
            for points, (attachment, stem), size, (voxel_size, blur, seed, is_real) in zip(
                clouds, file["joints"], file["sizes"], file["drives"], strict=True
            ):
                leaf = LeafCloud(points, attachment, stem if np.isfinite(stem).all() else None)
                leaves.append(MappedLeaf(leaf, size, voxel_size, blur, int(seed), bool(is_real)))
    return leaves
