"""From a cloud to plants and their organs."""

import numpy as np

from plant_perception.model import STEM, Cloud, PlantCloud
from plant_perception.segmentation.base import stem_base


def segment(cloud: Cloud, settings: object) -> list[tuple[np.ndarray, PlantCloud]]:
    assert cloud.organs is not None, "the segmenter is not trained yet"
    members = np.flatnonzero(cloud.organs >= STEM)
    points = cloud.points[members]
    organs = np.unique(np.append(cloud.organs[members], STEM), return_inverse=True)[1][:-1].astype(np.int32)
    base = stem_base(points, organs)
    return [(members, PlantCloud(base, (points - base).astype(np.float32), organs))]
