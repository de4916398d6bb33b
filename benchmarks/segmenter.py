"""The segmenter on the real `growth` scans of the test split.

python benchmarks/segmenter.py speed          # beside baseline.py, in the same run
python benchmarks/segmenter.py robustness     # leaf F1 on thinned, noisy, tipped and rescaled scans
python benchmarks/segmenter.py clean --model MODEL    # leaf F1 by species, as for a model that never saw one
"""

import argparse
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from against_baseline import BASELINE, scored
from real_scans import SHARED, real_scans
from scipy.spatial.transform import Rotation

from plant_perception.networks.device import choose_device
from plant_perception.segmentation.models import SHIPPED, trained_network
from plant_perception.segmentation.organs import find_organs

sys.path.append(str(SHARED / "benchmark"))
import metrics

# The share of the points kept, the noise over the plant's size, the tilt in degrees, and the scale.
CONDITIONS = {
    "as scanned": (1, 0, 0, 1),
    "a quarter of the points": (1 / 4, 0, 0, 1),
    "a sixteenth of the points": (1 / 16, 0, 0, 1),
    "noise of 0.25% of the size": (1, 0.0025, 0, 1),
    "noise of 0.5% of the size": (1, 0.005, 0, 1),
    "noise of 1% of the size": (1, 0.01, 0, 1),
    "noise of 2% of the size": (1, 0.02, 0, 1),
    "tipped by 30°": (1, 0, 30, 1),
    "tipped by 90°": (1, 0, 90, 1),
    "30 times as large": (1, 0, 0, 30),
}


def leaf_f1(scans, network, share, noise, tilt, scale):
    rng, overlaps = np.random.default_rng(0), defaultdict(list)
    for scan in scans:
        kept = rng.random(len(scan.points)) < share
        points = scan.points[kept] + rng.normal(0, noise * np.ptp(scan.points, axis=0).max(), (kept.sum(), 3))
        (found,) = find_organs([scale * Rotation.from_euler("x", tilt, degrees=True).apply(points)], network)
        overlaps[scan.species].append(metrics.overlap(scan.organs[kept], found, max(found.max(), 0)))
    return [metrics.f1(overlaps[species]) for species in sorted(overlaps)]


def speed(scans, network):
    plants = [scan.points for scan in scans if 9000 <= len(scan.points) <= 11_000]
    find_organs(plants[:2], network)
    start = time.perf_counter()
    for points in plants:
        find_organs([points], network)
    ours = (time.perf_counter() - start) / len(plants)
    theirs = scored(BASELINE, "growth")["seconds_per_scan"]
    print(f"organs of {len(plants)} plants of about 10,000 points: {1000 * ours:.1f} ms each")
    print(f"baseline.py: {1000 * theirs:.1f} ms a scan, {theirs / ours:.1f} times as long")


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("figure", choices=["speed", "robustness", "clean"])
parser.add_argument("--model", type=Path, default=SHIPPED)
args = parser.parse_args()
growth = [scan for scan in real_scans("test") if scan.collection == "growth"]
organ_network = trained_network(args.model, "organs", choose_device("cpu"))
if args.figure == "speed":
    speed(growth, organ_network)
else:
    print("| scans |", " | ".join(sorted({scan.species for scan in growth})), "| mean |\n|" + " --- |" * 6)
    for name, condition in list(CONDITIONS.items())[: 1 if args.figure == "clean" else None]:
        scores = leaf_f1(growth, organ_network, *condition)
        print(f"| {name} |", " | ".join(f"{score:.2f}" for score in [*scores, np.mean(scores)]), "|", flush=True)
