"""How likely a skeleton is to be that of one whole plant, rather than of a reconstruction gone wrong."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from plant_perception.model import Plant, Skeleton
from plant_perception.realism.features import shape_features
from plant_perception.realism.scaling import scaled

SHIPPED = Path(__file__).parents[1] / "weights" / "plausibility.safetensors"
FLAG, DOUBTFUL = "implausible", 0.5
LAYERS = 3

Weights = dict[str, np.ndarray]


def judged(plant: Plant) -> Plant:
    """Return the plant with its plausibility, and with a flag if that is low."""
    value = plausibility_of(plant.skeleton)
    flags = tuple(flag for flag in plant.flags if flag != FLAG) + (FLAG,) * (value < DOUBTFUL)
    return replace(plant, plausibility=value, flags=flags)


def plausibility_of(skeleton: Skeleton) -> float:
    """Return a number from 0 to 1, which depends on neither the plant's size nor its turn about Z."""
    if not np.isfinite(skeleton.nodes).all():
        return 0.0
    return float(0.5 + 0.5 * np.tanh(log_odds(shape_features(skeleton)[None], _shipped())[0] / 2))


def log_odds(features: np.ndarray, weights: Weights) -> np.ndarray:
    """Return the (N,) odds of being intact, averaged over a few small networks that each name the fault."""
    values = scaled(features, weights["scaling"])
    for layer in range(LAYERS):
        values = (np.maximum(values, 0) if layer else values) @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
    return (values[..., 0] - np.logaddexp.reduce(values[..., 1:], axis=-1)).mean(axis=0) + weights["offset"]


@cache
def _shipped() -> Weights:
    return {name: values.astype(np.float32) for name, values in load_file(SHIPPED).items()}
