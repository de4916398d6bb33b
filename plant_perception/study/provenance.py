"""The name under which a study records what measured a visit."""

from plant_perception.config import Settings
from plant_perception.segmentation.models import segmenter_digest
from plant_perception.traits.blades import model_name


def describe_models(settings: Settings) -> str:
    """Name the estimator and the segmenter, with digests of their weights. Raises InputError if one is unusable."""
    names = [model_name(settings), *(["organs given"] if settings.organs else [])]
    if not (settings.organs and settings.single_plant):  # a scene's plants are parted even where its organs are given
        names.append(f"segmenter {segmenter_digest(settings.segmenter)}")
    return "; ".join(names)
