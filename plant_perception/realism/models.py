"""The files of networks that were trained on a user's votes."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from plant_perception.errors import InputError
from plant_perception.io.writing import replacing
from plant_perception.realism.feature_network import FeatureNetwork
from plant_perception.realism.image_network import ImageNetwork


def save_network(path: Path, network: FeatureNetwork | ImageNetwork) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(save({name: values.cpu().contiguous() for name, values in network.state_dict().items()}))


def load_network(path: Path) -> FeatureNetwork | ImageNetwork:
    try:
        state = load_file(path)
        network = ImageNetwork(len(state["trunk.0.0.weight"])) if "camera" in state else FeatureNetwork()
        network.load_state_dict(state)
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{path}: this is no realism model. Name a file that `realism train` wrote, or a new one to train."
        ) from error
    return network
