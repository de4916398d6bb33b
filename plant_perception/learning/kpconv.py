"""A compact U-Net of kernel point convolutions (Thomas et al. 2019)."""

from collections.abc import Sequence
from itertools import pairwise, product

import torch
from torch import Tensor, nn

from plant_perception.learning.pyramid import NEIGHBOURS, Level, Pyramid

GOLDEN = (1 + 5**0.5) / 2
ICOSAHEDRON = torch.stack(
    [torch.tensor([0, a, b * GOLDEN]).roll(shift) for a, b, shift in product((-1, 1), (-1, 1), range(3))]
)
KERNEL = torch.cat([torch.zeros(1, 3), nn.functional.normalize(ICOSAHEDRON) * 1.4])  # in units of a level's spacing
KERNEL_REACH = 1.5
HORIZON = 2.6  # neighbours are drawn in to within this, so that the kernel still feels those across a gap


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """Return `values[indices]`, by a path that is much faster on the CPU."""
    return values.index_select(0, indices.flatten()).view(*indices.shape, values.shape[1])


def neighbour_offsets(level: Level, spacing: float) -> Tensor:
    """Return the (N, NEIGHBOURS, 3) ways from each point to its neighbours, shortened to within HORIZON."""
    offsets = (gather(level.points, level.neighbours) - level.points[:, None]) / spacing
    return offsets * torch.rsqrt(1 + offsets.square() @ offsets.new_full((3, 1), HORIZON**-2))


def kernel_influence(offsets: Tensor, kernel: Tensor) -> Tensor:
    """Return the (N, kernel points, NEIGHBOURS) weights 1 - (distance / KERNEL_REACH)², or 0 beyond that reach."""
    terms = torch.cat([offsets, offsets.square()], dim=2)
    factors = torch.cat([2 * kernel, -torch.ones_like(kernel)], dim=1) / KERNEL_REACH**2
    return nn.functional.linear(terms, factors, 1 - kernel.square().sum(1) / KERNEL_REACH**2).relu_().transpose(1, 2)


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


class Block(nn.Module):
    """A residual bottleneck around one kernel point convolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = max(16, width // 24 * 8)
        self.squeeze = dense(width, narrow)
        self.convolve = dense(len(KERNEL) * narrow, 2 * narrow)
        self.expand = nn.Linear(2 * narrow, width)

    def forward(self, features: Tensor, neighbours: Tensor, influence: Tensor) -> Tensor:
        around = gather(self.squeeze(features), neighbours)
        return features + self.expand(self.convolve((influence @ around).flatten(1)))


class UNet(nn.Module):
    """Maps (N, inputs) features on a pyramid's finest level to (N, outputs). `widths` has an entry for each level."""

    kernel: Tensor

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], blocks: int = 2) -> None:
        super().__init__()
        self.register_buffer("kernel", KERNEL.clone(), persistent=False)
        self.embed = nn.Sequential(dense(inputs + len(KERNEL) + 9, widths[0]), nn.Linear(widths[0], widths[0]))
        # The finest level holds three quarters of the points, so it gets a single block.
        self.encoders = nn.ModuleList(
            nn.ModuleList(Block(width) for _ in range(blocks if depth else 1)) for depth, width in enumerate(widths)
        )
        self.downs = nn.ModuleList(dense(fine + 3, coarse) for fine, coarse in pairwise(widths))
        self.ups = nn.ModuleList(dense(coarse, fine) for fine, coarse in pairwise(widths))
        self.merges = nn.ModuleList(dense(2 * fine + 3, fine) for fine in widths[:-1])
        self.decoders = nn.ModuleList(Block(fine) for fine in widths[:-1])
        self.head = nn.Sequential(dense(widths[0], 2 * widths[0]), nn.Linear(2 * widths[0], outputs))

    def forward(self, features: Tensor, pyramid: Pyramid) -> Tensor:
        offsets = [neighbour_offsets(level, 2**depth) for depth, level in enumerate(pyramid)]
        influences = [kernel_influence(one, self.kernel) for one in offsets]
        moments = (offsets[0].transpose(1, 2) @ offsets[0]).flatten(1)
        features = self.embed(torch.cat([features, influences[0].sum(2) / 4, moments / NEIGHBOURS], dim=1))

        skips = []
        for depth, (level, blocks) in enumerate(zip(pyramid, self.encoders, strict=True)):
            for block in blocks.children():
                features = block(features, level.neighbours, influences[depth])
            if depth < len(self.downs):
                coarser = pyramid[depth + 1].points
                within = (level.points - gather(coarser, level.parents)) / 2**depth
                skips.append(torch.cat([features, within.to(features.dtype)], dim=1))
                lifted = self.downs[depth](skips[-1])
                features = lifted.new_zeros(len(coarser), lifted.shape[1]).index_add_(0, level.parents.long(), lifted)

        for depth in reversed(range(len(skips))):
            level = pyramid[depth]
            above = gather(self.ups[depth](features), level.parents)
            features = self.merges[depth](torch.cat([skips[depth], above], dim=1))
            features = self.decoders[depth](features, level.neighbours, influences[depth])
        return self.head(features)
