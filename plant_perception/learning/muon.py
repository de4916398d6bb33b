"""Muon (Jordan et al. 2024), which takes a small network as far as AdamW in a fraction of the steps."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.95
WEIGHT_DECAY = 0.03


class Muon(torch.optim.Optimizer):
    """Steps each matrix along its orthogonalised momentum, scaled so that AdamW's learning rates serve.

    PyTorch has its own from 2.9 on, which is newer than robots have, and handles one matrix at a time.
    """

    def __init__(self, matrices: Iterable[Tensor]) -> None:
        alike = defaultdict(list)
        for matrix in matrices:
            alike[matrix.shape].append(matrix)
        super().__init__([{"params": group} for group in alike.values()], {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices, rate = group["params"], group["lr"]
            gradients = torch.stack([matrix.grad for matrix in matrices])
            momentum = self.state[matrices[0]].setdefault("momentum", gradients).lerp_(gradients, 1 - MOMENTUM)
            steps = _orthogonalised(gradients.lerp(momentum, MOMENTUM)) * (0.2 * rate * max(matrices[0].shape) ** 0.5)
            for matrix, step in zip(matrices, steps, strict=True):
                matrix.mul_(1 - rate * WEIGHT_DECAY).sub_(step)


def _orthogonalised(batch: Tensor) -> Tensor:
    """Bring the singular values of (B, M, N) matrices near to 1 by Newton-Schulz steps."""
    if batch.shape[1] > batch.shape[2]:
        return _orthogonalised(batch.mT).mT
    batch = batch / (batch.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = batch @ batch.mT
        batch = torch.baddbmm(batch, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), batch, beta=3.4445)
    return batch
