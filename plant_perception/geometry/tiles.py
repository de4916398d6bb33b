"""A large cloud as overlapping tiles of about equal counts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plant_perception.model import EVERYWHERE, Bounds

NARROWEST = 6  # halos; across a shorter side, two tiles would each hold most of the points


@dataclass(frozen=True)
class Tile:
    members: np.ndarray  # the rising indices of the points in its core and its halo
    core: Bounds  # the cores of a cloud's tiles cover the plane once


def cut_tiles(points: np.ndarray, most: int, halo: float) -> list[Tile]:
    """Halve (N, 3) points across their longer level side, until each tile holds at most so many or is narrow."""
    return list(_halved(points, Tile(np.arange(len(points)), EVERYWHERE), most, halo))


def _halved(points: np.ndarray, tile: Tile, most: int, halo: float) -> Iterator[Tile]:
    sample = points[tile.members[:: len(tile.members) // 5000 + 1], :2]
    low, middle, high = np.quantile(sample, [0.02, 0.5, 0.98], axis=0)
    axis = int((high - low).argmax())
    if len(tile.members) <= most or high[axis] - low[axis] < NARROWEST * halo:
        yield tile
        return
    cut = float(np.clip(middle[axis], low[axis] + 2 * halo, high[axis] - 2 * halo))
    along = points[tile.members, axis]
    for side, near in ((axis + 2, along < cut + halo), (axis, along >= cut - halo)):
        core = list(tile.core)
        core[side] = cut
        yield from _halved(points, Tile(tile.members[near], (core[0], core[1], core[2], core[3])), most, halo)
