"""The plants among the voxels of one tile, and of all tiles together."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from plant_perception.geometry.bounds import inside
from plant_perception.geometry.groups import members_of
from plant_perception.geometry.tiles import Tile
from plant_perception.networks.pyramid import Pyramid
from plant_perception.segmentation.classes import classify
from plant_perception.segmentation.grouping import group
from plant_perception.segmentation.network import NEAR, OTHER, Network
from plant_perception.segmentation.rooting import FOOT, Ballot
from plant_perception.segmentation.views import View

SAME_PLANT = 0.8  # affinity; high, since a piece that is left over still goes to the base that it votes for


@dataclass(frozen=True)
class Parting:
    """The plants among some voxels."""

    labels: np.ndarray  # (V,) each voxel's plant, from 1, or 0
    bases: np.ndarray  # (P + 1, 3) by label, in voxels
    has_foot: np.ndarray  # (P + 1,)
    trust: np.ndarray  # (V,) how sure the network is that the voxel is crop, or that it is not
    neighbours: np.ndarray  # (V, NEAR)


def look_at(view: View, tile: Tile, network: Network) -> tuple[Pyramid, Ballot]:
    piece = replace(view, points=view.points[tile.members], context=view.context[tile.members])
    ((pyramid, opinion),) = network.consult([piece])
    return pyramid, Ballot(piece.points, opinion)


def part(pyramid: Pyramid, ballot: Ballot) -> Parting:
    crop = classify(ballot.chances, pyramid[0]) != OTHER
    labels = ballot.plants(group(pyramid, ballot.opinion, crop, SAME_PLANT, ballot.feet))
    trust, neighbours = 0.5 + np.abs(ballot.chances[:, OTHER] - 0.5), pyramid[0].neighbours.numpy()
    return Parting(labels, ballot.bases(labels), ballot.has_foot(labels), trust, neighbours)


def joined(view: View, tiles: list[Tile], partings: Iterable[Parting]) -> Parting:
    """Take from each tile the plants that stand in its core or just beside it, unless another tile gave them."""
    count = len(view.points)
    labels, trust = np.zeros(count, np.int32), np.empty(count, np.float32)
    neighbours = np.empty((count, NEAR), np.int32)
    bases, has_foot = [np.zeros(3)], [False]
    for tile, parting in zip(tiles, partings, strict=True):
        core = inside(view.points[tile.members], tile.core)
        trust[tile.members[core]] = parting.trust[core]
        neighbours[tile.members[core]] = tile.members[parting.neighbours[core, :NEAR]]
        members = members_of(parting.labels, len(parting.bases) - 1)
        for index in np.flatnonzero(inside(parting.bases[1:], tile.core, 2 * FOOT)):
            voxels = tile.members[members[index]]
            if (free := labels[voxels] == 0).sum() > len(voxels) / 2:
                labels[voxels[free]] = len(bases)
                bases.append(parting.bases[index + 1])
                has_foot.append(parting.has_foot[index + 1])
    return Parting(labels, np.array(bases), np.array(has_foot), trust, neighbours)
