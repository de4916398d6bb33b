"""The name under which a study records what measured a visit."""

from plant_perception.config import Settings
from plant_perception.networks.weights import digest_of
from plant_perception.segmentation.models import segmenter_folder
from plant_perception.traits import model_name


def describe_models(settings: Settings) -> str:
    """Name the estimator and the segmenter, with digests of their weights. Raises InputError if one is missing."""
    if settings.organs:
        return f"{model_name(settings)}; organs given"
    weights = sorted(segmenter_folder(settings.segmenter).glob("*.safetensors"))
    return f"{model_name(settings)}; segmenter {digest_of(*weights)}"
