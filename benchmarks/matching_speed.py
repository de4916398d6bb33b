"""Processor time of matching two visits, against pycpd's deformable registration of 256 points, and of large graphs.

pip install pycpd
python benchmarks/matching_speed.py
"""

import time
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from pycpd import DeformableRegistration
from real_series import follow, real_series
from scipy.spatial.transform import Rotation

from plant_perception.config import Settings
from plant_perception.learning.tracker.series import observe
from plant_perception.synthesis.species import SPECIES
from plant_perception.tracking.graphs import Graph, match_graphs
from plant_perception.tracking.nodes import link_nodes
from plant_perception.tracking.visit import track_organs

SETTINGS = Settings(single_plant=True, organs="organ")
NODES = 2000


def seconds_each(work: Callable[..., object], cases: Sequence[tuple]) -> float:
    work(*cases[0])
    start = time.process_time()
    for case in cases:
        work(*case)
    return (time.process_time() - start) / len(cases)


def sample(rng: np.random.Generator, points: np.ndarray) -> np.ndarray:
    chosen = rng.choice(points, 256, replace=False)
    return (chosen - chosen.mean(axis=0)) / np.sqrt(chosen.var(axis=0).sum())


def main() -> None:
    rng, series = np.random.default_rng(0), list(real_series("test").values())
    clouds = [(sample(rng, a.points), sample(rng, b.points)) for scans in series for a, b in pairwise(scans)]
    seasons = [follow([observe(scan, SETTINGS) for scan in scans], SETTINGS) for scans in series]
    pairs = [pair for sightings in seasons for pair in pairwise(sightings)]
    peer = seconds_each(lambda old, new: DeformableRegistration(X=new, Y=old).register(), clouds[::2])
    organs = seconds_each(lambda old, new: track_organs([old], new.plant, new.time, SETTINGS), pairs[::2])
    nodes = seconds_each(lambda old, new: link_nodes(old, new, SETTINGS), pairs[::2])
    for name, seconds in (("pycpd", peer), ("leaves and branches", organs), ("and skeleton nodes", organs + nodes)):
        print(f"{name:20} {1000 * seconds:6.1f} ms a pair of visits, {peer / seconds:3.0f} times as fast")

    skeleton = SPECIES["tomato"](1, 50).skeleton()
    tree = Graph(skeleton.nodes[:NODES].astype(float), Graph.of(skeleton).edges[: NODES - 1])
    order, size = rng.permutation(NODES), np.sqrt(tree.positions.var(axis=0).sum())
    bent = tree.positions + 0.05 * size * np.sin(tree.positions @ rng.normal(0, 1 / size, (3, 3)))
    places = np.argsort(order)
    moved = Graph(1.1 * Rotation.from_rotvec([0.1, 0, 2]).apply(bent)[order], places[tree.edges], int(places[0]))
    start = time.process_time()
    old, new = match_graphs(tree, moved).pairs.T
    seconds, right = time.process_time() - start, (order[new] == old).sum() / NODES
    close = (np.linalg.norm(tree.positions[order[new]] - tree.positions[old], axis=1) < 0.02 * size).sum() / NODES
    print(f"two trees of {NODES} nodes, one turned, grown and bent: {seconds:.2f} s")
    print(f"{right:.1%} of nodes matched exactly, {close:.1%} within 2% of the tree's radius")


if __name__ == "__main__":
    main()
