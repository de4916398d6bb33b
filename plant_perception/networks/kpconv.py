"""A compact U-Net of kernel point convolutions (Thomas et al. 2019)."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, product

import torch
from torch import Tensor, nn

from plant_perception.networks.pyramid import NEIGHBOURS, Pyramid

GOLDEN = (1 + 5**0.5) / 2
ICOSAHEDRON = torch.stack(
    [torch.tensor([0, a, b * GOLDEN]).roll(shift) for a, b, shift in product((-1, 1), (-1, 1), range(3))]
)
KERNEL = torch.cat([torch.zeros(1, 3), nn.functional.normalize(ICOSAHEDRON) * 1.4])  # in units of a level's spacing
KERNEL_REACH = 1.5
HORIZON = 2.6  # neighbours are drawn in to within this, so that the kernel still feels those across a gap
ROWS = 2048  # points whose neighbours' features fit in a processor's cache


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """Return `values[indices]`, by a path that is much faster on the CPU."""
    return values.index_select(0, indices.flatten()).view(*indices.shape, values.shape[1])


def by_rows(module: nn.Module, step: Callable[..., Tensor], *columns: Tensor) -> Tensor:
    """Run a step that treats each row alone. A CPU is several times faster at it in pieces, but training needs all."""
    if module.training or columns[0].is_cuda or len(columns[0]) < 2 * ROWS:
        return step(*columns)
    return torch.cat([step(*piece) for piece in zip(*(column.split(ROWS) for column in columns), strict=True)])


def neighbour_offsets(points: Tensor, own: Tensor, neighbours: Tensor, spacing: float) -> Tensor:
    """Return the (N, NEIGHBOURS, 3) ways from N of the points to their neighbours, shortened to within HORIZON."""
    offsets = (gather(points, neighbours) - own[:, None]) / spacing
    return offsets * torch.rsqrt(1 + offsets.square() @ offsets.new_full((3, 1), HORIZON**-2))


def kernel_influence(offsets: Tensor, kernel: Tensor) -> Tensor:
    """Return the (N, NEIGHBOURS, kernel points) weights 1 - (distance / KERNEL_REACH)², or 0 beyond that reach."""
    terms = torch.cat([offsets, offsets.square()], dim=2)
    factors = torch.cat([2 * kernel, -torch.ones_like(kernel)], dim=1) / KERNEL_REACH**2
    return nn.functional.linear(terms, factors, 1 - kernel.square().sum(1) / KERNEL_REACH**2).relu_()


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
        return by_rows(self, partial(self._convolved, self.squeeze(features)), features, neighbours, influence)

    def _convolved(self, squeezed: Tensor, features: Tensor, neighbours: Tensor, influence: Tensor) -> Tensor:
        at_kernel = influence.transpose(1, 2) @ gather(squeezed, neighbours)
        return features + self.expand(self.convolve(at_kernel.flatten(1)))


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
        offsets = [
            by_rows(self, partial(neighbour_offsets, level.points, spacing=2**depth), level.points, level.neighbours)
            for depth, level in enumerate(pyramid)
        ]
        influences = [by_rows(self, partial(kernel_influence, kernel=self.kernel), one) for one in offsets]
        features = by_rows(self, self._embedded, features, offsets[0], influences[0])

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
            merged = partial(self._merged, depth, self.ups[depth](features))
            features = by_rows(self, merged, skips[depth], level.parents)
            features = self.decoders[depth](features, level.neighbours, influences[depth])
        return by_rows(self, self.head, features)

    def _embedded(self, features: Tensor, offsets: Tensor, influence: Tensor) -> Tensor:
        moments = (offsets.transpose(1, 2) @ offsets).flatten(1)
        return self.embed(torch.cat([features, influence.sum(1) / 4, moments / NEIGHBOURS], dim=1))

    def _merged(self, depth: int, above: Tensor, skip: Tensor, parents: Tensor) -> Tensor:
        return self.merges[depth](torch.cat([skip, gather(above, parents)], dim=1))
