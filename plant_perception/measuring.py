"""From a stretch to its observation. Nothing else is read, so this runs in any order and on any worker."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from plant_perception.config import Settings
from plant_perception.errors import InputError
from plant_perception.model import NOT_PLANT, Leaf, Observation, Plant, PlantCloud, Skeleton, Stretch
from plant_perception.realism.plausibility import judged
from plant_perception.segmentation.scene import Segmentation, segment
from plant_perception.sharing import in_batches, on_threads
from plant_perception.skeleton import skeletonize
from plant_perception.skeleton.architecture import Architecture, describe
from plant_perception.traits.blades import measure_blades
from plant_perception.traits.leaf import split_leaves


def measure(stretch: Stretch, settings: Settings, threads: int = 1) -> Observation:
    """Segment, skeletonize and measure the plants whose stem bases lie in the stretch's core.

    More `threads` share the work on a scene of many plants, and give the same result.
    """
    points = stretch.cloud.points
    if points.shape[1:] != (3,) or not np.isfinite(points).all():
        raise InputError(f"a cloud takes (N, 3) finite points, but these have the shape {points.shape} or hold NaN")
    if (colours := stretch.cloud.colours) is not None and (colours.shape != points.shape or colours.dtype != np.uint8):
        raise InputError(f"a cloud's colours must be {points.shape} uint8, but are {colours.shape} {colours.dtype}")
    if not len(points):
        raise InputError("the cloud has no finite points; check how it was exported")
    with on_threads(threads) as each:
        segmentation = segment(stretch, settings, each)
        clouds = [cloud for _, cloud in segmentation.plants]
        outcomes = in_batches(partial(_measure_plants, settings, stretch), clouds, each)
    return _observation(stretch, segmentation, outcomes)


def _observation(stretch: Stretch, segmentation: Segmentation, outcomes: Sequence[Plant | Exception]) -> Observation:
    """Label the points of the plants that could be measured, and warn of the others."""
    points, colours = stretch.cloud.points, stretch.cloud.colours
    plant_numbers, organs = np.zeros(len(points), np.int32), np.full(len(points), NOT_PLANT, np.int32)
    plants, warnings = [], []
    for (members, cloud), outcome in zip(segmentation.plants, outcomes, strict=True):
        if isinstance(outcome, Plant):
            plants.append(outcome)
            plant_numbers[members], organs[members] = len(plants), cloud.organs
        else:
            warnings.append(f"left out the plant at x={cloud.base[0]:.2f} y={cloud.base[1]:.2f}: {outcome!r}")
    if segmentation.firsts is not None:
        plant_numbers, organs = plant_numbers[segmentation.firsts], organs[segmentation.firsts]
    is_owned = segmentation.owned
    if stretch.repeated is not None:  # of a plant that was passed twice, the study chooses; the soil stays the first
        is_owned = is_owned & ((plant_numbers > 0) | ~stretch.repeated)
    owned = slice(None) if is_owned.all() else is_owned  # a slice spares a copy
    return Observation(
        tuple(plants),
        points[owned],
        plant_numbers[owned],
        organs[owned],
        tuple(warnings),
        None if colours is None else colours[owned],
        stretch.blur,
        stretch.calibrations,
    )


def _measure_plants(settings: Settings, stretch: Stretch, clouds: Sequence[PlantCloud]) -> list[Plant | Exception]:
    """Return each plant, or what went wrong with it, since one bad plant never ends a run."""
    shoots, faults = [], {}
    for index, cloud in enumerate(clouds):
        _refuse_giant(cloud, settings)
        try:
            skeleton = skeletonize(cloud, settings)
            shoots.append((cloud, skeleton, describe(cloud, skeleton)))
        except Exception as error:
            faults[index] = error
    plants = map(judged, _with_traits(shoots, settings, stretch))
    return [faults[index] if index in faults else next(plants) for index in range(len(clouds))]


def _with_traits(
    shoots: Sequence[tuple[PlantCloud, Skeleton, Architecture]], settings: Settings, stretch: Stretch
) -> tuple[Plant, ...]:
    """Measure the blades of all plants in one batch."""
    leaves = [
        leaf
        for plant, _, architecture in shoots
        for leaf in split_leaves(plant.points, plant.organs, [place.attachment for place in architecture.placements])
    ]
    blades = iter(measure_blades(leaves, settings, stretch.voxel_size, stretch.blur))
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
