"""Where networks run."""

import torch

from plant_perception.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """Return the device that the `device` setting asks for: auto, cpu or cuda."""
    # Until it is asked, a new thread multiplies its first matrices on all cores, which rounds differently.
    torch.get_num_threads()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("the setting `device` is cuda, but PyTorch finds no CUDA GPU; set it to auto or cpu")
    return torch.device(name)
