"""Training the learned correction on scans of leaves whose size is known."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from plant_perception.learning.leaves.schedule import Budget, optimise
from plant_perception.synthesis.leaves.scanning import LeafScan
from plant_perception.traits.corrector import Corrector
from plant_perception.traits.descriptors import describe
from plant_perception.traits.ribbon import fit_ribbon

COVERAGE = 0.954  # of two standard deviations
FEWEST_TO_REMEMBER = 4000  # examples; fewer say too little of what is rare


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


def train_corrector(
    corrector: Corrector, examples: Examples, budget: Budget, rate: float, batch: int, epochs: float = 60
) -> int:
    """Train in place, on the device of the examples, for the time or the epochs. Return the number of steps."""
    device = examples.slices.device

    def loss() -> Tensor:
        chosen = torch.randint(len(examples.slices), (batch,), device=device)
        slices, overall, log_factors, completeness = (column[chosen] for column in examples)
        with torch.autocast("cuda", torch.bfloat16, enabled=device.type == "cuda"):
            found = corrector(slices.float(), overall)
        misses = log_factors - found.log_factors
        # Absolute errors aim at the median, so that the chance of a hidden tip does not lengthen every whole leaf.
        # Weighting by confidence keeps hopeless scans from drowning out the last percent of the good ones.
        size_loss = (misses.abs() * (-0.6 * found.log_bounds.detach().clamp(-4.5, 0)).exp()).mean()
        excess = (misses.detach().expm1().abs() + 1e-4).log() - found.log_bounds
        bound_loss = torch.maximum(COVERAGE * excess, (COVERAGE - 1) * excess).mean()
        return size_loss + bound_loss + (found.completeness - completeness).abs().mean()

    steps = optimise(corrector.to(device), loss, budget, rate, epochs * len(examples.slices) / batch)
    if len(examples.slices) >= FEWEST_TO_REMEMBER:
        some = torch.randperm(len(examples.slices), device=device)[:100_000]
        corrector.remember(examples.slices[some], examples.overall[some])
    return steps


@torch.no_grad()
def errors_of(corrector: Corrector, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 3) relative errors of length, width and area, and whether each lies within two deviations."""
    errors, covered = [], []
    for slices, overall, log_factors, _ in zip(*(column.split(1024) for column in examples), strict=True):
        found = corrector(slices.float(), overall)
        errors.append((found.log_factors - log_factors).expm1().abs())
        covered.append((log_factors - found.log_factors).expm1().abs() <= found.log_bounds.exp())
    return torch.cat(errors).cpu().numpy(), torch.cat(covered).cpu().numpy()
