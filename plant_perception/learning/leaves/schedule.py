"""Optimising for a given time, which suits a robot's small GPU and a server's large one alike."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from plant_perception.learning.muon import Muon


@dataclass(frozen=True)
class Budget:
    """A time allowance. `on_progress` hears the share that is spent, and may raise to stop the work."""

    seconds: float
    on_progress: Callable[[float], None] = lambda share: None

    def part(self, spent: float, share: float) -> "Budget":
        """Return a share of this allowance, which begins when `spent` of it is gone."""
        return Budget(self.seconds * share, lambda within: self.on_progress(spent + share * within))

    def shares(self) -> Iterator[float]:
        """Yield the share spent, at least once, until the time is up."""
        start, share = time.monotonic(), 0.0
        while share < 1:
            self.on_progress(share)
            yield share
            share = (time.monotonic() - start) / max(self.seconds, 1e-9)


@contextmanager
def training(network: nn.Module) -> Iterator[None]:
    network.train().requires_grad_(True)
    try:
        with torch.enable_grad():
            yield
    finally:
        network.eval().requires_grad_(False)


def optimise(
    network: nn.Module, loss: Callable[[], Tensor], budget: Budget, rate: float, most_steps: float = math.inf
) -> int:
    """Minimise the loss at a rate that warms up and then fades out. Return the number of steps."""
    steps = 0
    with training(network):
        matrices = [one for one in network.parameters() if one.ndim == 2 and min(one.shape) >= 16]
        others = [one for one in network.parameters() if all(one is not matrix for matrix in matrices)]
        optimisers = (Muon(matrices), torch.optim.AdamW(others, betas=(0.9, 0.98), fused=others[0].is_cuda))
        for steps, share in enumerate(budget.shares(), 1):
            network.zero_grad()
            loss().backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            fading = min(1.5 * (1 - max(share, steps / (most_steps + 1))), 1)
            for optimiser in optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = rate * min(steps / 30, 1) * fading
                optimiser.step()
            if steps >= most_steps:
                break
    return steps
