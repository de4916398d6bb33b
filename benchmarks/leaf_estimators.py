"""Each classical estimator untuned and tuned on three kinds of leaves, beside the default (Roggiolani's first table).

The judges are the scorer's formula leaves, whole and partly hidden, which nothing is tuned on.
"""

import sys
from dataclasses import replace

import numpy as np
import torch
from real_leaves import leaves_in, real_leaves
from real_scans import SHARED, RealScan

from plant_perception.learning.leaves.tuning import ratios_of, tune
from plant_perception.synthesis.leaves.generated import generate
from plant_perception.synthesis.leaves.procedural import procedural_sheet
from plant_perception.synthesis.leaves.scanning import LeafScan, clean_scan
from plant_perception.synthesis.leaves.skeletons import build, extract_all
from plant_perception.traits import learned
from plant_perception.traits.classical import METHODS, defaults_of
from plant_perception.traits.models import SHIPPED

LEAVES, TRIALS, PLOT = 36, 20, 12
PLOT_SPREAD = 0.25  # of the logarithms of the sizes in a plot


def formula_leaves(hidden: bool) -> list[LeafScan]:
    sys.path.append(str(SHARED / "benchmark"))
    import shapes

    rng, scans = np.random.default_rng([1, hidden]), []
    for plant, blades in (shapes.plant(rng, "plant", hidden=hidden) for _ in range(40)):
        for number, leaf in leaves_in(RealScan("", "", "", plant.points, plant.organ)).items():
            scans.append(
                LeafScan(leaf, np.array([blades[number].length_m, blades[number].width_m, blades[number].area_m2]), 1)
            )
    return scans


def with_plot_means(scans: list[LeafScan]) -> list[LeafScan]:
    """Label each leaf with the mean of its plot, as field trials do."""
    means = [np.mean([one.size for one in scans[start : start + PLOT]], axis=0) for start in range(0, len(scans), PLOT)]
    return [replace(one, size=means[index // PLOT]) for index, one in enumerate(scans)]


def row(name: str, ratios: list[np.ndarray]) -> None:
    print(
        f"| {name} | " + " | ".join(f"{error:.3f}" for one in ratios for error in np.abs(one - 1).mean(axis=0)) + " |"
    )


def main() -> None:
    rng = np.random.default_rng(0)
    judges = [formula_leaves(hidden) for hidden in (False, True)]
    breadths = sorted(
        rng.choice([leaf.skeleton.breadth for leaf in extract_all(real_leaves("train")[::4], rng)], LEAVES)
    )
    made = generate(SHIPPED, [build(breadth, rng) for breadth in breadths], rng, torch.device("cpu"))
    generated = [clean_scan(leaf.sheet * rng.lognormal(0, PLOT_SPREAD), rng) for leaf in made]
    teachers = {
        "procedural leaves": [clean_scan(procedural_sheet(rng), rng) for _ in range(LEAVES)],
        "plot means": with_plot_means(generated),
        "generated leaves": generated,
    }
    print(
        "| estimator | tuned on | whole: length | width | area | hidden: length | width | area |\n" + "| --- " * 8 + "|"
    )
    for method in METHODS:
        untuned = defaults_of(method)
        tuned = {name: tune(method, untuned, scans, range(TRIALS)).parameters for name, scans in teachers.items()}
        for name, parameters in ({"nothing": untuned} | tuned).items():
            row(f"`{method}` | {name}", [ratios_of(method, parameters, scans) for scans in judges])
    found = [learned.estimate_all([one.leaf for one in scans], SHIPPED, "cpu") for scans in judges]
    ratios = [[a.size / b.size for a, b in zip(*pair, strict=True)] for pair in zip(found, judges, strict=True)]
    row("`learned` | both kinds of leaves", [np.array(one) for one in ratios])


if __name__ == "__main__":
    main()
