"""Compare simulated plants with the real `train` plants: each shape's median and 10 to 90% range, and a picture."""

import sys
from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure
from real_scans import real_scans

from plant_perception.geometry.voxels import resample
from plant_perception.segmentation.stem_base import stem_base
from plant_perception.synthesis.species import SPECIES
from plant_perception.synthesis.surfels import from_shoot, spacing_for

SHAPES = ("inclination, deg", "leaf span / plant size", "breadth / span", "depth / span", "stem share")


def shapes(points, organs):
    """Return each shape's values on one plant, taken from its points alone so that both kinds are treated alike."""
    kept = np.unique(resample(points, 3000)[1], return_index=True)[1]
    points, organs = points[kept], organs[kept]
    size, stem, rows = np.ptp(points, axis=0).max(), points[organs == 0], []
    for leaf in (points[organs == number] for number in np.unique(organs[organs > 0])):
        if len(leaf) > 20:
            foot = leaf[np.linalg.norm(leaf[:, None] - stem[::5], axis=2).min(axis=1).argmin()]
            x, y, z = leaf[np.linalg.norm(leaf - foot, axis=1).argmax()] - foot
            span, breadth, depth = np.ptp(leaf @ np.linalg.svd(leaf - leaf.mean(0), full_matrices=False)[2].T, axis=0)
            rows.append([np.degrees(np.arctan2(z, np.hypot(x, y))), span / size, breadth / span, depth / span])
    return [*np.transpose(rows), [np.mean(organs == 0)]]


def twin(species, seed, leaves):
    """Return a simulated plant at an age at which it has that many leaves."""
    shoots = [SPECIES[species](seed, age) for age in np.arange(0, 45, 1.5)]
    misses = np.array([abs(len(shoot.leaves()) - leaves) for shoot in shoots])
    shoot = shoots[np.random.default_rng(seed).choice(np.flatnonzero(misses == misses.min()))]
    surfels = from_shoot(shoot, spacing_for(shoot, 15_000))
    return surfels.points, surfels.organs


pairs = defaultdict(list)
for seed, scan in enumerate(real_scans("train")):
    if scan.collection in ("growth", "maize"):
        real = scan.points - stem_base(scan.points, scan.organs), scan.organs
        pairs[scan.species].append((real, twin(scan.species, seed, len(np.unique(scan.organs)) - 1)))

print("| species | plants |", " | ".join(SHAPES), "|\n|", "--- |" * (len(SHAPES) + 2))
figure = Figure(figsize=(16, 16), layout="tight")
rows = iter(figure.subplots(2 * len(pairs), 8))
for species, twins in pairs.items():
    for kind, plants in zip(("real", "simulated"), zip(*twins, strict=True), strict=True):
        spreads = [
            np.percentile(np.concatenate(values), [50, 10, 90])
            for values in zip(*(shapes(*p) for p in plants), strict=True)
        ]
        print(
            f"| {species} | {kind} |",
            " | ".join("{:g} ({:g} to {:g})".format(*one.round(2 if one[2] < 2 else 0)) for one in spreads),
            "|",
        )
        for axes, (points, organs) in zip(next(rows), plants[:: len(plants) // 8], strict=False):
            axes.scatter(*points[::3, [0, 2]].T, s=0.3, c=organs[::3] % 10, cmap="tab10", vmin=0, vmax=10)
            axes.set(aspect="equal", title=f"{kind} {species}", xticks=[], yticks=[])
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
