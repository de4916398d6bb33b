"""Skeletons of sound and broken plants, as the product would extract them."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from plant_perception.config import Settings
from plant_perception.learning.plausibility.breaking import FAULTS, Specimen, dissect, intact
from plant_perception.model import STEM, Cloud, PlantCloud, Skeleton, Stretch
from plant_perception.segmentation.scene import segment
from plant_perception.skeleton import skeletonize
from plant_perception.synthesis.forms import FORMS
from plant_perception.synthesis.scans import holed, noisy, viewed
from plant_perception.synthesis.species import SEASON
from plant_perception.synthesis.surfels import from_shoot, spacing_for

SETTINGS = Settings(single_plant=True, device="cpu")
BY_PANDEY = SETTINGS.model_copy(update={"skeleton_method": "pandey"})
POINTS = (2000, 7000)  # the least and most to which a training example is thinned


def plant_of(cloud: Cloud, settings: Settings = SETTINGS) -> PlantCloud | None:
    """Return the one plant in a cloud, with its organs as given, or else as the segmenter finds them."""
    plants = segment(Stretch(cloud), settings).plants
    return plants[0][1] if plants else None


def skeleton_of(cloud: Cloud, settings: Settings = SETTINGS) -> Skeleton | None:
    plant = plant_of(cloud, settings)
    return skeletonize(plant, settings) if plant else None


def specimen_of(cloud: Cloud) -> Specimen:
    plant = plant_of(cloud)
    assert plant is not None
    return dissect(plant, skeletonize(plant, SETTINGS))


def simulated_scan(rng: np.random.Generator, species: str, age: float | None = None) -> Cloud:
    """Scan a simulated plant: from all sides, or only from above as a robot does."""
    shoot = FORMS[species](int(rng.integers(2**31)), age or rng.uniform(8, SEASON))
    spacing = spacing_for(shoot, 8000)
    scan = from_shoot(shoot, spacing)
    if rng.random() < 0.5:
        ways = np.column_stack([rng.normal(0, 0.8, (4, 2)), np.ones(4)])
        scan = viewed(rng, scan, ways, max(spacing, scan.size / 300), spacing * rng.uniform(0.1, 0.6))
    else:
        scan = holed(rng, noisy(rng, scan, spacing * rng.uniform(0.05, 0.5)), int(rng.integers(4)), 0.06 * scan.size)
    return Cloud(scan.points.astype(float), scan.organs)


def examples(
    rng: np.random.Generator, kin: Sequence[Specimen], segmented: float, varied: bool = True
) -> Iterator[tuple[int, str, Skeleton]]:
    """Yield a plant's index, `intact` or a fault's name, and the skeleton, for plants that could be neighbours.

    The share `segmented` loses its labels and goes through the segmenter. Varied plants are tilted, stretched and
    thinned, come twice intact, and now and then get the other method's skeleton.
    """
    for index, plant in enumerate(kin):
        for name, treatment in [*[("intact", intact)] * (1 + varied), *FAULTS.items()]:
            if name in ("displaced", "scrambled") and not len(plant.joints):
                continue  # a bare stem has nothing to move
            cloud = treatment(rng, plant, kin[int(rng.integers(len(kin)))])
            cloud = _varied(rng, cloud) if varied else cloud
            settings = BY_PANDEY if varied and rng.random() < 0.04 else SETTINGS
            if skeleton := skeleton_of(Cloud(cloud.points) if rng.random() < segmented else cloud, settings):
                yield index, name, skeleton


def _varied(rng: np.random.Generator, cloud: Cloud) -> Cloud:
    assert cloud.organs is not None
    kept = rng.permutation(len(cloud.points))[: rng.integers(*POINTS)]
    if rng.random() < 0.2:  # a field hides the foot of the stem
        heights = cloud.points[kept, 2]
        kept = kept[(cloud.organs[kept] != STEM) | (heights > rng.uniform(0, 0.2) * heights.max())]
    tilt = Rotation.from_rotvec([*rng.normal(0, 0.09, 2), 0])
    return Cloud(tilt.apply(cloud.points[kept] * np.exp(rng.normal(0, [0.1, 0.1, 0.2]))), cloud.organs[kept])
