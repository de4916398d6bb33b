"""CPU time for a real leaf, of each estimator and of fitting the same template with pycpd."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from pycpd import DeformableRegistration
from real_leaves import real_leaves
from threadpoolctl import threadpool_limits

from plant_perception.config import Settings
from plant_perception.geometry.sheets import scatter, size_of
from plant_perception.synthesis.leaves.procedural import procedural_sheet
from plant_perception.traits import template
from plant_perception.traits.blades import measure_blades
from plant_perception.traits.leaf import LeafCloud
from plant_perception.traits.ribbon import MOST_POINTS

PLANT = 6  # leaves in a call, as when plants come one at a time


def with_pycpd(leaves: list[LeafCloud], voxels: int, tolerance: float) -> None:
    for leaf in leaves:
        targets, start, matrix, _ = template.align(leaf, voxels)
        moved, _ = DeformableRegistration(X=targets, Y=start, tolerance=tolerance).register()
        size_of((moved @ np.linalg.inv(matrix)).reshape(template.TEMPLATE.shape))


def milliseconds(measure: Callable[[list[LeafCloud]], object], leaves: list[LeafCloud], batch: int) -> float:
    measure(leaves[:2])
    start = time.process_time()
    for first in range(0, len(leaves), batch):
        measure(leaves[first : first + batch])
    return 1000 * (time.process_time() - start) / len(leaves)


def main() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)
    leaves, default = real_leaves("test")[::4], partial(measure_blades, settings=Settings(device="cpu"))
    ours = milliseconds(default, leaves, len(leaves))
    print(f"learned, in one batch: {ours:.2f} ms a leaf")
    for name in ("learned", "polynomial", "geodesic", "template"):
        measure = partial(measure_blades, settings=Settings(device="cpu", estimator=name))
        print(f"{name}, {PLANT} at a time: {milliseconds(measure, leaves, PLANT):.2f} ms")
    for voxels, tolerance in ((MOST_POINTS, 1e-5), (MOST_POINTS, 1e-3), (400, 1e-3)):  # its default stops early
        theirs = milliseconds(partial(with_pycpd, voxels=voxels, tolerance=tolerance), leaves[::2], PLANT)
        print(f"pycpd, {voxels} points, tolerance {tolerance:g}: {theirs:.1f} ms, {theirs / ours:.0f} times ours")
    rng = np.random.default_rng(0)
    dense = LeafCloud(scatter(procedural_sheet(rng), 1_000_000, rng)[0].astype(np.float32), np.zeros(3))
    print(f"learned, a million points: {milliseconds(default, [dense] * PLANT, PLANT):.1f} ms")


if __name__ == "__main__":
    main()
