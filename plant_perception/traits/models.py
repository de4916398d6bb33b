"""A leaf model is a folder: the corrector's weights, the generators', and the other estimators' parameters."""

from collections.abc import Callable
from pathlib import Path

import torch

from plant_perception.errors import InputError
from plant_perception.networks.weights import Module, save_weights, shared_network

SHIPPED = Path(__file__).resolve().parents[1] / "weights" / "leaves"
MEND = "copy the leaf model's whole folder, or run `plant-perception adapt` again"


def model_folder(setting: str) -> Path:
    """Return the folder that the setting `leaf_model` names."""
    folder = Path(setting).expanduser() if setting else SHIPPED
    if not (folder / "corrector.safetensors").is_file():
        raise InputError(f"{folder} is no leaf model; give a folder that `plant-perception adapt` has finished")
    return folder


def leaf_network(make: Callable[[], Module], folder: Path, name: str, device: torch.device) -> Module:
    return shared_network(folder / f"{name}.safetensors", MEND, device, make)


def save_leaf_network(network: torch.nn.Module, folder: Path, name: str) -> None:
    save_weights(network, folder / f"{name}.safetensors")
