"""A leaf model is a folder: the corrector's weights, the generators', and the other estimators' parameters."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from plant_perception.errors import InputError
from plant_perception.io.writing import replacing

if TYPE_CHECKING:
    import torch

SHIPPED = Path(__file__).resolve().parents[1] / "weights" / "leaves"
Network = TypeVar("Network", bound="torch.nn.Module")


def model_folder(setting: str) -> Path:
    """Return the folder that the setting `leaf_model` names."""
    folder = Path(setting).expanduser() if setting else SHIPPED
    if not (folder / "corrector.safetensors").is_file():
        raise InputError(f"{folder} is no leaf model; give a folder that `plant-perception adapt` has finished")
    return folder


def load_network(make: Callable[[], Network], folder: Path, name: str, device: "torch.device") -> Network:
    """Return a network for inference. It is shared between callers, so train a copy."""
    path = folder / f"{name}.safetensors"
    try:
        return _load(make, path, path.stat().st_mtime_ns, device)
    except OSError as error:
        raise InputError(f"{path} can't be read ({error.strerror}); copy the leaf model's whole folder") from error


@lru_cache(maxsize=8)
def _load(make: Callable[[], Network], path: Path, version: int, device: "torch.device") -> Network:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    network = make()
    try:
        network.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"{path} is damaged or from another version; run `plant-perception adapt` again") from error
    return network.to(device).eval().requires_grad_(False)


def save_network(network: "torch.nn.Module", folder: Path, name: str) -> None:
    """Write the weights in half precision."""
    from safetensors.torch import save

    weights = dict(network.named_parameters())
    state = {key: (value.half() if key in weights else value) for key, value in network.state_dict().items()}
    with replacing(folder / f"{name}.safetensors") as scratch:
        scratch.write_bytes(save({key: value.cpu().contiguous() for key, value in state.items()}))
