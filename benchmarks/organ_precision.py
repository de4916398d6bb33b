"""Pandey's organ precision of the three matchers, between consecutive visits of the real series with organs given.

A matched pair of skeleton nodes is right if both lie on the same leaf, or both on stems.

    python benchmarks/organ_precision.py [--split test]
"""

import argparse
from itertools import pairwise

import numpy as np
from real_series import follow, real_series

from plant_perception.config import Settings
from plant_perception.learning.tracker.series import observe
from plant_perception.model import STEM
from plant_perception.tracking.graphs import Graph, match_graphs
from plant_perception.tracking.nodes import link_nodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test")
    series = real_series(parser.parse_args().split).values()
    print("skeleton matcher                  precision  on leaves  share of the earlier nodes matched")
    for method in ("pandey", "axes"):
        settings = Settings(single_plant=True, organs="organ", skeleton_method=method)
        plants = [[observe(scan, settings) for scan in scans] for scans in series]
        seasons = [follow(visits, settings) for visits in plants]
        for name in ("cosine", "graph_ot", "transport, graphs alone", "transport"):
            organs, nodes = [], 0
            for visits, sightings in zip(plants, seasons, strict=True):
                for two, sighted in zip(pairwise(visits), pairwise(sightings), strict=True):
                    skeletons = [visit.plant.skeleton for visit in two]
                    if name == "transport":
                        pairs = link_nodes(*sighted, settings).pairs
                    else:
                        pairs = match_graphs(*map(Graph.of, skeletons), name.split(",")[0]).pairs
                    organs.append([np.append(STEM, two[i].ids)[skeletons[i].organs[pairs[:, i]]] for i in (0, 1)])
                    nodes += len(skeletons[0].nodes)
            old, new = np.concatenate(organs, axis=1)
            leaves = (old == new)[(old != STEM) | (new != STEM)]
            print(
                f"{method:8} {name:24} {np.mean(old == new):9.3f} {leaves.mean():10.3f} {len(old) / nodes:6.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
