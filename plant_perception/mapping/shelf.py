"""The parts of the map that were given up, packed away for a second pass to add to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plant_perception.mapping.voxel_map import Bricks
from plant_perception.model import Bounds

MOST_BYTES = 2**29  # some hundreds of metres of row; beyond it the oldest parts are forgotten


class _Packed(NamedTuple):
    places: np.ndarray
    filled: np.ndarray  # a bit for each voxel
    sums: np.ndarray  # of the filled voxels
    tints: np.ndarray | None

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in self if array is not None)


class Shelf:
    def __init__(self) -> None:
        self._parts: list[tuple[Bounds, _Packed]] = []
        self._bytes = 0

    def put(self, bricks: Bricks, sides: Bounds) -> None:
        filled = bricks.sums != 0
        tints = None if bricks.tints is None else bricks.tints[filled]
        part = _Packed(bricks.places, np.packbits(filled, axis=1), bricks.sums[filled], tints)
        self._parts.append((sides, part))
        self._bytes += part.size
        while self._bytes > MOST_BYTES:
            self._bytes -= self._parts.pop(0)[1].size

    def take(self, sides: Bounds) -> Iterator[Bricks]:
        """Remove and yield the parts that reach into some bounds."""
        wanted = [all(own[i] < sides[i + 2] and sides[i] < own[i + 2] for i in (0, 1)) for own, _ in self._parts]
        taken = [part for (_, part), is_wanted in zip(self._parts, wanted, strict=True) if is_wanted]
        self._parts = [each for each, is_wanted in zip(self._parts, wanted, strict=True) if not is_wanted]
        for part in taken:
            self._bytes -= part.size
            filled = np.unpackbits(part.filled, axis=1).view(bool)
            tints = None if part.tints is None else _unpacked(part.tints, filled)
            yield Bricks(part.places, _unpacked(part.sums, filled), tints)


def _unpacked(values: np.ndarray, filled: np.ndarray) -> np.ndarray:
    whole = np.zeros(filled.shape, np.int64)
    whole[filled] = values
    return whole
