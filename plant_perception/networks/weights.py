"""A network's weights as a safetensors file. `mend` tells the user how to get a file that can be used."""

import hashlib
from collections.abc import Callable, Hashable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from plant_perception.errors import InputError
from plant_perception.io.writing import replacing

FORMAT = "1"  # also of a file that names none

Module = TypeVar("Module", bound=nn.Module)


def save_weights(network: nn.Module, path: Path, halved: bool = True) -> None:
    """Write the weights; if `halved`, the learned matrices in half precision."""
    matrices = {name for name, values in network.named_parameters() if halved and values.ndim > 1}
    state = {name: values.half() if name in matrices else values for name, values in network.state_dict().items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save({name: one.cpu().contiguous() for name, one in state.items()}, {"format": FORMAT}))


def load_weights(path: Path, mend: str, make: Callable[[dict[str, Tensor]], Module]) -> Module:
    """Fill the network that `make` builds for the file's tensors."""
    try:
        with safe_open(path, "pt") as file:
            if (file.metadata() or {}).get("format", FORMAT) != FORMAT:
                raise InputError(f"{path} is from a later release; upgrade plant-perception")
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        network = make(state)
        network.load_state_dict(state)
    except OSError as error:
        raise InputError(f"{path} can't be read; check its path, or {mend}") from error
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or another kind of model; {mend}") from error
    if not all(values.isfinite().all() for values in network.parameters()):
        raise InputError(f"{path} is damaged, or its training diverged; {mend}")
    return network


def shared_network(
    path: Path, mend: str, device: torch.device, make: Callable[..., Module], *arguments: Hashable
) -> Module:
    """Return `make(*arguments)` for inference, read once for each version of its file. To train it, take a copy."""
    return _shared(path, path.stat().st_mtime_ns if path.is_file() else 0, mend, device, make, arguments)


def digest_of(*paths: Path) -> str:
    """Return a short name for the content of a model's files."""
    return _digest(*((path, path.stat().st_mtime_ns) for path in paths))


@lru_cache(maxsize=8)
def _digest(*versions: tuple[Path, int]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path, _ in versions)).hexdigest()[:8]


@lru_cache(maxsize=12)
def _shared(
    path: Path, version: int, mend: str, device: torch.device, make: Callable[..., Module], arguments: tuple
) -> Module:
    return load_weights(path, mend, lambda _: make(*arguments)).to(device).eval().requires_grad_(False)
