"""The network that says what each point is, and which points belong together.

Two sets of weights share it. `plants` reads a scene, and its instances are plants; `organs` reads one plant, and its
instances are leaves.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from plant_perception.networks.kpconv import UNet, gather
from plant_perception.networks.pyramid import Pyramid, build_pyramid, moved, stack
from plant_perception.segmentation.views import View

Task = Literal["plants", "organs"]
WIDTHS = {"organs": (56, 96, 128, 168, 192), "plants": (40, 72, 120, 144, 168)}
DEPTH = 5
NEAR = 9  # neighbours between which the near affinity holds, the point itself included
CODE = 8  # numbers in which two points of one instance agree
BATCH_POINTS = {"cpu": 8_000, "cuda": 400_000}  # on a CPU, more would fall out of the cache
OTHER, STEM_CLASS, LEAF_CLASS = range(3)


class Opinion(NamedTuple):
    """What the network says of each point."""

    classes: Tensor  # (N, 3) logits of OTHER, STEM_CLASS and LEAF_CLASS
    near: Tensor  # (N, 1 + CODE) a bias and a code, for neighbours
    far: Tensor  # (N, 1 + CODE) likewise, for points at any distance
    votes: Tensor  # (N, 3) where the plant's stem base or the leaf's centre is, in voxels
    sharpness: Tensor  # (N, 1) how far the vote can be trusted, in 1 / voxels

    def near_affinity(self, others: Tensor) -> Tensor:
        """Return the (N, K) logits that each point and its (N, K) neighbours are of one instance."""
        return _agreement(self.near, gather(self.near, others))

    def far_affinity(self, others: Tensor, own: Tensor | slice = slice(None)) -> Tensor:
        """Likewise for any other points, also across a gap. `own` names the N points, if they are not all."""
        apart = (gather(self.votes, others) - self.votes[own][:, None]).square().sum(2)
        doubt = (self.sharpness[own][:, None] ** -2 + gather(self.sharpness, others) ** -2)[..., 0]
        return _agreement(self.far[own], gather(self.far, others)) - 2 * torch.log1p(apart / doubt)


class Network(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task
        self.unet = UNet(5 if task == "organs" else 2, 3 + 2 * (1 + CODE) + 4, WIDTHS[task])

    def forward(self, context: Tensor, pyramid: Pyramid) -> Opinion:
        points = pyramid[0].points
        features = torch.cat([context, points / 24], dim=1) if self.task == "organs" else context
        classes, near, far, offsets, sharpness = (
            self.unet(features, pyramid).float().split([3, 1 + CODE, 1 + CODE, 3, 1], 1)
        )
        return Opinion(classes, near, far, points + 16 * offsets, torch.exp(sharpness.clamp(-4, 4)) / 6)

    def consult(self, views: Sequence[View]) -> list[tuple[Pyramid, Opinion]]:
        """Run on the views in batches, and return each one's pyramid and opinion, on the CPU."""
        device = self.unet.kernel.device
        pyramids, opinions = [build_pyramid(view.points, DEPTH) for view in views], list[Opinion]()
        sizes = np.array([len(view.points) for view in views], int)
        batches = (np.cumsum(sizes) - sizes) // BATCH_POINTS[device.type]
        for batch in (np.flatnonzero(batches == number).tolist() for number in np.unique(batches)):
            context = torch.from_numpy(np.concatenate([views[i].context for i in batch])).to(device)
            with torch.inference_mode():
                joint = self(context, moved(stack([pyramids[i] for i in batch]), device))
            opinions += map(Opinion, *(column.cpu().split(sizes[batch].tolist()) for column in joint))
        return list(zip(pyramids, opinions, strict=True))


def _agreement(own: Tensor, theirs: Tensor) -> Tensor:
    return 3 + own[:, :1] + theirs[..., 0] - (own[:, None, 1:] - theirs[..., 1:]).square().sum(2)
