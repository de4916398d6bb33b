"""The network that moves points around a skeleton into a leaf (Roggiolani et al. 2025)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from plant_perception.networks.kpconv import UNet
from plant_perception.networks.pyramid import Pyramid, build_pyramid, moved, stack
from plant_perception.synthesis.leaves.skeletons import FEATURES, POINTS, LeafSkeleton, surround

WIDTHS = (48, 64, 96)
STYLE = 8


@dataclass(frozen=True)
class Seeds:
    """A batch of skeletons with their Gaussian points; see `skeletons.surround`."""

    pyramid: Pyramid
    points: Tensor  # (B, POINTS, 3)
    features: Tensor  # (B, POINTS, FEATURES)
    guesses: Tensor  # (B, POINTS, 3)
    breadths: Tensor  # (B, 1, 1)

    @property
    def on_skeleton(self) -> Tensor:
        return self.features[..., 0]

    @property
    def on_petiole(self) -> Tensor:
        return self.features[..., 1]


def sow(skeletons: Sequence[LeafSkeleton], rng: np.random.Generator, device: torch.device) -> Seeds:
    points, features, guesses = map(np.stack, zip(*(surround(one, rng) for one in skeletons), strict=True))
    breadths = np.array([one.breadth for one in skeletons], np.float32)[:, None, None]
    spaced = (points + guesses) / np.sqrt(breadths / POINTS)  # neighbours on the blade, not in the Gaussian
    pyramid = stack([build_pyramid(one, len(WIDTHS)) for one in spaced])
    tensors = [torch.from_numpy(one).to(device) for one in (points, features, guesses, breadths)]
    return Seeds(moved(pyramid, device), *tensors)


class LeafEncoder(nn.Module):
    """Embeds (B, N, 3) posed leaves, whatever the order of their points."""

    def __init__(self, outputs: int = 16, width: int = 128) -> None:
        super().__init__()
        self.lift = nn.Sequential(nn.Linear(3, 64), nn.GELU(), nn.Linear(64, width), nn.GELU())
        self.pool = nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width), nn.GELU(), nn.Linear(width, outputs))

    def forward(self, points: Tensor) -> Tensor:
        centred = (points - points.new_tensor([0.45, 0, 0.08])) * points.new_tensor([5, 10, 10])
        return self.pool(self.lift(centred).mean(1))


class Generator(nn.Module):
    """A skeleton says nothing of outline, twist or ruffles, so a style does: a real leaf's, or a random one."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(FEATURES + STYLE, 3, WIDTHS, blocks=1)
        self.stylist = nn.Sequential(LeafEncoder(STYLE), nn.BatchNorm1d(STYLE, affine=False))

    def forward(self, seeds: Seeds, styles: Tensor) -> Tensor:
        """Return each point's (B, POINTS, 3) offset, given (B, STYLE) standard normal styles."""
        features = torch.cat([seeds.features, styles[:, None].expand(-1, POINTS, -1)], dim=2)
        out = self.unet(features.flatten(0, 1), seeds.pyramid).view(-1, POINTS, 3)
        return seeds.guesses + 0.05 * seeds.breadths.sqrt() * out
