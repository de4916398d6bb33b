"""Seeded batches of examples, and the loss on them."""

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from plant_perception.learning.segmenter.examples import plant_example, scene_example
from plant_perception.learning.segmenter.nursery import Nursery
from plant_perception.networks.pyramid import NEIGHBOURS, Pyramid, build_pyramid, moved, stack, turned
from plant_perception.segmentation.network import DEPTH, NEAR, Opinion, Task


@dataclass(frozen=True)
class Batch:
    pyramid: Pyramid
    context: Tensor
    classes: Tensor
    instances: Tensor
    targets: Tensor
    weights: Tensor  # higher for the points of small instances, since each instance counts the same

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            moved(self.pyramid, device), *(getattr(self, column.name).to(device) for column in fields(self)[1:])
        )

    def turned(self, rng: np.random.Generator) -> "Batch":
        """Return the batch turned about Z, and perhaps mirrored, which makes it new at no cost."""
        angle, hand = rng.uniform(0, 2 * np.pi), rng.choice([-1, 1])
        rows = [[np.cos(angle), -hand * np.sin(angle), 0], [np.sin(angle), hand * np.cos(angle), 0], [0, 0, 1]]
        rotation = self.targets.new_tensor(rows)
        targets = self.targets @ rotation.T
        return Batch(turned(self.pyramid, rotation), self.context, self.classes, self.instances, targets, self.weights)


@dataclass(frozen=True)
class Batches(torch.utils.data.Dataset):
    """Batch n depends on the seed and on n alone, whichever worker makes it."""

    nursery: Nursery
    task: Task
    points: int
    seed: int

    def __getitem__(self, number: int) -> Batch:
        rng, draw = (
            np.random.default_rng([self.seed, number]),
            plant_example if self.task == "organs" else scene_example,
        )
        examples = [draw(rng, self.nursery), draw(rng, self.nursery)]
        while sum(len(example.points) for example in examples) < self.points:
            examples.append(draw(rng, self.nursery))
        columns = [
            (
                one.context,
                one.classes.astype(np.int8),
                one.instances.astype(np.int16),
                one.targets,
                _weights(one.instances),
            )
            for one in examples
        ]
        pyramid = stack([build_pyramid(example.points, DEPTH) for example in examples])
        return Batch(pyramid, *(torch.from_numpy(np.concatenate(column)) for column in zip(*columns, strict=True)))


def losses(opinion: Opinion, batch: Batch) -> Tensor:
    """Return the losses of the classes, the near and far affinities, and the votes."""
    weights = batch.weights * (batch.instances > 0)
    classes = functional.cross_entropy(opinion.classes, batch.classes.long(), reduction="none")
    near, far = batch.pyramid[0].neighbours[:, 1:NEAR], _distant_partners(batch.pyramid)
    misses = torch.log1p((opinion.votes - batch.targets).norm(dim=1) / 3)
    return torch.stack(
        [
            _mean(classes, 1 + batch.weights),
            _pair_loss(opinion.near_affinity(near), near, batch.instances, weights, apart=5),
            _pair_loss(opinion.far_affinity(far), far, batch.instances, weights, apart=1),
            0.25 * _mean(misses, weights),
        ]
    )


def _pair_loss(logits: Tensor, others: Tensor, instances: Tensor, weights: Tensor, apart: float) -> Tensor:
    """`apart` weighs up the pairs of two instances, which are rare among neighbours."""
    same = instances[:, None] == instances[others]
    errors = functional.binary_cross_entropy_with_logits(logits, same.float(), reduction="none")
    return apart**0.5 * _mean(errors, weights[:, None] * (instances[others] > 0) * torch.where(same, 1.0, apart))


def _distant_partners(pyramid: Pyramid) -> Tensor:
    """Draw for each point a partner from a neighbouring voxel on each of the coarser levels."""
    count, device = len(pyramid[0].points), pyramid[0].points.device
    voxels, partners = torch.arange(count, device=device), []
    for finer, level in pairwise(pyramid):
        voxels = finer.parents[voxels].long()
        lots = torch.randint(1 << 20, (count,), device=device) * count + torch.arange(count, device=device)
        delegates = lots.new_zeros(len(level.points)).scatter_reduce_(0, voxels, lots, "amax") % count
        partners.append(delegates[level.neighbours[voxels, torch.randint(NEIGHBOURS, (count,), device=device)]])
    return torch.stack(partners, dim=1)


def _weights(instances: np.ndarray) -> np.ndarray:
    weights = np.maximum(np.bincount(instances)[instances], 15) ** -0.5
    return (weights / weights.mean()).astype(np.float32)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-6)
