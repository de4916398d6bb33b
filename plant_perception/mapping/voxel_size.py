"""The size of voxel that suits a visit's sensors."""

from collections.abc import Sequence

import numpy as np

from plant_perception.mapping import returns
from plant_perception.mapping.posed import Posed

VOXEL_PER_FOOTPRINT = 1.9  # on simulated drives, 1.6 measured leaves no better, with 40% more points
VOXEL_SIZES = 0.0001 * 2 ** (np.arange(29) / 4)  # to 13 mm; a sensor gets the same each visit, or a like one


def voxel_size_for(frames: Sequence[Posed]) -> float:
    """Follow the finest sensor, each judged by its frame of middling range, since a leaf may hang before its lens."""
    footprints = []
    for topic in {frame.topic for frame in frames}:
        counts = [(np.count_nonzero(frame.keep), frame) for frame in frames if frame.topic == topic]
        full = sorted((frame for count, frame in counts if 2 * count >= max(n for n, _ in counts)), key=_range)
        usual = full[len(full) // 2]
        footprints.append(returns.footprint(usual.xyz.compress(usual.keep, axis=1)))
    wanted = min(VOXEL_PER_FOOTPRINT * min(footprints), 1)
    return float(VOXEL_SIZES[np.abs(np.log(VOXEL_SIZES / wanted)).argmin()])


def _range(frame: Posed) -> float:
    stride = len(frame.keep) // 500 | 1
    sample = frame.xyz[:, ::stride][:, frame.keep[::stride]]
    return float(np.median(np.linalg.norm(sample, axis=0))) if sample.size else 0.0
