"""Point clouds at halving resolutions, with the neighbourhoods that a point network needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from plant_perception.geometry.neighbours import nearest
from plant_perception.geometry.voxels import voxelise

NEIGHBOURS = 16


@dataclass(frozen=True)
class Level:
    """The points of one or more clouds at one resolution; clouds never see each other."""

    points: torch.Tensor  # (N, 3) in units of the finest level's spacing
    neighbours: torch.Tensor  # (N, NEIGHBOURS) nearest first, so each point's first is itself
    parents: torch.Tensor  # (N,) each point's voxel in the next level; in the last level, its cloud


Pyramid = tuple[Level, ...]


def build_pyramid(points: np.ndarray, depth: int) -> Pyramid:
    """Return `depth` levels of one (N, 3) cloud, which is scaled so that its points are about 1 apart."""
    levels = []
    points = points.astype(np.float32)
    for level in range(1, depth + 1):
        coarser, parents = voxelise(points, 2**level) if level < depth else (points, np.zeros(len(points), np.int32))
        neighbours = nearest(points, points, NEIGHBOURS)[1]
        levels.append(Level(*map(torch.from_numpy, (points, neighbours, parents))))
        points = coarser
    return tuple(levels)


def stack(pyramids: Sequence[Pyramid]) -> Pyramid:
    """Join the pyramids of single clouds into one batch, in order."""
    sizes = np.array([[len(level.points) for level in pyramid] + [1] for pyramid in pyramids])
    starts = (np.cumsum(sizes, axis=0) - sizes).T.tolist()
    return tuple(
        Level(
            torch.cat([level.points for level in levels]),
            torch.cat([level.neighbours + start for level, start in zip(levels, starts[depth], strict=True)]),
            torch.cat([level.parents + start for level, start in zip(levels, starts[depth + 1], strict=True)]),
        )
        for depth, levels in enumerate(zip(*pyramids, strict=True))
    )


def moved(pyramid: Pyramid, device: torch.device) -> Pyramid:
    return tuple(
        Level(level.points.to(device), level.neighbours.to(device), level.parents.to(device)) for level in pyramid
    )


def turned(pyramid: Pyramid, rotation: torch.Tensor) -> Pyramid:
    """Apply a (3, 3) rotation or reflection, under which the neighbourhoods hold."""
    return tuple(replace(level, points=level.points @ rotation.T) for level in pyramid)
