"""The labelled points as one cloud that a viewer can bear."""

from typing import Any

import numpy as np

from plant_perception.io.cloud_colours import pack_colours
from plant_perception.io.pointcloud2 import cloud_message
from plant_perception.palette import leaf_colours
from plant_perception.study.results import Result

MOST_PLANT_POINTS, MOST_OTHER_POINTS = 700_000, 100_000
SOIL_COLOUR = (70, 62, 55)
FLOAT32_REACH = 4096  # m from zero within which float32 holds half a millimetre
RECORD = np.dtype([("xyz", "f8", 3), ("semantic", "u1"), ("plant_id", "u4"), ("leaf_id", "u4")])


def labelled_message(result: Result, header: Any) -> Any:
    plants, others = _Sample(MOST_PLANT_POINTS), _Sample(MOST_OTHER_POINTS)
    for piece in result.labelled():
        for sample, members in ((plants, piece.semantic > 0), (others, piece.semantic == 0)):
            chosen = sample.choose(np.flatnonzero(members))
            columns = piece.points, piece.semantic, piece.plant_ids, piece.leaf_ids
            sample.extend(np.rec.fromarrays([column[chosen] for column in columns], dtype=RECORD))
    records = np.concatenate([plants.records, others.records])
    colours = np.where(records["semantic"][:, None] > 0, leaf_colours(records["leaf_id"]), SOIL_COLOUR)
    rgb = pack_colours(colours)
    xyz = records["xyz"].astype(np.float32 if np.abs(records["xyz"]).max(initial=0) < FLOAT32_REACH else np.float64)
    labels = {name: records[name] for name in ("plant_id", "leaf_id")}
    return cloud_message(header, xyz, rgb=rgb, **labels, semantic=records["semantic"].astype(np.uint32))


class _Sample:
    """An even sample of a stream of unknown length: its stride doubles whenever it is full."""

    def __init__(self, most: int) -> None:
        self.most, self.stride, self.records = most, 1, np.empty(0, RECORD)

    def choose(self, indices: np.ndarray) -> np.ndarray:
        while len(self.records) + len(indices) // self.stride > self.most:
            self.records, self.stride = self.records[::2], 2 * self.stride
        return indices[:: self.stride]

    def extend(self, records: np.ndarray) -> None:
        self.records = np.concatenate([self.records, records])
