"""Training the learned correction on scans of leaves whose size is known."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from plant_perception.learning.leaves.schedule import Budget, optimise
from plant_perception.synthesis.leaves.scanning import LeafScan
from plant_perception.traits.corrector import RibbonCorrector
from plant_perception.traits.descriptors import describe, reflections
from plant_perception.traits.ribbon import fit_ribbon

COVERAGE = 0.925  # of the simulated scans by two standard deviations; they hold more of cleaner ones
EPOCHS = 30
MOST_APART = 8000  # examples that are not trained on, but set the width of the bounds
FEWEST_TO_CALIBRATE = 10_000  # examples; fewer say too little of what is rare


class Examples(NamedTuple):
    slices: Tensor  # half precision, since a million of them are held
    overall: Tensor
    log_factors: Tensor  # (N, 3) from the ribbon's size to the true one
    completeness: Tensor

    def to(self, device: torch.device) -> "Examples":
        return Examples(*(column.to(device) for column in self))


def examples_of(scans: Iterable[LeafScan]) -> Examples:
    rows = []
    for one in scans:
        found = describe(fit_ribbon(one.leaf))
        log_factors = np.log(one.size / found.size).astype(np.float32)
        rows.append((found.slices.astype(np.float16), found.overall, log_factors, np.float32(one.completeness)))
    return Examples(*(torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)))


def joined(parts: Sequence[Examples]) -> Examples:
    return Examples(*map(torch.cat, zip(*parts, strict=True)))


def bound_loss(misses: Tensor, log_bounds: Tensor, coverage: float) -> Tensor:
    """Return the pinball loss, which is least where the bounds hold that share of the misses, given as log factors."""
    excess = (misses.detach().expm1().abs() + 1e-4).log() - log_bounds
    return torch.maximum(coverage * excess, (coverage - 1) * excess).mean()


def train_corrector(
    corrector: RibbonCorrector, examples: Examples, budget: Budget, rate: float, batch: int, bfloat16: bool = False
) -> int:
    """Train in place, on the device of the examples, until the time or the epochs run out. Return the steps."""
    device, apart = examples.slices.device, min(len(examples.slices) // 10, MOST_APART)
    mirrors = [torch.from_numpy(matrices).to(device) for matrices in reflections()]

    def loss() -> Tensor:
        chosen = torch.randint(apart, len(examples.slices), (batch,), device=device)
        slices, overall, log_factors, completeness = (column[chosen] for column in examples)
        slices, overall = (
            (features.float().view(4, -1, features.shape[-1]) @ matrices).view(features.shape)
            for features, matrices in zip((slices, overall), mirrors, strict=True)
        )
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            found = corrector(slices, overall)
        misses = log_factors - found.log_factors
        # Absolute errors aim at the median, so that the chance of a hidden tip does not lengthen every whole leaf.
        # Weighting by confidence keeps hopeless scans from drowning out the last percent of the good ones.
        size_loss = (misses.abs() * (-0.6 * found.log_bounds.detach().clamp(-4.5, 0)).exp()).mean()
        return (
            size_loss
            + bound_loss(misses, found.log_bounds, COVERAGE)
            + (found.completeness - completeness).abs().mean()
        )

    steps = optimise(corrector.to(device), loss, budget, rate, EPOCHS * len(examples.slices) / batch)
    if len(examples.slices) >= FEWEST_TO_CALIBRATE:
        # The bounds of what it has trained on are too tight.
        overshoots = errors_of(corrector, Examples(*(column[:apart] for column in examples)))[1]
        corrector.widen(torch.from_numpy(np.quantile(overshoots, COVERAGE, axis=0)))
        some = torch.randperm(len(examples.slices), device=device)[:100_000]
        corrector.remember(examples.slices[some], examples.overall[some])
    return steps


@torch.no_grad()
def errors_of(corrector: RibbonCorrector, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 3) relative errors of length, width and area, and the same as shares of their bounds."""
    errors, overshoots = [], []
    for slices, overall, log_factors, _ in zip(*(column.split(1024) for column in examples), strict=True):
        found = corrector(slices.float(), overall)
        errors.append((found.log_factors - log_factors).expm1().abs())
        overshoots.append((log_factors - found.log_factors).expm1().abs() / found.log_bounds.exp())
    return torch.cat(errors).cpu().numpy(), torch.cat(overshoots).cpu().numpy()
