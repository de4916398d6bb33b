"""The files of networks that were trained on a user's votes."""

from pathlib import Path

from plant_perception.networks.weights import load_weights, save_weights
from plant_perception.realism.feature_network import FeatureNetwork
from plant_perception.realism.image_network import ImageNetwork

MEND = "name a realism model that `realism train` wrote"

Predictor = FeatureNetwork | ImageNetwork


def save_predictor(path: Path, network: Predictor) -> None:
    save_weights(network, path, halved=False)


def load_predictor(path: Path) -> Predictor:
    return load_weights(path, MEND, _untrained)


def _untrained(state: dict) -> Predictor:
    return ImageNetwork(len(state["trunk.0.0.weight"])) if "camera" in state else FeatureNetwork()
