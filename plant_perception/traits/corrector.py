"""The network that turns a fitted ribbon into the size of the whole blade, and says how sure it is."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from plant_perception.traits.descriptors import LEAF_FEATURES, SLICE_FEATURES
from plant_perception.traits.ribbon import SLICES

WIDTHS = (64, 96, 128)  # at 32, 16 and 8 slices
HIDDEN = 256
SUMMARY = SLICE_FEATURES + LEAF_FEATURES
READINGS = SUMMARY + 7  # a leaf's summary, and its `Factors`


class Factors(NamedTuple):
    log_factors: Tensor  # (B, 3) on the ribbon's length, width and area
    log_bounds: Tensor  # (B, 3) two standard deviations, relative
    completeness: Tensor  # (B,)


class Along(nn.Module):
    """A residual convolution along the blade, steered by what is known of the whole.

    It is written as matrix products, since convolutions on the CPU are compiled anew for each size of batch.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.convolve = nn.Linear(3 * width, 2 * width)
        self.steer = nn.Linear(2 * width, 2 * width)
        self.mix = nn.Linear(width, width)

    def forward(self, slices: Tensor) -> Tensor:
        normed = self.norm(slices).to(slices.dtype)
        padded = nn.functional.pad(normed, (0, 0, 1, 1))
        local = self.convolve(torch.cat([padded[:, :-2], normed, padded[:, 2:]], dim=2))
        whole = self.steer(torch.cat([normed.mean(1), normed.amax(1)], dim=1))
        values, gates = (local + whole[:, None]).chunk(2, dim=2)
        return slices + self.mix(values * nn.functional.silu(gates))


class RibbonCorrector(nn.Module):
    usual: Tensor
    whitening: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.places = nn.Parameter(0.1 * torch.randn(SLICES, WIDTHS[0]))
        self.embed_slices = nn.Linear(SLICE_FEATURES, WIDTHS[0])
        self.embed_overall = nn.Sequential(nn.Linear(LEAF_FEATURES, 128), nn.SiLU(), nn.Linear(128, WIDTHS[0] + HIDDEN))
        self.levels = nn.ModuleList(
            nn.Sequential(*(Along(width) for _ in range(blocks)))
            for width, blocks in zip(WIDTHS, (2, 2, 1), strict=True)
        )
        self.halvings = nn.ModuleList(nn.Linear(2 * a, b) for a, b in zip(WIDTHS, (*WIDTHS[1:], 128), strict=True))
        self.gather = nn.Linear(128 * SLICES // 8, HIDDEN)
        self.head = nn.Sequential(nn.SiLU(), nn.Linear(HIDDEN, HIDDEN), nn.SiLU())
        self.out = nn.Linear(HIDDEN, 7)
        self.register_buffer("usual", torch.zeros(SUMMARY))
        self.register_buffer("whitening", torch.zeros(SUMMARY, SUMMARY))

    def forward(self, slices: Tensor, overall: Tensor) -> Factors:
        early, late = self.embed_overall(overall).split([WIDTHS[0], HIDDEN], dim=1)
        slices = self.embed_slices(slices) + early[:, None] + self.places.to(early.dtype)
        for level, halving in zip(self.levels, self.halvings, strict=True):
            slices = halving(level(slices).reshape(len(slices), slices.shape[1] // 2, -1))
        hidden = self.head(self.gather(slices.flatten(1)) + late)
        with torch.autocast(hidden.device.type, enabled=False):
            out = self.out(hidden.float())
        return Factors(0.1 * out[:, :3], out[:, 3:6] - 2.5, 0.9 + 0.2 * out[:, 6])

    def widen(self, factors: Tensor) -> None:
        """Scale the bounds of length, width and area."""
        self.out.bias[3:6] += factors.log().to(self.out.bias)

    def strangeness(self, slices: Tensor, overall: Tensor) -> Tensor:
        """Return how far leaves lie from the training data; one in 200 of those lies beyond 1."""
        return ((summarise(slices, overall) - self.usual) @ self.whitening).norm(dim=1)

    def remember(self, slices: Tensor, overall: Tensor) -> None:
        """Take these leaves as the usual ones, by their mean and covariance."""
        summaries = summarise(slices.float(), overall.float())
        variances, axes = torch.linalg.eigh(summaries.T.cov().cpu())
        self.usual, self.whitening = summaries.mean(0), (axes * (variances + 1e-3).rsqrt()).to(summaries.device)
        self.whitening /= self.strangeness(slices.float(), overall.float()).quantile(0.995)


def summarise(slices: Tensor, overall: Tensor) -> Tensor:
    return torch.cat([slices.abs().mean(1), overall], dim=1)
