"""Fits the plausibility model to the shape features of sound and broken plants."""

import numpy as np
import torch
from torch.nn import functional

from plant_perception.learning.plausibility.breaking import FAULTS
from plant_perception.realism.plausibility import LAYERS, Weights, log_odds
from plant_perception.realism.scaling import fit_scaling, scaled

KINDS = ("intact", *FAULTS)
MEMBERS, WIDTH, BATCH = 4, 96, 256
DROPOUT, NOISE = 0.15, 0.15  # of the inputs
FALSE_ALARMS = 0.02  # the share of sound real plants that may be flagged
FOLDS = 3


def fit(features: np.ndarray, kinds: np.ndarray, steps: int = 1500, seed: int = 0) -> Weights:
    """Learn each example's place in KINDS."""
    torch.manual_seed(seed)
    scaling = fit_scaling(features)
    inputs, targets = torch.from_numpy(scaled(features, scaling)), torch.from_numpy(kinds)
    sizes, weights = (features.shape[1], *[WIDTH] * (LAYERS - 1), len(KINDS)), {}
    for layer in range(LAYERS):
        weights[f"weight{layer}"] = torch.randn(MEMBERS, *sizes[layer : layer + 2]) / (2 * sizes[layer] ** 0.5)
        weights[f"bias{layer}"] = torch.zeros(MEMBERS, 1, sizes[layer + 1])
    optimiser = torch.optim.AdamW([values.requires_grad_() for values in weights.values()], weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(inputs), (BATCH,))
        values = functional.dropout(inputs[batch] + NOISE * torch.randn(BATCH, sizes[0]), DROPOUT)
        for layer in range(LAYERS):
            values = (values.relu() if layer else values) @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
        optimiser.zero_grad()
        functional.cross_entropy(values.flatten(0, 1), targets[batch].repeat(MEMBERS)).backward()
        optimiser.step()
        schedule.step()
    halved = {name: values.detach().half().numpy() for name, values in weights.items()}
    return halved | {"scaling": scaling, "offset": np.zeros(1, np.float32)}


def held_out_odds(features: np.ndarray, kinds: np.ndarray, plants: np.ndarray, steps: int = 1500) -> np.ndarray:
    """Return each example's odds under a model that saw nothing of its plant."""
    folds, odds = np.unique(plants, return_inverse=True)[1] % FOLDS, np.empty(len(kinds))
    for unseen in (folds == fold for fold in range(FOLDS)):
        odds[unseen] = log_odds(features[unseen], fit(features[~unseen], kinds[~unseen], steps))
    return odds


def calibrated(weights: Weights, sound_odds: np.ndarray) -> Weights:
    """Shift the odds so that FALSE_ALARMS of these held-out sound plants fall below one half."""
    return weights | {"offset": -np.quantile(sound_odds, [FALSE_ALARMS]).astype(np.float32)}
