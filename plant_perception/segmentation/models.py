"""A segmenter is a folder with the weights of its two networks."""

from pathlib import Path
from typing import get_args

import torch

from plant_perception.networks.weights import digest_of, shared_network
from plant_perception.segmentation.network import Network, Task

SHIPPED = Path(__file__).parents[1] / "weights" / "segmenter"
MEND = "name a folder that `train segmenter` wrote"


def segmenter_folder(setting: str) -> Path:
    """Return the folder that the setting `segmenter` names."""
    return Path(setting).expanduser() if setting else SHIPPED


def segmenter_digest(setting: str) -> str:
    """Return a digest of the segmenter's weights. Raises InputError if they are the user's, and unusable."""
    folder, tasks = segmenter_folder(setting), sorted(get_args(Task))
    for task in tasks if setting else ():
        trained_network(folder, task, torch.device("cpu"))  # CUDA would not survive the workers' fork
    return digest_of(*(weights_file(folder, task) for task in tasks))


def weights_file(folder: Path, task: Task) -> Path:
    return folder / f"{task}.safetensors"


def trained_network(folder: Path, task: Task, device: torch.device) -> Network:
    return shared_network(weights_file(folder, task), MEND, device, Network, task)
