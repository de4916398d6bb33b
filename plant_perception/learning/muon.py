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
        # Matrices are handled in batches, padded with zeros: on a GPU all in one, since there each call costs most.
        alike = defaultdict(list)
        for matrix in matrices:
            alike[matrix.is_cuda or matrix.shape].append(matrix)
        super().__init__([{"params": group} for group in alike.values()], {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices, rate = group["params"], group["lr"]
            gradients = matrices[0].new_zeros(
                len(matrices), *map(max, zip(*(one.shape for one in matrices), strict=True))
            )
            slots = [slot[: one.shape[0], : one.shape[1]] for slot, one in zip(gradients, matrices, strict=True)]
            torch._foreach_copy_(slots, [one.grad for one in matrices])
            state = self.state[matrices[0]]
            state["momentum"] = state.get("momentum", gradients).lerp(gradients, 1 - MOMENTUM)
            gradients.copy_(_orthogonalised(gradients.lerp(state["momentum"], MOMENTUM)))
            torch._foreach_mul_(matrices, 1 - rate * WEIGHT_DECAY)
            for matrix, slot in zip(matrices, slots, strict=True):
                matrix.sub_(slot, alpha=0.2 * rate * max(matrix.shape) ** 0.5)


def _orthogonalised(batch: Tensor) -> Tensor:
    """Bring the singular values of (B, M, N) matrices near to 1 by Newton-Schulz steps."""
    if batch.shape[1] > batch.shape[2]:
        return _orthogonalised(batch.mT).mT
    batch = batch / (batch.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = batch @ batch.mT
        batch = torch.baddbmm(batch, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), batch, beta=3.4445)
    return batch
