"""The name under which a study records what measured a visit."""

import hashlib
from functools import lru_cache
from pathlib import Path

from plant_perception.config import Settings
from plant_perception.segmentation.models import segmenter_folder
from plant_perception.traits import model_name


def describe_models(settings: Settings) -> str:
    """Name the estimator and the segmenter, with digests of their weights. Raises InputError if one is missing."""
    if settings.organs:
        return f"{model_name(settings)}; organs given"
    weights = sorted(segmenter_folder(settings.segmenter).glob("*.safetensors"))
    return f"{model_name(settings)}; segmenter {_digest(*((path, path.stat().st_mtime_ns) for path in weights))}"


@lru_cache(maxsize=4)
def _digest(*versions: tuple[Path, int]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path, _ in versions)).hexdigest()[:8]
