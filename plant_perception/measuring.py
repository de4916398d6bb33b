"""From a stretch to its observation. Nothing else is read, so this runs in any order and on any worker."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.model import NOT_PLANT, Leaf, Observation, Plant, PlantCloud, Skeleton, Stretch
from plant_perception.realism.plausibility import judged
from plant_perception.segmentation.scene import segment
from plant_perception.skeleton import skeletonize
from plant_perception.skeleton.architecture import Architecture, describe
from plant_perception.traits import leaves_of, measure_blades


def measure(stretch: Stretch, settings: Settings) -> Observation:
    """Segment, skeletonize and measure the plants whose stem bases lie in the stretch's core."""
    points = stretch.cloud.points
    if points.shape[1:] != (3,) or not np.isfinite(points).all():
        raise InputError(f"a cloud takes (N, 3) finite points, but these have the shape {points.shape} or hold NaN")
    if not len(points):
        raise InputError("the cloud has no finite points; check how it was exported")
    plant_numbers, organs = np.zeros(len(points), np.int32), np.full(len(points), NOT_PLANT, np.int32)
    segmentation, shoots, warnings = segment(stretch, settings), [], []
    for members, plant in segmentation.plants:
        _refuse_giant(plant, settings)
        try:
            skeleton = skeletonize(plant, settings)
            shoots.append((plant, skeleton, describe(plant, skeleton)))
        except Exception as error:  # one bad plant never ends a run
            warnings.append(f"left out the plant at x={plant.base[0]:.2f} y={plant.base[1]:.2f}: {error!r}")
            continue
        plant_numbers[members], organs[members] = len(shoots), plant.organs
    plants, owned = tuple(map(judged, _with_traits(shoots, settings, stretch.voxel_size))), segmentation.owned
    return Observation(plants, points[owned], plant_numbers[owned], organs[owned], tuple(warnings))


def _with_traits(
    shoots: Sequence[tuple[PlantCloud, Skeleton, Architecture]], settings: Settings, voxel_size: float
) -> tuple[Plant, ...]:
    """Measure the blades of all plants in one batch."""
    leaves = [
        leaf
        for plant, _, architecture in shoots
        for leaf in leaves_of(plant.points, plant.organs, [place.attachment for place in architecture.placements])
    ]
    blades = iter(measure_blades(leaves, settings, voxel_size))
    return tuple(
        Plant(
            base=plant.base,
            height_m=_height(plant),
            stem_length_m=architecture.stem_length_m,
            skeleton=skeleton,
            leaves=tuple(map(Leaf, islice(blades, len(architecture.placements)), architecture.placements)),
            forks=tuple(architecture.forks),
            flags=plant.flags,
        )
        for plant, skeleton, architecture in shoots
    )


def _height(plant: PlantCloud) -> float:
    return max(float(np.quantile(plant.points[:, 2], 0.9995)), 0.0)  # past a stray point or two


def _refuse_giant(plant: PlantCloud, settings: Settings) -> None:
    if (height := _height(plant)) > settings.max_plant_height:
        raise InputError(
            f"a plant is {height:.1f} m tall; if the file is not in metres, give --units mm or --units cm, "
            f"and if it is, raise the setting max_plant_height (now {settings.max_plant_height:g} m)"
        )
