"""A segmenter is a folder with the weights of its two networks."""

from pathlib import Path

import torch

from plant_perception.errors import InputError
from plant_perception.networks.weights import shared_network
from plant_perception.segmentation.network import Network, Task

SHIPPED = Path(__file__).parents[1] / "weights" / "segmenter"
MEND = "name a folder that `train segmenter` wrote"


def segmenter_folder(setting: str) -> Path:
    """Return the folder that the setting `segmenter` names."""
    folder = Path(setting).expanduser() if setting else SHIPPED
    if not (path := weights_file(folder, "organs")).is_file():
        raise InputError(f"{folder}: there is no segmenter, since {path.name} is missing; {MEND}")
    return folder


def weights_file(folder: Path, task: Task) -> Path:
    return folder / f"{task}.safetensors"


def trained_network(folder: Path, task: Task, device: torch.device) -> Network:
    return shared_network(weights_file(folder, task), MEND, device, Network, task)
