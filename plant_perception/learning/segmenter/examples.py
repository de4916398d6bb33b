"""Training examples: plants and scenes from the nursery, as some sensor might have scanned them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from plant_perception.geometry.groups import group_argmin, group_means
from plant_perception.learning.segmenter.nursery import Nursery
from plant_perception.model import NOT_PLANT, STEM
from plant_perception.segmentation.ground import find_ground
from plant_perception.segmentation.labels import compacted
from plant_perception.segmentation.views import CANOPY_VOXELS, View, plant_view, scene_view
from plant_perception.synthesis.leaves.procedural import log_uniform
from plant_perception.synthesis.scans import fused, holed, noisy, thickened, viewed
from plant_perception.synthesis.scenery import Soil, pot, weed
from plant_perception.synthesis.surfels import Surfels, joined

ORIGIN = np.zeros(3)
MOST_SCENE_POINTS = 9000


@dataclass(frozen=True)
class Example:
    points: np.ndarray  # (V, 3) in voxels
    context: np.ndarray  # (V, 2)
    classes: np.ndarray  # (V,)
    instances: np.ndarray  # (V,) 0 for none
    targets: np.ndarray  # (V, 3) what the points of an instance should vote for


def plant_example(rng: np.random.Generator, nursery: Nursery) -> Example:
    """One plant, whose instances are its leaves."""
    kind = nursery.choose(rng)
    plant, manner = nursery.grow(rng, kind, 11_000), rng.random()
    has_pot = (plant.organs == NOT_PLANT).any()
    if has_pot and rng.random() < 0.5:
        plant = plant[plant.organs != NOT_PLANT]
    elif not has_pot and rng.random() < 0.14:
        radius = log_uniform(rng, 0.06, 0.35)
        under = pot(rng, radius, max(radius / 22, 0.007)) if rng.random() < 0.7 else _soil_patch(rng, radius)
        plant = joined([plant, under.placed(np.append(rng.normal(0, 0.1 * radius, 2), 0))])

    if manner < 0.36:
        scan = _seen_in_a_row(rng, plant, nursery, kind)
    else:
        scan = plant if isinstance(kind, int) else noisy(rng, plant, 0.4 * np.median(plant.radii))
        if manner < 0.5:
            scan = thickened(rng, scan, log_uniform(rng, 0.005, 0.025))
        if manner < 0.75:
            scan = noisy(rng, holed(rng, scan, int(rng.integers(6)), 0.07), log_uniform(rng, 0.0005, 0.007))
        if rng.random() < 0.25:
            scan = scan[rng.random(len(scan)) < log_uniform(rng, 0.07, 0.7)]
    tilt = rng.normal(0, 1.2 if rng.random() < 0.1 else 0.1, 3)
    scan = scan.placed(ORIGIN, Rotation.from_rotvec(tilt).as_matrix())
    if len(scan) < 60:
        return plant_example(rng, nursery)

    leaves = len(np.unique(scan.organs))
    view = plant_view(scan.points, int(log_uniform(rng, 2000, 4200) * np.clip(leaves / 10, 1, 2)))
    organs = scan.organs[_members(view, scan.points)]
    instances = compacted(np.maximum(organs, 0))
    centres = group_means(view.points, instances)
    return Example(view.points, view.context, np.sign(organs) + 1, instances, centres[instances].astype(np.float32))


def scene_example(rng: np.random.Generator, nursery: Nursery) -> Example:
    """Some rows of plants, with or without soil, weeds and pots; the instances are the plants."""
    plants, places = _planting(rng, nursery)
    height = max(plant.points[:, 2].max() for plant in plants)
    footprint, setting = max(height, 0.45) / log_uniform(rng, 45, 130), rng.random()
    scenery = []
    if setting < 0.68:
        corners = np.array([places.min(axis=0), places.max(axis=0)])[:, :2] + rng.uniform(0.4, 0.7) * np.array(
            [[-1], [1]]
        )
        cell = max(footprint, np.sqrt(np.ptp(corners, axis=0).prod() / 25_000))
        soil = Soil.tilled(rng, corners, cell, rng.uniform(0.8, 2.5), log_uniform(rng, 0.002, 0.03))
        places = np.array([soil.under(place) for place in places])
        weeds = rng.uniform(corners[0], corners[1], (int(rng.integers(12)) * (rng.random() < 0.5), 2))
        scenery = [soil.surfels(), *(weed(rng, rng.uniform(0.03, 0.13)).placed(soil.under(place)) for place in weeds)]
        plants = plants if rng.random() > 0.04 else []
    elif setting < 0.8:
        radius = log_uniform(rng, 0.07, 0.3)
        holder = pot(rng, radius, max(radius / 18, footprint))
        scenery = [holder.placed(place) for place in places]
    crop = [plant.placed(places[number]).as_plant(number + 1) for number, plant in enumerate(plants)]
    scene = joined(crop + scenery)

    if setting >= 0.68 and rng.random() < 0.55:
        scan = (
            thickened(rng, scene, log_uniform(rng, 0.008, 0.025)) if len(plants) == 1 and rng.random() < 0.3 else scene
        )
        scan = fused(noisy(rng, scan, footprint * rng.uniform(0.1, 0.6)), footprint * rng.uniform(0.5, 1))
    else:
        scan = viewed(rng, scene, _directions(rng), footprint, footprint * log_uniform(rng, 0.1, 0.8))
    if len(scan) < 100 or (ground := find_ground(scan.points)).standing.sum() < 40:
        return scene_example(rng, nursery)

    view = scene_view(scan.points, ground, CANOPY_VOXELS * log_uniform(rng, 0.65, 1.35), sparsest=1)
    scan = scan[ground.standing]
    scan = scan[_members(view, scan.points)]
    # The end of a stretch cuts through plants, which must still vote for their own stem bases.
    kept = np.argsort(view.points[:, 0])[: min(MOST_SCENE_POINTS, int(len(scan) * rng.uniform(0.85, 1.5)))]
    targets = view.local(places)[scan.plants - 1]
    return Example(*(one[kept] for one in (view.points, view.context, np.sign(scan.organs) + 1, scan.plants, targets)))


def _planting(rng: np.random.Generator, nursery: Nursery) -> tuple[list[Surfels], np.ndarray]:
    """Return plants and their places: one alone, or rows of a crop, or of a mixture."""
    rows, columns = (1, 1) if rng.random() < 0.16 else (1, int(rng.integers(2, 8))) if rng.random() < 0.8 else (2, 3)
    mixed, kind, unevenness = rng.random() < 0.5, nursery.choose(rng), rng.uniform(0.1, 0.65)
    plants = []
    for _ in range(rows * columns):
        plant = nursery.grow(rng, nursery.choose(rng) if mixed else kind, 4000)
        plant = plant[plant.organs != NOT_PLANT] if columns > 1 else plant
        lean = Rotation.from_rotvec(rng.normal(0, 0.07, 3)).as_matrix()
        plants.append(plant.placed(ORIGIN, lean, 1 - unevenness * rng.random() * (columns > 1)))
    width = max(np.median([np.ptp(plant.points[:, :2], axis=0).max() for plant in plants]), 0.35)
    gap = width * log_uniform(rng, 0.3, 1.3)
    places = np.indices((columns, rows, 1)).reshape(3, -1).T * [gap, max(gap, width * rng.uniform(0.6, 1.2)), 0]
    return plants, places + rng.normal(0, [0.13 * gap, 0.08 * gap, 0], places.shape)


def _seen_in_a_row(
    rng: np.random.Generator, plant: Surfels, nursery: Nursery, kind: int | tuple[str, float]
) -> Surfels:
    """Scan a plant from above while a neighbour hides parts of it, and take the soil's clearance off its foot."""
    scene = plant
    if rng.random() < 0.4:
        neighbour = nursery.grow(rng, kind, 5000).placed(np.array([rng.uniform(0.3, 0.7), 0, 0])).as_plant(2)
        scene = joined(
            [plant, neighbour[(neighbour.points[:, 0] < plant.points[:, 0].max() + 0.15) & (neighbour.plants == 2)]]
        )
    footprint = 1 / log_uniform(rng, 60, 260)
    scan = viewed(rng, scene, _directions(rng), footprint, footprint * log_uniform(rng, 0.1, 0.9))
    kept = (scan.plants != 2) & ((scan.points[:, 2] > rng.uniform(-0.02, 0.03)) | (scan.organs == NOT_PLANT))
    strangers = (scan.plants == 2) & (scan.organs > STEM) & (scan.points[:, 0] < rng.uniform(-0.3, 0.25))
    # A piece of the neighbour's leaf that was given to this plant stays a leaf of its own.
    scan.organs[strangers] += 1000
    return scan[kept | strangers]


def _directions(rng: np.random.Generator) -> np.ndarray:
    """Return the directions from which a robot that drives along X sees a plant: from above, or from the side."""
    count, side = rng.integers(2, 8), rng.choice([0, 0.55, 0.55, 0.55, 2.5])
    sides = np.resize([side, -side if rng.random() < 0.75 else side], count) + rng.normal(0, 0.08, count)
    return np.column_stack([rng.uniform(-0.7, 0.7, count) * (rng.random() < 0.85), sides, np.ones(count)])


def _soil_patch(rng: np.random.Generator, radius: float) -> Surfels:
    soil = Soil.tilled(rng, radius * np.array([[-1, -1], [1, 1]]), radius / 25, 2, radius * log_uniform(rng, 0.01, 0.1))
    patch = soil.surfels().placed(-soil.under(ORIGIN))
    return patch[np.linalg.norm(patch.points, rng.choice([2, 9]), axis=1) < radius]


def _members(view: View, points: np.ndarray) -> np.ndarray:
    """Return the input point that lies nearest to the middle of each voxel."""
    return group_argmin(np.square(view.local(points) - view.points[view.voxels]).sum(axis=1), view.voxels)
