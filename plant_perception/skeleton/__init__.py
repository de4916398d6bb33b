"""The rooted tree of a plant's axes, and the architecture that is read from it."""

from plant_perception.config import SkeletonSettings
from plant_perception.model import PlantCloud, Skeleton


def skeletonize(plant: PlantCloud, settings: SkeletonSettings) -> Skeleton:
    """Extract the skeleton by the method that `settings.skeleton_method` names."""
    if settings.skeleton_method == "pandey":
        from plant_perception.skeleton.pandey import extract
    else:
        from plant_perception.skeleton.axes import extract
    return extract(plant)
